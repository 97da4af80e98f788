"""One pane of a sonogram, made ready for analysis."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.views import WORKING_SIDE, Pixels, Window, erase_marks, resize, shrink

# Marks are found best at the screen's own resolution, which is never more than this.
_SCREEN_SIDE = 1280


@dataclass(frozen=True, eq=False)
class Scan:
    """The ``area`` of an image, with marks erased, square pixels and a bounded size."""

    area: Window
    pixels: Pixels

    @classmethod
    def cut(cls, image: Sonogram, area: Window) -> Self:
        clean = erase_marks(shrink(image.pixels[area.slices], _SCREEN_SIDE))
        return cls(area, resize(clean, *_working_size(area, image.spacing_mm)))

    def to_image(self, points: Floats) -> Floats:
        """Map ``(n, 2)`` points from this scan's pixels to the image's."""
        return points * self._scale + self.area[:2]

    def from_image(self, points: Floats) -> Floats:
        return (points - self.area[:2]) / self._scale

    def cut_mask(self, mask: np.ndarray) -> Pixels:
        """The part of an image-sized mask that lies in this scan, as 0 and 1."""
        part = resize(mask[self.area.slices] * np.uint8(255), *self.pixels.shape[::-1])
        return (part > 127).view(np.uint8)

    @property
    def _scale(self) -> Floats:
        return np.array(np.divide(self.area[2:], self.pixels.shape[::-1]), float)


def _working_size(area: Window, spacing_mm: tuple[float, float] | None) -> tuple[int, int]:
    down, across = spacing_mm or (1, 1)
    if not (0 < down < np.inf and 0 < across < np.inf and 0.25 <= down / across <= 4):
        raise UnusableImageError(f"a pixel of {down:g} by {across:g} mm is not plausible")
    size = np.array([area.width * across, area.height * down]) / min(across, down)
    width, height = np.maximum(size * min(1, WORKING_SIDE / size.max()), 16).round()
    return int(width), int(height)
