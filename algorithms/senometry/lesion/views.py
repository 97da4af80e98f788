"""What the network is shown. Training and serving both prepare their pictures here."""

from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

WORKING_SIDE = 512
CONTEXT = 1.9
"""A close-up's side, in lesion diameters."""
_SMALLEST_CLOSE_UP = 0.36


class Window(NamedTuple):
    """A rectangle of whole pixels."""

    left: int
    top: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rows and columns, to index a picture with."""
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    @property
    def centre(self) -> tuple[float, float]:
        """As ``(column, row)``."""
        return self.left + self.width / 2, self.top + self.height / 2

    def holds(self, x: float, y: float) -> bool:
        """Whether the point lies inside."""
        return 0 <= x - self.left < self.width and 0 <= y - self.top < self.height

    def scaled(self, shape: tuple[int, ...], new_shape: tuple[int, ...]) -> "Window":
        """The same place after a picture of ``shape`` is resized to ``new_shape``."""
        down, across = new_shape[0] / shape[0], new_shape[1] / shape[1]
        left, top = int(self.left * across), int(self.top * down)
        right, bottom = (self.left + self.width) * across, (self.top + self.height) * down
        return Window(left, top, max(1, round(right) - left), max(1, round(bottom) - top))


def resize(pixels: Pixels, width: int, height: int) -> Pixels:
    """Return the picture at that size, averaging areas where it shrinks."""
    shrinking = width <= pixels.shape[1] and height <= pixels.shape[0]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=method))


def shrink(pixels: Pixels, side: int) -> Pixels:
    """Return the picture at no more than ``side`` pixels each way."""
    height, width = pixels.shape[:2]
    scale = side / max(height, width)
    if scale >= 1:
        return pixels
    return resize(pixels, max(1, round(width * scale)), max(1, round(height * scale)))


def close_up(lesion: Window, shape: tuple[int, ...], context: float = CONTEXT) -> Window:
    """The window around ``lesion``, square as far as a picture of ``shape`` allows."""
    side = context * max(lesion.width, lesion.height, _SMALLEST_CLOSE_UP / CONTEXT * max(shape))
    height, width = (min(round(side), length) for length in shape)
    left = np.clip(round(lesion.left + (lesion.width - width) / 2), 0, shape[1] - width)
    top = np.clip(round(lesion.top + (lesion.height - height) / 2), 0, shape[0] - height)
    return Window(int(left), int(top), width, height)


def even_gain(views: Any) -> Any:
    """The network's input, from an array or tensor of grey levels ``(n, 1, side, side)``."""
    each = {"axis": (2, 3), "keepdims": True}
    # The added constant keeps a featureless view from being stretched into structure.
    return (views - views.mean(**each)) / (0.7 * views.std(**each) + 14)


def pooling_weights(mask: Pixels, side: int) -> NDArray[np.float32]:
    """Weights, ``(side, side)`` and summing to 1, over a view's lesion and its rim."""
    shares = cv2.resize(mask.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    weights = cv2.GaussianBlur(shares, (3, 3), 0.8) + 1e-9
    return cast(NDArray[np.float32], weights / weights.sum())
