"""Paint over calipers and lettering.

A sonographer measures what is suspicious, so marks would otherwise leak that opinion into the
result.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.lesion.calipers import brightest_and_dimmest
from senometry.lesion.views import Pixels

_CALIPER_RADIUS = 13
_CALIPER_CONTRAST, _COLOUR_CONTRAST = 32, 40


def erase_marks(pixels: Pixels, strokes: NDArray[np.bool_] | None = None) -> Pixels:
    """Paint over what is sharper and brighter than any echo, and over ``strokes``."""
    thin = cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((3, 3), np.uint8))
    bold = cv2.morphologyEx(pixels, cv2.MORPH_TOPHAT, np.ones((5, 5), np.uint8))
    # Coarse speckle is itself sharp, so the bar rises with it.
    bar = max(60.0, 3.5 * float(np.percentile(thin[::4, ::4], 90)))
    marks = (thin > bar) | ((bold > 1.5 * bar) & (pixels > 220))
    if strokes is not None:
        marks |= strokes
    if not marks.any():
        return pixels
    covered = cv2.dilate(marks.view(np.uint8), np.ones((3, 3), np.uint8)).view(np.bool_)
    total = cv2.boxFilter(pixels * ~covered, cv2.CV_16U, (7, 7), normalize=False)[covered]
    count = cv2.boxFilter((~covered).view(np.uint8), -1, (7, 7), normalize=False)[covered]
    painted = pixels.copy()
    beneath = pixels[covered] - bold[covered]
    painted[covered] = np.where(count > 0, total // np.maximum(count, 1), beneath)
    return painted


def caliper_strokes(shown: Pixels, calipers: Floats) -> NDArray[np.bool_]:
    """The pixels of a grey or RGB scan that belong to ``calipers``, even to dim or dark ones."""
    brightest, dimmest = brightest_and_dimmest(shown)
    strokes = np.zeros(brightest.shape, np.bool_)
    for x, y in calipers.astype(int):
        left, top = max(x - _CALIPER_RADIUS, 0), max(y - _CALIPER_RADIUS, 0)
        near = np.s_[top : y + _CALIPER_RADIUS + 1, left : x + _CALIPER_RADIUS + 1]
        patch = np.ascontiguousarray(brightest[near])
        strokes[near] |= cv2.absdiff(patch, cv2.medianBlur(patch, 9)) > _CALIPER_CONTRAST
    if shown.ndim == 3:
        colour = cv2.morphologyEx(brightest - dimmest, cv2.MORPH_TOPHAT, np.ones((7, 7), np.uint8))
        strokes |= colour > _COLOUR_CONTRAST
    return strokes
