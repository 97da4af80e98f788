"""A lesion's shape, orientation and margin in the words of the BI-RADS lexicon."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from senometry.arrays import Floats
from senometry.lesion.features import FEATURES
from senometry.lesion.scoring import Linear

LEARNED = ("shape", "margin")
_CUES = [
    FEATURES.index(name)
    for name in ("deepest_depression", "convex_to_own_area", "depth_to_width", "long_to_short")
]
_DEPTH_TO_WIDTH, _LONG_TO_SHORT = _CUES[2:]
_ROUND = 1.2


def cues(features: Floats, suspicion: Floats) -> Floats:
    """What shape and margin are judged from: a few of ``FEATURES``, and the network's opinion."""
    return np.concatenate([features[_CUES], suspicion])


def orientation(features: Floats) -> Literal["parallel", "not parallel"]:
    """Parallel is wider than tall. The lexicon counts a round mass as not parallel."""
    wide = features[_DEPTH_TO_WIDTH] < 1 / 1.1
    return "parallel" if wide else "not parallel"


@dataclass(frozen=True)
class Describer:
    """Applies the ``LEARNED`` descriptors that a model has. One that it lacks is withheld."""

    rules: Mapping[str, Linear]

    def shape(
        self, features: Floats, suspicion: Floats
    ) -> Literal["oval", "round", "irregular"] | None:
        """Oval, round or irregular; None if the model has no rule for it."""
        if "shape" not in self.rules:
            return None
        if self.rules["shape"](cues(features, suspicion)) > 0:
            return "irregular"
        return "round" if features[_LONG_TO_SHORT] < _ROUND else "oval"

    def margin(
        self, features: Floats, suspicion: Floats
    ) -> Literal["circumscribed", "not circumscribed"] | None:
        """Circumscribed or not; None if the model has no rule for it."""
        if "margin" not in self.rules:
            return None
        blurred = self.rules["margin"](cues(features, suspicion)) > 0
        return "not circumscribed" if blurred else "circumscribed"
