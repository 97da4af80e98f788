"""From a mammogram to the feature vectors of its regions of interest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from senometry.density.breast import Breast, find_breast
from senometry.density.features import FEATURE_NAMES, SMALLEST_SIDE, roi_features
from senometry.density.frame import Picture, resample
from senometry.density.placement import ROI_MM, place_rois
from senometry.density.usability import check_usable
from senometry.errors import UnusableImageError
from senometry.images import Mammogram
from senometry.results import Box

# The standard deviation and the fractal dimension depend on the unit of grey: the paper's 12 bits.
_WHITE = 4095
# Several features grow with the number of pixels, so a given ROI must be close to the fitted size.
_SIZE_TOLERANCE = 0.1
_LEAST_SHARE_INSIDE = 0.9


@dataclass(frozen=True)
class TextureScale:
    """The pixel size at which texture is measured, and the block size of the second scale."""

    spacing_mm: float = 0.1
    block: int = 8

    def __post_init__(self) -> None:
        if not (self.spacing_mm > 0 and self.block > 0 and self.side >= SMALLEST_SIDE * self.block):
            raise ValueError(f"an ROI of {ROI_MM} mm must be {SMALLEST_SIDE} blocks wide or more")

    @property
    def side(self) -> int:
        """An ROI's side in pixels."""
        return round(ROI_MM / self.spacing_mm)

    @classmethod
    def for_spacing(cls, spacing_mm: float) -> "TextureScale":
        """The finest scale that pixels of ``spacing_mm`` support. Blocks are always 0.8 mm."""
        block = next((block for block in (8, 4) if spacing_mm <= 1.05 * 0.8 / block), 2)
        return cls(0.8 / block, block)


@dataclass(frozen=True, eq=False)
class Measured:
    """A usable mammogram's breast, its ROIs in the mammogram's pixels, and their features."""

    breast: Breast
    rois: tuple[Box, ...]
    features: NDArray[np.float64]
    """Shape ``(len(rois), 36)``, in the order of ``FEATURE_NAMES``."""


def measure(
    mammogram: Mammogram, scale: TextureScale, rois: Sequence[Box] | None = None
) -> Measured:
    """Outline the breast, place ROIs unless they are given, and compute their features.

    Raises ``UnusableImageError`` when the picture does not look like a mammogram, or when a given
    ROI leaves the breast or is not within a tenth of 25.6 mm square.
    """
    breast = find_breast(mammogram, scale.spacing_mm)
    check_usable(breast)
    if rois is not None:
        squares = [_given(mammogram, box, scale.side) for box in rois]
        if any(breast.share_inside(box) < _LEAST_SHARE_INSIDE for box in rois):
            raise UnusableImageError("a given ROI lies outside the breast")
        return Measured(breast, tuple(rois), _features(squares, scale))
    placed = place_rois(breast, mammogram.view)
    rois = tuple(breast.frame.source_box(box) for box in placed)
    return Measured(breast, rois, features_at(breast.frame.pixels, placed, scale))


def features_at(picture: Picture, boxes: Sequence[Box], scale: TextureScale) -> NDArray[np.float64]:
    """The features of boxes in a picture that is at ``scale`` already; shape ``(boxes, 36)``."""
    return _features([picture[_slices(box)] for box in boxes], scale)


def _features(squares: Sequence[Picture], scale: TextureScale) -> NDArray[np.float64]:
    features = [roi_features(square * _WHITE, scale.block) for square in squares]
    return np.reshape(features, (-1, len(FEATURE_NAMES)))


def _given(mammogram: Mammogram, box: Box, side: int) -> Picture:
    height, width = mammogram.pixels.shape
    if not (0 <= box.left <= width - box.width and 0 <= box.top <= height - box.height):
        raise UnusableImageError("a given ROI does not lie inside the picture")
    size_mm = np.multiply((box.height, box.width), mammogram.spacing_mm)
    if not np.allclose(size_mm, ROI_MM, rtol=_SIZE_TOLERANCE):
        raise UnusableImageError(
            f"a given ROI measures {size_mm[1]:.1f} x {size_mm[0]:.1f} mm, not {ROI_MM} mm square"
        )
    return resample(mammogram.pixels[_slices(box)], side, side)


def _slices(box: Box) -> tuple[slice, slice]:
    return (
        slice(round(box.top), round(box.top + box.height)),
        slice(round(box.left), round(box.left + box.width)),
    )
