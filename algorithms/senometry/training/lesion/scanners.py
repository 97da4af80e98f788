"""Imitations of other scanners' sharpness, speckle, gain and grey map, a batch at a time."""

import torch
from torch import Tensor
from torch.nn import functional


class _Settings:
    """Random settings, one for each picture."""

    def __init__(self, pictures: Tensor) -> None:
        self._count, self._side, self._device = len(pictures), pictures.shape[2], pictures.device

    def uniform(self, low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(self._count, 1, 1, 1, device=self._device)

    def chance(self, share: float) -> Tensor:
        return self.uniform(0, 1) < share

    def normal(self, rows: int = 1, columns: int = 1) -> Tensor:
        return torch.randn(self._count, 1, rows, columns, device=self._device)

    def field(self, rows: int, columns: int) -> Tensor:
        """Normal values at a few knots, spread over the picture."""
        knots = self.normal(rows, columns)
        return functional.interpolate(knots, self._side, mode="bilinear", align_corners=True)


def another_scanner(pictures: Tensor) -> Tensor:
    """Vary square pictures, ``(n, 1, side, side)`` from 0 to 1."""
    random = _Settings(pictures)
    grey = _gain(_texture(_borrow_spectrum(pictures, random), random), random)
    grey = grey.clamp(0, 1) ** (0.39 * random.normal()).exp()
    # A narrower dynamic range turns faint echoes black.
    spread, mean = torch.std_mean(grey, (2, 3), keepdim=True)
    floor = random.chance(0.4) * (mean - random.uniform(0.9, 1.8) * spread).clamp(0, 0.9)
    return ((grey - floor) / (1 - floor) * (0.18 * random.normal()).exp()).clamp(0, 1)


def _borrow_spectrum(grey: Tensor, random: _Settings) -> Tensor:
    """Move some pictures' Fourier amplitudes, where a scanner shows, towards a neighbour's."""
    spectrum = torch.fft.rfft2(grey)
    amplitude = spectrum.abs() + 0.01
    share = random.chance(0.3) * random.uniform(0, 1)
    mixed = spectrum * (1 + share * (amplitude.roll(1, 0) / amplitude - 1))
    return torch.fft.irfft2(mixed, grey.shape[2:]).clamp(0, 1)


def _texture(grey: Tensor, random: _Settings) -> Tensor:
    soft = _blur(grey, random.uniform(0.3, 0.9), random.uniform(0.4, 1.4))
    detail = grey - _blur(grey, random.uniform(1, 2))
    variance = _blur(detail.square(), random.uniform(1, 2))
    despeckled = grey - detail / (1 + variance / random.uniform(0.02, 0.08) ** 2)
    choice = random.uniform(0, 1)
    grey = grey + (choice > 0.74) * random.uniform(0.3, 1.5) * detail
    grey = torch.where(choice < 0.22, soft, torch.where(choice < 0.42, despeckled, grey))

    noise = random.normal(*grey.shape[2:])
    grains = _blur(noise, random.uniform(0.3, 0.8), random.uniform(0.4, 1.8))
    grains = grains / grains.std((2, 3), keepdim=True)
    grey = grey + random.chance(0.35) * random.uniform(0.03, 0.14) * grains * (grey + 0.1)
    contrast = grey - _blur(grey, random.uniform(4, 16))
    return grey + random.chance(0.4) * random.uniform(-0.3, 0.8) * contrast


def _gain(grey: Tensor, random: _Settings) -> Tensor:
    by_depth = random.chance(0.6) * 0.25 * random.field(4, 1)
    grey = grey * (by_depth + random.chance(0.4) * 0.12 * random.field(3, 6)).exp()
    steps = torch.linspace(0, 1, grey.shape[2], device=grey.device)
    # One end of the probe lifts off the skin.
    along = torch.where(random.chance(0.5), steps, 1 - steps) - random.uniform(-0.05, 0.12)
    contact = (along / random.uniform(0.03, 0.15)).clamp(0.1, 1)
    grey = torch.where(random.chance(0.12), grey * contact, grey)
    # A trapezoid field of view.
    inset = random.uniform(0.08, 0.22) * (1 - steps[:, None] / random.uniform(0.7, 1))
    return grey * (torch.minimum(steps, 1 - steps) >= random.chance(0.06) * inset)


def _blur(grey: Tensor, down: Tensor, across: Tensor | None = None) -> Tensor:
    """A Gaussian blur of its own for each picture, in 168ths of the side."""
    places = torch.linspace(0, 168, grey.shape[2], device=grey.device)
    distances = (places[:, None] - places).square() / -2
    rows = (distances / down.square()).softmax(-1)
    columns = rows if across is None else (distances / across.square()).softmax(-1)
    return rows @ grey @ columns.mT
