"""Reduce all that the model measured in a view to the few numbers that are stored with it."""

from dataclasses import dataclass

import numpy as np

from senometry.arrays import ArrayState, Floats
from senometry.density.features import FEATURE_NAMES


def digest_inputs(whole: Floats, texture: Floats) -> Floats:
    """The networks' features, then the ROIs' mean features on a log scale, or NaN if it has none.

    ``whole`` has the shape (features,), and ``texture`` (ROIs, 36).
    """
    if not len(texture):
        return np.concatenate([whole, np.full(len(FEATURE_NAMES), np.nan)])
    return np.concatenate([whole, np.arcsinh(texture).mean(axis=0)])


@dataclass(frozen=True, kw_only=True, eq=False)
class Digest(ArrayState):
    """Principal components of ``digest_inputs``, which become ``ViewReading.features``."""

    centre: Floats
    limit: Floats
    """How far from the centre each input may lie, so that one odd ROI cannot sway a correction."""
    axes: Floats
    """(inputs, components)"""

    def __call__(self, inputs: Floats) -> tuple[float, ...]:
        """The components of one view, rounded so that they are short in JSON."""
        centred = np.nan_to_num(inputs - self.centre).clip(-self.limit, self.limit)
        return tuple((centred @ self.axes).round(3).tolist())
