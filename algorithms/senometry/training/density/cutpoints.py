"""Fit the cut points that turn a raw score into a category."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar

from senometry.density import CutPoints, DensityCalibration, DensityModel
from senometry.errors import TrainingDataError
from senometry.results import CATEGORIES

BETWEEN_GRADES = (1.5, 2.5, 3.5)

# A cut point with this many studies on its rarer side is placed half by them, half by the others.
_PRIOR_STUDIES = 5
_LEAST_GAP = 0.05
_SLOPES = (0.5, 30.0)


def grades_of(labels: Sequence[str]) -> NDArray[np.intp]:
    """``a`` to ``d`` as 0 to 3. ``TrainingDataError`` for any other label, or for only one."""
    if not set(labels) <= set(CATEGORIES):
        raise TrainingDataError("a density label must be a, b, c or d")
    if len(set(labels)) < 2:
        raise TrainingDataError("the labels must hold at least two density categories")
    return np.array([CATEGORIES.index(label) for label in labels], np.intp)


def fit_cut_points(
    raw_scores: ArrayLike, grades: NDArray[np.intp], prior: Sequence[float] = BETWEEN_GRADES
) -> CutPoints:
    """Cut points that call each category as often as the readers did, with the likeliest slope.

    The likeliest cut points would call a and d far less often than readers do, and a programme
    acts on how many breasts are called d. A boundary with few studies beyond it keeps its place
    in ``prior``, shifted along with the others.
    """
    scores = np.asarray(raw_scores, np.float64)
    if scores.shape != grades.shape or not np.isfinite(scores).all():
        raise TrainingDataError("each label needs one finite raw score")
    below = np.bincount(grades, minlength=len(CATEGORIES)).cumsum()[:-1]
    moves = np.quantile(scores, below / len(scores), method="hazen") - prior
    evidence = np.minimum(below, len(scores) - below)
    if not evidence.any():
        raise TrainingDataError("cut points need studies of at least two density categories")
    shift = np.average(moves, weights=evidence)
    placed = prior + shift + (moves - shift) * evidence / (evidence + _PRIOR_STUDIES)
    gaps = _LEAST_GAP * np.arange(len(placed))
    cuts = tuple((np.maximum.accumulate(placed - gaps) + gaps).round(4).tolist())

    def surprise(slope: float) -> float:
        stated = CutPoints(cuts, slope).probabilities(scores)[np.arange(len(grades)), grades]
        return float(-np.log(stated + 1e-9).mean())

    return CutPoints(cuts, round(float(minimize_scalar(surprise, bounds=_SLOPES).x), 3))


def calibrate(model: DensityModel, raw_scores: ArrayLike, labels: Sequence[str]) -> DensityCalibration:
    """Refit only the cut points, from each study's ``DensityResult.raw_score`` and its label.

    Raises ``TrainingDataError`` unless the labels hold two or more of ``a`` to ``d``.
    """
    prior = model.cut_points.cuts if model.cut_points else BETWEEN_GRADES
    fitted = fit_cut_points(raw_scores, grades_of(labels), prior)
    return DensityCalibration(fitted.cuts, fitted.slope, model.provenance.model)
