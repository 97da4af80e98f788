"""Fit the shipped density model and print the figures of its model card.

    python -m senometry.training.density.release FILM.csv DIGITAL.csv OUT WORK

The tables are those of CBIS-DDSM and CDD-CESM, with their folds. Finished networks are kept in the
folder WORK, so a stopped run goes on where it was; empty it after any change to data or code.
"""

import argparse
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from senometry import agreement
from senometry.arrays import Floats
from senometry.density import DensityModel
from senometry.density.classifiers import CLASSIFIERS
from senometry.density.frame import Picture, resample
from senometry.errors import UnusableImageError
from senometry.images import Mammogram
from senometry.modelfiles import Network
from senometry.results import CATEGORIES, DensityResult, Provenance
from senometry.training.density.cutpoints import fit_cut_points
from senometry.training.density.examples import Example, by_study, prepare, studies, texture_scale
from senometry.training.density.fitting import Fitter
from senometry.training.density.vendors import UNSEEN
from senometry.training.folds import Rows, splits
from senometry.training.labels import read_samples
from senometry.training.samples import no_progress

# The design was chosen by looking at the other three.
_UNTOUCHED_FOLDS = (4, 5)


@dataclass(frozen=True)
class Reading:
    study: Sequence[Example]
    model: DensityModel
    result: DensityResult


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("film", "digital", "out", "work"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    paths.work.mkdir(parents=True, exist_ok=True)

    film, digital = (read_samples(table, "density") for table in (paths.film, paths.digital))
    samples = [*film, *digital]
    scale = texture_scale(samples)
    fitter = Fitter(prepare(samples, scale, fused=True, progress=no_progress), scale, paths.work)
    scores = fitter.held_out_scores()
    fitter.write(paths.out, scores)

    # No digital image reaches this model: four film folds fit it and the fifth sets its cut points.
    is_film = np.array([example.sample.source == film[0].source for example in fitter.examples])
    fit, tune = is_film & (fitter.folds != 1), is_film & (fitter.folds == 1)
    film_scores = scores.copy()
    film_scores[tune] = fitter.scores(fit, tune, "film")
    model = _models(fitter, film_scores, fit, tune, "film")["default"]
    print(f"film to digital: {_agreement(_read_studies(model, fitter.chosen(~is_film)))}")

    readings: dict[str, list[Reading]] = defaultdict(list)
    for fit, test in splits(fitter.folds):
        name = f"without-fold-{fitter.folds[test][0]}"
        for part, model in _models(fitter, scores, fit, fit, name).items():
            readings[part] += _read_studies(model, fitter.chosen(test))
    untouched = [r for r in readings["default"] if r.study[0].sample.fold in _UNTOUCHED_FOLDS]
    for part, read in {**readings, "default, untouched folds": untouched}.items():
        for source in (film[0].source, digital[0].source):
            of_source = [reading for reading in read if reading.study[0].sample.source == source]
            print(f"{part}, {source}: {_agreement(of_source)}", flush=True)
    print(f"default, both: {_agreement(readings['default'])}")

    for name, change in _CHANGES.items():
        print(f"{name}: {_steadiness(untouched, change)}", flush=True)


def _models(
    fitter: Fitter, scores: Floats, fit: Rows, tune: Rows, name: str
) -> dict[str, DensityModel]:
    """The default model and its parts, fitted to ``fit`` with cut points from ``tune``."""
    weight, cut_points = fitter.fusion(scores, tune)
    default = DensityModel(
        provenance=Provenance(model=name),
        scale=fitter.scale,
        rule=fitter.rule(fit),
        cut_points=cut_points,
        fused=True,
        network=Network(fitter.network(fit, name) or b""),
        texture_weight=weight,
    )
    alone = fit_cut_points(*by_study(fitter.chosen(tune), scores[tune, 0]))
    paper = replace(default, fused=False, network=None, cut_points=None)
    return {
        "default": default,
        "network alone": replace(default, texture_weight=0, cut_points=alone),
        **{name: replace(paper, rule=fitter.rule(fit, name)) for name in CLASSIFIERS},
    }


def _read(model: DensityModel, mammograms: Iterable[Mammogram]) -> DensityResult | None:
    """A study's result as the node would give it, or ``None`` if every view is refused."""
    views = []
    for mammogram in mammograms:
        with suppress(UnusableImageError):
            views.append(model.read(mammogram))
    return model.combine(views) if views else None


def _read_studies(model: DensityModel, examples: Sequence[Example]) -> list[Reading]:
    groups = ([examples[index] for index in group] for group in studies(examples))
    results = ((study, _read(model, (view.sample.load() for view in study))) for study in groups)
    return [Reading(study, model, result) for study, result in results if result]


def _agreement(readings: Sequence[Reading]) -> str:
    patients = np.arange(len(readings))
    truth = np.array([max(view.grade for view in reading.study) for reading in readings])
    densities = [reading.result.density for reading in readings]
    called = [CATEGORIES.index(density.category) for density in densities]
    stated = np.array([density.probabilities for density in densities])
    interval = partial(agreement.bootstrap, patients=patients)
    return (
        f"{len(readings)} studies, kappa {interval(agreement.kappa, truth, called)}, "
        f"exact {agreement.proportion(truth == called, patients=patients)}, "
        f"AUC {interval(agreement.auc, truth >= 2, stated[:, 2:].sum(axis=1)):.3f}, "
        f"calibration error {interval(agreement.calibration_error, truth, stated):.3f}, "
        f"confusion {agreement.confusion(truth, called).tolist()}"
    )


def _steadiness(readings: Sequence[Reading], change: Callable[[Mammogram], Mammogram]) -> str:
    """How often one view of each study keeps its category; a refusal counts as a change."""
    same = []
    for reading in readings:
        mammogram = reading.study[0].sample.load()
        before, after = (_read(reading.model, [m]) for m in (mammogram, change(mammogram)))
        if before:
            same.append(after is not None and after.density.category == before.density.category)
    return f"{len(same)} images, {agreement.proportion(same, patients=range(len(same))):.3f}"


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

if __name__ == "__main__":
    main()
