"""Sort a study's files by their headers into what is to be analysed and what is not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from senometry.lesion.loops import SAMPLED_FRAMES
from senonode.dicom.attributes import integer
from senonode.dicom.header import Header, read_header
from senonode.dicom.identity import acquisition_of
from senonode.dicom.stream import MEGABYTE
from senonode.domain.assessment import ImageOutcome
from senonode.domain.files import StudyFile
from senonode.domain.options import Limits
from senonode.domain.reasons import Reason, reason, reason_for
from senonode.eligibility.objects import Eligible, eligibility_of
from senonode.errors import LimitError, UnreadableError

_LARGE_PIXELS = 16_000_000
# A header usually takes 0.05 MB. Those past the first size share the second.
_LARGE_HEADER = MEGABYTE // 2
_LARGE_HEADERS_MB = 128


@dataclass(frozen=True, eq=False)
class Entry:
    """A file whose header could be read, and what that header allows."""

    file: StudyFile
    header: Header
    verdict: Eligible | Reason

    @property
    def uid(self) -> str:
        """The SOP Instance UID."""
        return self.header.reference.sop_instance_uid

    @property
    def large(self) -> bool:
        """Whether reading it takes so much memory that nothing else should be read beside it."""
        header = self.header
        frames = min(header.frames, SAMPLED_FRAMES)
        return header.rows * header.columns * frames > _LARGE_PIXELS

    def outcome(self, status: str, why: Reason | None = None, **fields: Any) -> ImageOutcome:
        """What became of the file, with all that its header tells."""
        header = self.header
        known: dict[str, Any] = {
            "name": self.file.name,
            "reference": header.reference,
            "status": status,
            "reason": why,
            "scanner": header.scanner,
            "rows": header.rows or None,
            "columns": header.columns or None,
            "lossy": header.lossy,
            "acquisition": acquisition_of(header.dataset),
        }
        if isinstance(self.verdict, Eligible):
            known["topic"] = self.verdict.topic
            known["laterality"] = self.verdict.laterality
            known["synthetic"] = self.verdict.synthetic
        return ImageOutcome(**known | fields)


@dataclass(frozen=True)
class SortedStudy:
    """The files of the study that most of them belong to, and the rest."""

    study_instance_uid: str
    objects: list[list[Entry]]
    """The copies of each SOP instance, the newest and best first, in the order of acquisition."""
    set_aside: list[ImageOutcome]
    """Files that are unreadable or of another study."""


def sort_study(files: Sequence[StudyFile], limits: Limits) -> SortedStudy:
    """Read and judge each header. The result does not depend on the order of ``files``."""
    read, set_aside = [], []
    room = _LARGE_HEADERS_MB * MEGABYTE
    on_disk = [(file, file.path) for file in files if file.path]
    for file, path in sorted(on_disk, key=lambda pair: (pair[0].name, pair[1])):
        try:
            header = read_header(path, limits)
            if header.size > _LARGE_HEADER:
                room -= header.size
                if room < 0:
                    raise LimitError(f"The study's headers hold over {_LARGE_HEADERS_MB} MB.")
            read.append((file, header))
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
            verdict = eligibility_of(header, breast_declared=file.breast_declared)
            entries.append(Entry(file, header, verdict))
        else:
            why = reason("other-study")
            set_aside.append(Entry(file, header, why).outcome("skipped", why))
    entries.sort(key=lambda entry: (entry.uid, -entry.file.arrival, _flaws(entry)))
    objects = [list(copies) for _, copies in groupby(entries, lambda entry: entry.uid)]
    objects.sort(key=lambda copies: _acquisition_order(copies[0].header))
    return SortedStudy(study, objects, set_aside)


def _flaws(entry: Entry) -> tuple[bool, ...]:
    return isinstance(entry.verdict, Reason), entry.file.fault is not None, entry.header.lossy


def _acquisition_order(header: Header) -> tuple[int, str, int]:
    return (
        integer(header.dataset, "SeriesNumber"),
        header.reference.series_instance_uid,
        integer(header.dataset, "InstanceNumber"),
    )
