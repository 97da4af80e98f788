"""Variants of labelled scans, in which the network's false outlines are collected."""

import cv2
import numpy as np
import torch
from numpy.random import Generator

from senometry.lesion.views import Pixels, Window, resize
from senometry.training.lesion import augment, collage
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.scanners import another_scanner

_SIDE = 336
_LEAST_SHARE_LEFT = 0.3


def without_lesions(scene: Scene, rng: Generator) -> Scene | None:
    """The tissue left and right of the lesions, closed up; None if too little is left.

    This gives every scanner normal tissue. It is cut off below, to keep a scan's proportions.
    """
    height, width = scene.mask.shape
    strips = [part for part in augment.free_columns(scene) if len(part) > 0.1 * width]
    if sum(map(len, strips)) < _LEAST_SHARE_LEFT * height:
        return None
    rest = scene.columns(strips[0])
    if len(strips) == 2:
        rest = collage.joined(rest, scene.columns(strips[1]).pixels, rng)
    across = rest.mask.shape[1]
    depth = min(height, int(max(0.55 * height, across * rng.uniform(0.9, 1.6))))
    return rest.crop(Window(0, 0, across, depth))


def varied(scene: Scene, rng: Generator) -> Scene:
    """The scene as another sonographer might have framed it, on another scanner."""
    scene = augment.whole_view(scene, rng)
    if rng.random() < 0.5:
        scene = scene.columns(np.arange(scene.mask.shape[1])[::-1])
    square = torch.from_numpy(resize(scene.pixels, _SIDE, _SIDE)).float().expand(2, 1, -1, -1)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(rng.integers(2**32)))
        imitated = (255 * another_scanner(square / 255)[0, 0]).byte().numpy()
    pixels: Pixels = np.asarray(cv2.resize(imitated, scene.mask.shape[::-1]), np.uint8)
    return Scene(pixels, np.ascontiguousarray(scene.mask))
