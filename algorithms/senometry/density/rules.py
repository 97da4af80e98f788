"""The decision rules of Castella et al.'s three classifiers, as plain arrays.

``senometry.density.classifiers`` fits them. This module needs numpy alone, so that a node can
apply a stored rule without importing scikit-learn.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry.arrays import ArrayState, Floats


def expected_grade(votes: ArrayLike) -> NDArray[np.intp]:
    """Equation 5: the rounded expected class index of vectors of shape (..., classes)."""
    votes = np.asarray(votes, np.float64)
    return np.asarray(np.floor(votes @ np.arange(votes.shape[-1]) + 0.5), np.intp)


def posterior(log_likelihoods: Floats) -> Floats:
    """Equations 4 and 6: probabilities from log likelihoods (n, classes), under equal priors."""
    odds: Floats = np.exp(log_likelihoods - log_likelihoods.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule(ArrayState, ABC):
    """A fitted rule. It takes features (n, features); its columns follow ``classes``."""

    classes: NDArray[Any]

    @abstractmethod
    def log_likelihoods(self, features: Floats) -> Floats:
        """The log of each class's density, up to a constant in each row; shape (n, classes)."""

    def probabilities(self, features: Floats) -> Floats:
        """The posterior of each class, shape (n, classes)."""
        return posterior(self.log_likelihoods(features))

    def votes(self, features: Floats) -> Floats:
        """The vectors that the paper averages over ROIs, shape (n, classes)."""
        return self.as_votes(self.log_likelihoods(features))

    @staticmethod
    def as_votes(log_likelihoods: Floats) -> Floats:
        """What ``votes`` makes of log likelihoods."""
        return posterior(log_likelihoods)


@dataclass(frozen=True, kw_only=True, eq=False)
class MahalanobisRule(Rule):
    """Equation 1: one normal distribution for each class."""

    means: Floats
    """(classes, features)"""
    whiteners: Floats
    """(classes, features, features): ``W`` such that ``W @ W.T`` inverts the covariance."""
    log_determinants: Floats

    def log_likelihoods(self, features: Floats) -> Floats:
        """Of each class's normal distribution, shape (n, classes)."""
        whitened = (features - self.means[:, None]) @ self.whiteners
        return np.asarray(-0.5 * ((whitened**2).sum(axis=2).T + self.log_determinants))


@dataclass(frozen=True, kw_only=True, eq=False)
class NaiveBayesRule(Rule):
    """Equations 7 and 8: each feature made normal by its rank within each class."""

    ordered: Floats
    """(features, samples): class after class, each feature's training values in rising order."""
    counts: NDArray[np.intp]
    normal_scores: Floats
    """Class after class, the normal quantile of each of its ``2 * count + 1`` places."""

    def places(self, features: Floats) -> NDArray[np.intp]:
        """Twice the training values below each value, plus those equal; (classes, n, features)."""
        return np.array(
            [
                [
                    known.searchsorted(values, "left") + known.searchsorted(values, "right")
                    for known, values in zip(block, features.T, strict=True)
                ]
                for block in np.split(self.ordered, self.counts.cumsum()[:-1], axis=1)
            ]
        ).transpose(0, 2, 1)

    def log_likelihoods(self, features: Floats) -> Floats:
        """From each feature's normal score in each class, shape (n, classes)."""
        sizes = 2 * self.counts + 1
        starts = sizes.cumsum() - sizes
        scores = self.normal_scores[self.places(features) + starts[:, None, None]]
        return np.asarray(-0.5 * (scores**2).sum(axis=2).T)


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearRule(Rule):
    """Equation 9: normal distributions with one pooled covariance, whose borders are planes."""

    centre: Floats
    weights: Floats
    """(features, classes)"""
    offsets: Floats

    def log_likelihoods(self, features: Floats) -> Floats:
        """The linear discriminants, shape (n, classes)."""
        return (features - self.centre) @ self.weights + self.offsets

    @staticmethod
    def as_votes(log_likelihoods: Floats) -> Floats:
        """The paper's LDA names one class, so its vector is one-hot."""
        return np.asarray(np.eye(log_likelihoods.shape[-1])[log_likelihoods.argmax(axis=-1)])


RULES: Mapping[str, type[Rule]] = {
    "naive-bayes": NaiveBayesRule,
    "mahalanobis": MahalanobisRule,
    "lda": LinearRule,
}
"""The rules by their names in the node's settings."""
