"""One study's files to one assessment. The node, the console and ``analyze`` all call this."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from pydicom.uid import UID

from senometry.errors import ModelError, UnusableImageError
from senonode.assessment import Assessment, Edits, ImageOutcome, Reason, Subject
from senonode.errors import UnreadableError
from senonode.imaging import outlines, patients, pictures
from senonode.imaging.anatomy import body_part
from senonode.imaging.colour import has_overlay
from senonode.imaging.eligibility import Eligible
from senonode.imaging.header import Header
from senonode.imaging.reasons import reason, reason_for
from senonode.imaging.sorting import Entry, sort_study
from senonode.imaging.tracings import Tracings
from senonode.logs import describe
from senonode.options import AnalysisOptions, DensityOptions, LesionOptions
from senonode.studyfiles import Assessed, Preview, StudyFile

if TYPE_CHECKING:
    from senometry.density import DensityModel
    from senometry.lesion import LesionModel

__all__ = ["Assessed", "Preview", "StudyFile", "assess", "load_models"]

_THREADS = 2
"""Decoders, OpenCV and the networks release the interpreter's lock, so images overlap well."""
_NO_EDITS = Edits()
_loading = threading.Lock()


def assess(
    files: Sequence[StudyFile], options: AnalysisOptions, edits: Edits = _NO_EDITS
) -> Assessed:
    """Assess the files of one study, given in any order. Each gets exactly one outcome.

    A bad file is an outcome, never an exception. Raises ModelError if a model that the study
    needs cannot be loaded.
    """
    study = sort_study(files, options.limits)
    entries = [entry for copies in study.objects for entry in copies]
    # The node's own reports keep an id that the PACS may since have corrected.
    speaking = [entry for entry in entries if not entry.header.own] or entries
    if patients.mixed(entry.header.subject for entry in speaking):
        stopped = [entry.outcome("skipped", reason("study-stopped")) for entry in entries]
        assessment = Assessment(
            study_instance_uid=study.study_instance_uid,
            subject=Subject(),
            images=(*stopped, *study.set_aside),
            alarm=reason("mixed-patients"),
        )
        return Assessed(assessment, {}, {})

    tracings = Tracings([copies[0] for copies in study.objects], edits, options.limits)
    examiner = _Examiner(options, edits, tracings)
    with ThreadPoolExecutor(_THREADS) as threads:
        findings = [f for found in threads.map(examiner.of_copies, study.objects) for f in found]
    analysed = {f.uid for f in findings if f.outcome.status == "analysed"}
    outcomes = [tracings.outcome(f.entry, analysed) or f.outcome for f in findings]

    views = [outcome.view for outcome in outcomes if outcome.view]
    leading = next((f.entry for f in findings if f.outcome.topic), next(iter(speaking), None))
    assessment = Assessment(
        study_instance_uid=study.study_instance_uid,
        subject=leading.header.subject if leading else Subject(),
        images=(*outcomes, *study.set_aside),
        density=_density_model(options.density).combine(views) if views else None,
    )
    return Assessed(
        assessment,
        headers={f.uid: f.entry.header.dataset for f in findings if f.stands_for_instance},
        previews={f.uid: f.preview for f in findings if f.preview},
    )


def load_models(options: AnalysisOptions) -> tuple[DensityModel, LesionModel]:
    """Both models, loaded once a process. Raises ModelError."""
    return _density_model(options.density), _lesion_model(options.lesion)


# Each model's package is imported with it: a study needs one, and a cold start counts.
@lru_cache(maxsize=4)
def _density_model(options: DensityOptions) -> DensityModel:
    from senometry.density import DensityModel

    return DensityModel.load(
        options.model, classifier=options.classifier, calibration=options.calibration
    )


@lru_cache(maxsize=4)
def _lesion_model(options: LesionOptions) -> LesionModel:
    from senometry.lesion import LesionModel

    return LesionModel.load(
        options.model, classifier=options.classifier, calibration=options.calibration
    )


@dataclass(frozen=True)
class _Finding:
    entry: Entry
    outcome: ImageOutcome
    preview: Preview | None = None
    stands_for_instance: bool = True

    @property
    def uid(self) -> str:
        return self.entry.header.reference.sop_instance_uid


@dataclass(frozen=True)
class _Examiner:
    options: AnalysisOptions
    edits: Edits
    tracings: Tracings

    def of_copies(self, copies: Sequence[Entry]) -> list[_Finding]:
        """Examine the best copy of an instance that can be read. The instance counts once."""
        tried: list[_Finding] = []
        for entry in copies:
            if tried and (
                tried[-1].outcome.status != "failed" or isinstance(entry.verdict, Reason)
            ):
                break
            tried.append(self._of_file(entry))
        chosen = tried.pop()
        spare = [
            _Finding(entry, entry.outcome("skipped", reason("duplicate")))
            for entry in copies[len(tried) + 1 :]
        ]
        return [chosen] + [
            replace(
                f, outcome=f.outcome.model_copy(update={"topic": None}), stands_for_instance=False
            )
            for f in (*tried, *spare)
        ]

    def _of_file(self, entry: Entry) -> _Finding:
        verdict = entry.verdict
        if isinstance(verdict, Reason):
            return _Finding(entry, entry.outcome("skipped", verdict))
        if entry.file.fault:
            return _Finding(entry, entry.outcome("failed", entry.file.fault))
        try:
            if verdict.topic == "density":
                return self._mammogram(entry, verdict)
            if verdict.topic == "lesion":
                return self._ultrasound(entry)
            return _Finding(entry, entry.outcome("skipped", reason("no-outline")))
        except UnusableImageError as error:
            return _Finding(entry, _refusal(entry, verdict, error))
        except outlines.OutlineError as error:
            why = reason("bad-outline", str(error))
        except UnreadableError as error:
            why = reason_for(error)
        except ModelError:
            raise
        except Exception as error:  # One image's surprise must not cost the rest of the study.
            why = reason("analysis-error", f"The analysis failed unexpectedly: {describe(error)}.")
        return _Finding(entry, entry.outcome("failed", why))

    def _mammogram(self, entry: Entry, eligible: Eligible) -> _Finding:
        assert eligible.laterality and eligible.view
        header = entry.header
        image = pictures.read_mammogram(
            header, eligible.laterality, eligible.view, self.options.limits
        )
        rois = self.edits.rois.get(header.reference.sop_instance_uid) or None
        outlines.check_boxes(rois or (), header)
        with _loading:
            model = _density_model(self.options.density)
        outcome = entry.outcome("analysed", view=model.read(image, rois))
        return _Finding(entry, outcome, pictures.preview(image.pixels))

    def _ultrasound(self, entry: Entry) -> _Finding:
        from senometry.lesion import sample_frames

        header = entry.header
        drawn = self.tracings.on(header)
        indices = sorted(drawn) or sample_frames(header.frames)
        frames = pictures.displayed_frames(header, indices, self.options.limits)
        images = pictures.sonograms(header, frames)
        with _loading:
            model = _lesion_model(self.options.lesion)
        if drawn:
            readings = [
                replace(model.read(image, drawn[index]), frame=place)
                for place, (index, image) in enumerate(zip(indices, images, strict=True))
            ]
            scan = max(readings, key=lambda r: r.lesions[0].probability if r.lesions else -1)
        else:
            scan = model.read_loop(images) if len(images) > 1 else model.read(images[0])
        # Only the scan itself is searched for colour: banners, logos and colour bars are not flow.
        if any(has_overlay(frame, scan.scan_areas) for frame in frames):
            return _Finding(entry, entry.outcome("skipped", reason("colour-flow"), topic=None))
        number = indices[scan.frame] + 1 if _is_multi_frame(header) else None
        outcome = entry.outcome("analysed", scan=scan, frame_number=number)
        return _Finding(entry, outcome, pictures.preview(images[scan.frame].pixels))


def _is_multi_frame(header: Header) -> bool:
    return header.frames > 1 or "Multi-frame" in UID(header.reference.sop_class_uid).name


def _refusal(entry: Entry, eligible: Eligible, error: UnusableImageError) -> ImageOutcome:
    why = reason("unsuitable-picture", f"It cannot be analysed: {str(error).rstrip('.')}.")
    # Where only the route said breast and the picture denies it, the PACS is owed no report.
    stray = eligible.topic == "lesion" and body_part(entry.header.dataset) != "breast"
    return entry.outcome("skipped", why, topic=None if stray else eligible.topic)
