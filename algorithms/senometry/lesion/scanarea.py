"""Find the scan on a scanner's screen, among banners, lettering, grey bars and other panes."""

from typing import cast

import cv2
import numpy as np

from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.bmode import check_echoes, check_field
from senometry.lesion.views import Pixels, Window, shrink
from senometry.results import Box

SMALLEST_SCAN = 64
"""In pixels each way."""
_SEARCH_SIDE = 320
_MOST_PANES = 4
_LIGHTEST_BACKDROP = 56


def find_scan_areas(image: Sonogram) -> list[Window]:
    """Return each linear-array B-mode pane of ``image``, from left to right.

    Raises ``UnusableImageError``, with the first pane's fault, when there is none.
    """
    pixels = image.pixels
    if pixels.ndim != 2 or pixels.dtype != np.uint8:
        raise UnusableImageError("an ultrasound frame must be 8-bit grey, rows by columns")
    if image.colour is not None and (
        image.colour.shape != (*pixels.shape, 3) or image.colour.dtype != np.uint8
    ):
        raise UnusableImageError("a frame's colour must be 8-bit RGB, of the frame's size")
    if image.overlay is not None and (
        image.overlay.shape != pixels.shape or image.overlay.dtype != np.bool_
    ):
        raise UnusableImageError("a frame's overlay must be boolean, of the frame's size")
    if min(pixels.shape) < SMALLEST_SCAN:
        raise UnusableImageError(f"the image is smaller than {SMALLEST_SCAN} pixels each way")
    declared = {_inside(region, pixels.shape) for region in image.regions}
    regions = [region for region in declared if min(region[2:]) >= SMALLEST_SCAN]
    regions.sort(key=lambda region: (-region.width * region.height, region))
    areas: list[Window] = []
    faults = []
    for region in regions[:_MOST_PANES] or [Window(0, 0, *pixels.shape[::-1])]:
        try:
            panes = _panes(pixels[region.slices])
        except UnusableImageError as fault:
            faults.append(fault)
            continue
        for pane in panes:
            area = pane._replace(left=pane.left + region.left, top=pane.top + region.top)
            # Some scanners declare a region within a region.
            if not any(other.holds(*area.centre) for other in areas):
                areas.append(area)
    if not areas:
        raise faults[0]
    return sorted(areas)


def _inside(region: Box, shape: tuple[int, ...]) -> Window:
    left, right = np.clip([region.left, region.left + region.width], 0, shape[1]).astype(int)
    top, bottom = np.clip([region.top, region.top + region.height], 0, shape[0]).astype(int)
    return Window(int(left), int(top), int(right - left), int(bottom - top))


def _panes(pixels: Pixels) -> list[Window]:
    small = shrink(pixels, _SEARCH_SIDE)
    # Opening wipes out strokes, which leaves banners flat; only tissue keeps a texture.
    smooth = cast(Pixels, cv2.morphologyEx(small, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)))
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(_echoes(small, smooth), connectivity=4)
    ranked = (1 + np.argsort(-boxes[1:, 4], kind="stable"))[:_MOST_PANES]
    if not len(ranked) or boxes[ranked[0], 4] < 0.01 * small.size:
        raise UnusableImageError("the image is blank: it shows no echoes")
    fields = [labels == ranked[0]]
    for label in ranked[1:]:
        # A second pane is level with the first and about as large.
        level = abs(boxes[label, 1] - boxes[ranked[0], 1]) < 0.05 * small.shape[0]
        if level and boxes[label, 2] > 0.8 * boxes[ranked[0], 2]:
            fields.append(labels == label)
    panes = []
    for field in fields:
        check_field(field)
        found = _trimmed(_extent(field, smooth).scaled(small.shape, pixels.shape), pixels)
        for pane in _split(found, pixels):
            if min(pane[2:]) < SMALLEST_SCAN:
                raise UnusableImageError(
                    f"the image is blank, or its scan is under {SMALLEST_SCAN} pixels across"
                )
            check_echoes(pixels[pane.slices])
            panes.append(pane)
    return panes


def _echoes(small: Pixels, smooth: Pixels) -> Pixels:
    square = np.ones((3, 3), np.uint8)
    textured = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, square) > 0
    # Anything drawn has patches of exactly one grey; speckle has them only where it saturates.
    drawn = (cv2.morphologyEx(small, cv2.MORPH_GRADIENT, square) == 0) & (small < 250)
    backdrop = small[drawn & (small < _LIGHTEST_BACKDROP)]
    framed = len(backdrop) > 0.1 * small.size
    black = int(np.bincount(backdrop).argmax() if framed else np.percentile(smooth, 0.5))
    # Lossy compression ripples the backdrop around whatever is drawn on it.
    lit = (smooth > black + 2) | (smooth < black - 8)
    echoes = cv2.medianBlur((textured & lit & ~drawn).view(np.uint8), 5)
    return cast(Pixels, cv2.morphologyEx(echoes, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8)))


def _extent(field: np.ndarray, smooth: Pixels) -> Window:
    """The field's rectangle, without what sticks out of it and with its faint deep part."""
    depths, widths = field.sum(axis=0), field.sum(axis=1)
    left, right = np.flatnonzero(depths >= 0.12 * depths.max())[[0, -1]] + (0, 1)
    top, bottom = np.flatnonzero(widths >= 0.25 * widths.max())[[0, -1]] + (0, 1)
    low, high = np.percentile(smooth[bottom:, left:right], (20, 85), axis=1).reshape(2, -1)
    bottom += np.argmin(np.append(high > low, False))
    return Window(int(left), int(top), int(right - left), int(bottom - top))


def _trimmed(area: Window, pixels: Pixels) -> Window:
    """``area`` without the few lines of backdrop that a search at a smaller size leaves on it."""
    scan = pixels[area.slices]
    most = min(max(pixels.shape) // _SEARCH_SIDE + 2, min(scan.shape) // 4)

    def flat_lines(lines: Pixels) -> int:
        low, high = np.percentile(lines[:most], (5, 95), axis=1).reshape(2, -1)
        return int(np.argmin(np.append(high - low <= 1, False)))

    top, bottom, left, right = map(flat_lines, (scan, scan[::-1], scan.T, scan.T[::-1]))
    width, height = area.width - left - right, area.height - top - bottom
    return Window(area.left + left, area.top + top, width, height)


def _split(area: Window, pixels: Pixels) -> list[Window]:
    """Two panes that touch meet near the middle, in a seam that runs from top to bottom."""
    if area.width < area.height:
        return [area]
    start = int(0.42 * area.width)
    middle = pixels[area.slices][:, start : area.width - start].astype(np.int16)
    jumps = np.abs(middle[:, 1:] - middle[:, :-1])
    jumps = np.array([band.mean(axis=0) for band in np.array_split(jumps, 6)])
    sharpness = np.sort(jumps / (np.median(jumps, axis=1, keepdims=True) + 0.5), axis=0)[1]
    if sharpness.max() < 2.2:
        return [area]
    seam = start + int(sharpness.argmax()) + 1
    return [
        area._replace(width=seam),
        area._replace(left=area.left + seam, width=area.width - seam),
    ]
