"""The low-rank subspace that robust PCA learns, and the robust projection of a sample onto it.

``senometry.lesion.rpca`` fits it. This module needs numpy alone, so that a node can apply a
stored subspace without importing scikit-learn.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from senometry.arrays import ArrayState, Floats

# The error thresholds of the projection's steps, in units of a typical standardised feature.
# They are fixed, so a sample's result never depends on the samples that it is given with.
_THRESHOLDS = np.concatenate([np.geomspace(1, 1e-2, 90), np.geomspace(1e-2, 1e-7, 30)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Subspace(ArrayState):
    """How features are standardised, and the singular vectors of their low-rank part."""

    mean: Floats
    scale: Floats
    components: Floats
    """(rank, features), with orthonormal rows."""
    singular_values: Floats
    sparsity: Floats
    """The weight, lambda, of the sparse errors in the decomposition; a scalar."""

    def project(self, features: ArrayLike) -> Floats:
        """Coordinates (..., rank) of the low-rank part of samples (..., features).

        They minimise ``sum(c**2 / singular_values) / 2 + sparsity * sum(abs(errors))``. Each
        training row's part of the decomposition is the minimum of that same sum, so new samples
        are treated as the training samples were, and a few wild features do not move the result.
        """
        samples = (np.asarray(features, np.float64) - self.mean) / self.scale
        penalty = 1 / (self.sparsity * self.singular_values)
        fitted, signs = np.zeros_like(samples), np.zeros_like(samples)
        for threshold in _THRESHOLDS:
            # One step of the augmented Lagrangian method, with multipliers `sparsity * signs`.
            cleaned = fitted + np.clip(samples - fitted + threshold * signs, -threshold, threshold)
            coordinates: Floats = cleaned @ self.components.T / (1 + threshold * penalty)
            fitted = coordinates @ self.components
            signs = (cleaned - fitted) / threshold
        return coordinates

    def restore(self, coordinates: ArrayLike) -> Floats:
        """The features (..., features), in their own units, that coordinates stand for."""
        return np.asarray(coordinates, np.float64) @ self.components * self.scale + self.mean
