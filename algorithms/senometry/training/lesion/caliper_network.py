"""The network that locates calipers, and its training on drawn ones."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from senometry.images import Sonogram
from senometry.lesion.calipers import MAP_STEP, STRIDE, CaliperFinder
from senometry.training import networks
from senometry.training.lesion.caliper_batches import SIDE, CaliperBatches
from senometry.training.samples import Progress, Sample


def _network() -> nn.Module:
    """Maps ``caliper_input`` to the logit that each place is the centre of a caliper."""
    torch.manual_seed(0)
    layers = []
    shapes = ((2, 16, 4, 2), (16, 32, 4, 2), (32, 48, 3, 2), (48, 32, 3, 1), (32, 32, 3, 1))
    for inputs, outputs, kernel, stride in shapes:
        convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
    finer = STRIDE // MAP_STEP
    last = nn.Conv2d(32, finer**2, 1)
    nn.init.constant_(last.bias, -5)
    return nn.Sequential(*layers, last, nn.PixelShuffle(finer))


def _loss(network: nn.Module, pixels: Tensor, peaks: Tensor, known: Tensor) -> Tensor:
    with networks.mixed_precision():
        logits = network(pixels.contiguous(memory_format=torch.channels_last)).float()
    errors = functional.binary_cross_entropy_with_logits(logits, peaks, reduction="none")
    # Nearly every place is plainly empty; the few that are mistaken should count.
    weights = 0.05 + (logits.sigmoid() - peaks).abs().detach()
    return 100 * (errors * weights * known).mean()


def train_caliper_network(
    samples: Sequence[Sample[Sonogram]],
    path: Path,
    steps: int,
    progress: Progress,
    teacher: CaliperFinder | None = None,
) -> None:
    """Train on pieces of the ``samples``, and write the ONNX file ``path``.

    A ``teacher``, from an earlier round, adds the real calipers that it locates to the drawn ones.
    """
    network = _network().to(memory_format=torch.channels_last)
    networks.fit(
        network,
        CaliperBatches(samples, teacher),
        partial(_loss, network),
        steps=steps,
        groups=[{"params": list(network.parameters()), "lr": 6e-3}],
        progress=progress,
    )
    networks.export(network, torch.zeros(1, 2, SIDE, SIDE), path, ["calipers"], any_size=True)
