"""How well two sets of readings agree: kappa, ROC, calibration, Dice, and their intervals.

A figure that is undefined for the data, such as the AUC of one class, is NaN. The node's console
uses kappa, so scipy and scikit-learn are imported only by the functions that need them.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry.arrays import Floats

Weights = Literal["quadratic", "linear"]

_ROUNDS = 2000
# Draws from fewer patients vary too little to give an honest interval.
_FEWEST_PATIENTS = 5


@dataclass(frozen=True)
class Estimate:
    """A figure and its confidence interval, which is 95% unless another level was asked for."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "undefined"
        spec = spec or ".2f"
        if math.isnan(self.low):
            return f"{self.value:{spec}} (too few patients for an interval)"
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


@dataclass(frozen=True, kw_only=True)
class Kappa:
    """Weighted kappa with the two standard errors of Fleiss, Cohen and Everitt (1969).

    Both assume independent readings. With several to a patient, use ``bootstrap``.
    """

    value: float
    error: float
    """For a confidence interval."""
    null_error: float
    """Under no agreement, for testing kappa = 0. It is the one that Castella et al. print."""
    exact: float
    """The share of readings that agree exactly."""


@dataclass(frozen=True, kw_only=True)
class Rates:
    """A yes-or-no test against the truth, each figure from 0 to 1."""

    accuracy: float
    sensitivity: float
    specificity: float
    ppv: float
    npv: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Reliability:
    """For each occupied bin: the mean stated probability, the share that came true, the count."""

    stated: Floats
    observed: Floats
    counts: NDArray[np.intp]


def confusion(truth: ArrayLike, predicted: ArrayLike, classes: int = 4) -> NDArray[np.intp]:
    """Count pairs of class indices, with the truth in rows. ``ValueError`` if out of range."""
    counts = np.bincount(_cells(truth, predicted, classes), minlength=classes**2)
    return counts.reshape(classes, classes)


def _cells(truth: ArrayLike, predicted: ArrayLike, classes: int) -> NDArray[np.intp]:
    pairs = np.asarray(truth, np.intp), np.asarray(predicted, np.intp)
    return np.ravel_multi_index(pairs, (classes, classes))


def weighted_kappa(counts: ArrayLike, weights: Weights = "quadratic") -> Kappa:
    """Kappa of a square confusion matrix of ordered classes (Castella et al., equation 10)."""
    counts = np.asarray(counts, np.float64)
    if counts.ndim != 2 or len(counts) != counts.shape[1] or len(counts) < 2 or counts.min() < 0:
        raise ValueError("Kappa needs a square matrix of counts for two classes or more.")
    credit = _credit(len(counts), weights)
    total = counts.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = counts / total
        rows, columns = shares.sum(1), shares.sum(0)
        chance = rows @ credit @ columns
        value = _kappas(counts, credit)
        margins = (credit @ columns)[:, None] + rows @ credit
        variances = np.array(
            [
                (shares * (credit - margins * (1 - value)) ** 2).sum()
                - (value - chance * (1 - value)) ** 2,
                rows @ (credit - margins) ** 2 @ columns - chance**2,
            ]
        )
        error, null_error = np.sqrt(np.maximum(variances, 0) / total) / (1 - chance)
    return Kappa(
        value=float(value),
        error=float(error),
        null_error=float(null_error),
        exact=float(shares.trace()),
    )


def _credit(classes: int, weights: Weights = "quadratic") -> Floats:
    grades = np.linspace(0, 1, classes)
    distances: Floats = np.abs(grades[:, None] - grades)
    return 1 - distances ** {"linear": 1.0, "quadratic": 2.0}[weights]


def _kappas(counts: NDArray[Any], credit: Floats) -> Floats:
    """Equation 10 for confusion matrices of shape (..., classes, classes)."""
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = counts / counts.sum(axis=(-2, -1), keepdims=True)
        chance = (shares.sum(-1) @ credit * shares.sum(-2)).sum(-1)
        return np.asarray(((shares * credit).sum(axis=(-2, -1)) - chance) / (1 - chance))


def kappa(truth: ArrayLike, predicted: ArrayLike, classes: int = 4) -> float:
    """Quadratic kappa of two arrays of class indices, from 0 to ``classes - 1``."""
    return float(_kappas(confusion(truth, predicted, classes), _credit(classes)))


def rates(truth: ArrayLike, called: ArrayLike) -> Rates:
    """Compare two boolean arrays, in which ``True`` is the positive finding."""
    counts = confusion(truth, called, 2)
    with np.errstate(invalid="ignore"):
        specificity, sensitivity = (counts.diagonal() / counts.sum(1)).tolist()
        npv, ppv = (counts.diagonal() / counts.sum(0)).tolist()
        accuracy = float(counts.trace() / counts.sum())
    return Rates(
        accuracy=accuracy, sensitivity=sensitivity, specificity=specificity, ppv=ppv, npv=npv
    )


def roc(truth: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """The ROC curve's false and true positive rates; a higher score means ``True``."""
    from sklearn.metrics import roc_curve

    false, true, _ = roc_curve(np.asarray(truth, bool), scores)
    return false, true


def auc(truth: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve, ties counting half. Scores may be infinite."""
    from scipy.stats import rankdata

    # By ranks, because the bootstrap calls this thousands of times and meets one-class draws.
    positive = np.asarray(truth, bool)
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return math.nan
    return float((rankdata(scores)[positive].mean() - (positives + 1) / 2) / negatives)


def reliability(truth: ArrayLike, probabilities: ArrayLike, bins: int = 10) -> Reliability:
    """Sort stated probabilities into equally wide bins and count how often they came true.

    Give booleans with probabilities of shape (n,), or class indices with probabilities of shape
    (n, classes), in which case each row's most probable class is the one judged.
    """
    stated = np.asarray(probabilities, np.float64)
    if stated.ndim == 2:
        truth, stated = stated.argmax(1) == np.asarray(truth), stated.max(1)
    places = np.minimum((stated * bins).astype(np.intp), bins - 1)
    counts = np.bincount(places)
    used = counts > 0
    return Reliability(
        stated=np.bincount(places, stated)[used] / counts[used],
        observed=np.bincount(places, np.asarray(truth, np.float64))[used] / counts[used],
        counts=counts[used],
    )


def calibration_error(truth: ArrayLike, probabilities: ArrayLike, bins: int = 10) -> float:
    """Expected calibration error: the count-weighted gap in ``reliability``."""
    curve = reliability(truth, probabilities, bins)
    return float(np.average(np.abs(curve.stated - curve.observed), weights=curve.counts))


def dice(first: ArrayLike, second: ArrayLike) -> float:
    """Overlap of two masks of one shape, from 0 to 1. Two empty masks agree fully."""
    first, second = np.asarray(first, bool), np.asarray(second, bool)
    if first.shape != second.shape:
        raise ValueError(f"The masks differ in shape: {first.shape} and {second.shape}.")
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return float(2 * np.count_nonzero(first & second) / total) if total else 1.0


def bootstrap(
    statistic: Callable[..., float],
    *columns: ArrayLike,
    patients: ArrayLike,
    rounds: int = _ROUNDS,
    seed: int = 0,
    level: float = 0.95,
) -> Estimate:
    """``statistic(*columns)`` with a percentile interval from drawing whole patients again.

    ``patients`` names the patient of each row. Draws on which the statistic is NaN are left out.
    """
    arrays = [np.asarray(column) for column in columns]
    everyone = np.arange(len(np.asarray(patients)))
    if any(len(array) != len(everyone) for array in arrays):
        raise ValueError("Every column needs one row for each entry of patients.")
    draws = (everyone.repeat(times) for times in _draws(patients, rounds, seed))
    return _estimate([statistic(*(array[rows] for array in arrays)) for rows in draws], level)


def kappa_interval(
    truth: ArrayLike, predicted: ArrayLike, classes: int = 4, *, patients: ArrayLike
) -> Estimate:
    """What ``bootstrap`` gives for ``kappa``, several times sooner."""
    cells = _cells(truth, predicted, classes)
    counts = [np.bincount(cells, times, classes**2) for times in _draws(patients)]
    return _estimate(_kappas(np.reshape(counts, (-1, classes, classes)), _credit(classes)))


def proportion(hits: ArrayLike, *, patients: ArrayLike) -> Estimate:
    """The share of ``True`` in ``hits``, with an interval from drawing whole patients again.

    When all rows are alike every draw is too, which would claim certainty, so the interval is
    then the exact binomial one on the number of patients.
    """
    hits = np.asarray(hits, bool)
    share = _estimate([times @ hits / times.sum() for times in _draws(patients)])
    if share.value not in (0, 1):
        return share
    bound = 0.025 ** (1 / len(np.unique(np.asarray(patients))))
    return Estimate(1.0, bound, 1.0) if share.value else Estimate(0.0, 0.0, 1 - bound)


def _draws(patients: ArrayLike, rounds: int = _ROUNDS, seed: int = 0) -> Iterator[NDArray[np.intp]]:
    """How often each row counts: first once each, then in each draw. Nothing if there are none."""
    names, owners = np.unique(np.asarray(patients), return_inverse=True)
    if len(names):
        yield np.ones_like(owners)
    if len(names) >= _FEWEST_PATIENTS:
        random = np.random.default_rng(seed)
        for _ in range(rounds):
            drawn = random.integers(len(names), size=len(names))
            yield np.bincount(drawn, minlength=len(names))[owners]


def _estimate(figures: ArrayLike, level: float = 0.95) -> Estimate:
    """From a figure on the data followed by the same figure on each of ``_draws``."""
    figures = np.asarray(figures, np.float64)
    if len(figures) < 2 or math.isnan(figures[0]):
        return Estimate(float(figures[0]) if len(figures) else math.nan, math.nan, math.nan)
    low, high = np.nanquantile(figures[1:], [(1 - level) / 2, (1 + level) / 2]).tolist()
    return Estimate(float(figures[0]), low, high)
