"""Fit a lesion model from labelled images."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from senometry.errors import TrainingDataError
from senometry.images import Sonogram
from senometry.lesion.model import NETWORK_FILE
from senometry.modelfiles import ModelFolder
from senometry.training.folds import patient_folds
from senometry.training.lesion.calibration import require_both_classes
from senometry.training.lesion.cases import Case, prepare
from senometry.training.lesion.decisions import write_model
from senometry.training.lesion.observations import observe
from senometry.training.lesion.tissue import normal_tissue
from senometry.training.samples import Progress, Sample

_FEWEST_VIEWS = 5_000


def train(
    samples: Sequence[Sample[Sonogram]], out: Path, *, network: bool, progress: Progress
) -> None:
    """Write a model that ``LesionModel.load(out)`` reads. Raises ``TrainingDataError``.

    With ``network``, a new network is trained, which needs torch and lesion masks. One fold is
    kept from it, for the fusion and the thresholds. Without, the shipped network draws the
    outlines, and both classifiers are the paper's, fitted on ``samples``.
    """
    require_both_classes(_malignant(samples), "training")
    cases = prepare(samples, progress)
    out.mkdir(parents=True, exist_ok=True)
    if not network:
        shipped = ModelFolder.open(None, "lesion")
        (out / NETWORK_FILE).write_bytes(shipped.read(NETWORK_FILE))
        _finish(out, cases, [], progress, shipped)
        return
    folds = patient_folds(
        [case.sample.patient for case in cases],
        [case.sample.label == "malignant" for case in cases],
        [case.sample.fold for case in cases],
    )
    kept = min(folds)
    tuning = [case for case, fold in zip(cases, folds, strict=True) if fold == kept]
    fitting = [case for case, fold in zip(cases, folds, strict=True) if fold != kept]
    require_both_classes(_malignant([case.sample for case in tuning]), "the tuning fold")
    if not any(case.mask is not None and case.mask.any() for case in fitting):
        raise TrainingDataError("training a network needs lesion masks, in more than one fold")

    from senometry.training.lesion.network import LesionNetwork, export_network, fit_network
    from senometry.training.networks import GPU

    each, most = (110, 1_000_000) if GPU else (32, 100_000)
    views = min(max(each * len(fitting), _FEWEST_VIEWS), most)
    fitted = fit_network(LesionNetwork(), fitting, normal_tissue(fitting), views, progress)
    export_network(fitted, out / NETWORK_FILE)
    _finish(out, fitting, tuning, progress)


def _finish(
    out: Path,
    fitting: Sequence[Case],
    tuning: Sequence[Case],
    progress: Progress,
    bar_of: ModelFolder | None = None,
) -> None:
    """Complete the model whose network, which never saw ``tuning``, lies in ``out``."""
    lesions = [case for case in fitting if case.sample.label != "normal"]
    seen, unseen = (observe(out / NETWORK_FILE, part, progress) for part in (lesions, tuning))
    write_model(out, seen, unseen, bar_of=bar_of)


def _malignant(samples: Sequence[Sample[Sonogram]]) -> np.ndarray:
    return np.array([each.label == "malignant" for each in samples if each.label != "normal"], bool)
