"""Which way round a mammogram's shades go. Air is dark, and the header is not taken on trust.

This is settled before padding is painted black, which would give a negative a skin line.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.errors import UnusableImageError
from senonode.dicom.greys import Tones, sample_of

# In shades of 255: air varies by no more than the first over five pixels of a sample, and differs
# from the usual tissue by at least the second.
_EVEN, _APART = 6, 25
_LEAST_AIR = 0.05
"""As a share of the picture."""
_CLEAR_SIGNS = 0.2


def positive(tones: Tones, levels: NDArray[Any], inversions: Sequence[bool]) -> Tones:
    """``tones``, inverted or not, so that ``levels`` show dense tissue bright.

    ``inversions`` is what the header's attributes say. The picture decides between two that
    disagree. Raises UnusableImageError for a picture that is a negative by all that they say.
    """
    stated = tones.inverted() if inversions[0] else tones
    sample = sample_of(levels)
    shown, padding = stated.shades[sample], stated.padding[sample]
    light_padding = padding & (shown > _APART)
    shown[light_padding] = 255
    dark, bright = _air(shown)
    if bright <= max(dark, _LEAST_AIR):
        return stated
    # Padding may have any value, so where it is the air, only the tissue tells.
    if light_padding.mean() > bright / 2 and _positive_signs(shown, ~padding) > _CLEAR_SIGNS:
        return stated
    if len(set(inversions)) == 2:
        return stated.inverted()
    raise UnusableImageError("as its header has it shown, the picture is a negative")


def _air(shown: NDArray[np.uint8]) -> tuple[float, float]:
    """The shares of the picture that are even and dark, and even and bright."""
    even = cv2.morphologyEx(shown, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) <= _EVEN
    if even.all():
        return 0, 0
    tissue = np.median(shown[~even])
    dark, bright = even & (shown < tissue - _APART), even & (shown > tissue + _APART)
    return float(dark.mean()), float(bright.mean())


def _positive_signs(shown: NDArray[np.uint8], breast: NDArray[np.bool_]) -> float:
    """Above 0 for a positive, and as far below for its negative. Each sign alone may err.

    A breast fades to black at its very edge, its rim is darker than its core, and its fine strands
    are brighter than their bed.
    """
    depth = cv2.distanceTransform(breast.view(np.uint8), cv2.DIST_L2, 3)
    deepest = depth.max()
    rim = (depth > max(2, 0.05 * deepest)) & (depth < 0.2 * deepest)
    if not rim.any():
        return -1
    picture = shown.astype(np.float32)
    edge = picture[(depth > 0) & (depth < 1.5)]
    darkest, brightest = np.percentile(picture[depth > 3], [2, 98])
    fading = (edge < darkest).mean() - (edge > brightest).mean()
    rise = np.median(picture[depth > 0.35 * deepest]) - np.median(picture[rim])
    detail = (picture - cv2.GaussianBlur(picture, (0, 0), 2))[depth > max(5, 0.1 * deepest)]
    detail = detail.clip(*np.percentile(detail, [0.5, 99.5]))
    detail -= detail.mean()
    skew = (detail**3).mean() / max(detail.std(), 0.1) ** 3
    return float(3 * fading + rise / max(picture[depth > 2].std(), 1) + np.clip(skew, -1, 1))
