"""Refuse what is plainly not a linear-array B-mode scan. These checks cannot tell the organ."""

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.errors import UnusableImageError
from senometry.lesion.views import Pixels, resize

_SIDE = 128


def check_field(field: NDArray[np.bool_]) -> None:
    """Raise ``UnusableImageError`` unless the echoes in ``field`` hang from a straight probe face.

    A trapezoid, which a linear array makes by steering its beams, passes.
    """
    tops = field[:, field.any(axis=0)].argmax(axis=0)
    straight = np.convolve(np.bincount(tops), np.ones(3)).max() / len(tops)
    if straight < 0.4 or (straight < 0.8 and _is_arc(tops)):
        raise UnusableImageError(
            "the image is not a linear-array B-mode scan: its top edge is not straight, "
            "as in a sector or convex scan or a Doppler spectrum"
        )


def _is_arc(tops: NDArray[np.intp]) -> bool:
    """Whether the top edge sags smoothly between its two highest corners."""
    half = len(tops) // 2
    face = tops[tops[:half].argmin() : len(tops) - tops[half:][::-1].argmin()]
    if len(face) < 0.3 * len(tops):
        return False
    across = np.linspace(-1, 1, len(face))
    curve = np.polyfit(across, face, 2)
    sag, misfit = -curve[0], np.std(face - np.polyval(curve, across))
    return bool(sag > 0.04 * len(face) and misfit < 0.15 * sag)


def check_echoes(scan: Pixels) -> None:
    """Raise ``UnusableImageError`` if ``scan`` holds noise or a trace over time."""
    grey = resize(scan, _SIDE, _SIDE).astype(np.float32)
    layout = cv2.resize(grey, (12, 12), interpolation=cv2.INTER_AREA)[1:-1, 1:-1]
    if layout.std() < max(3, 0.25 * grey[8:-8, 8:-8].std()):
        raise UnusableImageError("the image shows noise, with no anatomy")
    across, down = np.abs(grey[:, 2:] - grey[:, :-2]).mean(), np.abs(grey[2:] - grey[:-2]).mean()
    # Tissue lies in layers, which puts this ratio between 0.3 and 1. Time draws longer streaks.
    if not 0.2 * down < across < 1.5 * down or _repetition(grey) > 0.55:
        raise UnusableImageError(
            "the image is not a B-mode scan: it streaks or repeats like an M-mode or Doppler trace"
        )


def _repetition(grey: NDArray[np.float32]) -> float:
    """The highest correlation of the picture's detail with itself further to the right."""
    detail = grey - cv2.blur(grey, (31, 1))
    power = (np.abs(np.fft.rfft(detail, 2 * _SIDE)) ** 2).sum(axis=0)
    lags = np.arange(72)
    correlation = np.fft.irfft(power)[lags] / (_SIDE - lags)
    return float(correlation[12:].max() / correlation[0])
