"""Find the edge of the pectoral muscle in an oblique view."""

from dataclasses import dataclass

import cv2
import numpy as np

from senometry.density.breast import GRID_MM, Breast
from senometry.density.frame import Picture

_CANDIDATES = 36
_SAMPLES = 32
_EDGE_BLUR_MM = 2.0
# The edge's lean from the chest wall, in degrees.
_LEAN = (8.0, 55.0)


@dataclass(frozen=True)
class ChestLine:
    """A straight line with the chest behind it, in millimetres of the standard pose.

    It meets the top edge ``top_mm`` from the chest wall and leans ``lean`` radians towards it.
    The default is the chest wall itself.
    """

    top_mm: float = 0.0
    lean: float = 0.0

    def distance_mm(self, shape: tuple[int, ...]) -> Picture:
        """How far in front of the line each grid pixel lies; negative behind it."""
        rows, columns = ((np.arange(side, dtype=np.float32) + 0.5) * GRID_MM for side in shape)
        across, down = float(np.cos(self.lean)), float(np.sin(self.lean))
        return np.asarray((columns - self.top_mm) * across + rows[:, None] * down, np.float32)


def find_pectoral(breast: Breast) -> ChestLine:
    """The line across the upper corner along which the picture most steadily darkens outwards."""
    height, width = breast.mask.shape
    smooth = cv2.GaussianBlur(breast.grid, (0, 0), _EDGE_BLUR_MM / GRID_MM)
    # The skin is a stronger edge than the muscle, and a film's bright rim is another.
    inside = breast.depth_mm > 3 * _EDGE_BLUR_MM
    inside[:, : round(3 * _EDGE_BLUR_MM / GRID_MM)] = False
    slopes = np.dstack([cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)])
    slopes *= inside[..., None]

    top, side = (
        axis.reshape(-1, 1).astype(np.float32)
        for axis in np.meshgrid(
            np.linspace(0.08, 0.85, _CANDIDATES) * width,
            np.linspace(0.15, 0.95, _CANDIDATES) * height,
        )
    )
    along = np.linspace(0, 1, _SAMPLES, dtype=np.float32)
    sampled = cv2.remap(slopes, top * (1 - along), side * along, cv2.INTER_LINEAR)
    lean = np.arctan2(top, side)
    darkening = -(sampled[..., 0] * np.cos(lean) + sampled[..., 1] * np.sin(lean))
    # The root favours an edge that is there all the way over a strong one that is there in part.
    steadiness = (np.sign(darkening) * np.sqrt(np.abs(darkening))).mean(axis=1, keepdims=True)
    merit = steadiness * np.hypot(top, side) ** 0.5
    merit[(lean < np.radians(_LEAN[0])) | (lean > np.radians(_LEAN[1]))] = -np.inf
    best = merit.argmax()
    return ChestLine(top.item(best) * GRID_MM, lean.item(best))
