"""The whole breast as the network sees it. Training and serving both prepare it here."""

import numpy as np
from numpy.typing import NDArray

from senometry.density.breast import Breast
from senometry.density.frame import Mask, Picture, resize
from senometry.errors import UnusableImageError
from senometry.modelfiles import Network

NETWORK_FILE = "network.onnx"
INPUT_SHAPE = (224, 144)

# In multiples of the distance of the strangest training picture. Another vendor's mammogram gets
# some latitude; an object that fills its box as hardly any breast does gets none.
_BOX_FILL, _MOST_NOVELTY = (0.86, 0.93), (1.3, 1.0)

# The skin is a bright line in digital pictures and unseen on film: it tells of the unit alone.
_SKIN_MM = 3.0
_KNOTS = np.linspace(0, 1, 33)


def breast_crop(breast: Breast, shape: tuple[int, int] = INPUT_SHAPE) -> tuple[Picture, Mask]:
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


def network_score(network: Network, breast: Breast) -> float:
    """The grade, from about 1 (a) to 4 (d), that the whole breast leads one to expect.

    Raises ``UnusableImageError`` when the network's features lie far from every mammogram's.
    """
    score, novelty = network(network_input(*breast_crop(breast, network.shape))[None])
    if not novelty.item() <= np.interp(breast.mask.mean(), _BOX_FILL, _MOST_NOVELTY):
        raise UnusableImageError("the pattern in the picture is unlike breast tissue")
    return float(score.item())
