"""Fit the shipped density model and print the figures of its model card.

Each digital set is left out of one network in turn, and the model is the mean of those networks.
So every network has a unit that it never saw, which places its boundaries and measures it.

Finished networks are kept in the folder WORK as without-SET.onnx, so a stopped run goes on where
it was; empty it after any change to data or code.
"""

import argparse
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.density import CutPoints, DensityModel
from senometry.density.classifiers import CLASSIFIERS
from senometry.density.digest import digest_inputs
from senometry.density.model import fuse, texture_score
from senometry.density.rules import Rule
from senometry.density.whole import Crop, read_whole
from senometry.images import Sonogram
from senometry.modelfiles import Network
from senometry.training.density import card
from senometry.training.density.components import fit_digest
from senometry.training.density.cutpoints import fit_cut_points, with_boundaries
from senometry.training.density.examples import Example, by_study, prepare, texture_scale
from senometry.training.density.fitting import Fitter, write_model
from senometry.training.density.screening import Guise, crop_of, fit_screen, guises, passed_off
from senometry.training.folds import Rows
from senometry.training.labels import read_samples
from senometry.training.samples import Sample, no_progress

TEXTURE_WEIGHT = 0.3

_VARIED_OF_A_SOURCE = 300
_OTHER_PICTURES = 800


@dataclass(frozen=True, eq=False)
class _Shown:
    """Every picture that the networks were shown: first the examples, then what to screen."""

    sources: NDArray[Any]
    guises: NDArray[Any]
    scores: Mapping[str, Floats]
    """By the name of the network's file, as are ``features``."""
    features: Mapping[str, Floats]


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--film", type=Path, required=True, help="a labels table, with folds")
    for name, meaning in (
        ("--digital", "two or more such tables"),
        ("--ultrasound", "tables of pictures that the screen learns to refuse"),
        ("--unseen-ultrasound", "tables of pictures on which the screen is measured"),
    ):
        parser.add_argument(name, type=Path, nargs="+", required=True, help=meaning)
    given = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    given.work.mkdir(parents=True, exist_ok=True)

    sets = [read_samples(table, "density") for table in (given.film, *given.digital)]
    film, *digital = (samples[0].source for samples in sets)
    samples = [sample for each in sets for sample in each]
    scale = texture_scale(samples)
    fitter = Fitter(prepare(samples, scale, fused=True, progress=no_progress), scale, given.work)
    sources = np.array([example.sample.source for example in fitter.examples])
    files = {name: f"without-{name}.onnx" for name in digital}
    networks = {files[name]: fitter.network(sources != name, f"without-{name}") for name in digital}
    shown = _show(networks, fitter.examples, _sonograms(given.ultrasound))

    def write(out: Path, without: str, rules: Mapping[str, Rule], cut_points: CutPoints) -> None:
        own = sorted([files[without]] if without else networks)
        write_model(
            out,
            scale=scale,
            rules=rules,
            networks={file: networks[file] for file in own},
            texture_weight=TEXTURE_WEIGHT,
            cut_points=cut_points,
            screen_arrays=_screen_and_digest(shown, own, fitter.examples, without),
        )

    placed = []
    for name in digital:
        rule = fitter.rule(sources != name)
        texture = [texture_score(rule, example.features) for example in fitter.examples]
        scores = fuse(shown.scores[files[name]][: len(texture)], texture, TEXTURE_WEIGHT)
        # For its figures, a network gets boundaries from nothing but its own training images.
        on_film = _cut_points(fitter, scores, sources == film, None)
        own = _cut_points(fitter, scores, (sources != film) & (sources != name), on_film)
        own = with_boundaries(own.boundaries, on_film.slope)
        write(given.work / f"without-{name}", name, {"default": rule}, own)
        placed.append(_cut_points(fitter, scores, sources == name, own))
    cut_points = with_boundaries(
        np.mean([each.boundaries for each in placed], axis=0),
        float(np.mean([each.slope for each in placed])),
    )
    # Sites' calibrations of the paper's classifiers hold for as long as these do not change.
    papers = {name: fitter.rule(np.isin(sources, [film, digital[0]]), name) for name in CLASSIFIERS}
    write(given.out, "", {"default": fitter.rule(sources != ""), **papers}, cut_points)

    for name, samples in zip(digital, sets[1:], strict=True):
        left_out = DensityModel.load(given.work / f"without-{name}")
        card.print_left_out(left_out, replace(left_out, cut_points=cut_points), samples)
    pictures = [passed_off(each.load().pixels) for each in _sonograms(given.unseen_ultrasound)]
    card.print_categorised("Unseen ultrasound pictures", DensityModel.load(given.out), pictures)


def _sonograms(tables: Sequence[Path]) -> list[Sample[Sonogram]]:
    return [sample for table in tables for sample in read_samples(table, "lesion")]


def _cut_points(fitter: Fitter, scores: Floats, rows: Rows, prior: CutPoints | None) -> CutPoints:
    studies = by_study(fitter.chosen(rows), scores[rows])
    return fit_cut_points(*studies, prior.boundaries) if prior else fit_cut_points(*studies)


def _show(
    networks: Mapping[str, bytes], examples: Sequence[Example], others: Sequence[Sample[Sonogram]]
) -> _Shown:
    loaded = {file: Network(content) for file, content in networks.items()}
    random = np.random.default_rng(0)
    rows = []

    def show(source: str, crop: Crop, guise: Guise) -> None:
        rows.append((source, guise, {file: read_whole([loaded[file]], crop) for file in loaded}))

    for example in examples:
        assert example.crop
        show(example.sample.source, example.crop, "mammogram")
    for source in sorted({example.sample.source for example in examples}):
        samples = [example.sample for example in examples if example.sample.source == source]
        for index in random.permutation(len(samples))[:_VARIED_OF_A_SOURCE]:
            for crop, guise in guises(samples[index].load(), random):
                show(source, crop, guise)
    for index in random.permutation(len(others))[:_OTHER_PICTURES]:
        for crop, guise in crop_of(passed_off(others[index].load().pixels), "other", random):
            show(others[index].source, crop, guise)
    sources, kinds, wholes = zip(*rows, strict=True)
    return _Shown(
        np.array(sources),
        np.array(kinds),
        {file: np.array([whole[file].score for whole in wholes]) for file in loaded},
        {file: np.array([whole[file].features for whole in wholes]) for file in loaded},
    )


def _screen_and_digest(
    shown: _Shown, files: Sequence[str], examples: Sequence[Example], without: str
) -> dict[str, NDArray[Any]]:
    features = np.hstack([shown.features[file] for file in files])
    known = shown.sources != without
    screen = fit_screen(features[known], shown.guises[known])
    rows = np.flatnonzero(known[: len(examples)]).tolist()
    inputs = np.array([digest_inputs(features[row], examples[row].features) for row in rows])
    return screen.to_arrays("screen.") | fit_digest(inputs, shown.sources[rows]).to_arrays(
        "digest."
    )


if __name__ == "__main__":
    main()
