"""The whole breast as the network sees it. Training and serving both prepare it here."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from senometry.density.breast import Breast
from senometry.density.frame import Mask, Picture, resize
from senometry.modelfiles import ModelFolder, Network

NETWORK_FILE = "network.onnx"

# The skin is a bright line in digital pictures and unseen on film: it tells of the unit alone.
_SKIN_MM = 3.0
_KNOTS = np.linspace(0, 1, 33)


def breast_crop(breast: Breast, shape: tuple[int, int]) -> tuple[Picture, Mask]:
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


@dataclass(frozen=True)
class WholeBreastReader:
    """The network, with the shape of its input in rows and columns."""

    network: Network
    shape: tuple[int, int]

    @classmethod
    def load(cls, files: ModelFolder) -> "WholeBreastReader":
        rows, columns = files.settings["network"]["shape"]
        return cls(files.network(NETWORK_FILE), (rows, columns))

    def score(self, breast: Breast) -> float:
        """The grade, from about 1 (a) to 4 (d), that the whole breast leads one to expect."""
        return float(self.network(network_input(*breast_crop(breast, self.shape))[None])[0].item())
