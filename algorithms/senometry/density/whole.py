"""The whole breast as the network sees it. Training and serving both prepare it here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.density.breast import Breast
from senometry.density.frame import Mask, Picture, resize
from senometry.modelfiles import Network

Crop = tuple[Picture, Mask]
"""The breast's box at the network's size, and which of its pixels are tissue."""

INPUT_SHAPE = (224, 144)

# The skin is a bright line in digital pictures and unseen on film: it tells of the unit alone.
_SKIN_MM = 3.0
_KNOTS = np.linspace(0, 1, 33)


def breast_crop(breast: Breast, shape: tuple[int, ...] = INPUT_SHAPE) -> Crop:
    """The breast's box stretched to ``shape``, and which of its pixels are tissue."""
    picture = resize(np.ascontiguousarray(breast.frame.pixels), *shape)
    return picture, resize(breast.depth_mm, *shape) > _SKIN_MM


def network_input(picture: Picture, tissue: Mask) -> NDArray[np.float32]:
    """Three planes: the standard score of each tissue pixel, its rank, and the tissue mask.

    No linear window changes the first, and no rising tone curve changes the second.
    """
    values = picture[tissue]
    ordered = np.sort(values)
    knots = ordered[np.rint(_KNOTS * (len(ordered) - 1)).astype(int)]
    planes = np.zeros((3, *picture.shape), np.float32)
    planes[0][tissue] = ((values - values.mean()) / max(values.std(), 1e-6)).clip(-3, 4)
    planes[1][tissue] = np.interp(values, knots, (_KNOTS - 0.5) * np.sqrt(12))
    planes[2] = tissue
    return planes


@dataclass(frozen=True, eq=False)
class Whole:
    """What a model's networks make of one breast."""

    score: float
    """Their mean expected grade, from about 1 (a) to 4 (d)."""
    features: Floats
    """Their last layers' inputs, one network after another."""


def read_whole(networks: Sequence[Network], crop: Crop) -> Whole:
    """Show ``crop`` to each of one or more networks."""
    planes = network_input(*crop)[None]
    scores, features = zip(*(network(planes) for network in networks), strict=True)
    return Whole(float(np.mean(scores)), np.concatenate(features, axis=None, dtype=np.float64))
