"""The lesion network and its training: the first blocks of DINOv2-small with three heads."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import onnx
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from senometry.lesion.views import even_gain
from senometry.training import networks
from senometry.training.lesion.batches import Batches
from senometry.training.lesion.cases import Case
from senometry.training.lesion.scanners import another_scanner
from senometry.training.lesion.tissue import Tissue
from senometry.training.samples import Progress

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
SIDE = 168
_BLOCKS, _FROZEN_BLOCKS, _DETAIL_BLOCK = 10, 2, 4
_WIDTH, _GRID = 384, SIDE // 14
_BATCH = 64 if networks.GPU else 16
_CANCER_WEIGHT = 1.5
"""Of overlooking a cancer, against a benign lesion or a false alarm."""


class LesionNetwork(nn.Module):  # type: ignore[misc]
    """Maps ``(n, 1, SIDE, SIDE)`` views to three sets of logits.

    The logits are: lesion or not at half resolution; malignancy (and BI-RADS category) for each
    patch, to be averaged over a lesion; and whether the view holds a lesion at all.
    """

    def __init__(self, *, pretrained: bool = True) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.encoder = timm.create_model(BACKBONE, pretrained=pretrained, img_size=SIDE, in_chans=1)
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

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The lesion map, the maps of suspicion, and the presence."""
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
        return outline.float(), patches[:, :2], presence


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU())


def _as_map(tokens: Tensor) -> Tensor:
    return tokens.transpose(1, 2).unflatten(2, (_GRID, _GRID))


def _loss(network: nn.Module, views: Tensor, weights: Tensor, labels: Tensor) -> Tensor:
    cross_entropy = partial(functional.binary_cross_entropy_with_logits, reduction="none")
    pixels, masks = (views / 255).split(1, dim=1)
    pixels = even_gain(255 * another_scanner(pixels))
    with networks.mixed_precision():
        outline, patches, presence = network(pixels)
    truth, found, area = functional.avg_pool2d(masks, 2), outline.sigmoid(), (1, 2, 3)
    present = (truth.sum(area) > 2).float()
    dice = 2 * (found * truth).sum(area) / ((found + truth).sum(area) + 1)
    malignancy, category = (patches * weights).sum((2, 3)).T
    malignant, birads, trust = labels.T
    # Softened labels stop the logits growing without bound on images that are known by heart.
    per_lesion = (
        1.5 * trust * (1 - dice)
        + 0.6 * cross_entropy(malignancy, 0.02 + 0.95 * malignant)
        + 0.25 * (birads > 0) * functional.smooth_l1_loss(category, birads - 3.5, reduction="none")
    )
    gravity = 1 + (_CANCER_WEIGHT - 1) * present * malignant
    return (
        (per_lesion * present).sum() / present.sum().clamp(min=1)
        + 1.5 * (trust * cross_entropy(outline, truth).mean(area)).mean()
        + 0.7 * (gravity * cross_entropy(presence, 0.01 + 0.98 * present)).mean()
    )


def fit_network(
    network: LesionNetwork,
    cases: Sequence[Case],
    tissue: Sequence[Tissue],
    views: int,
    progress: Progress,
    *,
    compiled: bool = networks.GPU,
) -> LesionNetwork:
    """Train ``network`` on so many random ``views`` of ``tissue`` and the masked ``cases``.

    ``compiled`` saves a sixth of the time on a CPU, where it needs a C++ compiler.
    """
    groups = [
        {"params": list(block.parameters()), "lr": 7e-5 * 0.85 ** (_BLOCKS - 1 - depth)}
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
        Batches(cases, tissue, size=_BATCH, side=SIDE, patches=_GRID),
        partial(_loss, torch.compile(network, disable=not compiled)),
        steps=views // _BATCH,
        groups=groups,
        progress=progress,
        repeats=2 if networks.GPU else 1,
    )
    return network


def export_network(network: LesionNetwork, path: Path) -> None:
    """Write the ONNX file that ``Look`` runs."""
    outputs = ("outline", "malignancy", "presence")
    networks.export(network, torch.zeros(1, 1, SIDE, SIDE), path, outputs, integer_matmul=True)


def load_exported(network: LesionNetwork, path: Path) -> None:
    """Give ``network`` the learnt weights in an ONNX file, which may take views of another side."""
    graph = onnx.load(path).graph
    stored = {
        each.name.removesuffix(".float16"): torch.tensor(onnx.numpy_helper.to_array(each)).float()
        for each in graph.initializer
    }
    for node in graph.node:
        if node.op_type == "MatMulInteger":
            layer = ".".join(node.name.split("/")[1:-1])
            name = node.input[1].removesuffix("_quantized")
            steps = stored[f"{name}_quantized"] - stored[f"{name}_zero_point"]
            prefix = "encoder." if layer.startswith("blocks") else ""
            stored[f"{prefix}{layer}.weight"] = (steps * stored[f"{name}_scale"]).T
    with torch.no_grad():
        for name, weights in network.named_parameters():
            if weights.requires_grad:
                weights.copy_(stored[name])
