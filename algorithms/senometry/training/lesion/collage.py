"""New scans pieced together from labelled ones, so that no scanner's look gives a label away."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from senometry.lesion.views import Pixels, resize
from senometry.training.lesion.augment import Scene, free_columns

_COARSE = 4
_WIDEST_HEALED, _FEATHER = 0.45, 0.05
_LEAST_SHARE_LEFT = 0.3


def beside_lesion(scene: Scene) -> Pixels | None:
    """The wider strip of tissue left or right of the lesions; None if it is only a sliver."""
    strip = max(free_columns(scene), key=len)
    return scene.pixels.take(strip, axis=1) if len(strip) >= 0.14 * scene.mask.shape[1] else None


def without_lesions(scene: Scene, rng: Generator) -> Pixels | None:
    """The tissue left and right of the lesions, closed up; None if too little is left.

    Normal scans come from few scanners. These give every scanner some, so that a scanner's look
    does not tell the network whether there is a lesion.
    """
    height, width = scene.mask.shape
    strips = [part for part in free_columns(scene) if len(part) > 0.1 * width]
    if sum(map(len, strips)) < _LEAST_SHARE_LEFT * height:
        return None
    rest = scene.columns(strips[0])
    if len(strips) == 2:
        rest = joined(rest, scene.columns(strips[1]).pixels, rng)
    # Cut off below, to keep a scan's proportions.
    return rest.pixels[: int(max(0.55 * height, 1.5 * rest.mask.shape[1]))]


def healed(scene: Scene, strip: Pixels, rng: Generator) -> Scene | None:
    """The scan with tissue laid over its lesions and their shadow; None if they fill most of it.

    It differs from the scan itself in nothing else, so the lesion is all that tells them apart.
    """
    left, top, across, down = cv2.boundingRect(scene.mask)
    if across > _WIDEST_HEALED * scene.mask.shape[1]:
        return None
    halo = int(0.12 * across) + 4
    place = left - halo, left + across + halo, top - int(0.15 * down) - 4
    return Scene.normal(_patched(scene, strip, *place, rng))


def sham_healed(scene: Scene, strip: Pixels, rng: Generator) -> Scene:
    """The scan with a patch like that of ``healed`` beside its lesions, so it proves nothing."""
    height, width = scene.mask.shape
    free = max(free_columns(scene), key=len)
    feather = int(_FEATHER * height)
    across = min(len(free) - 2 * feather, int(rng.uniform(0.2, 0.55) * width))
    if across < 0.08 * width:
        return scene
    left = int(rng.integers(free[0] + feather, free[-1] - feather - across + 2))
    top = int(rng.uniform(0, 0.35) * height)
    return Scene(_patched(scene, strip, left, left + across, top, rng), scene.mask)


def _patched(
    scene: Scene, strip: Pixels, left: int, right: int, top: int, rng: Generator
) -> Pixels:
    """The pixels, replaced from ``top`` down by the scan's own tissue or else by ``strip``."""
    height, width = scene.mask.shape
    feather = max(2, int(_FEATHER * height))
    start, stop = max(0, left - feather), min(width, right + feather)
    free = np.concatenate(free_columns(scene))
    own = max(free[free < start], free[free >= stop], key=len)
    if len(own) > 0.5 * (stop - start) and rng.random() < 0.8 and np.ptp(own) < len(own):
        strip = scene.pixels.take(own, axis=1)
    stretch = height / len(strip) * rng.uniform(1, 1.3)
    strip = resize(strip, max(2, int(stretch * strip.shape[1])), height)[:, :: rng.choice([-1, 1])]
    filler = np.pad(strip, ((0, 0), (0, stop - start)), "reflect")[:, : stop - start]
    edges = np.r_[
        max(0, start - 3 * feather) : start + 1, stop - 1 : min(width, stop + 3 * feather)
    ]
    beside = scene.columns(edges).pixels
    filler = filler * (_brightness(beside) / _brightness(filler)).clip(0.4, 2.5)
    columns, rows = np.arange(start, stop), np.arange(height)[:, None]
    inside = np.minimum(np.minimum(columns - left, right - columns), rows - top)
    share = (1 + inside / feather).clip(0, 1)
    pixels = scene.pixels.copy()
    pixels[:, start:stop] = (share * filler + (1 - share) * pixels[:, start:stop]).clip(0, 255)
    return pixels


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
    return Scene.normal(graft(host, filled, rng).pixels)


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
