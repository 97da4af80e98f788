"""Place the paper's regions of interest, which its authors chose by eye (section 2.2)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.density.breast import GRID_MM, Breast
from senometry.density.frame import Mask, Picture
from senometry.density.pectoral import ChestLine, find_pectoral
from senometry.results import Box, View

ROI_MM = 25.6

_SIDE = round(ROI_MM / GRID_MM)
_SKIN_MM = 5.0
_MUSCLE_MM = 3.0
_EDGE_MM = 5.0
# ROIs to a row, from the top down. The first layout that fits is taken; each row slides freely.
_LAYOUTS = ((2, 2), (1, 2, 1), (1, 1, 1, 1), (1, 2), (2, 1), (1, 1, 1), (1, 1), (2,), (1,))


def place_rois(breast: Breast, view: View) -> list[Box]:
    """Up to four squares of 25.6 mm, in the pixels of ``breast.frame``.

    They do not overlap, keep clear of the skin, the pectoral muscle and the picture's edges, and
    lie as near as they can to the point half way from the nipple to the chest. A small breast
    gets fewer, and one that cannot hold a single square gets none.
    """
    chest = find_pectoral(breast) if view == "MLO" else ChestLine()
    ahead_mm = chest.distance_mm(breast.mask.shape)
    clear = (breast.depth_mm > _SKIN_MM) & (ahead_mm > _MUSCLE_MM)
    edge = round(_EDGE_MM / GRID_MM)
    clear[:, :edge] = clear[:edge] = clear[-edge:] = False

    centre = _half_way(breast.mask, ahead_mm, chest)
    rows = {count: _best_in_each_row(clear, count, centre) for count in (1, 2)}
    for layout in _LAYOUTS:
        starts = len(clear) - _SIDE * len(layout) + 1
        if starts < 1:
            continue
        cost = np.sum([rows[n][0][k * _SIDE :][:starts] for k, n in enumerate(layout)], axis=0)
        if np.isfinite(cost.min()):
            tops = range(int(cost.argmin()), len(clear), _SIDE)[: len(layout)]
            return _boxes(
                breast, [(t, rows[n][1][t], n) for t, n in zip(tops, layout, strict=True)]
            )
    return []


def _half_way(mask: Mask, ahead_mm: Picture, chest: ChestLine) -> NDArray[np.float64]:
    """The row and column half way from the nipple, the part furthest from the chest, to it."""
    reach_mm = ahead_mm[mask].max()
    # A weighted mean of the tip does not jump from pixel to pixel as the furthest one would.
    tip = np.exp((ahead_mm - reach_mm).clip(max=0) / 2) * mask
    nipple = [np.average(np.arange(len(sums)), weights=sums) for sums in (tip.sum(1), tip.sum(0))]
    back = (np.average(ahead_mm, weights=tip) - reach_mm / 2) / GRID_MM
    return np.asarray(nipple - back * np.array([np.sin(chest.lean), np.cos(chest.lean)]))


def _best_in_each_row(
    clear: Mask, count: int, centre: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """For ``count`` ROIs side by side at each top row: the least cost, and their left column."""
    shape = np.ones((_SIDE, _SIDE * count), np.uint8)
    fits = cv2.erode(
        clear.view(np.uint8), shape, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT, borderValue=[0]
    )
    down = np.arange(clear.shape[0]) + _SIDE / 2 - centre[0]
    across = np.arange(clear.shape[1]) + _SIDE * count / 2 - centre[1]
    cost = np.where(fits, count * (down[:, None] ** 2 + across**2), np.inf)
    return cost.min(axis=1), cost.argmin(axis=1)


def _boxes(breast: Breast, rows: list[tuple[int, int, int]]) -> list[Box]:
    """Rows of (top, left, count) on the grid, as abutting boxes of whole frame pixels."""
    side = round(ROI_MM / breast.frame.spacing_mm)
    down, across = np.divide(breast.frame.pixels.shape, breast.mask.shape)
    first = round(rows[0][0] * down)
    return [
        Box(round(left * across) + place * side, first + row * side, side, side)
        for row, (_, left, count) in enumerate(rows)
        for place in range(count)
    ]
