"""The whole-breast network: the first three stages of a ResNet-18 with one ordinal output."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import timm
import torch
from sklearn.covariance import ShrunkCovariance

from senometry.arrays import Floats
from senometry.density.frame import Mask, Picture
from senometry.density.whole import INPUT_SHAPE, network_input
from senometry.training import networks
from senometry.training.density.vendors import imitate
from senometry.training.samples import Progress

Crop = tuple[Picture, Mask]

_BACKBONE = "resnet18.a1_in1k"
_FROZEN = ("conv1", "bn1", "layer1")
_CHANNELS = 256
_RATE = 1e-3
_BATCH = 8
_EPOCHS = 5
_REPROCESSED_SHARE = 0.85
_CONSISTENCY = 0.5
_SETTLING_IMAGES = 500


def mixed_precision() -> Any:
    """A context that computes in bfloat16 where the CPU makes that faster."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def grey(planes: torch.Tensor) -> torch.Tensor:
    """One picture from ``network_input``: half standard score, half rank, with air below both."""
    return (planes[:, :1] + planes[:, 1:2]) / 2 + 1.8 * (planes[:, 2:] - 1)


class DensityNetwork(torch.nn.Module):  # type: ignore[misc]
    """Planes in; out come the grade, and how far the features lie from the training set's."""

    def __init__(self) -> None:
        super().__init__()
        self.body = timm.create_model(
            _BACKBONE, pretrained=True, in_chans=1, features_only=True, out_indices=[3]
        ).to(memory_format=torch.channels_last)
        for name, parameter in self.body.named_parameters():
            parameter.requires_grad = not name.startswith(_FROZEN)
        self.norm = torch.nn.BatchNorm1d(_CHANNELS, affine=False)
        self.head = torch.nn.Linear(_CHANNELS, 1)
        torch.nn.init.zeros_(self.head.weight)
        torch.nn.init.constant_(self.head.bias, 2.5)
        self.register_buffer("centre", torch.zeros(_CHANNELS))
        self.register_buffer("whitener", torch.eye(_CHANNELS))

    def features(self, planes: torch.Tensor) -> torch.Tensor:
        """The mean over tissue alone, so that the breast's share of its box does not count."""
        maps = self.body(grey(planes).contiguous(memory_format=torch.channels_last))[0].float()
        tissue = torch.nn.functional.avg_pool2d(planes[:, 2:], 16)
        return self.norm((maps * tissue).sum((2, 3)) / tissue.sum((2, 3)))

    def forward(self, planes: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.features(planes)
        with torch.autocast("cpu", enabled=False):
            whitened = (features - self.centre) @ self.whitener
            return self.head(features)[:, 0], whitened.square().sum(1).sqrt()


def fit_network(
    crops: Sequence[Crop], targets: Floats, weights: Floats, path: Path, progress: Progress
) -> None:
    """Train towards ``targets`` (1 to 4), drawing crops by ``weights``, and write ONNX to ``path``.

    Each crop is shown under two processings at once, and a difference between its two scores is
    penalised.
    """
    network = DensityNetwork()

    def loss_at(random: np.random.Generator) -> torch.Tensor:
        drawn = np.tile(random.choice(len(crops), _BATCH, p=weights / weights.sum()), 2)
        scores, _ = network(_batch([_augment(crops[index], random) for index in drawn]))
        first, second = scores.chunk(2)
        error = torch.nn.functional.smooth_l1_loss(scores, torch.tensor(targets[drawn]).float())
        return error + _CONSISTENCY * (first - second).square().mean()

    networks.fit(
        network,
        loss_at,
        steps=-(-_EPOCHS * len(crops) // _BATCH),
        groups=[{"params": [p for p in network.parameters() if p.requires_grad], "lr": _RATE}],
        progress=progress,
    )
    _settle(network, crops, targets, weights)
    example = torch.ones(1, 3, *INPUT_SHAPE)
    networks.export(network, example, path, ["score", "novelty"], any_batch=False)


def _settle(
    network: DensityNetwork, crops: Sequence[Crop], targets: Floats, weights: Floats
) -> None:
    """Fix the score's offset, and the measure of novelty, on some of the training crops.

    The offset differs from run to run by as much as a tenth of a grade. Without this, cut points
    fitted on one network's scores would not suit the next.
    """
    random = np.random.default_rng(0)
    drawn = random.permutation(len(crops))[:_SETTLING_IMAGES]
    shown = [crops[index] for index in drawn] + [_augment(crops[index], random) for index in drawn]
    with torch.no_grad():
        with mixed_precision():
            batches = (shown[start : start + 16] for start in range(0, len(shown), 16))
            features = torch.cat([network.features(_batch(batch)) for batch in batches])
        errors = network.head(features[: len(drawn)])[:, 0].numpy() - targets[drawn]
        network.head.bias -= np.average(errors, weights=weights[drawn])
        # With few pictures the covariance is a poor guess, and new ones would seem strange.
        shrinkage = max(0.1, _CHANNELS / (_CHANNELS + len(shown)))
        spread = ShrunkCovariance(shrinkage=shrinkage).fit(features.double().numpy())
        strangest = np.sqrt(spread.mahalanobis(features.double().numpy()).max())
        network.centre[:] = torch.from_numpy(spread.location_)
        network.whitener[:] = torch.from_numpy(np.linalg.cholesky(spread.precision_) / strangest)


def _batch(crops: Sequence[Crop]) -> torch.Tensor:
    return torch.from_numpy(np.stack([network_input(*crop) for crop in crops]))


def _augment(crop: Crop, random: np.random.Generator) -> Crop:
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
