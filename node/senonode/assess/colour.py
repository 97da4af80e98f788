"""Tell a colour overlay (Doppler, elastography) from a tinted B-mode map."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.results import Box, Point

_WORKING_SIDE = 400
_OFF_THE_MAP = 24
"""Distance in Cb and Cr from the tint at which a pixel counts as coloured."""
_STRONGEST_TINT = 60
_CALIPER_RADIUS = 18
_LEAST_FLOW, _LEAST_WASH = 0.0001, 0.02
"""Shares of the scan: in the reds and blues of flow, and in any colour."""


def to_grey(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Luminance, which leaves a grey picture stored as RGB exactly as it was."""
    if pixels.ndim == 2:
        return pixels
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def has_overlay(
    pixels: NDArray[np.uint8], areas: Sequence[Box], calipers: Sequence[Point] = ()
) -> bool:
    """Whether any of ``areas`` of a grey or RGB frame has colour laid over the tissue.

    The colour of ``calipers`` does not count, however bold they are.
    """
    if pixels.ndim == 2:
        return False
    if calipers:
        pixels = pixels.copy()
        for x, y in calipers:
            cv2.circle(pixels, (int(x), int(y)), _CALIPER_RADIUS, (0, 0, 0), cv2.FILLED)
    return any(
        _is_overlaid(pixels[_span(box.top, box.height), _span(box.left, box.width)])
        for box in areas
    )


def _is_overlaid(scan: NDArray[np.uint8]) -> bool:
    """Whether an RGB scan has patches of colour that no tint explains.

    Under a tint, colour follows from brightness. Calipers and text break that rule too, but they
    are thin and mostly yellow, green or cyan, and body marks and colour bars keep to the rim.
    """
    step = max(round(max(scan.shape) / _WORKING_SIDE), 1)
    scan = np.ascontiguousarray(scan[::step, ::step])
    if min(scan.shape[:2]) < 16:
        return False
    planes = np.asarray(cv2.cvtColor(scan, cv2.COLOR_RGB2YCrCb), np.uint8)
    band = planes[..., 0] >> 3
    chroma = planes[..., 1:].astype(np.float32) - 128
    if np.abs(chroma).max() < _OFF_THE_MAP / 2:
        return False

    off = chroma - _tint(band[::4, ::4].ravel(), chroma[::4, ::4].reshape(-1, 2))[band]
    coloured = cv2.magnitude(*cv2.split(off)) > _OFF_THE_MAP
    red, green, blue = cv2.split(scan)
    flow = coloured & (green < np.maximum(red, blue) // 3 * 2)
    return _patch_share(flow) > _LEAST_FLOW or _patch_share(coloured) > _LEAST_WASH


def _patch_share(mask: NDArray[np.bool_]) -> float:
    patches = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((4, 4), np.uint8))
    rows, columns = patches.shape
    return float(patches[rows // 16 : -(rows // 16), columns // 12 : -(columns // 12)].mean())


def _tint(band: NDArray[np.generic], chroma: NDArray[np.float32]) -> NDArray[np.float32]:
    """The colour of tissue in each of 32 bands of brightness.

    A band that an overlay fills would pass for a tint, so the map must start grey at black,
    change slowly, and stay pale.
    """
    tint = np.zeros((32, 2), np.float32)
    for index in range(1, 32):
        tint[index] = tint[index - 1]
        found = chroma[band == index]
        found = found[np.hypot(*(found - tint[index]).T) < _OFF_THE_MAP]
        if len(found) >= 8 and np.hypot(*(middle := np.median(found, axis=0))) < _STRONGEST_TINT:
            tint[index] = middle
    return tint


def _span(start: float, length: float) -> slice:
    return slice(max(round(start), 0), round(start + length))
