"""Fit the digest: the few directions of a view's features along which a site may correct it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from senometry.arrays import Floats
from senometry.density import FEATURE_NAMES
from senometry.density.digest import Digest

_WHOLE_COMPONENTS, _TEXTURE_COMPONENTS = 20, 20
_MOST_DEVIATIONS = 4


def fit_digest(inputs: Floats, sources: NDArray[Any]) -> Digest:
    """The chief ways in which ``digest_inputs`` (views, inputs) vary within a source.

    A site's correction has no use for what only tells one source from another.
    """
    within = inputs.copy()
    for source in np.unique(sources):
        within[sources == source] -= np.nanmean(inputs[sources == source], axis=0)
    within = np.nan_to_num(within)
    scale = np.maximum(within.std(axis=0), 1e-9)
    standard = (within / scale).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    whole, texture = np.split(standard, [-len(FEATURE_NAMES)], axis=1)
    axes = block_diag(_axes(whole, _WHOLE_COMPONENTS), _axes(texture, _TEXTURE_COMPONENTS))
    return Digest(
        centre=np.nanmean(inputs, axis=0),
        limit=_MOST_DEVIATIONS * np.nanstd(inputs, axis=0),
        axes=axes / scale[:, None],
    )


def _axes(standard: Floats, count: int) -> Floats:
    """Principal axes, half whitened: a ridge then trusts the lesser ones less, but still some."""
    _, spreads, axes = np.linalg.svd(standard / np.sqrt(len(standard)), full_matrices=False)
    return np.asarray(axes[:count].T / np.sqrt(spreads[:count] * spreads[:count].mean()))
