"""The whole-breast network: a few shortened EfficientNets, each with one ordinal output."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray
from sklearn.covariance import ShrunkCovariance
from torch import Tensor

from senometry.arrays import Floats
from senometry.density.frame import Mask, Picture
from senometry.density.whole import INPUT_SHAPE, network_input
from senometry.training import networks
from senometry.training.density.vendors import imitate
from senometry.training.samples import Progress

Crop = tuple[Picture, Mask]

_BACKBONE = "efficientnet_b0.ra_in1k"
_STAGES, _CHANNELS = 5, 112
_RATE = 7e-4
_MEMBERS, _PAIRS, _EPOCHS = (3, 32, 20) if networks.GPU else (1, 8, 5)
_REPROCESSED_SHARE = 0.85
_CONSISTENCY = 0.5
_SETTLING_IMAGES = 500


def grey(planes: Tensor) -> Tensor:
    """One picture from ``network_input``: half standard score, half rank, with air below both."""
    return (planes[:, :1] + planes[:, 1:2]) / 2 + 1.8 * (planes[:, 2:] - 1)


class _Member(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.body = timm.create_model(
            _BACKBONE,
            pretrained=True,
            in_chans=1,
            features_only=True,
            out_indices=[3],
            drop_path_rate=0.1,
        ).to(memory_format=torch.channels_last)
        self.body.blocks = self.body.blocks[:_STAGES]
        self.norm = torch.nn.BatchNorm1d(_CHANNELS, affine=False)
        self.head = torch.nn.Linear(_CHANNELS, 1)
        torch.nn.init.zeros_(self.head.weight)
        torch.nn.init.constant_(self.head.bias, 2.5)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The grade and the features, which are means over tissue alone."""
        # On a CPU, depthwise convolutions are slower in bfloat16.
        with networks.mixed_precision() if self.training and networks.GPU else nullcontext():
            maps = self.body(grey(planes).contiguous(memory_format=torch.channels_last))[0]
        tissue = torch.nn.functional.avg_pool2d(planes[:, 2:], 16)
        features = self.norm((maps * tissue).sum((2, 3)) / tissue.sum((2, 3)))
        return self.head(features), features


class DensityNetwork(torch.nn.Module):  # type: ignore[misc]
    """Planes in; out come the grade, and how far the features lie from the training set's."""

    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.members = torch.nn.ModuleList(_Member() for _ in range(_MEMBERS))
        self.register_buffer("offset", torch.zeros(()))
        self.register_buffer("centre", torch.zeros(_MEMBERS * _CHANNELS))
        self.register_buffer("whitener", torch.eye(_MEMBERS * _CHANNELS))

    def opinions(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The members' grades and features, side by side. Each sees the breast another way up."""
        poses = planes, planes.flip(2), planes.flip(3)
        grades, features = zip(
            *(member(pose) for member, pose in zip(self.members, poses, strict=False)), strict=True
        )
        return torch.cat(grades, dim=1), torch.cat(features, dim=1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        grades, features = self.opinions(planes)
        whitened = (features - self.centre) @ self.whitener
        return grades.mean(1) + self.offset, whitened.square().sum(1).sqrt()


@dataclass(frozen=True, eq=False)
class _Batches:
    """Crops drawn by ``shares``, each under two processings, and their targets."""

    crops: Sequence[Crop]
    targets: Floats
    shares: Floats

    def __call__(self, random: np.random.Generator) -> Sequence[NDArray[np.float32]]:
        drawn = np.tile(random.choice(len(self.crops), _PAIRS, p=self.shares), 2)
        planes = _planes([_augment(self.crops[index], random) for index in drawn])
        return planes, self.targets[drawn, None].astype(np.float32)


def fit_network(
    crops: Sequence[Crop], targets: Floats, weights: Floats, progress: Progress
) -> DensityNetwork:
    """Train towards ``targets`` (1 to 4), drawing crops by ``weights``.

    Each crop is shown under two processings at once, and a difference between its two scores is
    penalised.
    """
    network = DensityNetwork()

    def loss_of(planes: Tensor, wanted: Tensor) -> Tensor:
        grades, _ = network.opinions(planes)
        first, second = grades.chunk(2)
        error = torch.nn.functional.smooth_l1_loss(grades, wanted.expand_as(grades))
        return error + _CONSISTENCY * (first - second).square().mean()

    networks.fit(
        network,
        _Batches(crops, targets, weights / weights.sum()),
        loss_of,
        steps=-(-_EPOCHS * len(crops) // _PAIRS),
        groups=[{"params": list(network.parameters()), "lr": _RATE}],
        progress=progress,
    )
    _settle(network, crops, targets, weights)
    return network


def export_network(network: DensityNetwork, path: Path) -> None:
    networks.export(network, torch.ones(1, 3, *INPUT_SHAPE), path, ["score", "novelty"])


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
        batches = torch.from_numpy(_planes(shown)).split(2 * _PAIRS)
        opinions = [network.opinions(batch.to(networks.DEVICE)) for batch in batches]
    grades, features = (
        torch.cat(parts).cpu().double().numpy() for parts in zip(*opinions, strict=True)
    )
    errors = grades[: len(drawn)].mean(axis=1) - targets[drawn]
    network.offset.fill_(-np.average(errors, weights=weights[drawn]))
    # With few pictures the covariance is a poor guess, and new ones would seem strange.
    shrinkage = max(0.1, features.shape[1] / sum(features.shape))
    spread = ShrunkCovariance(shrinkage=shrinkage).fit(features)
    strangest = np.sqrt(spread.mahalanobis(features).max())
    network.centre.copy_(torch.from_numpy(spread.location_))
    network.whitener.copy_(torch.from_numpy(np.linalg.cholesky(spread.precision_) / strangest))


def _planes(crops: Sequence[Crop]) -> NDArray[np.float32]:
    return np.stack([network_input(*crop) for crop in crops])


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
