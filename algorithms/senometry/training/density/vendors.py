"""Imitations of the ways in which vendors process a mammogram for display.

``imitate`` and ``augment`` are for training. ``UNSEEN`` holds other operations, kept out of
training so that they can measure how well a model bears a processing that it has never met.
"""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

from senometry.density.frame import Mask, Picture, local_mean
from senometry.density.whole import Crop

_REPROCESSED_SHARE = 0.85


def augment(crop: Crop, random: np.random.Generator) -> Crop:
    """Another pose, and usually another vendor's processing."""
    rows, columns = crop[0].shape
    move = cv2.getRotationMatrix2D((0, rows / 2), random.uniform(-6, 6), random.uniform(0.9, 1.1))
    move[:, 2] += random.uniform(-0.04, 0.02) * columns, random.uniform(-0.04, 0.04) * rows
    if random.random() < 0.5:
        move[1] = np.array([0, 0, rows - 1]) - move[1]
    both = cv2.warpAffine(np.dstack(crop), move, (columns, rows), flags=cv2.INTER_CUBIC)
    picture, tissue = np.ascontiguousarray(both[..., 0], np.float32), both[..., 1] > 0.9
    # A darker window hides the thin rim of the breast, and the outline moves inwards.
    depth = cv2.distanceTransform(tissue.view(np.uint8), cv2.DIST_L2, 3)
    tissue &= depth > random.uniform(-6, 6)
    if random.random() < _REPROCESSED_SHARE:
        picture = imitate(picture, tissue, random)
    return picture, tissue


def imitate(picture: Picture, inside: Mask, random: np.random.Generator) -> Picture:
    """A breast crop of a few hundred rows under a random processing chain, from 0 to 1."""
    rows = len(picture)
    if random.random() < 0.7:
        picture = _reshape_thickness(picture, inside, random)
    if random.random() < 0.5:
        broad = local_mean(picture, inside, rows * random.uniform(0.04, 0.15))
        picture = picture - random.uniform(0, 0.8) * broad
    for sigma in (rows / 250, rows / 80, rows / 30):
        if random.random() < 0.5:
            detail = picture - local_mean(picture, inside, sigma * random.uniform(0.7, 1.4))
            picture = picture + np.expm1(random.uniform(-0.4, 0.9)).item() * detail
    if random.random() < 0.3:
        picture = _level_contrast(picture, inside, random)
    low, high = np.percentile(picture[inside][::7], [1, 97]).tolist()
    picture = 0.85 * (picture - low) / max(high - low, 1e-6)
    if random.random() < 0.5:
        centre, slope = random.uniform(0.3, 0.75), random.uniform(2, 7)
        picture = 1 / (1 + np.exp(slope * (centre - picture.clip(-2, 3))))
    else:
        picture = (0.1 + 0.8 * picture).clip(0, 1) ** np.exp(random.uniform(-0.5, 0.7)).item()
    noise = random.standard_normal(picture.shape, np.float32) * random.uniform(0, 0.012)
    return np.asarray(picture + noise, np.float32).clip(0, 1)


def _reshape_thickness(picture: Picture, inside: Mask, random: np.random.Generator) -> Picture:
    """Lift the breast's thin rim to the level of its middle, as digital units do, or dim it."""
    depth = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
    rim = np.exp(-depth / (len(picture) * random.uniform(0.03, 0.12)))
    sampled_rim, sampled = rim[inside][::7], picture[inside][::7]
    fall = float(np.cov(sampled_rim, sampled)[0, 1] / max(sampled_rim.var(), 1e-6))
    return np.asarray(picture - random.uniform(-0.4, 1.0) * fall * rim, np.float32)


def _level_contrast(picture: Picture, inside: Mask, random: np.random.Generator) -> Picture:
    """Raise the contrast of the parts that have least, such as the inside of dense tissue."""
    sigma = len(picture) * random.uniform(0.03, 0.1)
    detail = picture - local_mean(picture, inside, sigma)
    strength = local_mean(np.abs(detail), inside, sigma) + 1e-4
    gain = (strength[inside].mean() / strength).clip(0.4, 2.5) ** random.uniform(0.3, 1)
    return np.asarray(picture + (gain - 1) * detail, np.float32)


def _window(picture: Picture, level: float, width: float) -> Picture:
    return np.asarray(((picture - level) / width + 0.5).clip(0, 1), np.float32)


def _narrow_window(picture: Picture, spacing_mm: float) -> Picture:
    """A linear window that burns out the brightest twentieth of the tissue."""
    top = float(np.percentile(picture[picture > 0.05], 95))
    return _window(picture, top / 2, top)


def _logarithmic(picture: Picture, spacing_mm: float) -> Picture:
    return np.asarray(np.log1p(4 * picture) / np.log(5), np.float32)


def _clahe(picture: Picture, spacing_mm: float) -> Picture:
    levels = (picture * 255).round().astype(np.uint8)
    return np.asarray(cv2.createCLAHE(2.0, (8, 8)).apply(levels) / 255, np.float32)


def _multiscale(picture: Picture, spacing_mm: float) -> Picture:
    """Amplify faint detail more than strong detail in each band of a pyramid."""
    result, finer = picture.copy(), picture
    for sigma_mm in (0.5, 1, 2, 4):
        coarser = np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma_mm / spacing_mm), np.float32)
        band, finer = finer - coarser, coarser
        result += band / (1 + np.abs(band) / 0.03)
    return result.clip(0, 1)


UNSEEN: Mapping[str, Callable[[Picture, float], Picture]] = {
    "narrow linear window": _narrow_window,
    "logarithmic curve": _logarithmic,
    "adaptive histogram equalisation": _clahe,
    "multiscale contrast": _multiscale,
}
"""Each takes a whole picture from 0 to 1 and its pixel size in millimetres."""
