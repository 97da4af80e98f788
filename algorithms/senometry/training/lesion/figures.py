"""The figures in the lesion model card."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from senometry.agreement import bootstrap, kappa, proportion
from senometry.images import Sonogram
from senometry.lesion import LesionModel, lesion_features
from senometry.lesion.descriptors import LEARNED, orientation
from senometry.lesion.model import CLASSIFIERS, NETWORK_FILE
from senometry.lesion.views import Window
from senometry.training.lesion import augment
from senometry.training.lesion.cases import observe, prepare
from senometry.training.lesion.decisions import descriptor_calls
from senometry.training.lesion_method import LesionMethod
from senometry.training.samples import Sample, no_progress
from senometry.training.survey import Run

Samples = Sequence[Sample[Sonogram]]


def print_figures(folder: Path, sets: Mapping[str, Samples]) -> None:
    """Measure the model in ``folder`` on each set, none of whose patients it may have met."""
    for name, given in sets.items():
        samples = [sample for sample in given if sample.extra.get("doppler") != "1"]
        for classifier in CLASSIFIERS:
            run = Run()
            model = LesionModel.load(folder, classifier=classifier)
            (table,) = LesionMethod().accuracy(model, samples, run).tables
            print(f"\n{name}, {classifier}: {table.caption}")
            for each in (table, *run.omissions.tables()):
                for row in each.rows:
                    print("  ", *row)
        print(f"\n{name}")
        _print_effect_of_marks(LesionModel.load(folder), samples)
        if any(sample.extra.get(term) for sample in samples for term in LEARNED):
            _print_descriptor_agreement(folder, samples)


def _print_effect_of_marks(model: LesionModel, samples: Samples) -> None:
    def verdict(image: Sonogram) -> str | None:
        lesions = model.read(image).lesions
        return lesions[0].impression if lesions else None

    def changes(sample: Sample[Sonogram]) -> tuple[Sample[Sonogram], bool]:
        image, rng = sample.load(), np.random.default_rng(list(sample.name.encode()))
        mask = sample.mask().view(np.uint8) if sample.mask else np.zeros_like(image.pixels)
        if mask.any():
            target = Window(*cv2.boundingRect(mask))
        else:
            target = augment.dark_spot(augment.Scene(image.pixels, mask), rng)
        marked = replace(image, pixels=augment.draw_marks(image.pixels, target, rng))
        before, after = verdict(image), verdict(marked)
        gained = before is None and after is not None
        return sample, gained if sample.label == "normal" else after != before

    results = Run().each("Drawing marks", samples, changes)
    for title, normal in (("change a lesion's verdict", False), ("add a lesion to a normal", True)):
        if rows := [(s.patient, hit) for s, hit in results if (s.label == "normal") == normal]:
            patients, hits = zip(*rows, strict=True)
            print(f"   Marks {title}: {proportion(hits, patients=patients):.3f} of {len(rows)}")


def _print_descriptor_agreement(folder: Path, samples: Samples) -> None:
    def show(term: str, patients: ArrayLike, truth: ArrayLike, called: ArrayLike) -> None:
        agreement = bootstrap(partial(kappa, classes=2), truth, called, patients=patients)
        same = np.equal(truth, called)
        print(f"   {term}: kappa {agreement:.2f}, the same in {same.mean():.2f} of {len(same)}")

    observed = observe(folder / NETWORK_FILE, prepare(samples, no_progress), no_progress)
    outlined = [each for each in observed if np.isfinite(each.confidence)]
    for term in LEARNED:
        if calls := descriptor_calls(term, outlined):
            show(term, *calls[1:])
    rows = [
        (
            each.sample.patient,
            orientation(lesion_features(each.sample.load(), each.sample.mask())) == "parallel",
            orientation(each.features) == "parallel",
        )
        for each in outlined
        if each.features is not None and each.sample.mask
    ]
    show("orientation, against that of the reader's outline", *zip(*rows, strict=True))
