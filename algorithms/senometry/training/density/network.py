"""The whole-breast network: a few shortened EfficientNets, each with one ordinal output."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor

from senometry.arrays import Floats
from senometry.density.whole import INPUT_SHAPE, Crop, network_input
from senometry.training import networks
from senometry.training.density.vendors import augment
from senometry.training.samples import Progress

_BACKBONE = "efficientnet_b0.ra_in1k"
_STAGES, _CHANNELS = 5, 112
_RATE = 7e-4
_CONSISTENCY = 0.5
_SETTLING_IMAGES = 500


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How large a network is, and how long it learns."""

    members: int
    pairs: int
    """The crops in a batch, each of which is shown twice."""
    epochs: int
    frozen_stages: int = 0
    """The first stages have the largest maps, so a CPU spends most of its time on them."""
    pretrained: bool = True


GPU_RECIPE = Recipe(members=3, pairs=32, epochs=20)
CPU_RECIPE = Recipe(members=1, pairs=8, epochs=14, frozen_stages=2)


def grey(planes: Tensor) -> Tensor:
    """One picture from ``network_input``: half standard score, half rank, with air below both."""
    return (planes[:, :1] + planes[:, 1:2]) / 2 + 1.8 * (planes[:, 2:] - 1)


class _Member(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.body = timm.create_model(
            _BACKBONE,
            pretrained=recipe.pretrained,
            in_chans=1,
            features_only=True,
            out_indices=[3],
            drop_path_rate=0.1,
        ).to(memory_format=torch.channels_last)
        self.body.blocks = self.body.blocks[:_STAGES]
        if recipe.frozen_stages:
            self.body.requires_grad_(False)
            self.body.blocks[recipe.frozen_stages :].requires_grad_(True)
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
    """Planes in; out come the grade, and the features from which it is reckoned."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.members = torch.nn.ModuleList(_Member(recipe) for _ in range(recipe.members))
        self.register_buffer("offset", torch.zeros(()))

    def opinions(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The members' grades and features, side by side. Each sees the breast another way up."""
        poses = planes, planes.flip(2), planes.flip(3)
        grades, features = zip(
            *(member(pose) for member, pose in zip(self.members, poses, strict=False)), strict=True
        )
        return torch.cat(grades, dim=1), torch.cat(features, dim=1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        """The members' mean grade, and all their features."""
        grades, features = self.opinions(planes)
        return grades.mean(1) + self.offset, features


@dataclass(frozen=True, eq=False)
class _Batches:
    """Crops drawn by ``shares``, each under two processings, and their targets."""

    crops: Sequence[Crop]
    targets: Floats
    shares: Floats
    pairs: int

    def __call__(self, random: np.random.Generator) -> Sequence[NDArray[np.float32]]:
        drawn = np.tile(random.choice(len(self.crops), self.pairs, p=self.shares), 2)
        planes = _planes([augment(self.crops[index], random) for index in drawn])
        return planes, self.targets[drawn, None].astype(np.float32)


def fit_network(
    crops: Sequence[Crop],
    targets: Floats,
    weights: Floats,
    progress: Progress,
    recipe: Recipe = GPU_RECIPE if networks.GPU else CPU_RECIPE,
) -> DensityNetwork:
    """Train towards ``targets`` (1 to 4), drawing crops by ``weights``.

    Each crop is shown under two processings at once, and a difference between its two scores is
    penalised.
    """
    network = DensityNetwork(recipe)

    def loss_of(planes: Tensor, wanted: Tensor) -> Tensor:
        grades, _ = network.opinions(planes)
        first, second = grades.chunk(2)
        error = torch.nn.functional.smooth_l1_loss(grades, wanted.expand_as(grades))
        return error + _CONSISTENCY * (first - second).square().mean()

    networks.fit(
        network,
        _Batches(crops, targets, weights / weights.sum(), recipe.pairs),
        loss_of,
        steps=math.ceil(recipe.epochs * len(crops) / recipe.pairs),
        groups=[{"params": [p for p in network.parameters() if p.requires_grad], "lr": _RATE}],
        progress=progress,
    )
    _settle(network, crops, targets, weights)
    return network


def export_network(network: DensityNetwork, path: Path) -> None:
    """Write ``network`` as the ONNX file that a model's folder holds."""
    networks.export(network, torch.ones(1, 3, *INPUT_SHAPE), path, ["score", "features"])


def _settle(
    network: DensityNetwork, crops: Sequence[Crop], targets: Floats, weights: Floats
) -> None:
    """Fix the score's offset on some of the training crops.

    The offset differs from run to run by as much as a tenth of a grade. Without this, cut points
    fitted on one network's scores would not suit the next.
    """
    drawn = np.random.default_rng(0).permutation(len(crops))[:_SETTLING_IMAGES]
    batches = torch.from_numpy(_planes([crops[index] for index in drawn])).split(16)
    with torch.no_grad():
        grades = torch.cat([network(batch.to(networks.DEVICE))[0] for batch in batches])
    errors = grades.cpu().double().numpy() - targets[drawn]
    network.offset.fill_(-np.average(errors, weights=weights[drawn]))


def _planes(crops: Sequence[Crop]) -> NDArray[np.float32]:
    return np.stack([network_input(*crop) for crop in crops])
