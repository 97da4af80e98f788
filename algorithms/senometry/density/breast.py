"""Find the breast in a mammogram and turn it to one pose: chest wall left, armpit up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.density.frame import Frame, Mask, Picture, resize, shrink, span
from senometry.errors import UnusableImageError
from senometry.images import Mammogram
from senometry.results import Box

GRID_MM = 0.8
"""Outlines are drawn on pixels of this size."""

# Air is what lies within this share of the way from the darkest pixels to the brightest tissue.
_AIR = 0.035
# Grey air varies by less than `_EVEN` of that way over 4 mm, which no tissue does over a wide area.
_EVEN = 0.02
_GREYEST_AIR = 0.4
_LEAST_GREY_AIR = 0.08
# Film edges, labels and paddle rims are thinner than twice this, and a breast is not.
_THINNEST_MM = 8.0
_GAP_MM = 2.4
_CONTACT_MM = 6.0


@dataclass(frozen=True, eq=False)
class Breast:
    """The breast's bounding box in the standard pose.

    ``mask`` and ``grid`` (the picture) cover the same box as ``frame``, on pixels of ``GRID_MM``.
    """

    frame: Frame
    grid: Picture
    mask: Mask
    contact: float
    """The share of the box's height over which the breast meets the chest wall."""

    @property
    def box(self) -> Box:
        """The bounding box in the original's pixels."""
        height, width = self.frame.pixels.shape
        return self.frame.source_box(Box(0, 0, width, height))

    @property
    def chest_wall(self) -> Literal["left", "right"] | None:
        """The original's edge at which the chest wall lies; ``None`` for the top or the bottom."""
        across = self.frame.to_source[0, 0]
        if across == 0:
            return None
        return "left" if across > 0 else "right"

    def share_inside(self, box: Box) -> float:
        """How much of a box in the original's pixels lies on the breast, from 0 to 1."""
        steps = (np.arange(16) + 0.5) / 16
        columns, rows = np.meshgrid(box.left + steps * box.width, box.top + steps * box.height)
        points = np.linalg.solve(
            self.frame.to_source, np.reshape([columns, rows, np.ones_like(rows)], (3, -1))
        )
        cells = np.floor(points[1::-1].T / self.frame.pixels.shape * self.mask.shape).astype(int)
        cells = cells[((cells >= 0) & (cells < self.mask.shape)).all(axis=1)]
        return float(self.mask[cells[:, 0], cells[:, 1]].sum() / rows.size)

    @cached_property
    def depth_mm(self) -> Picture:
        """Each grid pixel's distance from the skin. The picture's edge is not skin."""
        return _distance(self.mask)


def find_breast(mammogram: Mammogram, spacing_mm: float) -> Breast:
    """Outline the breast, whichever way it points, and resample it to ``spacing_mm``.

    Raises ``UnusableImageError`` when nothing in the picture is thick enough to be a breast.
    """
    frame = shrink(mammogram, spacing_mm)
    height, width = (max(1, round(side * spacing_mm / GRID_MM)) for side in frame.pixels.shape)
    grid = resize(frame.pixels, height, width)
    mask = _largest_body(grid)

    rows, columns = span(mask.any(axis=1)), span(mask.any(axis=0))
    frame = frame.crop(
        _rescaled(rows, frame.pixels.shape[0] / height),
        _rescaled(columns, frame.pixels.shape[1] / width),
    )
    grid, mask = grid[rows, columns], mask[rows, columns]

    if max(_contacts(mask.T)) > max(_contacts(mask)):
        frame, grid, mask = frame.transposed(), grid.T, mask.T
    left, right = _contacts(mask)
    # A breast that fills the detector touches both sides alike, and is brighter at the chest.
    if right > left or (right == left and _brighter_on_the_right(grid)):
        frame, grid, mask = frame.mirrored(), grid[:, ::-1], mask[:, ::-1]
    # Fat can be as black as air, but there is no air between the skin and the chest wall.
    mask = np.logical_or.accumulate(mask[:, ::-1], axis=1)[:, ::-1]
    if _hangs_upwards(grid, mask):
        frame, grid, mask = frame.upended(), grid[::-1], mask[::-1]
    contact = max(left, right) / len(mask)
    return Breast(frame, np.ascontiguousarray(grid), np.ascontiguousarray(mask), contact)


def _largest_body(grid: Picture) -> Mask:
    """The largest bright region, parted from whatever thin things touch it."""
    air, bright = _air_and_tissue(grid)
    lit = (grid > air + _AIR * (bright - air)).view(np.uint8)
    # Beyond the picture is air, so that a strip along its edge counts as thin.
    margin = round(_GAP_MM / GRID_MM) + 1
    lit = np.pad(lit, margin)
    closed = _distance(_distance(1 - lit) <= _GAP_MM) > _GAP_MM
    core = _distance(closed) > _THINNEST_MM
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(core.view(np.uint8))
    if count < 2:
        raise UnusableImageError("no breast was found in the picture")
    largest = labels == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()
    # Growing back a little further than the erosion went restores the corners and the nipple.
    body: Mask = closed & (_distance(~largest) <= 1.5 * _THINNEST_MM)
    return body[margin:-margin, margin:-margin]


def _air_and_tissue(grid: Picture) -> tuple[float, float]:
    """The shades of air and of the brightest tissue.

    Air is the darkest shade, unless a wide, even grey shows that the darkest is a blacked-out
    label or a border.
    """
    darkest, bright = np.percentile(grid[::2, ::2], [1, 97]).tolist()
    shades = (grid - darkest) / max(bright - darkest, 1e-6)
    unevenness = cv2.morphologyEx(shades, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    even = shades[(unevenness < _EVEN) & (shades > _AIR / 2) & (shades < _GREYEST_AIR)]
    if len(even):
        grey = float(np.median(even))
        if (np.abs(even - grey) < _EVEN / 2).sum() > _LEAST_GREY_AIR * grid.size:
            return darkest + grey * (bright - darkest), bright
    return darkest, bright


def _distance(mask: NDArray[np.generic]) -> Picture:
    """Millimetres from each pixel to the nearest one outside ``mask``."""
    return np.asarray(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5) * GRID_MM)


def _contacts(mask: Mask) -> tuple[int, int]:
    """How far the breast stretches along the left and the right side of its box."""
    band = round(_CONTACT_MM / GRID_MM)
    left, right = span(mask[:, :band].any(axis=1)), span(mask[:, -band:].any(axis=1))
    return left.stop - left.start, right.stop - right.start


def _brighter_on_the_right(grid: Picture) -> bool:
    band = round(_CONTACT_MM / GRID_MM)
    return bool(grid[:, -band:].mean() > grid[:, :band].mean())


def _hangs_upwards(grid: Picture, mask: Mask) -> bool:
    """Whether the armpit is at the bottom.

    Its end of the picture is far from the bulk of the breast, cuts through more tissue than the
    other end, and has the bright muscle by the chest wall. Each cue alone often errs; the
    weights are a logistic fit to a thousand oblique views.
    """
    widths = mask.sum(axis=1).astype(float)
    down = np.linspace(-1, 1, len(widths))
    end = max(1, len(widths) // 20)
    by_chest = grid[:, 6 : max(12, mask.shape[1] // 5)].mean(axis=1)
    bulk = np.average(down, weights=widths**4)
    cut = (widths[:end].mean() - widths[-end:].mean()) / widths.max()
    muscle = -np.average(down, weights=by_chest**2 + 1e-9)
    return bool(3.7 * bulk + 1.6 * cut + muscle < 0)


def _rescaled(cells: slice, scale: float) -> slice:
    return slice(round(cells.start * scale), round(cells.stop * scale))
