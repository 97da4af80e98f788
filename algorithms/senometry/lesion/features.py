"""The paper's feature vector for one outlined lesion."""

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.errors import UnusableImageError
from senometry.images import Sonogram
from senometry.lesion.outlines import area, fill, smooth, trace
from senometry.lesion.scan import Scan
from senometry.lesion.shape import SHAPE_FEATURES, shape_features
from senometry.lesion.texture import SGLD_FEATURES, sgld_features
from senometry.lesion.views import Pixels, Window, resize

LESION_SIDE = 80
"""Without a pixel size, texture is measured with the lesion this many pixels across."""
_RIM = 0.1
_SETTINGS = (("inside", 16), ("rim", 16), ("surround", 8))

FEATURES = (
    *SHAPE_FEATURES,
    *(f"{region}_{name}" for region, _ in _SETTINGS for name in SGLD_FEATURES),
)


def lesion_features(
    image: Sonogram, mask: NDArray[np.bool_], *, pixel_mm: float | None = None
) -> Floats:
    """Return the values named in ``FEATURES`` for the largest part of ``mask``.

    With ``pixel_mm`` the image is resampled to that pixel size, so that texture distances are
    millimetres; the image must then have a spacing (``ValueError``). Raises
    ``UnusableImageError`` if the mask is empty or too small to have a shape.
    """
    parts = trace(mask)
    if not parts:
        raise UnusableImageError("the mask is empty")
    scan = Scan.cut(image, Window(0, 0, *image.pixels.shape[::-1]))
    zoom = None
    if pixel_mm is not None:
        if image.spacing_mm is None:
            raise ValueError("pixel_mm needs an image whose spacing is known")
        zoom = image.spacing_mm[0] * scan.area.height / len(scan.pixels) / pixel_mm
    return outline_features(scan.pixels, scan.from_image(parts[0]), zoom)


def outline_features(pixels: Pixels, polygon: Floats, zoom: float | None = None) -> Floats:
    """``lesion_features`` for a polygon in square pixels, enlarged ``zoom`` times for texture."""
    polygon = smooth(polygon.clip(0, pixels.shape[::-1]))
    if area(polygon) < 9:
        raise UnusableImageError("the outline encloses too little of the scan to be measured")
    diameter = np.ptp(polygon, axis=0).max()
    zoom = zoom or LESION_SIDE / diameter
    start = np.maximum(polygon.min(axis=0) - 2.5 * _RIM * diameter, 0).astype(int)
    stop = np.ceil(polygon.max(axis=0) + 2.5 * _RIM * diameter).astype(int)
    patch = pixels[start[1] : stop[1], start[0] : stop[0]]
    size = np.maximum(np.array(patch.shape[::-1]) * zoom, 2).round().astype(int)
    inside = fill((polygon - start) * size / patch.shape[::-1], tuple(size[::-1]))
    patch = resize(patch, *size.tolist())
    distance = sum(
        cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 3) for side in (inside, ~inside)
    )
    regions = {"inside": inside, "rim": distance <= _RIM * diameter * zoom, "surround": ~inside}
    # Levels span the patch's own range, so that the scanner's gain does not count.
    dark, bright = np.percentile(patch, (1, 99))
    grey = np.clip((patch - dark) / max(bright - dark, 1), 0, 0.999)
    textures = [
        sgld_features((grey * levels).astype(np.uint8), levels, regions[region])
        for region, levels in _SETTINGS
    ]
    return np.concatenate([shape_features(polygon), *textures])
