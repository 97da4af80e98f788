"""How well two sets of readings agree: kappa, ROC, calibration, Dice, and their intervals.

A figure that is undefined for the data, such as the AUC of one class, is NaN.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binomtest, rankdata
from sklearn import metrics

from senometry.arrays import Floats

Weights = Literal["quadratic", "linear"]


@dataclass(frozen=True)
class Estimate:
    """A figure and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if math.isnan(self.value):
            return "undefined"
        spec = spec or ".2f"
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
    cells = np.ravel_multi_index(
        (np.asarray(truth, np.intp), np.asarray(predicted, np.intp)), (classes, classes)
    )
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def weighted_kappa(counts: ArrayLike, weights: Weights = "quadratic") -> Kappa:
    """Kappa of a square confusion matrix of ordered classes (Castella et al., equation 10)."""
    counts = np.asarray(counts, np.float64)
    if counts.ndim != 2 or len(counts) != counts.shape[1] or len(counts) < 2 or counts.min() < 0:
        raise ValueError("Kappa needs a square matrix of counts for two classes or more.")
    grades = np.linspace(0, 1, len(counts))
    credit = 1 - np.abs(grades[:, None] - grades) ** {"linear": 1, "quadratic": 2}[weights]
    total = counts.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = counts / total
        rows, columns = shares.sum(1), shares.sum(0)
        chance = rows @ credit @ columns
        value = ((credit * shares).sum() - chance) / (1 - chance)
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


def kappa(truth: ArrayLike, predicted: ArrayLike, classes: int = 4) -> float:
    """Quadratic kappa of two arrays of class indices, from 0 to ``classes - 1``."""
    return weighted_kappa(confusion(truth, predicted, classes)).value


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
    false, true, _ = metrics.roc_curve(np.asarray(truth, bool), scores)
    return false, true


def auc(truth: ArrayLike, scores: ArrayLike) -> float:
    """The area under the ROC curve, ties counting half. Scores may be infinite."""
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
    rounds: int = 2000,
    seed: int = 0,
) -> Estimate:
    """``statistic(*columns)`` with a percentile interval from drawing whole patients again.

    ``patients`` names the patient of each row. Draws on which the statistic is NaN are left out.
    """
    arrays = [np.asarray(column) for column in columns]
    names, owners = np.unique(np.asarray(patients), return_inverse=True)
    if any(len(array) != len(owners) for array in arrays):
        raise ValueError("Every column needs one row for each entry of patients.")
    value = float(statistic(*arrays)) if len(owners) else math.nan
    if math.isnan(value):
        return Estimate(math.nan, math.nan, math.nan)
    random = np.random.default_rng(seed)
    everyone = np.arange(len(owners))
    draws = []
    for _ in range(rounds):
        times = np.bincount(random.integers(len(names), size=len(names)), minlength=len(names))
        rows = everyone.repeat(times[owners])
        draws.append(statistic(*(array[rows] for array in arrays)))
    return Estimate(value, *np.nanpercentile(draws, [2.5, 97.5]).tolist())


def proportion(hits: ArrayLike, *, patients: ArrayLike) -> Estimate:
    """The share of ``True`` in ``hits``, with an interval from ``bootstrap``.

    When all rows are alike every draw is too, which would claim certainty, so the interval is
    then the exact binomial one on the number of patients.
    """
    share = bootstrap(np.mean, np.asarray(hits, bool), patients=patients)
    if share.value not in (0, 1):
        return share
    count = len(np.unique(np.asarray(patients)))
    return Estimate(share.value, *binomtest(round(share.value * count), count).proportion_ci())
