"""One run of the lesion network on a part of a scan."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.lesion.views import Pixels, Window, even_gain, pooling_weights, resize
from senometry.modelfiles import Network

Map = NDArray[np.float32]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False)
class Opinion:
    """What one look says about one outline."""

    presence: float
    """That the view holds a lesion at all, as a logit."""
    suspicion: Floats
    """The malignancy logit, and the expected BI-RADS category less 3.5."""
    support: Floats
    """The mean and the peak of the lesion map inside the outline, and the map's Dice with it."""
    embedding: Floats
    """The network's inner features, averaged over the outline. Only those of 0.3.0 give any."""


@dataclass(frozen=True, eq=False)
class Look:
    """The network's maps of ``window``, the right way round even if it saw a mirror image."""

    window: Window
    lesion_map: Map
    suspicion_map: Map
    presence: float
    features: Map
    """``(rows, columns, n)``, on the grid of ``suspicion_map``."""

    @classmethod
    def take(cls, network: Network, pixels: Pixels, window: Window, *, mirrored: bool) -> Self:
        """Run ``network`` on the ``window`` of a scan's working pixels."""
        columns = slice(None, None, -1 if mirrored else 1)
        view = resize(pixels[window.slices], *network.shape[::-1])[None, None, :, columns]
        lesion, suspicion, presence, *inner = network(even_gain(view.astype(np.float32, order="C")))
        side = suspicion.shape[-1]
        features = inner[0] if inner else np.empty((side * side, 0), np.float32)
        return cls(
            window,
            lesion[0, 0, :, columns].copy(),
            suspicion[0, :, :, columns],
            float(presence[0]),
            features.reshape(side, side, features.shape[-1])[:, columns],
        )

    def logits(self, window: Window) -> Map:
        """The lesion map for each pixel of ``window``, which lies inside this look's."""
        step = np.array(self.lesion_map.shape[::-1]) / self.window[2:]
        origin = (np.subtract(window[:2], self.window[:2]) + 0.5) * step - 0.5
        logits = cv2.warpAffine(
            self.lesion_map,
            np.column_stack([np.diag(step), origin]),
            window[2:],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray(logits, np.float32)

    def opinion(self, mask: Mask) -> Opinion:
        """Sum the maps up over ``mask``, which is the size of the scan."""
        shares = resize(mask[self.window.slices] * np.uint8(255), *self.lesion_map.shape)
        weights = pooling_weights(shares, len(self.features))
        inside = shares >= min(128, shares.max())
        logits = self.lesion_map[inside]
        chances = 0.5 + 0.5 * np.tanh(self.lesion_map / 2)
        dice = 2 * chances[inside].sum() / (chances.sum() + inside.sum())
        return Opinion(
            presence=self.presence,
            suspicion=np.asarray((self.suspicion_map * weights).sum(axis=(1, 2)), float),
            support=np.array([logits.mean(), logits.max(), dice], float),
            embedding=np.asarray(np.einsum("rc,rcn->n", weights, self.features), float),
        )
