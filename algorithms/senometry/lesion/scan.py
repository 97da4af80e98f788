"""One pane of a sonogram, made ready for analysis."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.erasing import caliper_strokes, erase_marks
from senometry.lesion.views import WORKING_SIDE, Pixels, Window, resize, shrink

# Marks are found best at the screen's own resolution, which is never more than this.
_SCREEN_SIDE = 1280


@dataclass(frozen=True, eq=False)
class Scan:
    """The ``area`` of an image, with marks erased, square pixels and a bounded size."""

    area: Window
    pixels: Pixels
    calipers: Floats
    """Their ``(n, 2)`` centres, in the image's pixels."""

    @classmethod
    def cut(cls, image: Sonogram, area: Window, calipers: Floats | None = None) -> Self:
        """Prepare ``area``. Raises ``UnusableImageError`` if the image's scale is absurd."""
        calipers = np.empty((0, 2)) if calipers is None else calipers
        grey = shrink(image.pixels[area.slices], _SCREEN_SIDE)
        strokes = None
        if burnt_in := [point for point in calipers if not _in_overlay(image, point)]:
            shown = (
                grey if image.colour is None else shrink(image.colour[area.slices], _SCREEN_SIDE)
            )
            places = (np.array(burnt_in) - area[:2]) * len(grey) / area.height
            strokes = caliper_strokes(shown, places)
        clean = erase_marks(grey, strokes)
        return cls(area, resize(clean, *_working_size(area, image)), calipers)

    def to_image(self, points: Floats) -> Floats:
        """Map ``(n, 2)`` points from this scan's pixels to the image's."""
        return points * self._scale + self.area[:2]

    def from_image(self, points: Floats) -> Floats:
        """Map ``(n, 2)`` points from the image's pixels to this scan's."""
        return (points - self.area[:2]) / self._scale

    def cut_mask(self, mask: np.ndarray) -> Pixels:
        """The part of an image-sized mask that lies in this scan, as 0 and 1."""
        part = resize(mask[self.area.slices] * np.uint8(255), *self.pixels.shape[::-1])
        return (part > 127).view(np.uint8)

    @property
    def _scale(self) -> Floats:
        return np.array(np.divide(self.area[2:], self.pixels.shape[::-1]), float)


def _in_overlay(image: Sonogram, caliper: Floats) -> bool:
    left, top = np.maximum(caliper - 8, 0).astype(int)
    return image.overlay is not None and bool(image.overlay[top : top + 17, left : left + 17].any())


def _working_size(area: Window, image: Sonogram) -> tuple[int, int]:
    down, across = image.spacing_mm or (image.pixel_aspect, 1)
    if not (0 < down < np.inf and 0 < across < np.inf and 0.25 <= down / across <= 4):
        raise UnusableImageError(f"a pixel of {down:g} by {across:g} is not plausible")
    size = np.array([area.width * across, area.height * down]) / min(across, down)
    width, height = np.maximum(size * min(1, WORKING_SIDE / size.max()), 16).round()
    return int(width), int(height)
