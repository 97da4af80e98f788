"""Which of the readers' outlines hold for each image of a study."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from senometry.lesion.outlines import MOST_READER_OUTLINES
from senometry.results import Outline
from senonode.assess import outlines
from senonode.assess.outlines import Mark
from senonode.assess.sorting import Entry
from senonode.dicom.header import Header
from senonode.domain.assessment import ImageOutcome
from senonode.domain.options import Limits
from senonode.domain.reasons import Reason, reason, reason_for
from senonode.domain.review import Edits
from senonode.eligibility.objects import Eligible
from senonode.errors import UnreadableError

OFF_THE_SCAN = "An outline lies outside the scan."


class ReaderOutlines:
    """The console's edits replace all others on their image. Among DICOM objects, a later outline
    replaces an earlier one of the same lesion and leaves those of other lesions.
    """

    def __init__(self, entries: Sequence[Entry], edits: Edits, limits: Limits) -> None:
        self._edits = edits
        self._by_image: dict[str, list[Mark]] = defaultdict(list)
        self._by_source: dict[Entry, list[Mark]] = defaultdict(list)
        self._skipped: dict[Entry, Reason] = {}
        self._failed: dict[Entry, Reason] = {}
        eligible = [(e, e.verdict.topic) for e in entries if isinstance(e.verdict, Eligible)]
        images = {
            entry.header.reference.sop_instance_uid: entry.header
            for entry, topic in eligible
            if topic == "lesion"
        }
        sources = [entry for entry, topic in eligible if topic is None and not entry.file.fault]
        sources.sort(key=lambda entry: outlines.made_at(entry.header))
        for entry in reversed(sources) if images else ():
            if outlines.made_by_software(entry.header):
                self._skipped[entry] = reason("machine-marks")
                continue
            try:
                self._add(entry, outlines.read_marks(entry.header, images, limits))
            except UnreadableError as error:
                self._failed[entry] = reason_for(error)

    def _add(self, entry: Entry, marks: Sequence[Mark]) -> None:
        for mark in marks:
            standing = self._by_image[mark.image_uid]
            replaced = mark.image_uid in self._edits.images or any(
                later.frame_number == mark.frame_number
                and outlines.of_one_lesion(later.outline, mark.outline)
                for later in standing
            )
            if not replaced and len(standing) < MOST_READER_OUTLINES:
                standing.append(mark)
                self._by_source[entry].append(mark)
        if marks and entry not in self._by_source:
            self._skipped[entry] = reason("outline-superseded")

    def on(self, image: Header) -> dict[int, list[Outline]]:
        """The outlines on an image, by frame index from 0. Raises OutlineError for a bad edit.

        An image that was edited in the console has an entry for that frame, perhaps an empty one.
        """
        uid = image.reference.sop_instance_uid
        if uid in self._edits.images:
            number = self._edits.frame_numbers.get(uid, 1 if image.frames == 1 else 0)
            outlines.check_frame([number], image)
            return {
                number - 1: [outlines.checked(o, image) for o in self._edits.outlines.get(uid, ())]
            }
        by_frame = defaultdict(list)
        for mark in self._by_image.get(uid, ()):
            by_frame[mark.frame_number - 1].append(mark.outline)
        return by_frame

    def outcome(self, entry: Entry, images: Mapping[str, ImageOutcome]) -> ImageOutcome | None:
        """What became of an object that held outlines, given what became of each image."""
        if entry in self._failed:
            return entry.outcome("failed", self._failed[entry])
        if entry in self._skipped:
            return entry.outcome("skipped", self._skipped[entry])
        applied = [
            outlines.lies_in(mark.outline, scan.scan_areas)
            for mark in self._by_source.get(entry, ())
            if (scan := images[mark.image_uid].scan)
        ]
        if any(applied):
            return entry.outcome("used")
        return entry.outcome("failed", reason("bad-outline", OFF_THE_SCAN)) if applied else None
