"""One study's files to one assessment. The node, the console and ``analyze`` all call this."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from senonode.assessment import Assessment, Edits, Subject
from senonode.imaging import patients
from senonode.imaging.attributes import without_damage
from senonode.imaging.examiner import Examiner
from senonode.imaging.models import density_model, lesion_model
from senonode.imaging.reasons import reason
from senonode.imaging.sorting import sort_study
from senonode.imaging.tracings import Tracings
from senonode.options import AnalysisOptions
from senonode.studyfiles import Assessed, Preview, StudyFile

if TYPE_CHECKING:
    from senometry.density import DensityModel
    from senometry.lesion import LesionModel

__all__ = ["Assessed", "Preview", "StudyFile", "assess", "load_models"]

_THREADS = 2
"""Decoders, OpenCV and the networks release the interpreter's lock, so images overlap well."""
_NO_EDITS = Edits()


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
    examiner = Examiner(options, edits, tracings)
    with ThreadPoolExecutor(_THREADS) as threads:
        findings = [f for found in threads.map(examiner.of_copies, study.objects) for f in found]
    by_instance = {f.uid: f.outcome for f in findings if f.stands_for_instance}
    outcomes = [tracings.outcome(f.entry, by_instance) or f.outcome for f in findings]

    views = [outcome.view for outcome in outcomes if outcome.view]
    leading = next((f.entry for f in findings if f.outcome.topic), next(iter(speaking), None))
    assessment = Assessment(
        study_instance_uid=study.study_instance_uid,
        subject=leading.header.subject if leading else Subject(),
        images=(*outcomes, *study.set_aside),
        density=density_model(options.density).combine(views) if views else None,
    )
    return Assessed(
        assessment,
        headers={
            f.uid: without_damage(f.entry.header.dataset) for f in findings if f.outcome.topic
        },
        previews={f.uid: f.preview for f in findings if f.preview},
    )


def load_models(options: AnalysisOptions) -> tuple[DensityModel, LesionModel]:
    """Both models, loaded once a process. Raises ModelError."""
    return density_model(options.density), lesion_model(options.lesion)
