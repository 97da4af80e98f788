"""A study's ultrasound images through the lesion model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion import sample_frames
from senometry.lesion.scanarea import find_scan_areas
from senometry.lesion.tiers import by_suspicion
from senometry.results import Box, Outline, ScanReading
from senonode.assess import outlines, pictures
from senonode.assess.colour import has_overlay, to_grey
from senonode.assess.models import in_words, lesion_model
from senonode.assess.reader_outlines import OFF_THE_SCAN, ReaderOutlines
from senonode.assess.sorting import Entry
from senonode.dicom.header import Header
from senonode.domain.assessment import Assessment, ImageOutcome
from senonode.domain.files import Preview
from senonode.domain.options import AnalysisOptions
from senonode.domain.reasons import reason
from senonode.domain.review import Edits
from senonode.eligibility.anatomy import body_part
from senonode.eligibility.ultrasound import RETIRED_MULTI_FRAME
from senonode.errors import OutlineError

_LOOP_CLASSES = (uid.UltrasoundMultiFrameImageStorage, RETIRED_MULTI_FRAME)

_Read = tuple[list[int], list[NDArray[np.uint8]], ScanReading]
"""The indices of the frames in hand, those frames as displayed, and what they show."""


@dataclass(frozen=True)
class UltrasoundReader:
    """The ``TopicReader`` for lesions."""

    options: AnalysisOptions
    edits: Edits
    reader_outlines: ReaderOutlines

    def rests_on(self, entry: Entry) -> object:
        """The model, and the readers' marks."""
        model = lesion_model(self.options.lesion).provenance.model
        drawn = dict(self.reader_outlines.on(entry.header))
        return model, drawn, self.edits.clicks.get(entry.uid), self.edits.kept.get(entry.uid)

    def read(self, entry: Entry) -> tuple[ImageOutcome, Preview | None]:
        """The lesions in one image or loop."""
        header = entry.header
        drawn = self.reader_outlines.on(header)
        try:
            if entry.uid in self.edits.images:
                indices, frames, scan = self._read_edited(entry, drawn)
            else:
                read = self._read_drawn(header, drawn) if drawn else None
                indices, frames, scan = read or self._read_sampled(header)
        except UnusableImageError as error:
            outcome = entry.outcome("skipped", reason("unsuitable-picture", in_words(error)))
            # Where only the route said breast and the picture denies it, no report is owed.
            stray = body_part(header.dataset) != "breast"
            return outcome.replace(topic=None) if stray else outcome, None
        # Only the scan itself is searched for colour: banners, logos and colour bars are not flow.
        measured = scan.calipers if any(lesion.marked_by for lesion in scan.lesions) else ()
        if any(has_overlay(frame, scan.scan_areas, measured) for frame in frames):
            return entry.outcome("skipped", reason("colour-flow"), topic=None), None
        is_loop = header.frames > 1 or header.reference.sop_class_uid in _LOOP_CLASSES
        number = indices[scan.frame] + 1 if is_loop else None
        outcome = entry.outcome("analysed", scan=_without_verdicts(scan), frame_number=number)
        if header.frames > 1:
            (first,) = pictures.displayed_frames(header, [0], self.options.limits)
            outcome = outcome.replace(likeness=pictures.likeness(to_grey(first)))
        return outcome, pictures.preview(to_grey(frames[scan.frame]))

    def rescored(self, outcome: ImageOutcome) -> ImageOutcome | None:
        """The image's lesions under the present calibration."""
        scan = outcome.scan and lesion_model(self.options.lesion).rescore(outcome.scan)
        return outcome.replace(scan=_without_verdicts(scan)) if scan else None

    def combine(self, assessment: Assessment) -> Assessment:
        """Which unmarked outlines are sure enough to report, in an examination of this size."""
        scans = {image.uid: image.scan for image in assessment.on("lesion") if image.scan}
        model = lesion_model(self.options.lesion)
        scans = dict(zip(scans, model.combine(list(scans.values())), strict=True))
        for edited in self.edits.images & set(scans):
            scans[edited] = _all_accepted(scans[edited])
        images = [i.replace(scan=scans[i.uid]) if i.scan else i for i in assessment.images]
        return assessment.replace(images=tuple(images))

    def _read_sampled(self, header: Header) -> _Read:
        indices = sample_frames(header.frames)
        frames = pictures.displayed_frames(header, indices, self.options.limits)
        images = pictures.sonograms(header, frames, indices)
        model = lesion_model(self.options.lesion)
        return indices, frames, model.read_loop(images) if images[1:] else model.read(images[0])

    def _read_edited(self, entry: Entry, drawn: Mapping[int, list[Outline]]) -> _Read:
        """The one frame that was edited in the console, with just the lesions that she chose."""
        header = entry.header
        ((index, polygons),) = drawn.items()
        clicks = self.edits.clicks.get(entry.uid, ())
        kept = [outlines.checked(each, header) for each in self.edits.kept.get(entry.uid, ())]
        frames = pictures.displayed_frames(header, [index], self.options.limits)
        (image,) = pictures.sonograms(header, frames, [index])
        areas = _scan_areas(image)
        marks = [*polygons, *kept, *((click,) for click in clicks)]
        if not all(outlines.lies_in(mark, areas) for mark in marks):
            raise OutlineError(OFF_THE_SCAN)
        try:
            scan = lesion_model(self.options.lesion).read(image, polygons, clicks=clicks, kept=kept)
        except UnusableImageError as error:
            raise OutlineError(in_words(error)) from None
        return [index], frames, scan

    def _read_drawn(self, header: Header, drawn: Mapping[int, list[Outline]]) -> _Read | None:
        """The most suspicious of the frames drawn on, or ``None`` if no outline is on the scan."""
        indices = sorted(drawn)
        frames = pictures.displayed_frames(header, indices, self.options.limits)
        readings = []
        for place, image in enumerate(pictures.sonograms(header, frames, indices)):
            areas = _scan_areas(image)
            # A ring around a label is no lesion.
            if on_scan := [o for o in drawn[indices[place]] if outlines.lies_in(o, areas)]:
                reading = lesion_model(self.options.lesion).read(image, on_scan)
                readings.append(replace(reading, frame=place))
        if not readings:
            return None
        return indices, frames, max(readings, key=lambda r: [x.raw_score for x in r.lesions])


def _scan_areas(image: Sonogram) -> list[Box]:
    return [Box(*area) for area in find_scan_areas(image)]


def _all_accepted(scan: ScanReading) -> ScanReading:
    """A doubtful outline on an edited image is there because the reader chose it."""
    accepted = [replace(lesion, marked_by="click", confidence=None) for lesion in scan.doubtful]
    return replace(scan, lesions=by_suspicion([*scan.lesions, *accepted]), doubtful=())


def _without_verdicts(scan: ScanReading) -> ScanReading:
    """The paper's benign or malignant is for research, and no part of a study's assessment."""
    return replace(
        scan,
        lesions=tuple(replace(lesion, impression=None) for lesion in scan.lesions),
        doubtful=tuple(replace(lesion, impression=None) for lesion in scan.doubtful),
    )
