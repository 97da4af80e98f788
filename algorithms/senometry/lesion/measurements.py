"""Which calipers belong together, and what they say about the lesion between them."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from senometry.arrays import Floats
from senometry.lesion.looks import Map
from senometry.lesion.views import Window

_SHORTEST = 8
"""In a scan's working pixels."""
_USUAL_FLATNESS = 0.7
_LEAST_SINE = 0.7
_NEAREST_END = 0.08
_THINNEST = 0.12
_EDGE = 0.025


@dataclass(frozen=True, eq=False)
class Measurement:
    """One distance, or two that cross. ``ends`` is ``(1 or 2, 2, 2)``: distance, end, and axis."""

    ends: Floats

    @property
    def crossed(self) -> bool:
        """Whether there are two distances, which is how a mass is measured."""
        return len(self.ends) == 2

    def is_plain(self, shape: tuple[int, ...]) -> bool:
        """Whether these calipers, in a scan of ``shape``, can stand for nothing but a mass.

        The ends of two depths side by side cross too. So may a depth from the skin, or the
        scanner's own symbols at the edges of the scan.
        """
        if not self.crossed:
            return False
        (a, b), (c, d) = self.ends
        for sides in (np.array([a - c, b - d]), np.array([a - d, b - c])):
            if (np.abs(sides[:, 0]) < 0.2 * np.abs(sides[:, 1])).all():
                return False
        shares = self.ends / shape[::-1]
        return bool(shares.min() > _EDGE and shares.max() < 1 - _EDGE)

    def radii(self, window: Window) -> Map:
        """For each pixel of ``window``: 0 at the middle, and 1 on an oval through the calipers."""
        ends = self.ends if self.crossed else _with_usual_width(self.ends[0])
        shares = _crossing(ends)
        sides = []
        for along, share in zip(_coordinates(ends, shares, window), shares, strict=True):
            sides.append(np.maximum(along / (1 - share), -along / share))
        return np.asarray(np.hypot(*sides), np.float32)

    def overshoot(self, window: Window) -> Map:
        """For each pixel: 0 midway along the first distance, and 1 level with either end."""
        along, _ = _coordinates(_with_usual_width(self.ends[0]), np.array([0.5, 0.5]), window)
        return np.asarray(2 * np.abs(along), np.float32)

    def spans(self, polygon: Floats) -> bool:
        """Whether the first distance runs from edge to edge of ``polygon``, as a diameter does."""
        start, end = self.ends[0]
        length = float(np.linalg.norm(end - start))
        contour = polygon.astype(np.float32)
        gaps = [cv2.pointPolygonTest(contour, point.tolist(), True) for point in (start, end)]
        along = (end - start) / length
        extent, width = np.ptp(polygon @ np.array([along, (-along[1], along[0])]).T, axis=0)
        # A duct or the skin is measured across, and runs on far to either side.
        compact = 0.55 * length < extent < 1.7 * length and width < 3 * length
        return bool(compact and np.abs(gaps).max() < 0.3 * length + 3)


def crossed_measurements(
    calipers: Floats, most_crooked: float = np.inf
) -> tuple[list[Measurement], Floats]:
    """Return the pairs of distances that cross, and the ``(n, 2)`` calipers that are in none."""
    ranked = []
    pairs = _pairs(calipers)
    for first, second in combinations(pairs, 2):
        members = [*first, *second]
        if len(set(members)) == 4:
            ends = calipers[members].reshape(2, 2, 2)
            if (fault := _crookedness(ends)) is not None and fault < most_crooked:
                ranked.append((fault, members))
    measurements, used = [], set[int]()
    for _, members in sorted(ranked):
        if used.isdisjoint(members):
            used.update(members)
            measurements.append(Measurement(calipers[members].reshape(2, 2, 2)))
    return measurements, np.delete(calipers, list(used), axis=0)


def single_distances(calipers: Floats) -> list[Measurement]:
    """Every distance that two of the ``(n, 2)`` calipers could stand for."""
    return [Measurement(calipers[None, list(pair)]) for pair in _pairs(calipers)]


def _pairs(calipers: Floats) -> list[tuple[int, int]]:
    return [
        (first, second)
        for first, second in combinations(range(len(calipers)), 2)
        if np.linalg.norm(calipers[first] - calipers[second]) >= _SHORTEST
    ]


def _crookedness(ends: Floats) -> float | None:
    """How far two distances are from halving each other squarely; None if they do not cross."""
    directions = ends[:, 1] - ends[:, 0]
    lengths = np.linalg.norm(directions, axis=1)
    sine = abs(np.linalg.det(directions)) / lengths.prod()
    if sine < _LEAST_SINE or lengths.min() < _THINNEST * lengths.max():
        return None
    off_centre = np.abs(_crossing(ends) - 0.5)
    if off_centre.max() > 0.5 - _NEAREST_END:
        return None
    return float(off_centre.sum() + 2 * (1 - sine))


def _crossing(ends: Floats) -> Floats:
    """How far along each of two distances, from 0 to 1, the other crosses it."""
    first, second = ends[:, 1] - ends[:, 0]
    return np.asarray(np.linalg.solve(np.column_stack([first, -second]), ends[1, 0] - ends[0, 0]))


def _coordinates(ends: Floats, shares: Floats, window: Window) -> list[Map]:
    """Each pixel's place from the crossing, in lengths of the first and the second distance."""
    directions = ends[:, 1] - ends[:, 0]
    x, y = ends[0, 0] + shares[0] * directions[0] - window[:2] - 0.5
    across, down = np.arange(window.width) - x, np.arange(window.height)[:, None] - y
    return [
        (a * across).astype(np.float32) + (b * down).astype(np.float32)
        for a, b in np.linalg.inv(directions.T)
    ]


def _with_usual_width(ends: Floats) -> Floats:
    x, y = (ends[1] - ends[0]) * _USUAL_FLATNESS / 2
    return np.array([ends, ends.mean(axis=0) + np.array([(y, -x), (-y, x)])])
