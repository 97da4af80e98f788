"""Which of the readers' outlines hold for each image of a study."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from senometry.results import Outline
from senonode.assessment import Edits, ImageOutcome, Reason
from senonode.errors import UnreadableError
from senonode.imaging import outlines
from senonode.imaging.eligibility import Eligible
from senonode.imaging.header import Header
from senonode.imaging.outlines import Mark, OutlineError
from senonode.imaging.reasons import reason, reason_for
from senonode.imaging.sorting import Entry
from senonode.options import Limits


class Tracings:
    """The console's edits replace all others on their image. Among DICOM objects, a later outline
    replaces an earlier one of the same lesion and leaves those of other lesions.
    """

    def __init__(self, entries: Sequence[Entry], edits: Edits, limits: Limits) -> None:
        self._edits = edits
        self._standing: dict[str, list[Mark]] = defaultdict(list)
        self._applied_to: dict[Entry, set[str]] = {}
        self._skipped: dict[Entry, Reason] = {}
        self._failed: dict[Entry, Reason] = {}
        eligible = [(e, e.verdict.topic) for e in entries if isinstance(e.verdict, Eligible)]
        images = {
            entry.header.reference.sop_instance_uid: entry.header
            for entry, topic in eligible
            if topic == "lesion"
        }
        sources = [entry for entry, topic in eligible if topic is None and not entry.file.fault]
        for entry in sorted(sources, key=lambda e: outlines.made_at(e.header))[::-1]:
            if not images:
                break
            if outlines.made_by_software(entry.header):
                self._skipped[entry] = reason("machine-marks")
                continue
            try:
                self._add(entry, outlines.read_marks(entry.header, images, limits))
            except OutlineError as error:
                self._failed[entry] = reason("bad-outline", str(error))
            except UnreadableError as error:
                self._failed[entry] = reason_for(error)

    def _add(self, entry: Entry, marks: Sequence[Mark]) -> None:
        for mark in marks:
            standing = self._standing[mark.image_uid]
            replaced = mark.image_uid in self._edits.outlines or any(
                later.frame_number == mark.frame_number
                and outlines.overlap(later.outline, mark.outline)
                for later in standing
            )
            if not replaced and len(standing) < outlines.MOST_OUTLINES:
                standing.append(mark)
                self._applied_to.setdefault(entry, set()).add(mark.image_uid)
        if marks and entry not in self._applied_to:
            self._skipped[entry] = reason("outline-superseded")

    def on(self, image: Header) -> dict[int, list[Outline]]:
        """The outlines on an image, by frame index from 0. Raises OutlineError for a bad edit."""
        uid = image.reference.sop_instance_uid
        if uid in self._edits.outlines:
            number = self._edits.frame_numbers.get(uid, 1 if image.frames == 1 else 0)
            outlines.check_frame([number], image)
            return {number - 1: [outlines.checked(o, image) for o in self._edits.outlines[uid]]}
        by_frame = defaultdict(list)
        for mark in self._standing.get(uid, ()):
            by_frame[mark.frame_number - 1].append(mark.outline)
        return by_frame

    def outcome(self, entry: Entry, analysed: Collection[str]) -> ImageOutcome | None:
        """What became of an object that held outlines, given the images that were analysed."""
        if entry in self._failed:
            return entry.outcome("failed", self._failed[entry])
        if entry in self._skipped:
            return entry.outcome("skipped", self._skipped[entry])
        if self._applied_to.get(entry, set()).intersection(analysed):
            return entry.outcome("used")
        return None
