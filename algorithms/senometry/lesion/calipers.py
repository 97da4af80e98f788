"""Locate the sonographer's calipers, whatever their symbol and colour, with a small network."""

from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.images import Sonogram
from senometry.lesion.views import Pixels, Window, shrink
from senometry.modelfiles import Network

STRIDE = 8
"""The network takes pictures whose sides are multiples of this."""
MAP_STEP = 2
"""Pixels of the picture to one of the network's map."""
MOST_CALIPERS = 12
_SEARCH_SIDE = 1024
_LEAST_LOGIT = -1.2
_RULER_REACH = 5
"""Ticks of a ruler lie this close to the sides and the bottom of the scan, in pixels."""
_USUAL_LIKENESS, _LIKENESS_WEIGHT = 0.55, 3.0
_SYMBOL_SIDE = 13
_OVERLAY_COLOUR = (255, 255, 0)


def brightest_and_dimmest(pixels: Pixels) -> tuple[Pixels, Pixels]:
    """The highest and the lowest channel of each grey or RGB pixel, which ignore its hue."""
    if pixels.ndim == 2:
        return pixels, pixels
    red, green, blue = cv2.split(pixels)
    return np.maximum(np.maximum(red, green), blue), np.minimum(np.minimum(red, green), blue)


def caliper_input(pixels: Pixels) -> NDArray[np.float32]:
    """The network's two layers, ``(2, rows, columns)``: brightness and strength of colour."""
    brightest, dimmest = brightest_and_dimmest(pixels)
    layers = np.array([brightest, brightest - dimmest], np.float32)
    layers[0] -= 100
    return layers / np.float32(64)


class CaliperFinder:
    """Runs the caliper network. Thread-safe."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def find(self, image: Sonogram, area: Window) -> Floats:
        """Return the ``(n, 2)`` centres of the calipers in ``area``, the clearest first."""
        shown = shrink(_as_shown(image, area), _SEARCH_SIDE)
        height, width = shown.shape[:2]
        padded = cv2.copyMakeBorder(
            shown, 0, -height % STRIDE, 0, -width % STRIDE, cv2.BORDER_REPLICATE
        )
        (logits,) = self._network(caliper_input(np.asarray(padded, np.uint8))[None])
        centres, heights = _peaks(logits[0, 0])
        x, y = centres.T
        inner = np.min([x, width - x, height - y], axis=0) > _RULER_REACH
        centres, heights = centres[inner], heights[inner]
        believed = heights + _LIKENESS_WEIGHT * (_likeness(shown, centres) - _USUAL_LIKENESS) > 0
        centres = centres[believed] if believed.sum() > 1 else centres[:0]
        return np.asarray(centres * (area.width / width, area.height / height) + area[:2], float)


def _as_shown(image: Sonogram, area: Window) -> Pixels:
    """The area as it was on the scanner's screen, with any overlay drawn in."""
    shown = (image.pixels if image.colour is None else image.colour)[area.slices]
    if image.overlay is None:
        return shown
    shown = np.dstack([shown] * 3) if shown.ndim == 2 else shown.copy()
    shown[image.overlay[area.slices]] = _OVERLAY_COLOUR
    return shown


def _likeness(shown: Pixels, centres: Floats) -> Floats:
    """How well the symbol at each centre correlates with its best match among the others.

    Calipers come in pairs. A logo, a focus mark or the nipple on a body mark stands alone.
    """
    if len(centres) < 2:
        return np.zeros(len(centres))
    surroundings = []
    for x, y in centres - 0.5:
        patch = cv2.getRectSubPix(shown, (_SYMBOL_SIDE + 4,) * 2, (x, y))
        brightest, dimmest = brightest_and_dimmest(np.asarray(patch, np.uint8))
        strokes = 2 * brightest.astype(np.float32) - dimmest
        surroundings.append(strokes - cv2.GaussianBlur(strokes, (0, 0), 2))
    matches = np.zeros((len(centres), len(centres)))
    for first, second in combinations(range(len(centres)), 2):
        symbol = surroundings[second][2:-2, 2:-2]
        match = cv2.matchTemplate(surroundings[first], symbol, cv2.TM_CCOEFF_NORMED).max()
        matches[first, second] = matches[second, first] = match
    return np.asarray(matches.max(axis=1))


def _peaks(logits: NDArray[np.float32]) -> tuple[Floats, Floats]:
    """The map's highest peaks: their ``(column, row)`` in the picture, and their heights."""
    highest = cv2.dilate(logits, np.ones((7, 7), np.uint8))
    rows, columns = np.nonzero((logits > _LEAST_LOGIT) & (logits == highest))
    order = np.argsort(-logits[rows, columns], kind="stable")[:MOST_CALIPERS]
    centres = []
    for row, column in zip(rows[order], columns[order], strict=True):
        top, left = max(row - 1, 0), max(column - 1, 0)
        moments = cv2.moments(
            np.exp(logits[top : row + 2, left : column + 2] - logits[row, column])
        )
        offset = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        centres.append(np.add(offset, (left, top)) + 0.5)
    return MAP_STEP * np.reshape(centres, (-1, 2)), logits[rows, columns][order].astype(float)
