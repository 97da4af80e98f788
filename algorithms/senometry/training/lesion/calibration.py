"""Fit logistic models: above all, the curve from scores to probabilities and its threshold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from senometry.arrays import Floats
from senometry.errors import TrainingDataError
from senometry.lesion import LesionCalibration, LesionModel
from senometry.lesion.scoring import Linear

SENSITIVITY = 0.97
"""Aimed at among outlined cancers, which leaves room for those that get no outline."""
FEWEST_OF_A_CLASS = 5


def calibrate(
    model: LesionModel, raw_scores: ArrayLike, labels: Sequence[str]
) -> LesionCalibration:
    """Fit a site's calibration to the ``raw_score`` of lesions with known ``labels``.

    Normal images, and lesions without a finite score, are ignored. Raises ``TrainingDataError``
    if there are too few of a class, or if the scores do not rise with malignancy.
    """
    scores, classes = np.asarray(raw_scores, float), np.asarray(labels)
    usable = np.isfinite(scores) & (classes != "normal")
    return fit_calibration(model.provenance.model, scores[usable], classes[usable] == "malignant")


def require_both_classes(malignant: np.ndarray, purpose: str) -> None:
    """Raise ``TrainingDataError``, naming ``purpose``, if either class has too few lesions."""
    cancers = int(np.sum(malignant))
    if min(cancers, len(malignant) - cancers) < FEWEST_OF_A_CLASS:
        raise TrainingDataError(
            f"{purpose} needs at least {FEWEST_OF_A_CLASS} benign and {FEWEST_OF_A_CLASS} "
            f"malignant lesions; there are {len(malignant) - cancers} and {cancers}"
        )


def fit_calibration(model: str, scores: np.ndarray, malignant: np.ndarray) -> LesionCalibration:
    """Platt scaling, with the threshold that keeps ``SENSITIVITY``."""
    require_both_classes(malignant, "calibration")
    # Platt's softened labels keep the slope finite when the classes do not overlap.
    cancers, others = malignant.sum(), (~malignant).sum()
    target = np.where(malignant, (cancers + 1) / (cancers + 2), 1 / (others + 2))
    curve = LogisticRegression(C=1e6).fit(
        np.tile(scores, 2)[:, None],
        np.repeat([True, False], len(scores)),
        sample_weight=np.concatenate([target, 1 - target]),
    )
    slope, intercept = float(curve.coef_[0, 0]), float(curve.intercept_[0])
    if slope <= 0:
        raise TrainingDataError("the scores do not rise with malignancy: check the labels")
    fitted = LesionCalibration(model=model, slope=slope, intercept=intercept, threshold=0.5)
    cut = _low_quantile(scores[malignant], 1 - SENSITIVITY)
    return replace(fitted, threshold=float(np.clip(fitted.probability(cut), 1e-3, 0.5)))


def _low_quantile(values: np.ndarray, share: float) -> float:
    """A quantile of the smoothed distribution, which does not hang on the lowest few values."""
    width = 0.9 * values.std() * len(values) ** -0.2 + 1e-9
    return float(
        optimize.brentq(
            lambda cut: special.ndtr((cut - values) / width).mean() - share,
            values.min() - 5 * width,
            values.max() + 5 * width,
        )
    )


def logistic_rule(
    values: Floats, truth: np.ndarray, freedom: float, row_weights: Floats | None = None
) -> Linear:
    """A ridge logistic model, as a function of the values themselves.

    ``freedom`` is the prior spread of the weight of each standardised value.
    """
    mean, scale = values.mean(axis=0), (values.std(axis=0) + 1e-9) / freedom
    fitted = LogisticRegression(max_iter=1000).fit((values - mean) / scale, truth, row_weights)
    weights = fitted.coef_[0] / scale
    return Linear(weights=weights, bias=np.array(fitted.intercept_[0] - weights @ mean))
