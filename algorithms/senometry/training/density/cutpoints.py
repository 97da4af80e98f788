"""Fit the cut points that turn a raw score into a category, and a site's correction of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import least_squares, minimize_scalar

from senometry.arrays import Floats
from senometry.density import Correction, CutPoints, DensityCalibration, DensityModel
from senometry.density.ordinal import BETWEEN_GRADES, GRADES
from senometry.errors import TrainingDataError
from senometry.results import CATEGORIES

# A boundary with this many studies on its rarer side is placed half by them, half by the others.
_PRIOR_STUDIES = 5
_LEAST_GAP = 0.05
_SLOPES = (0.5, 30.0)
_RIDGES = (100.0, 300.0, 1000.0)
_LEAST_GRADES_PER_SCORE = 0.5


def grades_of(labels: Sequence[str]) -> NDArray[np.intp]:
    """``a`` to ``d`` as 0 to 3. ``TrainingDataError`` for any other label, or for only one."""
    if not set(labels) <= set(CATEGORIES):
        raise TrainingDataError("a density label must be a, b, c or d")
    if len(set(labels)) < 2:
        raise TrainingDataError("the labels must hold at least two density categories")
    return np.array([CATEGORIES.index(label) for label in labels], np.intp)


def fit_cut_points(
    raw_scores: ArrayLike, grades: NDArray[np.intp], prior: ArrayLike = BETWEEN_GRADES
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
    moves = np.quantile(scores, below / len(scores), method="hazen") - np.asarray(prior)
    evidence = np.minimum(below, len(scores) - below)
    if not evidence.any():
        raise TrainingDataError("cut points need studies of at least two density categories")
    shift = np.average(moves, weights=evidence)
    placed = _apart(prior + shift + (moves - shift) * evidence / (evidence + _PRIOR_STUDIES))

    def surprise(slope: float) -> float:
        stated = CutPoints(tuple(placed), slope).probabilities(scores)
        return float(-np.log(stated[np.arange(len(grades)), grades] + 1e-9).mean())

    return with_boundaries(placed, float(minimize_scalar(surprise, bounds=_SLOPES).x))


def with_boundaries(boundaries: Floats, slope: float) -> CutPoints:
    """The cut points whose category changes at ``boundaries``, as nearly as ``slope`` allows.

    The category is the rounded expected grade, which reaches a and d only beyond their cuts.
    """

    def misses(cuts: Floats) -> Floats:
        expected = CutPoints(tuple(_apart(cuts)), slope).probabilities(boundaries) @ GRADES
        return np.asarray(expected - BETWEEN_GRADES)

    cuts = _apart(least_squares(misses, boundaries, method="lm").x)
    return CutPoints(tuple(cuts.round(4).tolist()), round(slope, 3))


def calibrate(
    model: DensityModel,
    raw_scores: ArrayLike,
    labels: Sequence[str],
    features: ArrayLike | None = None,
) -> DensityCalibration:
    """Refit the cut points, from each study's ``DensityResult.raw_score`` and its label.

    Given each study's ``features`` (``averaging.study_features``), correct the last layer too.
    Raises ``TrainingDataError`` unless the labels hold two or more of ``a`` to ``d``.
    """
    scores, grades, correction = np.asarray(raw_scores, np.float64), grades_of(labels), None
    if features is not None:
        correction, scores = _correct(scores, np.asarray(features, np.float64), grades)
    prior = model.cut_points.boundaries if model.cut_points else BETWEEN_GRADES
    fitted = fit_cut_points(scores, grades, prior)
    return DensityCalibration(fitted.cuts, fitted.slope, model.provenance.model, correction)


def _correct(
    scores: Floats, features: Floats, grades: NDArray[np.intp]
) -> tuple[Correction, Floats]:
    """A ridge regression of what the scores leave unexplained, and the scores as it corrects them.

    Each study is corrected as if it had been left out. That chooses the ridge's strength, and keeps
    the cut points from being too sure.
    """
    centred, centre = scores - scores.mean(), features.mean(axis=0)
    rise = max(centred @ grades / max(centred @ centred, 1e-9), _LEAST_GRADES_PER_SCORE)
    unexplained = (grades - grades.mean()) / rise - centred
    inputs = features - centre

    def fitted(ridge: float) -> tuple[Floats, Floats]:
        solver = np.linalg.solve(inputs.T @ inputs + ridge * np.eye(len(centre)), inputs.T)
        weights, leverage = (solver @ unexplained).round(6), np.einsum("nf,fn->n", inputs, solver)
        return weights, (inputs @ weights - leverage * unexplained) / (1 - leverage)

    weights, left_out = min(map(fitted, _RIDGES), key=lambda fit: np.var(unexplained - fit[1]))
    correction = Correction(tuple(weights.tolist()), round(float(-centre @ weights), 6))
    return correction, scores + left_out


def _apart(cuts: Floats) -> Floats:
    gaps = _LEAST_GAP * np.arange(len(cuts))
    return np.asarray(np.maximum.accumulate(cuts - gaps) + gaps)
