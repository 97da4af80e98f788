"""Fit the screen that refuses negatives and pictures of other things."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import ShrunkCovariance
from sklearn.linear_model import LogisticRegression

from senometry.arrays import Floats
from senometry.density import find_breast
from senometry.density.screen import Screen
from senometry.density.whole import Crop, breast_crop
from senometry.errors import UnusableImageError
from senometry.images import Mammogram
from senometry.training.density.vendors import augment

Guise = Literal["mammogram", "negative", "other"]

_SPACING_MM = 0.4
_DETECTOR_MM = 200
_USUAL_SHARE = 0.998
_SHRINKAGE = 0.1
_LOOSENESS = 0.3


def negative(mammogram: Mammogram, painted: float | None) -> Mammogram:
    """The picture inverted, with whatever was within ``painted`` (0 to 1) of air painted black."""
    pixels: NDArray[Any] = mammogram.pixels
    inverted = ~pixels
    if painted is not None:
        inverted[pixels <= np.percentile(pixels, 10) + painted * float(pixels.max())] = 0
    return replace(mammogram, pixels=inverted)


def overflowing(mammogram: Mammogram, height: float, depth: float) -> Mammogram:
    """The breast as on a detector that holds only these shares of its height and its depth."""
    pixels = find_breast(mammogram, _SPACING_MM).frame.pixels
    rows, columns = pixels.shape
    top = round(rows * (1 - height) / 2)
    kept = pixels[top : rows - top, : round(columns * depth)]
    return replace(
        mammogram, pixels=(kept * 65535).astype(np.uint16), spacing_mm=(_SPACING_MM, _SPACING_MM)
    )


def passed_off(pixels: NDArray[np.uint8]) -> Mammogram:
    """Any picture, given the size and the labels of a mammogram."""
    spacing_mm = _DETECTOR_MM / max(pixels.shape)
    return Mammogram(pixels=pixels, spacing_mm=(spacing_mm, spacing_mm), laterality="L", view="CC")


def guises(mammogram: Mammogram, random: np.random.Generator) -> Iterator[tuple[Crop, Guise]]:
    """One mammogram reprocessed, too large for its detector, and as two kinds of negative."""
    cut = overflowing(mammogram, random.uniform(0.5, 0.9), random.uniform(0.5, 0.9))
    painted = negative(mammogram, random.choice([0, random.uniform(0, 0.08)]))
    unpainted = negative(cut if random.random() < 0.5 else mammogram, None)
    yield from crop_of(mammogram, "mammogram", random, augmented=1)
    yield from crop_of(cut, "mammogram", random)
    yield from crop_of(painted, "negative", random)
    yield from crop_of(unpainted, "negative", random)


def crop_of(
    picture: Mammogram, guise: Guise, random: np.random.Generator, augmented: float = 0.4
) -> Iterator[tuple[Crop, Guise]]:
    """The crop that the networks would see, if any; with that chance, under ``augment``."""
    with suppress(UnusableImageError):
        crop = breast_crop(find_breast(picture, _SPACING_MM))
        if crop[1].mean() > 0.3:
            yield augment(crop, random) if random.random() < augmented else crop, guise


def fit_screen(features: Floats, shown: NDArray[Any]) -> Screen:
    """The screen that suits ``features`` (pictures, features), given each picture's ``Guise``."""
    usual = shown == "mammogram"
    spread = ShrunkCovariance(shrinkage=_SHRINKAGE).fit(features[usual])
    far = np.sqrt(np.quantile(spread.mahalanobis(features[usual]), _USUAL_SHARE))
    probes = []
    for guise in ("negative", "other"):
        rows = usual | (shown == guise)
        probe = LogisticRegression(C=_LOOSENESS, class_weight="balanced", max_iter=2000)
        probes.append(probe.fit(features[rows] - spread.location_, ~usual[rows]))
    return Screen(
        centre=spread.location_,
        whitener=(np.linalg.cholesky(spread.precision_) / far).astype(np.float32),
        weights=np.column_stack([probe.coef_[0] for probe in probes]),
        offsets=np.array([probe.intercept_[0] for probe in probes]),
    )
