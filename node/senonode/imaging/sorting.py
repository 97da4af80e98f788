"""Sort a study's files by their headers into what is to be analysed and what is not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from senonode.assessment import ImageOutcome, Reason
from senonode.errors import UnreadableError
from senonode.imaging.attributes import integer, term
from senonode.imaging.eligibility import Eligible, screen
from senonode.imaging.header import Header, read_header
from senonode.imaging.reasons import reason, reason_for
from senonode.imaging.syntaxes import LOSSY
from senonode.options import Limits
from senonode.studyfiles import StudyFile


@dataclass(frozen=True, eq=False)
class Entry:
    """A file whose header could be read, and what that header allows."""

    file: StudyFile
    header: Header
    verdict: Eligible | Reason

    def outcome(self, status: str, why: Reason | None = None, **fields: Any) -> ImageOutcome:
        header = self.header
        known: dict[str, Any] = {
            "name": self.file.name,
            "reference": header.reference,
            "status": status,
            "reason": why,
            "scanner": header.scanner,
            "rows": header.rows or None,
            "columns": header.columns or None,
        }
        if isinstance(self.verdict, Eligible):
            known |= {"topic": self.verdict.topic, "laterality": self.verdict.laterality}
        return ImageOutcome(**known | fields)


@dataclass(frozen=True)
class SortedStudy:
    study_instance_uid: str
    objects: list[list[Entry]]
    """The copies of each SOP instance, the best first, in the order of acquisition."""
    set_aside: list[ImageOutcome]
    """Files that are unreadable or of another study."""


def sort_study(files: Sequence[StudyFile], limits: Limits) -> SortedStudy:
    """Read and screen each header. The result does not depend on the order of ``files``."""
    read, set_aside = [], []
    for file in sorted(files, key=lambda file: (file.name, file.path)):
        try:
            read.append((file, read_header(file.path, limits)))
        except UnreadableError as error:
            set_aside.append(
                ImageOutcome(
                    name=file.name, reference=None, status="failed", reason=reason_for(error)
                )
            )
    studies = Counter(header.study_instance_uid for _, header in read)
    study = max(studies, key=studies.__getitem__, default="")

    entries = []
    for file, header in read:
        if header.study_instance_uid == study:
            verdict = screen(header, breast_declared=file.breast_declared)
            entries.append(Entry(file, header, verdict))
        else:
            why = reason("other-study")
            set_aside.append(Entry(file, header, why).outcome("skipped", why))
    entries.sort(key=lambda entry: (_instance(entry), _flaws(entry)))
    objects = [list(copies) for _, copies in groupby(entries, _instance)]
    objects.sort(key=lambda copies: _acquisition_order(copies[0].header))
    return SortedStudy(study, objects, set_aside)


def _instance(entry: Entry) -> str:
    return entry.header.reference.sop_instance_uid


def _flaws(entry: Entry) -> tuple[bool, ...]:
    header = entry.header
    return (
        isinstance(entry.verdict, Reason),
        entry.file.fault is not None,
        header.transfer_syntax in LOSSY,
        term(header.dataset, "LossyImageCompression") == "01",
    )


def _acquisition_order(header: Header) -> tuple[int, str, int]:
    return (
        integer(header.dataset, "SeriesNumber"),
        header.reference.series_instance_uid,
        integer(header.dataset, "InstanceNumber"),
    )
