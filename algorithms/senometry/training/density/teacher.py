"""A second opinion on each training label, from a large network that is not shipped.

Readers disagree, so a label is a noisy target. A ridge regression on the frozen features of
DINOv2 (Oquab et al., 2023) cannot memorise that noise, and its scores soften the labels.
"""

from collections.abc import Sequence

import numpy as np
import timm
import torch
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from senometry.arrays import Floats
from senometry.density.frame import resize
from senometry.density.whole import Crop, network_input
from senometry.training.density.network import grey
from senometry.training.networks import DEVICE, mixed_precision
from senometry.training.samples import Progress

_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
_SHAPE = (252, 154)
# The middle blocks describe texture; the later ones name objects, and read density less well.
_BLOCKS = [3, 4, 5]
_BATCH = 16
_RIDGE_PER_FEATURE = 0.5
_TEACHER_SHARE = 0.6


def embed(crops: Sequence[Crop], progress: Progress) -> Floats:
    """The mean and spread of the teacher's features over each crop's tissue; one row a crop."""
    backbone = timm.create_model(
        _BACKBONE,
        pretrained=True,
        in_chans=1,
        img_size=_SHAPE,
        features_only=True,
        out_indices=_BLOCKS,
    )
    backbone.to(DEVICE).eval()
    rows = []
    for start in range(0, len(crops), _BATCH):
        batch = [
            network_input(
                resize(picture, *_SHAPE), resize(tissue.astype(np.float32), *_SHAPE) > 0.5
            )
            for picture, tissue in crops[start : start + _BATCH]
        ]
        planes = torch.from_numpy(np.stack(batch)).to(DEVICE)
        with torch.no_grad(), mixed_precision():
            maps = torch.stack(backbone(grey(planes)), dim=1).float()
        weights = torch.nn.functional.adaptive_avg_pool2d(planes[:, 2:], maps.shape[3:]).flatten(2)
        weights = (weights / weights.sum(2, keepdim=True))[:, None]
        tokens = torch.nn.functional.layer_norm(maps.flatten(3).mT, maps.shape[2:3])
        mean = weights @ tokens
        spread = (weights @ (tokens - mean) ** 2).sqrt()
        rows.append(torch.cat([mean, spread], dim=1).flatten(1).cpu().numpy())
        progress("Asking the teacher network", start + len(batch), len(crops))
    return np.vstack(rows, dtype=np.float64)


def soften(embeddings: Floats, labels: Floats, weights: Floats) -> Floats:
    """Targets between ``labels`` and the teacher's scores, fitted to these rows alone."""
    features = scale(embeddings)
    ridge = Ridge(_RIDGE_PER_FEATURE * features.shape[1]).fit(features, labels, weights)
    return np.asarray(labels + _TEACHER_SHARE * (ridge.predict(features) - labels))
