"""The lesion network and its training: the first blocks of DINOv2-small with three heads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from senometry.lesion.views import SIDE, network_input, pooling_weights
from senometry.training import networks
from senometry.training.lesion import augment
from senometry.training.lesion.augment import Scene
from senometry.training.lesion.cases import Case
from senometry.training.samples import Progress

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
BATCH = 16
_BLOCKS, _FROZEN_BLOCKS, _DETAIL_BLOCK = 10, 2, 4
_WIDTH, _GRID = 384, SIDE // 14
_CATEGORIES = {"2": 2.0, "3": 3.0, "4a": 3.6, "4": 4.0, "4b": 4.0, "4c": 4.5, "5": 5.0}


@dataclass(frozen=True, kw_only=True)
class Example:
    """One labelled scan at working size."""

    scene: Scene
    source: str
    malignant: bool
    birads: float | None
    """The reader's category, a second and finer teacher of what looks suspicious."""
    complete: bool
    """Whether every lesion in the scan is in its mask."""

    @classmethod
    def of(cls, case: Case) -> "Example":
        cells = case.sample.extra
        return cls(
            scene=Scene(case.pixels, np.asarray(case.mask)),
            source=case.sample.source,
            malignant=case.sample.label == "malignant",
            birads=_CATEGORIES.get(cells.get("birads", "").lower()),
            complete=cells.get("other_lesions", "0") in ("", "0"),
        )


class LesionNetwork(nn.Module):  # type: ignore[misc]
    """Maps ``(n, 1, SIDE, SIDE)`` views to three sets of logits.

    They are: lesion or not at half resolution; malignancy (and BI-RADS category) for each patch,
    to be averaged over a lesion; and whether the view holds a lesion at all.
    """

    def __init__(self, *, pretrained: bool) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            BACKBONE, pretrained=pretrained, img_size=SIDE, in_chans=1, drop_path_rate=0.1
        )
        self.encoder.blocks = self.encoder.blocks[:_BLOCKS]
        for block in self.encoder.blocks:
            block.attn.fused_attn = False  # The fused kernel's backward pass is slower on a CPU.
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

    @classmethod
    def start(cls, *checkpoints: Path) -> "LesionNetwork":
        """The mean of earlier runs' weights or, without any, DINOv2's from Hugging Face."""
        torch.manual_seed(0)
        network = cls(pretrained=not checkpoints)
        if runs := [torch.load(path, weights_only=True)["network"] for path in checkpoints]:
            network.load_state_dict({k: sum(run[k] for run in runs) / len(runs) for k in runs[0]})
        return network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.encoder._pos_embed(self.encoder.patch_embed(pixels))
        detail = self.encoder.blocks[:_DETAIL_BLOCK](tokens)
        tokens = self.norm(self.encoder.blocks[_DETAIL_BLOCK:](detail))
        both = torch.cat([tokens, self.detail_norm(detail)], dim=2)[:, 1:]
        coarse = functional.pixel_shuffle(_as_map(self.unfold(both)), 2)
        coarse = self.coarse(coarse.contiguous(memory_format=torch.channels_last))
        coarse = functional.interpolate(coarse, size=SIDE // 2, mode="bilinear")
        outline = 3 * coarse[:, :1] + self.fine(coarse + self.edges(pixels)) - 2
        patches = _as_map(self.local(tokens[:, 1:]) + self.overall(tokens[:, :1])).float()
        presence = patches[:, 2].flatten(1).logsumexp(dim=1) - 2 * np.log(_GRID)
        return outline.float(), patches[:, :2], presence


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), nn.ReLU())


def _as_map(tokens: Tensor) -> Tensor:
    return tokens.transpose(1, 2).unflatten(2, (_GRID, _GRID))


class _Views:
    """Draws training views: whole scans and close-ups, with and without a lesion."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.lesions = [example for example in examples if example.scene.mask.any()]
        self.normals = [example for example in examples if not example.scene.mask.any()]
        sizes = Counter(example.source for example in self.lesions)
        # A small data set is another scanner, which is worth more than its share of images.
        weights = np.array([sizes[example.source] ** -0.35 for example in self.lesions])
        self.shares = weights / weights.sum()

    def draw(
        self, rng: Generator, *, close: bool, lesion: bool, grafts: bool
    ) -> tuple[Scene, Example]:
        example = self.lesions[rng.choice(len(self.lesions), p=self.shares)]
        scene = example.scene
        grafts = grafts and bool(self.normals) and example.complete
        if not lesion:
            beside = augment.without_lesion(scene, rng) if example.complete else None
            if beside is not None and (rng.random() < 0.7 or not self.normals):
                scene = beside
            elif self.normals:
                scene = self._normal(rng)
            if grafts and not scene.mask.any() and rng.random() < 0.2:
                scene = augment.sham_graft(self._normal(rng), example.scene, scene, rng)
        elif grafts and rng.random() < (0.12 if close else 0.35):
            scene = augment.graft(self._normal(rng), scene, rng)
        target = (augment.one_lesion if scene.mask.any() else augment.dark_spot)(scene, rng)
        if rng.random() < (0.3 if scene.mask.any() else 0.5):
            scene = augment.with_marks(scene, target, rng)
        if close or (scene.mask.any() and not example.complete):
            view = augment.close_view(scene, target, rng)
        else:
            view = augment.whole_view(scene, rng)
        return augment.another_scanner(view, rng), example

    def _normal(self, rng: Generator) -> Scene:
        return self.normals[rng.integers(len(self.normals))].scene

    def batch(self, rng: Generator, grafts: bool) -> list[tuple[Scene, Example]]:
        kinds = [(False, True)] * 5 + [(False, False)] * 3 + [(True, True)] * 6
        kinds += [(True, False)] * (BATCH - len(kinds))
        return [
            self.draw(rng, close=close, lesion=lesion, grafts=grafts) for close, lesion in kinds
        ]


def _loss(network: LesionNetwork, batch: Sequence[tuple[Scene, Example]]) -> Tensor:
    def stack(values: Sequence[Any]) -> Tensor:
        return torch.from_numpy(np.array(values, np.float32))

    def cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")

    views, examples = zip(*batch, strict=True)
    outline, patches, presence = network(stack([network_input(view.pixels) for view in views]))
    truth = functional.avg_pool2d(stack([view.mask[None] for view in views]), 2).float()
    present = (truth.sum((1, 2, 3)) > 0).float()
    found = outline.sigmoid()
    dice = 2 * (found * truth).sum((1, 2, 3)) / ((found + truth).sum((1, 2, 3)) + 1)
    weights = stack([pooling_weights(view.mask, _GRID)[None] for view in views])
    malignancy, category = (patches * weights).sum((2, 3)).unbind(1)
    # Softened labels stop the logits growing without bound on images that are known by heart.
    malignant = stack([0.97 if example.malignant else 0.02 for example in examples])
    birads = stack([example.birads or 0 for example in examples])
    per_lesion = (
        1.5 * (1 - dice)
        + 0.6 * cross_entropy(malignancy, malignant)
        + 0.25 * (birads > 0) * functional.smooth_l1_loss(category, birads - 3.5, reduction="none")
    )
    return (
        (per_lesion * present).sum() / present.sum().clamp(min=1)
        + 1.5 * cross_entropy(outline, truth).mean()
        + 0.4 * cross_entropy(presence, 0.01 + 0.98 * present).mean()
    )


def fit_network(
    network: LesionNetwork,
    cases: Sequence[Case],
    *,
    steps: int,
    progress: Progress,
    checkpoint: Path | None = None,
    seed: int = 0,
    pause_at: int | None = None,
    grafts: bool = True,
) -> None:
    """Train ``network`` for ``steps`` batches of random views of the ``cases`` with a mask."""
    groups = [
        {"params": list(block.parameters()), "lr": 8e-5 * 0.85 ** (_BLOCKS - 1 - depth)}
        for depth, block in enumerate(network.encoder.blocks)
        if depth >= _FROZEN_BLOCKS
    ]
    for heads, rate in (
        (("detail_norm", "norm", "local", "overall"), 4e-4),
        (("unfold", "coarse", "edges", "fine"), 1e-3),
    ):
        weights = [value for head in heads for value in getattr(network, head).parameters()]
        groups.append({"params": weights, "lr": rate})
    views = _Views([Example.of(case) for case in cases if case.mask is not None])
    networks.fit(
        network,
        lambda rng: _loss(network, views.batch(rng, grafts)),
        steps=steps,
        groups=groups,
        progress=progress,
        checkpoint=checkpoint,
        seed=seed,
        pause_at=pause_at,
    )


def export_network(network: LesionNetwork, path: Path) -> None:
    outputs = ("outline", "malignancy", "presence")
    example = torch.zeros(1, 1, SIDE, SIDE)
    networks.export(network, example, path, outputs, any_batch=False, integer_matmul=True)
