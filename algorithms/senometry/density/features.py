"""The 18 texture features of Castella et al. (2007), equations 11 to 32, at two scales."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry.arrays import Floats
from senometry.cooccurrence import cooccurrence
from senometry.errors import UnusableImageError

SCALE_FEATURES = (
    *("standard deviation", "skewness", "kurtosis", "balance"),
    *("energy", "entropy", "cmax", "contrast", "homogeneity"),
    *("short primitive emphasis", "long primitive emphasis"),
    *("grey level uniformity", "primitive length uniformity"),
    "fractal dimension",
    *("coarseness", "contrast'", "complexity", "strength"),
)
FEATURE_NAMES = (*SCALE_FEATURES, *(f"{name} (blocks)" for name in SCALE_FEATURES))

SMALLEST_SIDE = 20
"""The longest ruler of the fractal dimension must fit twice."""

_LEVELS = 16
_OFFSETS = [
    (down * distance, right * distance)
    for down, right in ((0, 1), (1, 1), (1, 0), (1, -1))
    for distance in (1, 3, 5, 7, 9)
]
_LEVEL_GAP = np.abs(np.subtract.outer(np.arange(_LEVELS), np.arange(_LEVELS))).ravel()
_RULERS = np.arange(1, 11)
_REACH = 3
_EPSILON = 1e-12


def roi_features(roi: ArrayLike, block: int = 8) -> Floats:
    """The 36 values of ``FEATURE_NAMES`` for one region of interest.

    ``roi`` is two-dimensional, in the paper 256 x 256 pixels of 0.1 mm with grey levels from 0 to
    4095. The second 18 values are those of its means over squares of ``block`` pixels. All are
    finite, for a flat ROI too.

    Raises ``UnusableImageError`` when a pixel is not finite, or when fewer than ``SMALLEST_SIDE``
    blocks fit along a side.
    """
    pixels = np.ascontiguousarray(roi, np.float64)
    if pixels.ndim != 2 or min(pixels.shape) < SMALLEST_SIDE * block:
        raise UnusableImageError(f"an ROI needs {SMALLEST_SIDE * block} pixels along each side")
    if not np.isfinite(pixels).all():
        raise UnusableImageError("an ROI holds a value that is not a finite number")
    blocks = _block_means(_integral(pixels), block)
    return np.concatenate([_scale_features(pixels), _scale_features(blocks)])


def _scale_features(pixels: Floats) -> Floats:
    tones = requantise(pixels, 256)
    levels = tones >> np.uint8(4)
    return np.array(
        [
            *histogram_features(pixels),
            *cooccurrence_features(levels),
            *primitive_features(levels),
            fractal_dimension(pixels),
            *tone_difference_features(tones),
        ]
    )


def requantise(pixels: Floats, level_count: int) -> NDArray[np.uint8]:
    """Cut the ROI's own range into ``level_count`` equal bins, 256 at most."""
    low, high = pixels.min(), pixels.max()
    # Sums of equal values differ by rounding, which must not be stretched into texture.
    if high - low <= 1e-9 * abs(high):
        return np.zeros(pixels.shape, np.uint8)
    scaled = (pixels - low) * (level_count / (high - low))
    return np.asarray(np.minimum(scaled, level_count - 1), np.uint8)


def histogram_features(pixels: Floats) -> tuple[float, float, float, float]:
    """Standard deviation, skewness, kurtosis and balance (equations 11 to 15).

    A ratio whose divisor is zero is given as zero.
    """
    mean = pixels.mean()
    centred = np.sort(pixels, axis=None) - mean
    squares, count = centred * centred, centred.size
    deviation = float(np.sqrt(squares.sum() / (count - 1)))
    if deviation <= 1e-9 * abs(mean):
        return 0.0, 0.0, 0.0, 0.0
    # The lowest grey levels at or below which 30% and 70% of the pixels lie.
    low, high = (centred[-(-count * share // 100) - 1] for share in (30, 70))
    return (
        deviation,
        float((squares * centred).mean() / deviation**3),
        float((squares * squares).mean() / deviation**4 - 3),
        float(high / -low) if abs(low) > 1e-9 * deviation else 0.0,
    )


def cooccurrence_features(levels: NDArray[np.uint8]) -> tuple[float, ...]:
    """Energy, entropy, cmax, contrast and homogeneity (equations 16 to 20) of 16 grey levels.

    Each is the mean over four directions and five distances.
    """
    shares = cooccurrence(levels, _LEVELS, _OFFSETS).reshape(len(_OFFSETS), -1)
    by_matrix = (
        (shares * shares).sum(axis=1),
        -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1),
        shares.max(axis=1),
        shares @ _LEVEL_GAP**2,
        shares @ (1 / (1 + _LEVEL_GAP)),
    )
    return tuple(np.mean(by_matrix, axis=1).tolist())


def primitive_features(levels: NDArray[np.uint8]) -> tuple[float, float, float, float]:
    """Short and long emphasis, and grey level and length uniformity (equations 21 to 24).

    A primitive is a run of equal pixels along a row.
    """
    begins = np.ones(levels.shape, bool)
    np.not_equal(levels[:, 1:], levels[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    by_level = np.bincount(levels.ravel()[starts])
    by_length = np.bincount(np.diff(starts, append=levels.size))[1:]
    squared_length, total = np.arange(1, len(by_length) + 1) ** 2, len(starts)
    return (
        float(by_length @ (1 / squared_length)) / total,
        float(by_length @ squared_length) / total,
        float(by_level @ by_level) / total,
        float(by_length @ by_length) / total,
    )


def fractal_dimension(pixels: Floats) -> float:
    """How the area of the grey-level surface shrinks under rulers of 1 to 10 pixels (equation 26).

    The area is that of a field of square columns, tops and exposed sides, for each unit of ground;
    so it does not matter that a ruler may leave part of the ROI uncovered. A flat ROI gives 2.
    """
    integral, areas = _integral(pixels), []
    for ruler in _RULERS.tolist():
        heights = pixels if ruler == 1 else _block_means(integral, ruler)
        neighbours = (heights[1:], heights[:-1]), (heights[:, 1:], heights[:, :-1])
        areas.append(1 + sum(cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in neighbours) / ruler)
    rulers = np.log(_RULERS) - np.log(_RULERS).mean()
    return 2 - float(rulers @ np.log(areas) / (rulers @ rulers))


def tone_difference_features(tones: NDArray[np.uint8]) -> tuple[float, float, float, float]:
    """Coarseness, contrast', complexity and strength (equations 27 to 32) of 256 grey levels.

    As in Amadasun and King, only pixels with a whole 7 x 7 neighbourhood count.
    """
    side, inner = 2 * _REACH + 1, np.s_[_REACH:-_REACH, _REACH:-_REACH]
    sums = cv2.boxFilter(tones, cv2.CV_32S, (side, side), normalize=False)[inner]
    centres = tones[inner].astype(np.intp).ravel()
    # A pixel's distance from its 48 neighbours' mean, times 48, is a whole number.
    differences = np.abs(side**2 * centres - sums.ravel())
    counts = np.bincount(centres)
    present = np.flatnonzero(counts)
    s = np.bincount(centres, differences)[present] / (side**2 - 1)
    p = counts[present] / centres.size

    gap = np.abs(np.subtract.outer(present, present), dtype=np.float64)
    squared_gap = gap * gap
    pairs = max(len(present) * (len(present) - 1), 1)
    # Each double sum is symmetric in i and j, so it is twice the half that holds i.
    return (
        float(1 / (_EPSILON + p @ s)),
        float(p @ squared_gap @ p / pairs * s.sum() / centres.size),
        float(2 * (p * s) @ (gap / np.add.outer(p, p)).sum(axis=1) / centres.size),
        float(2 * p @ squared_gap.sum(axis=1) / (_EPSILON + s.sum())),
    )


def _integral(pixels: Floats) -> Floats:
    return np.asarray(cv2.integral(pixels, sdepth=cv2.CV_64F), np.float64)


def _block_means(integral: Floats, side: int) -> Floats:
    corners = integral[::side, ::side]
    strips = corners[1:] - corners[:-1]
    return (strips[:, 1:] - strips[:, :-1]) / side**2
