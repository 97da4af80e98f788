"""New scans pieced together from labelled ones, so that no scanner's look gives a label away."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from senometry.lesion.views import Pixels, resize
from senometry.training.lesion.augment import Scene, free_columns

_COARSE = 4


def beside_lesion(scene: Scene, least_share: float = 0.14) -> Pixels | None:
    """The wider strip of tissue left or right of the lesions; None if it is only a sliver."""
    strip = max(free_columns(scene), key=len)
    return (
        scene.pixels.take(strip, axis=1)
        if len(strip) >= least_share * scene.mask.shape[1]
        else None
    )


def without_lesion(scene: Scene, rng: Generator) -> Scene | None:
    """The tissue beside a lesion, mirrored to a scan's width; None if there is too little.

    Normal scans come from few scanners. These give every scanner some, so that a scanner's look
    does not tell the network whether there is a lesion.
    """
    strip = beside_lesion(scene, 0.26)
    if strip is None:
        return None
    added = max(0, int(len(strip) * rng.uniform(0.5, 1.1)) - strip.shape[1])
    pixels = np.pad(strip, ((0, 0), (0, added)), "reflect")
    return Scene(pixels, np.zeros_like(pixels))


def graft(host: Scene, donor: Scene, rng: Generator) -> Scene:
    """A normal scan with ``donor``'s lesions, and the tissue around and behind them, blended in.

    Where one scanner supplies most normal scans, the network otherwise overlooks plain cancers
    on that scanner.
    """
    height, width = host.mask.shape
    donor = donor.columns(np.arange(donor.mask.shape[1])[:: rng.choice([-1, 1])])
    left, top, across, down = cv2.boundingRect(donor.mask)
    natural = height / len(donor.mask) * rng.uniform(0.8, 1.4)
    zoom = min(natural, 0.7 * width / across, 0.75 * height / down)
    x = rng.uniform(0.05, 0.95) * (width - zoom * across)
    y = min(zoom * top * rng.uniform(0.6, 1.1), 0.9 * height - zoom * down)
    move = np.array([[zoom, 0, x - zoom * left], [0, zoom, y - zoom * top]])
    mask = cv2.warpAffine(donor.mask, move, (width, height)).astype(np.uint8)
    tissue = cv2.warpAffine(donor.pixels, move, (width, height), borderMode=cv2.BORDER_REFLECT)
    # Speckle that is always sharper than the host's would give the graft away.
    tissue = cv2.GaussianBlur(tissue, (7, 7), rng.uniform(0.1, 1.5))
    reach = zoom * np.sqrt(across * down)
    coarse = np.s_[::_COARSE, ::_COARSE]
    distance = cv2.distanceTransform(1 - mask[coarse], cv2.DIST_L2, 3) * _COARSE / reach
    around = np.clip((0.55 - distance) / 0.35, 0, 1)
    ring = (around > 0) & (around < 1)
    if not ring.any():
        return donor
    fade = np.clip(1.3 - (np.arange(0, height, _COARSE) - y - zoom * down) / (1.2 * reach), 0, 1)
    share = (np.maximum.accumulate(around, axis=0) * fade[:, None]).astype(np.float32)
    share = cv2.resize(share, (width, height))
    ours, theirs = host.pixels[coarse][ring], tissue[coarse][ring]
    gain = np.clip(ours.std() / (theirs.std() + 1), 0.75, 1.3)
    greys = (np.arange(256) - theirs.mean()) * gain + max(ours.mean(), 0.6 * theirs.mean())
    matched = cv2.LUT(tissue, greys.clip(0, 255).astype(np.uint8))
    return Scene(np.asarray(cv2.blendLinear(matched, host.pixels, share, 1 - share)), mask)


def sham_graft(host: Scene, donor: Scene, tissue: Scene, rng: Generator) -> Scene:
    """A graft of normal ``tissue`` in the shape of ``donor``'s, so that seams prove nothing."""
    filled = Scene(resize(tissue.pixels, *donor.mask.shape[::-1]), donor.mask)
    pixels = graft(host, filled, rng).pixels
    return Scene(pixels, np.zeros_like(pixels))


def panorama(scene: Scene, strips: Callable[[], Pixels], width: float, rng: Generator) -> Scene:
    """``scene`` between ``strips`` of other patients' tissue, at least ``width`` pixels across.

    Most public scans are cropped around their lesion. A scanner's screen is wider, and the lesion
    is a small part of it.
    """
    for goal in (rng.uniform(min(scene.mask.shape[1], width), width), width):
        while scene.mask.shape[1] < goal:
            scene = joined(scene, strips()[:, :: rng.choice([-1, 1])], rng)
        scene = Scene(scene.pixels[:, ::-1].copy(), scene.mask[:, ::-1].copy())
    return scene


def joined(scene: Scene, strip: Pixels, rng: Generator) -> Scene:
    """``strip`` blended on to the right, at about the brightness that each depth has there."""
    height, width = scene.mask.shape
    added = max(16, int(strip.shape[1] * height / len(strip) * rng.uniform(1, 1.5)))
    strip = resize(strip, added, height)
    left, _, across, _ = cv2.boundingRect(scene.mask)
    free = width - left - across
    # The edge of a scan is often dark.
    edge = int(0.04 * height) if free > 0.1 * height and width > 0.2 * height else 0
    width, free = width - edge, free - edge
    overlap = int(max(2, min(0.12 * height, 0.45 * added, 0.6 * free)))
    near = scene.pixels[:, width - max(overlap, int(0.6 * free)) : width]
    blend = strip * (_brightness(near) / _brightness(strip)).clip(0.4, 2.5) ** 0.8
    kept, shared = np.split(scene.pixels[:, :width], [width - overlap], axis=1)
    blend[:, :overlap] += (shared - blend[:, :overlap]) * np.linspace(1, 0, overlap)
    pixels = np.hstack([kept, blend.clip(0, 255).astype(np.uint8)])
    return Scene(pixels, np.pad(scene.mask[:, :width], ((0, 0), (0, added - overlap))))


def _brightness(pixels: Pixels) -> NDArray[np.float32]:
    rows = pixels.mean(axis=1, keepdims=True, dtype=np.float32)
    return np.asarray(cv2.GaussianBlur(rows, (1, 0), 0, sigmaY=len(rows) / 25) + 8)
