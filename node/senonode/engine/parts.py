"""The parts of a running node that the engine works with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from senonode.config import Settings
from senonode.domain.assessment import Assessment
from senonode.domain.files import PREVIEW_PIXELS, AssessedStudy, Preview, StudyFile
from senonode.domain.review import Edits
from senonode.engine import jobs
from senonode.engine.workers import WorkerPool
from senonode.records.database import Database
from senonode.records.spool import Spool

_NO_EDITS = Edits()


@dataclass(frozen=True)
class Engine:
    """The settings, the records and the workers. ``analysis`` and ``review`` act on them."""

    settings: Settings
    database: Database
    spool: Spool
    pool: WorkerPool
    wake: Callable[[], None]
    """Tells the dispatcher that there is new work."""

    def assess(
        self, files: Sequence[StudyFile], edits: Edits = _NO_EDITS, alarmed_by: int | None = None
    ) -> AssessedStudy:
        """Assess files in a worker, and store nothing."""
        job = partial(jobs.assess_study, self.settings.analysis, edits, alarmed_by)
        return self.pool.run_study(job, files)

    def previews(
        self, files: Sequence[StudyFile], reading: Assessment, longest: int = PREVIEW_PIXELS
    ) -> dict[str, Preview]:
        """Decode in a worker the frames that a reading's marks lie on, by SOP Instance UID."""
        job = partial(jobs.decode_previews, self.settings.analysis, reading, longest)
        return self.pool.run_study(job, files) if files else {}
