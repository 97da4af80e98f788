"""Outlines as polygons and as masks, and what is measured on them.

Points are ``(column, row)``, with ``(0, 0)`` at the top left corner of the top left pixel.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from senometry.agreement import dice
from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.results import LesionSize, Outline

MOST_READER_OUTLINES = 64
"""On one image. The same number of clicks is allowed."""
STRAY_SHARE = 0.05
"""How far beyond the image's edge an outline may stray, as a share of that side."""


def trace(mask: NDArray[np.bool_] | NDArray[np.uint8]) -> list[Floats]:
    """Return the ``(n, 2)`` polygon around each part of ``mask``, along pixel edges, largest first.

    Holes are ignored.
    """
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    if not width:
        return []
    part = mask[top : top + height, left : left + width].astype(np.uint8)
    # Contours run through pixel centres. At double size those round to the pixels' corners.
    doubled = part.repeat(2, axis=0).repeat(2, axis=1)
    contours = cv2.findContours(doubled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    polygons = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        corners = (contour[:, 0] + 1) // 2 + (left, top)
        polygons.append(corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)].astype(float))
    return polygons


def fill(outline: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return the mask of the pixels whose centres lie inside ``outline``."""
    start = np.asarray(outline, float)
    end = np.roll(start, -1, axis=0)
    # Each edge flips inside and outside from where it crosses a row's centre line onwards.
    first, last = np.ceil(np.sort([start[:, 1], end[:, 1]], axis=0) - 0.5).clip(0, shape[0])
    counts = (last - first).astype(int)
    edges = np.repeat(np.arange(len(start)), counts)
    rows = (first[edges] + np.arange(len(edges)) - (counts.cumsum() - counts)[edges]).astype(int)
    (x, y), (across, down) = start[edges].T, (end - start)[edges].T
    columns = np.ceil(x + (rows + 0.5 - y) * across / down - 0.5).clip(0, shape[1]).astype(int)
    flips = np.zeros((shape[0], shape[1] + 1), np.bool_)
    np.logical_xor.at(flips, (rows, columns), True)
    return np.logical_xor.accumulate(flips[:, :-1], axis=1)


def resample(polygon: Floats, count: int) -> Floats:
    """Return ``count`` points at equal steps along a closed polygon, from its first corner."""
    ring = np.vstack([polygon, polygon[:1]])
    travelled = np.append(0, np.hypot(*np.diff(ring, axis=0).T).cumsum())
    steps = np.linspace(0, travelled[-1], count, endpoint=False)
    return np.column_stack([np.interp(steps, travelled, axis) for axis in ring.T])


def smooth(polygon: Floats, count: int = 96) -> Floats:
    """Return a traced polygon as ``count`` evenly spaced points, without its pixel steps."""
    return resample(resample(polygon, 8 * count).reshape(count, 8, 2).mean(axis=1), count)


def reader_polygons(
    outlines: Sequence[Outline | NDArray[np.bool_]], shape: tuple[int, ...]
) -> list[Floats]:
    """Return one polygon for each outline, and for each separate part of each mask.

    Raises ``UnusableImageError`` for one that encloses nothing or does not fit the image.
    """
    polygons = []
    for outline in outlines:
        if isinstance(outline, np.ndarray) and outline.dtype == np.bool_:
            if outline.shape != shape:
                raise UnusableImageError("the reader's mask is not the size of the image")
            parts = trace(outline)
            if not parts:
                raise UnusableImageError("the reader's mask is empty")
            # Stray specks of a brush are not lesions.
            polygons += [part for part in parts if area(part) >= 0.02 * area(parts[0])]
        else:
            polygons.append(_checked(np.asarray(outline, float), shape))
    if len(polygons) > MOST_READER_OUTLINES:
        raise UnusableImageError(f"the reader drew more than {MOST_READER_OUTLINES} outlines")
    return polygons


def _checked(points: Floats, shape: tuple[int, ...]) -> Floats:
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 or not np.isfinite(points).all():
        raise UnusableImageError("the reader's outline is not a polygon of three or more points")
    size = np.array(shape[::-1])
    if (points < -STRAY_SHARE * size).any() or (points > (1 + STRAY_SHARE) * size).any():
        raise UnusableImageError("the reader's outline lies outside the image")
    return np.clip(points[:-1] if (points[0] == points[-1]).all() else points, 0, size)


def area(polygon: Floats) -> float:
    """The area that a simple polygon encloses, in the square of its unit."""
    return float(cv2.contourArea(polygon.astype(np.float32)))


def middle(outline: ArrayLike) -> Floats:
    """The centre of the upright rectangle around an outline."""
    return np.asarray((np.min(outline, axis=0) + np.max(outline, axis=0)) / 2, float)


def overlap(first: ArrayLike, second: ArrayLike) -> float:
    """The Dice overlap of two outlines."""
    corners = np.vstack([first, second])
    origin, size = corners.min(axis=0), np.maximum(np.ptp(corners, axis=0), 1)
    return dice(*(fill((each - origin) * 64 / size, (64, 64)) for each in (first, second)))


def measure(polygon: Floats, spacing_mm: tuple[float, float], skin_row: float) -> LesionSize:
    """Measure an outline as calipers would: its longest diameter, and its width across that."""
    points = (polygon - (0, skin_row)) * spacing_mm[::-1]
    hull = cv2.convexHull(points.astype(np.float32))[:, 0].astype(float)
    chords = (hull[:, None] - hull).reshape(-1, 2)
    longest = chords[np.hypot(*chords.T).argmax()]
    length = float(np.hypot(*longest))
    return LesionSize(
        long_axis_mm=length,
        short_axis_mm=float(np.ptp(hull @ (-longest[1], longest[0]))) / length,
        depth_mm=max(0.0, float(points[:, 1].min())),
        area_mm2=area(points),
    )
