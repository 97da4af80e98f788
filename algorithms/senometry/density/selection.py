"""Choosing the features that best separate the classes (Castella et al., section 2.5.5).

Separation is Fisher's trace criterion: the trace of the between-class scatter times the inverse
of the within-class scatter. It does not depend on the features' units.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from senometry.density.classifiers import class_scatter

MAX_SUBSETS = 10_000_000
"""The largest exhaustive search: enough for 7 of 36 features."""
_BATCH = 20_000


class FisherCriterion:
    """The separation of labels (n,) by any subset of the columns of ``features`` (n, features)."""

    def __init__(self, features: ArrayLike, labels: ArrayLike) -> None:
        features = np.asarray(features, np.float64)
        _, grades, counts = np.unique(np.asarray(labels), return_inverse=True, return_counts=True)
        means, within, scale = class_scatter(features, grades)
        # The ridge makes a constant or repeated feature add nothing, where it would be singular.
        self._within = within + 1e-10 * np.eye(len(within))
        self._between = ((means - features.mean(axis=0)) / scale).T * np.sqrt(counts)

    def __call__(self, subsets: ArrayLike) -> NDArray[np.float64]:
        """The criterion for column indices of shape (..., size)."""
        subsets = np.asarray(subsets)
        between = self._between[subsets]
        within = self._within[subsets[..., :, None], subsets[..., None, :]]
        return np.asarray((between * np.linalg.solve(within, between)).sum(axis=(-2, -1)))

    def best(self, size: int) -> tuple[int, ...]:
        """Try every subset of ``size``. ``ValueError`` if there are none or over MAX_SUBSETS."""
        columns = len(self._within)
        if not 1 <= size <= columns:
            raise ValueError(f"Cannot choose {size} of {columns} feature(s).")
        if math.comb(columns, size) > MAX_SUBSETS:
            raise ValueError(f"{size} of {columns} features are too many to try every subset.")
        return self._best_of(itertools.combinations(range(columns), size), size)

    def grow(self, subset: tuple[int, ...], size: int) -> tuple[int, ...]:
        """Add the most useful feature until there are ``size``: for sizes too large to search."""
        while len(subset) < size:
            others = [column for column in range(len(self._within)) if column not in subset]
            subset = self._best_of([(*subset, other) for other in others], len(subset) + 1)
        return subset

    def _best_of(self, subsets: Iterable[tuple[int, ...]], size: int) -> tuple[int, ...]:
        indices = itertools.chain.from_iterable(subsets)
        winners = []
        while len(batch := np.fromiter(itertools.islice(indices, _BATCH * size), np.intp)):
            batch = batch.reshape(-1, size)
            winners.append(batch[self(batch).argmax()].tolist())
        return tuple(winners[self(winners).argmax()])


class FisherSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the best ``count`` features, found by trying every subset.

    After ``fit``, ``subset_`` holds their columns and ``separation_`` their criterion.
    """

    def __init__(self, count: int = 2) -> None:
        self.count = count

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search the columns of ``X`` (n, features) for those that best separate ``y``."""
        criterion = FisherCriterion(*validate_data(self, X, y, dtype=np.float64))
        self.subset_ = criterion.best(self.count)
        self.separation_ = float(criterion(self.subset_))
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.subset_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
