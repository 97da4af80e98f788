"""The morphologic features of Wan, Liao and Qin (section 3.2.1).

Each takes a closed ``(n, 2)`` polygon of ``(across, down)`` points in any one unit of length:
millimetres, or square pixels. None depends on that unit.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.lesion.outlines import area, resample

CHAIN_NODES = (24, 48, 96)
DEPRESSION_DEPTHS = (0.04, 0.08, 0.16)
"""In radii of the circle that has the lesion's area."""
_CHAIN_STEP = np.pi / 8


class ChainFeatures(NamedTuple):
    """A run is a stretch of the angle chain without a zero: where the contour keeps turning."""

    normalised_sum_angle: float
    longest_run: float
    average_run: float
    commonest_run: float
    commonest_run_share: float


class Ratios(NamedTuple):
    """The paper's three ratios of an outline."""

    depth_to_width: float
    long_to_short: float
    convex_to_own_area: float


SHAPE_FEATURES = (
    *(f"hu_{order}" for order in range(1, 8)),
    *(f"{name}_{nodes}" for nodes in CHAIN_NODES for name in ChainFeatures._fields),
    *(f"depressions_{depth}" for depth in DEPRESSION_DEPTHS),
    "deepest_depression",
    *Ratios._fields,
)


def hu_moments(polygon: Floats) -> Floats:
    """Hu's seven invariants of the contour itself, not of the region inside it."""
    points = resample(polygon, 256)
    # A curve's moments grow with one power of its size fewer than a region's, so the usual
    # normalisation does not apply. Unit length does the same job.
    length = cv2.arcLength(polygon.astype(np.float32), closed=True)
    x, y = ((points - points.mean(axis=0)) / length).T
    orders = [(p, total - p) for total in (2, 3) for p in range(total + 1)]
    moments = {f"nu{p}{q}": float(np.mean(x**p * y**q)) for p, q in orders}
    return np.asarray(cv2.HuMoments(moments), float).ravel()


def angle_chain(polygon: Floats, nodes: int) -> NDArray[np.int_]:
    """The turn at each of ``nodes`` evenly spaced points, in whole steps of 22.5 degrees."""
    # Starting at the outermost point makes the chain independent of where the drawing began.
    centre = resample(polygon, 256).mean(axis=0)
    start = int(np.hypot(*(polygon - centre).T).argmax())
    points = resample(np.roll(polygon, -start, axis=0), nodes) @ (1, 1j)
    edges = np.roll(points, -1) - points
    turns = np.abs(np.angle(edges * np.roll(edges, 1).conj()))
    return np.asarray(np.round(turns / _CHAIN_STEP), int)


def chain_features(chain: NDArray[np.int_]) -> ChainFeatures:
    """The five features of a closed angle chain. The sum is in full turns."""
    zeros = np.flatnonzero(chain == 0)
    gaps = (
        np.diff(zeros, append=zeros[0] + len(chain)) - 1 if len(zeros) else np.array([len(chain)])
    )
    runs = gaps[gaps > 0]
    if not len(runs):
        return ChainFeatures(0, 0, 0, 0, 0)
    counts = np.bincount(runs)
    return ChainFeatures(
        float(chain.sum() * _CHAIN_STEP / (2 * np.pi)),
        float(runs.max()),
        float(runs.mean()),
        float(counts.argmax()),
        float(counts.max() / len(runs)),
    )


def depressions(polygon: Floats) -> Floats:
    """The depth of each bay under the convex hull, deepest first, in equal-area radii."""
    hull = cv2.convexHull(polygon.astype(np.float32), returnPoints=False)
    corners = np.sort(hull.ravel()).astype(int)
    points = np.roll(polygon, -corners[0], axis=0) @ (1, 1j)
    corners -= corners[0]
    bay = np.searchsorted(corners, np.arange(len(points)), side="right") - 1
    start, end = points[corners][bay], np.roll(points[corners], -1)[bay]
    below = np.abs(((points - start) * np.exp(-1j * np.angle(end - start))).imag)
    depths = np.maximum.reduceat(below, corners) / np.sqrt(area(polygon) / np.pi)
    return np.asarray(np.sort(depths[depths > 1e-6])[::-1], float)


def ratios(polygon: Floats) -> Ratios:
    """The D:W, L:S and C:O ratios."""
    points = polygon.astype(np.float32)
    width, depth = np.ptp(polygon, axis=0)
    moments = cv2.moments(points[:, None])
    spread = [[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]
    short, long = np.sqrt(np.linalg.eigvalsh(spread))
    hull = cv2.contourArea(cv2.convexHull(points))
    return Ratios(float(depth / width), float(long / short), hull / area(polygon))


def shape_features(polygon: Floats) -> Floats:
    """All of the above, as named in ``SHAPE_FEATURES``.

    The moments span many orders of magnitude, and the seventh changes sign in a mirror, so they
    are given as logarithms of their sizes.
    """
    depths = depressions(polygon)
    return np.concatenate(
        [
            np.log10(np.abs(hu_moments(polygon)) + 1e-24),
            *(chain_features(angle_chain(polygon, nodes)) for nodes in CHAIN_NODES),
            [np.sum(depths > depth) for depth in DEPRESSION_DEPTHS],
            [depths.max(initial=0)],
            ratios(polygon),
        ]
    )
