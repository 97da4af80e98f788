"""A shrunken, turned copy of a mammogram that remembers where it lies in the original."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry.errors import UnusableImageError
from senometry.halving import coarsened
from senometry.images import Mammogram
from senometry.results import Box

Picture = NDArray[np.float32]
Mask = NDArray[np.bool_]

LONGEST_SIDE_MM = 500.0
"""Detectors measure up to 300 mm. A longer picture has a wrong scale or shows something else."""


@dataclass(frozen=True, eq=False)
class Frame:
    """Square pixels of ``spacing_mm``, from 0 (black) to 1 (white).

    ``to_source`` is the 3 x 3 matrix that takes ``(column, row, 1)`` to the original's pixels.
    """

    pixels: Picture
    spacing_mm: float
    to_source: NDArray[np.float64]

    def crop(self, rows: slice, columns: slice) -> "Frame":
        """The part within ``rows`` and ``columns``."""
        return self._moved(self.pixels[rows, columns], [1, 0, columns.start], [0, 1, rows.start])

    def transposed(self) -> "Frame":
        """With rows and columns exchanged."""
        return self._moved(self.pixels.T, [0, 1, 0], [1, 0, 0])

    def mirrored(self) -> "Frame":
        """With left and right exchanged."""
        return self._moved(self.pixels[:, ::-1], [-1, 0, self.pixels.shape[1]], [0, 1, 0])

    def upended(self) -> "Frame":
        """With top and bottom exchanged."""
        return self._moved(self.pixels[::-1], [1, 0, 0], [0, -1, self.pixels.shape[0]])

    def source_box(self, box: Box) -> Box:
        """Where a box of this frame lies in the original."""
        corners = [[box.left, box.left + box.width], [box.top, box.top + box.height], [1, 1]]
        (left, right), (top, bottom), _ = (
            np.sort(self.to_source @ np.array(corners)).round(2).tolist()
        )
        return Box(left, top, round(right - left, 2), round(bottom - top, 2))

    def _moved(self, pixels: Picture, column: list[int], row: list[int]) -> "Frame":
        return Frame(pixels, self.spacing_mm, self.to_source @ [column, row, [0, 0, 1]])


def shrink(mammogram: Mammogram, spacing_mm: float) -> Frame:
    """Cut away any padding and resample to ``spacing_mm``. Nothing else reads every pixel.

    Raises ``UnusableImageError`` for a picture that is blank or too large to be a mammogram.
    """
    pixels = mammogram.pixels
    if pixels.ndim != 2 or pixels.dtype not in (np.uint8, np.uint16) or pixels.size == 0:
        raise UnusableImageError("the picture is not one frame of 8-bit or 16-bit grey")
    if not all(0 < spacing < np.inf for spacing in mammogram.spacing_mm):
        raise UnusableImageError("the pixel spacing is not a positive number")
    coarse = coarsened(mammogram, spacing_mm)
    down, across = np.divide(pixels.shape, coarse.pixels.shape)
    rows, columns = _unpadded(coarse.pixels)
    pixels = coarse.pixels[rows, columns]
    extent_mm = np.multiply(pixels.shape, coarse.spacing_mm)
    if extent_mm.max() > LONGEST_SIDE_MM:
        raise UnusableImageError(
            f"the picture is {extent_mm.max():.0f} mm long, which no breast is"
        )
    height, width = np.maximum(np.rint(extent_mm / spacing_mm), 1).astype(int).tolist()
    to_coarse = np.array(
        [
            [pixels.shape[1] / width, 0, columns.start],
            [0, pixels.shape[0] / height, rows.start],
            [0, 0, 1],
        ]
    )
    return Frame(
        resample(pixels, height, width), spacing_mm, np.diag([across, down, 1]) @ to_coarse
    )


def resample(pixels: NDArray[np.uint8] | NDArray[np.uint16], height: int, width: int) -> Picture:
    """Average whole-number pixels onto a new grid, scaled from 0 to 1."""
    white = np.iinfo(pixels.dtype).max
    # Halving is several times faster than the general area average. It stops while each output
    # pixel still covers more than one, so that the last step sets the blur.
    halved: NDArray[Any] = pixels
    while halved.shape[0] >= 4 * height and halved.shape[1] >= 4 * width:
        half = halved.shape[1] // 2, halved.shape[0] // 2
        halved = cv2.resize(halved, half, interpolation=cv2.INTER_LINEAR)
    return resize(halved.astype(np.float32), height, width) / np.float32(white)


def resize(picture: Picture, height: int, width: int) -> Picture:
    """Average when shrinking, one axis at a time if the other grows, and interpolate otherwise."""
    smaller = min(width, picture.shape[1]), min(height, picture.shape[0])
    shrunk = cv2.resize(picture, smaller, interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.resize(shrunk, (width, height), interpolation=cv2.INTER_LINEAR))


def _unpadded(pixels: NDArray[np.uint8] | NDArray[np.uint16]) -> tuple[slice, slice]:
    """What is left without the outer rows and columns that are of one shade."""
    darkest, brightest = pixels.min(axis=0), pixels.max(axis=0)
    varied_rows, varied_columns = np.ptp(pixels, axis=1) > 0, brightest > darkest
    if not (varied_rows.any() and varied_columns.any()):
        raise UnusableImageError("the picture is blank")
    rows, columns = span(varied_rows), span(varied_columns)
    # Padding of another shade than air hides the rows and columns of air that lie within it.
    corners = pixels[[0, 0, -1, -1], [0, -1, 0, -1]]
    if pixels[rows, columns].size == pixels.size or (corners == darkest.min()).all():
        return rows, columns
    down, across = _unpadded(pixels[rows, columns])
    return (
        slice(rows.start + down.start, rows.start + down.stop),
        slice(columns.start + across.start, columns.start + across.stop),
    )


def span(present: ArrayLike) -> slice:
    """From the first true element to the last."""
    where = np.flatnonzero(present)
    return slice(int(where[0]), int(where[-1]) + 1)


def local_mean(picture: Picture, inside: Mask, sigma: float) -> Picture:
    """A Gaussian mean of the pixels ``inside`` alone, so that air does not darken the rim."""
    weight = inside.astype(np.float32)
    both: Picture = np.dstack([picture * weight, weight])
    height, width = picture.shape
    # A wide blur loses nothing on a coarser grid, where it costs far less.
    step = max(1, int(sigma / 2))
    both = resize(both, max(1, height // step), max(1, width // step))
    both = resize(np.asarray(cv2.GaussianBlur(both, (0, 0), sigma / step)), height, width)
    return np.asarray(both[..., 0] / np.maximum(both[..., 1], 1e-4), np.float32)
