"""Locate the sonographer's calipers, whatever their symbol and colour, with a small network."""

from itertools import combinations

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.images import Sonogram
from senometry.lesion.measurements import crossed_measurements
from senometry.lesion.views import Pixels, Window, shrink
from senometry.modelfiles import Network

STRIDE = 8
"""The network takes pictures whose sides are multiples of this."""
MAP_STEP = 2
"""Pixels of the picture to one of the network's map."""
MOST_CALIPERS = 12
_SEARCH_SIDE = 1024
_MOST_PEAKS = 16
_LEAST_LOGIT, _FAINTEST_LOGIT, _CLEAR_LOGIT = -1.2, -2.5, 0.0
_RULER_REACH = 0.06
"""Rulers and focus marks lie this close to a side of the scan, in its widths."""
_LEGEND_REACH = 0.05
"""The line of results, which repeats each symbol, lies this close to the bottom, in heights."""
_MOST_CROOKED = 0.45
_WORD_REACH, _WORD_INK = 36, 0.16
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
        centres = _believed(shown, *_peaks(logits[0, 0]))[:MOST_CALIPERS]
        return np.asarray(centres * (area.width / width, area.height / height) + area[:2], float)


def _as_shown(image: Sonogram, area: Window) -> Pixels:
    """The area as it was on the scanner's screen, with any overlay drawn in."""
    shown = (image.pixels if image.colour is None else image.colour)[area.slices]
    if image.overlay is None:
        return shown
    shown = np.dstack([shown] * 3) if shown.ndim == 2 else shown.copy()
    shown[image.overlay[area.slices]] = _OVERLAY_COLOUR
    return shown


def _believed(shown: Pixels, centres: Floats, heights: Floats) -> Floats:
    """The peaks that are calipers: those that come in pairs, and fainter ones that fit them."""
    apart = np.array([not _in_a_word(shown, centre) for centre in centres], bool)
    apart &= (centres < (shown.shape[1], (1 - _LEGEND_REACH) * len(shown))).all(axis=1)
    centres, heights = centres[apart], heights[apart]
    fair = heights > _LEAST_LOGIT
    likeness = _likeness(shown, centres[fair])
    fair[fair] = heights[fair] + _LIKENESS_WEIGHT * (likeness - _USUAL_LIKENESS) > 0
    across = centres[:, 0] / shown.shape[1]
    for side in (across < _RULER_REACH, across > 1 - _RULER_REACH):
        if (fair & side).sum() > 1:
            fair &= ~side
    if fair.sum() < 2 or heights[fair].max() < _CLEAR_LOGIT:
        return np.empty((0, 2))
    return np.vstack([centres[fair], _completing(centres[fair], centres[~fair])])


def _completing(sure: Floats, faint: Floats) -> Floats:
    """The clearest of the ``faint`` peaks that makes two crossed distances with three sure ones.

    One caliper of four often lies on bright tissue, or at the edge of the scan.
    """
    _, unpaired = crossed_measurements(sure)
    if len(unpaired) >= 3:
        for centre in faint:
            if crossed_measurements(np.vstack([unpaired, centre]), _MOST_CROOKED)[0]:
                return np.array([centre])
    return np.empty((0, 2))


def _in_a_word(shown: Pixels, centre: Floats) -> bool:
    """Whether strokes as bright as those at ``centre`` fill the line beside it."""
    line = cv2.getRectSubPix(shown, (2 * _WORD_REACH + 1, 21), (centre - 0.5).tolist())
    brightest, _ = brightest_and_dimmest(np.asarray(line, np.uint8))
    strokes = cv2.morphologyEx(brightest, cv2.MORPH_TOPHAT, np.ones((1, 7), np.uint8))[6:-6]
    own = np.s_[_WORD_REACH - 7 : _WORD_REACH + 8]
    ink = strokes > max(50, 0.5 * strokes[:, own].max())
    return bool(np.delete(ink, own, axis=1).mean() > _WORD_INK)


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
    rows, columns = np.nonzero((logits > _FAINTEST_LOGIT) & (logits == highest))
    order = np.argsort(-logits[rows, columns], kind="stable")[:_MOST_PEAKS]
    centres = []
    for row, column in zip(rows[order], columns[order], strict=True):
        top, left = max(row - 1, 0), max(column - 1, 0)
        near = np.exp(logits[top : row + 2, left : column + 2] - logits[row, column])
        offset = np.average(np.indices(near.shape).reshape(2, -1), 1, near.ravel())[::-1]
        centres.append(np.add(offset, (left, top)) + 0.5)
    return MAP_STEP * np.reshape(centres, (-1, 2)), logits[rows, columns][order].astype(float)
