"""The lesion network and its training: the first blocks of DINOv2-small with three heads."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from senometry.lesion.views import even_gain
from senometry.training import networks
from senometry.training.lesion.batches import Batches
from senometry.training.lesion.cases import Case
from senometry.training.lesion.scanners import another_scanner
from senometry.training.samples import Progress

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
SIDE = 224
_BLOCKS, _FROZEN_BLOCKS, _DETAIL_BLOCK = 10, 2, 4
_WIDTH, _GRID = 384, SIDE // 14
_PAIRS = 32 if networks.GPU else 8
_CONSISTENCY = 0.15


class LesionNetwork(nn.Module):  # type: ignore[misc]
    """Maps ``(n, 1, SIDE, SIDE)`` views to three sets of logits, and the features behind them.

    The logits are: lesion or not at half resolution; malignancy (and BI-RADS category) for each
    patch, to be averaged over a lesion; and whether the view holds a lesion at all.
    """

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.encoder = timm.create_model(
            BACKBONE, pretrained=pretrained, img_size=SIDE, in_chans=1, drop_path_rate=0.1
        )
        self.encoder.blocks = self.encoder.blocks[:_BLOCKS]
        for block in self.encoder.blocks:
            block.attn.fused_attn = networks.GPU  # On a CPU its backward pass is slower.
        self.encoder.requires_grad_(False)
        self.encoder.blocks[_FROZEN_BLOCKS:].requires_grad_(True)
        self.detail_norm, self.norm = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.unfold = nn.Linear(2 * _WIDTH, 4 * 48)
        self.coarse = nn.Sequential(nn.GELU(), _convolution(48, 32), nn.Conv2d(32, 16, 1))
        self.edges = _convolution(1, 16, stride=2)
        self.fine = nn.Sequential(_convolution(16, 16), nn.Conv2d(16, 1, 3, padding=1))
        self.local, self.overall = nn.Linear(_WIDTH, 3), nn.Linear(_WIDTH, 3)
        for head in (self.local, self.overall):
            nn.init.zeros_(head.weight)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The lesion map, the maps of suspicion, the presence, and each patch's features."""
        (early, _), (late, overall) = self.encoder.forward_intermediates(
            pixels,
            [_DETAIL_BLOCK - 1, _BLOCKS - 1],
            return_prefix_tokens=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        late, overall = self.norm(late), self.norm(overall)
        features = torch.cat([late, self.detail_norm(early)], dim=2)
        coarse = functional.pixel_shuffle(_as_map(self.unfold(features)), 2)
        coarse = self.coarse(coarse.contiguous(memory_format=torch.channels_last))
        coarse = functional.interpolate(coarse, size=SIDE // 2, mode="bilinear")
        outline = 3 * coarse[:, :1] + self.fine(coarse + self.edges(pixels)) - 2
        patches = _as_map(self.local(late) + self.overall(overall)).float()
        presence = patches[:, 2].flatten(1).logsumexp(dim=1) - 2 * math.log(_GRID)
        return outline.float(), patches[:, :2], presence, features.float()


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU())


def _as_map(tokens: Tensor) -> Tensor:
    return tokens.transpose(1, 2).unflatten(2, (_GRID, _GRID))


def _loss(network: nn.Module, views: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    """Each view is shown twice, once with calipers and text, and should be read alike."""
    cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="none")
    plain, marked, masks = (views / 255).split(1, dim=1)
    pixels = even_gain(255 * another_scanner(torch.cat([plain, marked])))
    with networks.mixed_precision():
        outline, patches, presence = (each.unflatten(0, (2, -1)) for each in network(pixels)[:3])
    truth, found, area = functional.avg_pool2d(masks, 2), outline.sigmoid(), (-3, -2, -1)
    present = (truth.sum(area) > 2).float()
    dice = 2 * (found * truth).sum(area) / ((found + truth).sum(area) + 1)
    malignancy, category = (patches * weights).sum((-2, -1)).unbind(-1)
    malignant, birads = labels.T[:, None].expand(-1, 2, -1)
    # Softened labels stop the logits growing without bound on images that are known by heart.
    per_lesion = (
        1.5 * (1 - dice)
        + 0.6 * cross_entropy(malignancy, 0.02 + 0.95 * malignant)
        + 0.25 * (birads > 0) * functional.smooth_l1_loss(category, birads - 3.5, reduction="none")
        + _CONSISTENCY * (malignancy.diff(dim=0).square() + 4 * category.diff(dim=0).square())
    )
    return (
        (per_lesion.mean(0) * present).sum() / present.sum().clamp(min=1)
        + 1.5 * cross_entropy(outline, truth.expand_as(outline)).mean()
        + 0.4 * cross_entropy(presence, 0.01 + 0.98 * present.expand_as(presence)).mean()
        + 0.2 * _CONSISTENCY * presence.diff(dim=0).square().mean()
    )


def fit_network(
    network: LesionNetwork, cases: Sequence[Case], views: int, progress: Progress
) -> LesionNetwork:
    """Train ``network`` on so many random ``views`` of the ``cases`` with a mask; return it."""
    groups = [
        {"params": list(block.parameters()), "lr": 8e-5 * 0.85 ** (_BLOCKS - 1 - depth)}
        for depth, block in enumerate(network.encoder.blocks)
        if depth >= _FROZEN_BLOCKS
    ]
    for heads, rate in (
        (("detail_norm", "norm", "local", "overall"), 4e-4),
        (("unfold", "coarse", "edges", "fine"), 1.5e-3),
    ):
        weights = [value for head in heads for value in getattr(network, head).parameters()]
        groups.append({"params": weights, "lr": rate})
    networks.fit(
        network,
        Batches(cases, size=_PAIRS, side=SIDE, patches=_GRID),
        partial(_loss, torch.compile(network, disable=not networks.GPU)),
        steps=views // (2 * _PAIRS),
        groups=groups,
        progress=progress,
        repeats=2 if networks.GPU else 1,
    )
    return network


def export_network(network: LesionNetwork, path: Path) -> None:
    """Write the ONNX file that ``Look`` runs."""
    outputs = ("outline", "malignancy", "presence", "features")
    networks.export(network, torch.zeros(1, 1, SIDE, SIDE), path, outputs, integer_matmul=True)
