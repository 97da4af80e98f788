"""Halve a picture exactly as lossless JPEG 2000 does on the way to its lower resolutions.

A JPEG 2000 decoder can stop at such a resolution, in a tenth of the time. Every other picture
reaches the models by the same arithmetic, so that its encoding changes nothing in the result.
"""

import math
from dataclasses import replace
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.images import Mammogram

Grey = TypeVar("Grey", bound=np.unsignedinteger[Any])

_SOFTENING = np.array([0.1, 0.8, 0.1], np.float32)
"""The wavelet passes 1.1 of the finest contrast that it keeps, and an area average 0.65."""
_STRIP_COLUMNS = 512
_LARGEST_FOR_16_BITS = 4095
"""The filter's sums run to eight times its input."""


def halvings(spacing_mm: tuple[float, float], wanted_mm: float) -> int:
    """How often pixels of ``spacing_mm`` can be doubled and stay no larger than ``wanted_mm``."""
    return max(math.floor(math.log2(wanted_mm / max(spacing_mm)) + 1e-6), 0)


def halved(pixels: NDArray[Grey], times: int, white: int) -> NDArray[Grey]:
    """The low band of ``times`` levels of the reversible 5/3 wavelet (ITU-T T.800, F.4.8.2).

    ``pixels`` has rows and columns; an odd side is rounded up. The result lies from 0 to ``white``.
    """
    if not times:
        return pixels
    sums = np.int16 if pixels.max() <= _LARGEST_FOR_16_BITS else np.int32
    low: NDArray[Any] = pixels
    for _ in range(2 * times):
        rows, columns = low.shape
        turned: NDArray[Any] = np.empty((columns, (rows + 1) // 2), sums)
        for left in range(0, columns, _STRIP_COLUMNS):
            strip = slice(left, left + _STRIP_COLUMNS)
            cv2.transpose(_low_rows(low[:, strip].astype(sums)), turned[strip])
        low = turned
    return low.clip(0, min(white, np.iinfo(sums).max)).astype(pixels.dtype)


def softened(pixels: NDArray[Grey]) -> NDArray[np.uint16]:
    """A halved picture with the fine contrast of an area average, as the models know it.

    It has 16 bits because an average lies between shades, and texture features count those in use.
    """
    wide = pixels.astype(np.uint16) * np.uint16(65535 // np.iinfo(pixels.dtype).max)
    return np.asarray(cv2.sepFilter2D(wide, -1, _SOFTENING, _SOFTENING), np.uint16)


def coarsened(mammogram: Mammogram, wanted_mm: float) -> Mammogram:
    """The same extent, halved for as long as its pixels stay no larger than ``wanted_mm``."""
    source: NDArray[Any] = mammogram.pixels
    times = halvings(mammogram.spacing_mm, wanted_mm)
    if not times:
        return mammogram
    pixels = softened(halved(source, times, np.iinfo(source.dtype).max))
    spacing_mm = spread(mammogram.spacing_mm, source.shape, pixels.shape)
    return replace(mammogram, pixels=pixels, spacing_mm=spacing_mm)


def spread(
    spacing_mm: tuple[float, float], source: tuple[int, ...], shape: tuple[int, ...]
) -> tuple[float, float]:
    """The spacing at which ``shape`` covers as much as ``source`` does at ``spacing_mm``."""
    return spacing_mm[0] * (source[0] / shape[0]), spacing_mm[1] * (source[1] / shape[1])


def _low_rows(samples: NDArray[Any]) -> NDArray[Any]:
    """One lifting step down the columns. The picture is mirrored about its first and last row."""
    even, odd = samples[::2], samples[1::2]
    if not len(odd):
        return samples
    high = np.empty((len(even) + 1, samples.shape[1]), samples.dtype)
    np.add(even[:-1], even[1:], out=high[1:-1])
    high[-1] = 2 * even[-1]
    inner = high[1 : len(odd) + 1]
    inner >>= 1
    np.subtract(odd, inner, out=inner)
    high[0] = high[1]
    if len(odd) < len(even):
        high[-1] = high[-2]
    low: NDArray[Any] = high[:-1] + high[1:]
    low += 2
    low >>= 2
    low += even
    return low
