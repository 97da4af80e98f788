"""The three classifiers of Castella et al. (2007), section 2.5, as scikit-learn estimators.

Classes are ordered as their labels sort (``a`` to ``d``, or numbers) and are equally likely
beforehand. A fitted estimator's whole state is ``rule_``, which goes to and from plain arrays.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from senometry.arrays import Floats
from senometry.density.rules import (
    LinearRule,
    MahalanobisRule,
    NaiveBayesRule,
    Rule,
    expected_grade,
)

Indices = NDArray[np.intp]

# Variance below this share of the whole is rounding noise.
_NEGLIGIBLE = 1e-12


def class_scatter(features: Floats, grades: Indices) -> tuple[Floats, Floats, Floats]:
    """Class means (classes, features), the within-class correlation matrix, and the scales.

    ``grades`` are class indices from 0, none unused. The features span many orders of magnitude,
    so matrices are inverted as correlations: the scatter is ``correlation * outer(scale, scale)``.
    A feature that is constant within classes has an infinite scale, which takes it out.
    """
    means = np.array([features[grades == grade].mean(axis=0) for grade in range(grades.max() + 1)])
    residuals = features - means[grades]
    scale = np.linalg.norm(residuals, axis=0)
    scale[scale <= _NEGLIGIBLE * np.linalg.norm(features, axis=0)] = np.inf
    residuals /= scale
    return means, residuals.T @ residuals, scale


class DensityClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """What the three classifiers share. Features have shape (n, features) and are finite."""

    ordinal: bool = True
    rule_: Rule

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit to features ``X`` and labels ``y``. ``ValueError`` with fewer than two classes."""
        features, labels = validate_data(self, X, y, dtype=np.float64)
        self.classes_, grades = _grades(labels)
        # Through a list, so that labels given as Python objects can be stored without a pickle.
        self.rule_ = self._fit(features, grades, np.array(self.classes_.tolist()))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Equation 4: the posterior of each class, shape (n, classes)."""
        features = self._checked(X)
        return self.rule_.probabilities(features)

    def votes(self, X: ArrayLike) -> Floats:
        """The vectors that the paper averages over ROIs: the posteriors, but one-hot for LDA."""
        features = self._checked(X)
        return self.rule_.votes(features)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Equation 5: the rounded expected class (the most probable one if not ``ordinal``)."""
        votes = self.votes(X)
        return self.classes_[expected_grade(votes) if self.ordinal else votes.argmax(axis=1)]

    def leave_one_out(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Each row's ``votes`` from a fit to all other rows, shape (n, classes).

        The result is that of fitting n times, at about the cost of a few fits. The estimator
        itself is left as it was.
        """
        features, labels = check_X_y(X, y, dtype=np.float64)
        _, grades = _grades(labels)
        rule = clone(self).fit(features, grades).rule_
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = self._left_out(rule, features, grades)
        # The shortcuts do not cover a row whose absence removes a class or a dimension.
        scores[np.bincount(grades)[grades] == 1] = np.nan
        for row in np.flatnonzero(np.isnan(scores).any(axis=1)):
            rule = clone(self).fit(np.delete(features, row, 0), np.delete(grades, row)).rule_
            scores[row] = -np.inf
            scores[row, rule.classes] = rule.log_likelihoods(features[[row]])
        return np.asarray(rule.as_votes(scores))

    def _checked(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    @abstractmethod
    def _fit(self, features: Floats, grades: Indices, classes: NDArray[Any]) -> Rule: ...

    @abstractmethod
    def _left_out(self, rule: Any, features: Floats, grades: Indices) -> Floats:
        """Each row's log likelihoods without that row, given the fit to all; NaN if unknown."""


class MahalanobisBayes(DensityClassifier):
    """Section 2.5.1: a normal distribution for each class, from ``per_class`` random samples.

    Fifty samples leave a covariance of 36 features nearly singular, so ``shrinkage`` of it is
    replaced by the variances pooled over the classes. The draw depends on ``seed`` and on each
    row's values alone, not on the order of the rows or on which others are present.
    """

    def __init__(
        self, per_class: int = 50, shrinkage: float = 0.01, seed: int = 0, ordinal: bool = True
    ) -> None:
        self.per_class = per_class
        self.shrinkage = shrinkage
        self.seed = seed
        self.ordinal = ordinal

    def _fit(self, features: Floats, grades: Indices, classes: NDArray[Any]) -> Rule:
        if self.per_class < 2 or not 0 < self.shrinkage <= 1:
            raise ValueError("per_class must be 2 or more, and shrinkage above 0 and at most 1.")
        return self._fit_drawn(features, self._queues(features, grades), classes)

    def _queues(self, features: Floats, grades: Indices) -> list[Indices]:
        """Each class's rows in the order in which they are drawn."""
        salt = str(self.seed).encode()
        lots = [hashlib.blake2b(salt + row.tobytes(), digest_size=8).digest() for row in features]
        order = np.argsort(np.array(lots))
        return [order[grades[order] == grade] for grade in range(grades.max() + 1)]

    def _fit_drawn(self, features: Floats, queues: list[Indices], classes: NDArray[Any]) -> Rule:
        drawn = [features[queue[: self.per_class]] for queue in queues]
        sizes = [len(rows) for rows in drawn]
        means, _, scale = class_scatter(np.vstack(drawn), np.arange(len(drawn)).repeat(sizes))
        scale /= np.sqrt(max(sum(sizes) - len(sizes), 1))
        residuals = [(rows - mean) / scale for rows, mean in zip(drawn, means, strict=True)]
        covariances = np.array([rows.T @ rows / max(len(rows) - 1, 1) for rows in residuals])
        factors = np.linalg.cholesky(
            (1 - self.shrinkage) * covariances + self.shrinkage * np.eye(len(scale))
        )
        return MahalanobisRule(
            classes=classes,
            means=means,
            whiteners=np.linalg.inv(factors).mT / scale[:, None],
            log_determinants=2 * np.log(np.linalg.diagonal(factors)).sum(axis=1),
        )

    def _left_out(self, rule: MahalanobisRule, features: Floats, grades: Indices) -> Floats:
        # Only a drawn row changes the fit by its absence: the next in the queue takes its place.
        scores = rule.log_likelihoods(features)
        queues = [queue[: self.per_class + 1] for queue in self._queues(features, grades)]
        for row in np.concatenate([queue[: self.per_class] for queue in queues if len(queue) > 1]):
            without = self._fit_drawn(features, [q[q != row] for q in queues], rule.classes)
            scores[row] = without.log_likelihoods(features[[row]])
        return scores


class RankNaiveBayes(DensityClassifier):
    """Section 2.5.2: independent features, each made normal by its rank within each class.

    Among a class's n values, rank r has the normal quantile of r / (n + 1). Ties share their mean
    rank, and a new value between two others ranks half way.
    """

    def __init__(self, ordinal: bool = True) -> None:
        self.ordinal = ordinal

    def _fit(self, features: Floats, grades: Indices, classes: NDArray[Any]) -> Rule:
        counts = np.bincount(grades)
        blocks = [np.sort(features[grades == grade].T, axis=1) for grade in range(len(classes))]
        return NaiveBayesRule(
            classes=classes,
            ordered=np.ascontiguousarray(np.hstack(blocks)),
            counts=counts,
            normal_scores=np.concatenate([_normal_scores(count) for count in counts]),
        )

    def _left_out(self, rule: NaiveBayesRule, features: Floats, grades: Indices) -> Floats:
        scores = rule.log_likelihoods(features)
        for grade, count in enumerate(rule.counts):
            # Its own class loses one value that was equal to it; the others are unchanged.
            places = rule.places(features[grades == grade])[grade] - 1
            scores[grades == grade, grade] = -0.5 * (_normal_scores(count - 1)[places] ** 2).sum(1)
        return scores


class LinearDiscriminant(DensityClassifier):
    """Section 2.5.3: one covariance pooled over all classes. Redundant features do no harm."""

    def _fit(self, features: Floats, grades: Indices, classes: NDArray[Any]) -> Rule:
        means, whitener = _pooled_whitener(features, grades)
        whitener *= np.sqrt(max(len(features) - len(classes), 1))
        centre = means.mean(axis=0)
        whitened = (means - centre) @ whitener
        return LinearRule(
            classes=classes,
            centre=centre,
            weights=whitener @ whitened.T,
            offsets=-0.5 * (whitened**2).sum(axis=1),
        )

    def _left_out(self, rule: LinearRule, features: Floats, grades: Indices) -> Floats:
        # Without a row, the scatter loses `gain * outer(own, own)` and its class's mean moves
        # away by the factor `gain`. Sherman and Morrison's formula gives the new inverse.
        means, whitener = _pooled_whitener(features, grades)
        rows = np.arange(len(features))
        counts = np.bincount(grades)[grades, None]
        gain = counts / (counts - 1)
        offsets = (features[:, None] - means) @ whitener
        own = offsets[rows, grades]
        offsets[rows, grades] *= gain
        remainder = 1 - gain * (own**2).sum(axis=1, keepdims=True)
        remainder[remainder < 1e-6] = np.nan
        along = np.einsum("nkf,nf->nk", offsets, own)
        distances = (offsets**2).sum(axis=2) + gain * along**2 / remainder
        return np.asarray(-0.5 * max(len(features) - 1 - len(means), 1) * distances)


CLASSIFIERS: Mapping[str, type[DensityClassifier]] = {
    "naive-bayes": RankNaiveBayes,
    "mahalanobis": MahalanobisBayes,
    "lda": LinearDiscriminant,
}
"""The estimators by their names in the node's settings, which are also the keys of ``RULES``."""


def _grades(labels: NDArray[Any]) -> tuple[NDArray[Any], Indices]:
    check_classification_targets(labels)
    classes, grades = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("The labels hold 1 class; a classifier needs two or more.")
    return classes, grades


def _normal_scores(count: int) -> Floats:
    return np.asarray(ndtri(np.arange(1, 2 * count + 2) / (2 * count + 2)))


def _pooled_whitener(features: Floats, grades: Indices) -> tuple[Floats, Floats]:
    """Class means, and ``W`` such that ``W @ W.T`` inverts the within-class scatter."""
    means, correlation, scale = class_scatter(features, grades)
    variances, axes = np.linalg.eigh(correlation)
    kept = variances > _NEGLIGIBLE * variances.sum()
    return means, axes[:, kept] / np.sqrt(variances[kept]) / scale[:, None]
