"""Robust principal component analysis, the feature selection of Wan, Liao and Qin."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from senometry.arrays import Floats
from senometry.lesion.subspace import Subspace


@dataclass(frozen=True, kw_only=True, eq=False)
class Decomposition:
    """A matrix as ``low_rank + sparse``, with the former's right singular vectors."""

    low_rank: Floats
    sparse: Floats
    components: Floats
    """(rank, columns), the strongest first."""
    singular_values: Floats
    sparsity: float
    iterations: int


def decompose(
    matrix: ArrayLike, sparsity: float | None = None, *, tol: float = 1e-7, max_iter: int = 500
) -> Decomposition:
    """Solve equation 2 by the inexact augmented Lagrange multiplier method.

    ``sparsity`` is the paper's lambda, by default one over the root of the longer side; a larger
    one gives a higher rank. It stops when the residual's Frobenius norm is under ``tol`` of the
    matrix's, or with a ``ConvergenceWarning`` after ``max_iter`` steps. ``ValueError`` for a
    matrix that is not finite or is all zeros.
    """
    data = check_array(matrix, dtype=np.float64)
    weight = max(data.shape) ** -0.5 if sparsity is None else sparsity
    if weight <= 0 or max_iter < 1:
        raise ValueError("sparsity and max_iter must be positive.")
    if not data.any():
        raise ValueError("There is nothing to decompose: no feature varies.")
    largest = np.linalg.norm(data, 2)
    multipliers = data / max(largest, np.abs(data).max() / weight)
    step, iterations = largest / 1.25, 0
    low_rank = np.zeros_like(data)
    while True:
        target = data + step * multipliers
        sparse = target - low_rank
        sparse -= np.clip(sparse, -weight * step, weight * step)
        low_rank, components, singular_values = _shrink_spectrum(target - sparse, step)
        residual = data - low_rank - sparse
        multipliers += residual / step
        step, iterations = max(step / 1.5, 1e-7 * largest), iterations + 1
        if np.linalg.norm(residual) < tol * np.linalg.norm(data):
            break
        if iterations == max_iter:
            warnings.warn("Robust PCA did not converge.", ConvergenceWarning, stacklevel=2)
            break
    return Decomposition(
        low_rank=low_rank,
        sparse=sparse,
        components=components,
        singular_values=singular_values,
        sparsity=weight,
        iterations=iterations,
    )


def _shrink_spectrum(matrix: Floats, by: float) -> tuple[Floats, Floats, Floats]:
    """Lower every singular value: the new matrix, its right singular vectors and its values."""
    # The shorter side's Gram matrix gives the same as an SVD in a fraction of the time.
    wide = len(matrix) < matrix.shape[1]
    tall = matrix.T if wide else matrix
    squares, axes = np.linalg.eigh(tall.T @ tall)
    kept = np.flatnonzero(squares > by**2)[::-1]
    values, right = np.sqrt(squares[kept]), axes[:, kept]
    left = tall @ right / values
    if wide:
        left, right = right, left
    return left * (values - by) @ right.T, right.T, values - by


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Standardise features, and reduce each sample to the coordinates of its low-rank part.

    The paper decomposes the test set as a whole. Here ``transform`` projects each sample on its
    own, robustly, so that one patient's result never depends on another's. The parameters are
    those of ``decompose``. After ``fit``, ``subspace_`` is the whole state, in plain arrays.
    """

    def __init__(
        self, sparsity: float | None = None, tol: float = 1e-7, max_iter: int = 500
    ) -> None:
        self.sparsity = sparsity
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the subspace of ``X`` (n, features). Warns if its rank comes out as 0."""
        features = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        scaler = StandardScaler().set_output(transform="default")
        parts = decompose(
            scaler.fit_transform(features), self.sparsity, tol=self.tol, max_iter=self.max_iter
        )
        if not len(parts.components):
            warnings.warn("The low-rank part is empty. Give a larger sparsity.", stacklevel=2)
        self.subspace_ = Subspace(
            mean=scaler.mean_,
            scale=scaler.scale_,
            components=parts.components,
            singular_values=parts.singular_values,
            sparsity=np.array(parts.sparsity),
        )
        self.rank_ = self._n_features_out = len(parts.components)
        self.n_iter_ = parts.iterations
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Coordinates (n, rank). A linear model on them is one on the paper's matrix A."""
        check_is_fitted(self)
        return self.subspace_.project(validate_data(self, X, dtype=np.float64, reset=False))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The features (n, features) that coordinates stand for, without their sparse errors."""
        check_is_fitted(self)
        return self.subspace_.restore(check_array(X))
