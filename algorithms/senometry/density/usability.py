"""Refuse pictures whose outline or grain no mammogram has.

The limits lie well outside the range of some 2,400 film and digital mammograms. A breast
that fills the detector has no outline to judge; ``senometry.density.screen`` judges its pattern.
"""

import cv2
import numpy as np

from senometry.density.breast import GRID_MM, Breast
from senometry.density.frame import local_mean
from senometry.errors import UnusableImageError

_LEAST_HEIGHT_MM = 45.0
_LEAST_DEPTH_MM = 18.0
_MOST_DEPTH_TO_HEIGHT = 1.3
_LEAST_CONTACT = 0.45
_LEAST_CONTRAST = 0.003
_MOST_GRAIN = 2.0


def check_usable(breast: Breast) -> None:
    """Raise ``UnusableImageError``, with the cause, unless ``breast`` could be one."""
    height_mm, depth_mm = np.multiply(breast.mask.shape, GRID_MM)
    if breast.contact < _LEAST_CONTACT or depth_mm > _MOST_DEPTH_TO_HEIGHT * height_mm:
        raise UnusableImageError("the object in the picture is not shaped like a breast")
    inner = breast.depth_mm > 5
    inner[:, :6] = False
    if height_mm < _LEAST_HEIGHT_MM or depth_mm < _LEAST_DEPTH_MM or not inner.any():
        raise UnusableImageError(
            f"the object in the picture is {height_mm:.0f} x {depth_mm:.0f} mm, "
            "too small for a breast"
        )

    # Tissue has about as much contrast at 1 mm as at 3 mm; noise has three times as much.
    smooth = np.asarray(cv2.GaussianBlur(breast.grid, (0, 0), 1), np.float32)
    fine = np.abs(breast.grid - smooth)[inner].mean()
    coarse = np.abs(smooth - local_mean(breast.grid, inner, 3))[inner].mean()
    if coarse <= _LEAST_CONTRAST * breast.grid[inner].mean():
        raise UnusableImageError("the picture is a flat field, with no tissue pattern")
    if fine > _MOST_GRAIN * coarse:
        raise UnusableImageError("the picture is noise, with no tissue pattern")
