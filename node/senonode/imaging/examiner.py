"""One object through its decoder and its model, to an outcome whatever happens."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from pydicom import uid

from senometry.errors import ModelError, UnusableImageError
from senometry.images import Sonogram
from senometry.results import Outline, ScanReading
from senonode.assessment import Edits, ImageOutcome, Reason
from senonode.errors import UnreadableError
from senonode.imaging import outlines, pictures, ultrasound
from senonode.imaging.anatomy import body_part
from senonode.imaging.colour import has_overlay, to_grey
from senonode.imaging.eligibility import Eligible
from senonode.imaging.header import Header
from senonode.imaging.models import density_model, lesion_model
from senonode.imaging.reasons import OutlineError, reason, reason_for
from senonode.imaging.sorting import Entry
from senonode.imaging.tracings import OFF_THE_SCAN, Tracings
from senonode.logs import describe
from senonode.options import AnalysisOptions
from senonode.studyfiles import Preview

_LOOP_CLASSES = (uid.UltrasoundMultiFrameImageStorage, ultrasound.RETIRED_MULTI_FRAME)

_Read = tuple[list[int], list[NDArray[np.uint8]], ScanReading]
"""The indices of the frames in hand, those frames as displayed, and what they show."""


@dataclass(frozen=True)
class Finding:
    entry: Entry
    outcome: ImageOutcome
    preview: Preview | None = None
    stands_for_instance: bool = True
    """False for a further copy of an instance."""

    @property
    def uid(self) -> str:
        return self.entry.header.reference.sop_instance_uid


@dataclass(frozen=True)
class Examiner:
    """Thread-safe."""

    options: AnalysisOptions
    edits: Edits
    tracings: Tracings

    def of_copies(self, copies: Sequence[Entry]) -> list[Finding]:
        """Examine the best copy of an instance that can be read. The instance counts once."""
        tried = [self._of_file(copies[0])]
        for entry in copies[1:]:
            if tried[-1].outcome.status == "failed" and isinstance(entry.verdict, Eligible):
                tried.append(self._of_file(entry))
        spare = [
            Finding(e, e.outcome("skipped", reason("duplicate"))) for e in copies[len(tried) :]
        ]
        return [tried.pop()] + [
            Finding(f.entry, f.outcome.model_copy(update={"topic": None}), None, False)
            for f in (*tried, *spare)
        ]

    def _of_file(self, entry: Entry) -> Finding:
        verdict = entry.verdict
        if isinstance(verdict, Reason):
            return Finding(entry, entry.outcome("skipped", verdict))
        if entry.file.fault:
            return Finding(entry, entry.outcome("failed", entry.file.fault))
        try:
            if verdict.topic == "density":
                return self._mammogram(entry, verdict)
            if verdict.topic == "lesion":
                return self._ultrasound(entry)
            return Finding(entry, entry.outcome("skipped", reason("no-outline")))
        except UnusableImageError as error:
            why = reason("unsuitable-picture", _sentence(error))
            # Where only the route said breast and the picture denies it, no report is owed.
            stray = verdict.topic == "lesion" and body_part(entry.header.dataset) != "breast"
            topic = None if stray else verdict.topic
            return Finding(entry, entry.outcome("skipped", why, topic=topic))
        except UnreadableError as error:
            why = reason_for(error)
        except ModelError:
            raise
        except Exception as error:  # One image's surprise must not cost the rest of the study.
            why = reason("analysis-error", f"The analysis failed unexpectedly: {describe(error)}.")
        return Finding(entry, entry.outcome("failed", why))

    def _mammogram(self, entry: Entry, eligible: Eligible) -> Finding:
        assert eligible.laterality and eligible.view
        header, limits = entry.header, self.options.limits
        rois = self.edits.rois.get(header.reference.sop_instance_uid) or None
        outlines.check_boxes(rois or (), header)
        image = pictures.read_mammogram(header, eligible.laterality, eligible.view, limits)
        try:
            view = density_model(self.options.density).read(image, rois)
        except UnusableImageError as error:
            raise (OutlineError(_sentence(error)) if rois else error) from None
        return Finding(entry, entry.outcome("analysed", view=view), pictures.preview(image.pixels))

    def _ultrasound(self, entry: Entry) -> Finding:
        header = entry.header
        drawn = self.tracings.on(header)
        read = self._read_drawn(header, drawn) if drawn else None
        indices, frames, scan = read or self._read_sampled(header)
        # Only the scan itself is searched for colour: banners, logos and colour bars are not flow.
        if any(has_overlay(frame, scan.scan_areas) for frame in frames):
            return Finding(entry, entry.outcome("skipped", reason("colour-flow"), topic=None))
        is_loop = header.frames > 1 or header.reference.sop_class_uid in _LOOP_CLASSES
        number = indices[scan.frame] + 1 if is_loop else None
        outcome = entry.outcome("analysed", scan=scan, frame_number=number)
        return Finding(entry, outcome, pictures.preview(to_grey(frames[scan.frame])))

    def _read_sampled(self, header: Header) -> _Read:
        from senometry.lesion import sample_frames

        indices = sample_frames(header.frames)
        frames = pictures.displayed_frames(header, indices, self.options.limits)
        images, model = pictures.sonograms(header, frames), lesion_model(self.options.lesion)
        return indices, frames, model.read_loop(images) if images[1:] else model.read(images[0])

    def _read_drawn(self, header: Header, drawn: Mapping[int, list[Outline]]) -> _Read | None:
        """The most suspicious of the frames drawn on, or ``None`` if no outline is on the scan."""
        indices = sorted(drawn)
        frames = pictures.displayed_frames(header, indices, self.options.limits)
        edited = header.reference.sop_instance_uid in self.edits.outlines
        readings = []
        for place, image in enumerate(pictures.sonograms(header, frames)):
            reading = self._read_outlines(image, drawn[indices[place]])
            if edited and len(reading.lesions) < len(drawn[indices[place]]):
                raise OutlineError(OFF_THE_SCAN)
            if edited or reading.lesions:
                readings.append(replace(reading, frame=place))
        if not readings:
            return None
        return indices, frames, max(readings, key=lambda r: [x.raw_score for x in r.lesions])

    def _read_outlines(self, image: Sonogram, drawn: list[Outline]) -> ScanReading:
        """Those of ``drawn`` that lie on the scan: a ring around a label is no lesion."""
        model = lesion_model(self.options.lesion)
        unaided = model.read(image)
        on_scan = [outline for outline in drawn if outlines.lies_in(outline, unaided.scan_areas)]
        return model.read(image, on_scan) if on_scan else replace(unaided, lesions=())


def _sentence(error: UnusableImageError) -> str:
    cause = str(error).rstrip(".")
    return f"{cause[:1].upper()}{cause[1:]}."
