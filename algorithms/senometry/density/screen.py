"""Refuse pictures whose pattern no mammogram has, and negatives of mammograms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from senometry.arrays import ArrayState, Floats
from senometry.errors import UnusableImageError

# Each limit runs from an object with a skin line to vouch for it, which may be another vendor's
# mammogram, to one that fills its box as only a breast too large for the detector does.
_BOX_FILL = (0.86, 0.93)
_MOST_NOVELTY = (1.4, 1.15)
_MOST_OTHER_ODDS = (1.5, 0.0)
_MOST_NEGATIVE_ODDS = (5.0, 0.5)
_SURELY_POSITIVE_ODDS = -3.0
_LEAST_LEAD_OF_INVERSE = 3.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Screen(ArrayState):
    """Three tests on the networks' features of one picture, which have the shape (features,)."""

    centre: Floats
    whitener: Floats
    """(features, features). It scales so that hardly any training picture lies beyond 1."""
    weights: Floats
    """(features, 2): for the log odds of a negative, then of a picture of something else."""
    offsets: Floats

    def check(self, features: Floats, fill: float, inverse: Callable[[], Floats]) -> None:
        """Raise ``UnusableImageError`` unless the picture could be a mammogram as it is displayed.

        ``fill`` is the share of its bounding box that the object fills. ``inverse`` gives the
        features of the picture's own negative, and is called only when its polarity is in doubt.
        """

        def limit(limits: tuple[float, float]) -> float:
            return float(np.interp(fill, _BOX_FILL, limits))

        negative, other = self._odds(features)
        # An unusual unit raises the odds of a picture and of its inverse alike.
        if negative > limit(_MOST_NEGATIVE_ODDS) or (
            negative > _SURELY_POSITIVE_ODDS
            and self._odds(inverse())[0] < negative + _LEAST_LEAD_OF_INVERSE
        ):
            raise UnusableImageError(
                "the pattern in the picture is unlike breast tissue, or is a negative of it"
            )
        novelty = np.linalg.norm((features - self.centre) @ self.whitener)
        if not (novelty <= limit(_MOST_NOVELTY) and other <= limit(_MOST_OTHER_ODDS)):
            raise UnusableImageError("the pattern in the picture is unlike breast tissue")

    def _odds(self, features: Floats) -> Floats:
        return (features - self.centre) @ self.weights + self.offsets
