"""The figures of the density model's card, each from a model that never saw the set."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry import agreement
from senometry.density import DensityModel
from senometry.density.frame import Picture, resample
from senometry.errors import UnusableImageError
from senometry.images import Mammogram
from senometry.results import CATEGORIES, Category
from senometry.training.calibration import try_calibration
from senometry.training.density.screening import negative, overflowing
from senometry.training.density.vendors import UNSEEN
from senometry.training.density_method import DensityMethod
from senometry.training.folds import splits
from senometry.training.samples import Sample, Score
from senometry.training.survey import Run

_CASES = (50, 100, 200, 400)
_REPEATS = 4
_CHANGED_IMAGES = 100


def print_left_out(
    strict: DensityModel, as_shipped: DensityModel, samples: Sequence[Sample[Mammogram]]
) -> None:
    """Print the figures of one set, for a model with its own and with the shipped cut points."""
    method, run = DensityMethod(), Run()
    scores = method.scores(strict, samples, run)
    refused = sum(map(len, run.omissions.rows.values()))
    print(f"\n{samples[0].source} left out: {refused} of {len(samples)} images refused")
    for name, model in (("every part", strict), ("all but the cut points", as_shipped)):
        print(f"Left out of {name}")
        for figure, value in method.stored_accuracy(model, scores).tables[0].rows:
            print(f"  {figure}: {value}")
        called = [CATEGORIES.index(model.combine(s.views).density.category) for s in scores]
        print(f"  Confusion: {agreement.confusion(_grades(scores), called).tolist()}")
    folds = {sample.patient: sample.fold for sample in samples}
    _print_learning_curve(as_shipped, scores, np.array([folds[score.patient] for score in scores]))

    spread = np.linspace(0, len(samples) - 1, _CHANGED_IMAGES).round().astype(int)
    images = [samples[index].load() for index in spread]
    before = [_category(as_shipped, image) for image in images]
    for name, change in _CHANGES.items():
        after = (_category(as_shipped, change(image)) for image in images)
        same = sum(old is not None and old == new for old, new in zip(before, after, strict=True))
        print(f"{name}: {same} of {len(images)} keep their category", flush=True)
    for name, change in _SCREENED.items():
        print_categorised(name, strict, map(change, images))


def print_categorised(name: str, model: DensityModel, pictures: Iterable[Mammogram]) -> None:
    """Print how many of ``pictures`` the model gives a category."""
    read = [_category(model, picture) is not None for picture in pictures]
    print(f"{name}: {sum(read)} of {len(read)} get a category", flush=True)


def _print_learning_curve(
    model: DensityModel, scores: Sequence[Score], folds: NDArray[np.intp]
) -> None:
    """Kappa when each fold is read under what ``calibrate`` makes of cases from the other folds."""
    method, truth = DensityMethod(), _grades(scores)
    inputs = method.inputs(model, scores)
    for count in _CASES:
        if count > len(scores):
            break
        kappas, written = [], []
        for repeat in range(_REPEATS):
            random, called = np.random.default_rng(repeat), np.zeros_like(truth)
            for known, new in splits(folds):
                drawn = random.permutation(np.flatnonzero(known))[:count]
                trial = try_calibration(method, model, [scores[index] for index in drawn])
                written.append(not trial.refusal)
                calibration = None if trial.refusal else trial.calibration
                called[new] = method.verdicts(model, calibration, inputs[new])[:, 0]
            kappas.append(agreement.kappa(truth, called))
        print(
            f"Calibrated on {count}: kappa {np.mean(kappas):.3f} ({min(kappas):.3f} to "
            f"{max(kappas):.3f}); written {sum(written)} times of {len(written)}",
            flush=True,
        )


def _grades(scores: Sequence[Score]) -> NDArray[np.intp]:
    return np.searchsorted(CATEGORIES, [score.label for score in scores])


def _category(model: DensityModel, mammogram: Mammogram) -> Category | None:
    try:
        return model.read(mammogram).density.category
    except UnusableImageError:
        return None


def _padded(mammogram: Mammogram) -> Mammogram:
    pixels: NDArray[Any] = np.pad(mammogram.pixels, ((37, 90), (61, 150)))
    return replace(mammogram, pixels=pixels)


def _resampled(mammogram: Mammogram, factor: float) -> Mammogram:
    old = mammogram.pixels.shape
    rows, columns = (round(side * factor) for side in old)
    way = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
    down, across = np.multiply(mammogram.spacing_mm, old) / (rows, columns)
    pixels: NDArray[Any] = cv2.resize(mammogram.pixels, (columns, rows), interpolation=way)
    return replace(mammogram, pixels=pixels, spacing_mm=(down, across))


def _reprocessed(mammogram: Mammogram, process: Callable[[Picture, float], Picture]) -> Mammogram:
    picture = resample(mammogram.pixels, *mammogram.pixels.shape)
    shown = process(picture, float(np.mean(mammogram.spacing_mm)))
    return replace(mammogram, pixels=(shown * 65535).round().astype(np.uint16))


_CHANGES: Mapping[str, Callable[[Mammogram], Mammogram]] = {
    "mirrored": lambda m: replace(m, pixels=m.pixels[:, ::-1]),
    "padded": _padded,
    "finer pixels": partial(_resampled, factor=1.5),
    "coarser pixels": partial(_resampled, factor=0.8),
    **{name: partial(_reprocessed, process=process) for name, process in UNSEEN.items()},
}
_SCREENED: Mapping[str, Callable[[Mammogram], Mammogram]] = {
    "Cut to fill the detector": partial(overflowing, height=0.7, depth=0.7),
    "Negatives": partial(negative, painted=None),
    "Negatives with the air painted black": partial(negative, painted=0.02),
}
