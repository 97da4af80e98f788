"""Assess many studies from files, in worker processes, and write their reports to a folder."""

import hashlib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from senonode.domain.assessment import Assessment
from senonode.domain.files import AssessedStudy, StudyFile
from senonode.domain.kinds import ReportKind
from senonode.domain.options import AnalysisOptions
from senonode.domain.statement import Statement
from senonode.engine.jobs import import_reports
from senonode.engine.workers import WorkerPool
from senonode.errors import SenonodeError
from senonode.logs import describe


@dataclass(frozen=True)
class Output:
    """Where reports go, and which."""

    folder: Path
    kinds: Collection[ReportKind]


@dataclass(frozen=True)
class StudyResult:
    """What came of one study's files."""

    first_file: str
    assessment: Assessment | None
    reports: tuple[Path, ...] = ()
    error: str | None = None
    """Why there is no assessment, or why its reports are not all written."""


class Batch:
    """A context manager. Its workers start at once, and get ready while the caller finds files."""

    def __init__(self, workers: int, options: AnalysisOptions, output: Output | None) -> None:
        self._job = partial(_assess_and_write, options, output)
        self._window = 4 * workers
        self._pool = WorkerPool(workers, options)
        self._threads = ThreadPoolExecutor(workers)
        for _ in range(workers if output else 0):
            self._threads.submit(self._pool.run, import_reports, options.limits.analysis_seconds)

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.__exit__()

    def results(self, studies: Iterable[Sequence[StudyFile]]) -> Iterator[StudyResult]:
        """One result a study, in order, with only a few studies in hand. Raises ModelError."""
        pending: deque[Future[StudyResult]] = deque()
        for files in studies:
            pending.append(self._threads.submit(self._run, files))
            if len(pending) >= self._window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _run(self, files: Sequence[StudyFile]) -> StudyResult:
        try:
            return self._pool.run_study(self._job, files)
        except SenonodeError as error:
            return StudyResult(files[0].name, None, error=str(error))


def _assess_and_write(
    options: AnalysisOptions, output: Output | None, files: Sequence[StudyFile]
) -> StudyResult:
    from senonode.assess import assess

    assessed = assess(files, options)
    written, error = [], None
    try:
        for path in _write_reports(assessed, output) if output else ():
            written.append(path)
    except Exception as cause:  # The assessment is still worth showing.
        error = f"The study's reports could not be written: {describe(cause)}"
    return StudyResult(files[0].name, assessed.assessment, tuple(written), error)


def _write_reports(assessed: AssessedStudy, output: Output) -> Iterator[Path]:
    """Names come from a hash, since a UID may be crafted. A second run replaces the first's."""
    from senonode.reports.objects import build_reports

    study = hashlib.sha256(assessed.assessment.study_instance_uid.encode()).hexdigest()[:16]
    for topic in assessed.assessment.topics:
        statement = Statement(topic=topic, assessment=assessed.assessment)
        reports = build_reports(statement, output.kinds, previews=assessed.previews)
        for kind, report in reports.items():
            path = output.folder / f"{study}-{topic}-{kind}.dcm"
            unfinished = path.with_suffix(".part")
            try:
                report.save_as(unfinished, enforce_file_format=True)
                unfinished.replace(path)
            finally:
                unfinished.unlink(missing_ok=True)
            yield path
