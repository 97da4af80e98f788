"""The figures in the lesion model card."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from senometry.agreement import bootstrap, kappa, proportion
from senometry.images import Sonogram
from senometry.lesion import LesionModel, lesion_features
from senometry.lesion.descriptors import LEARNED, orientation
from senometry.lesion.model import CLASSIFIERS, NETWORK_FILE
from senometry.training.lesion import augment
from senometry.training.lesion.cases import observe, prepare
from senometry.training.lesion.decisions import descriptor_calls
from senometry.training.lesion_method import LesionMethod, ReadCase, Samples, read_cases
from senometry.training.samples import Sample, no_progress
from senometry.training.survey import Run


def print_figures(name: str, tests: Mapping[Path, Samples]) -> None:
    """Measure the model in each folder on its samples, whom it never met, and pool the results."""
    tests = {
        folder: [sample for sample in samples if sample.extra.get("doppler") != "1"]
        for folder, samples in tests.items()
    }
    for classifier in CLASSIFIERS:
        run = Run()
        cases = _read(tests, classifier, run)
        (table,) = LesionMethod().judge(cases).tables
        print(f"\n{name}, {classifier}: {table.caption}")
        for each in (table, *run.omissions.tables()):
            for row in each.rows:
                print("  ", *row)
        if classifier == "default":
            marked = {folder: list(map(_marked, samples)) for folder, samples in tests.items()}
            _print_effect_of_marks(cases, _read(marked, classifier, Run()))
    for folder, samples in tests.items():
        if any(sample.extra.get(term) for sample in samples for term in LEARNED):
            _print_descriptor_agreement(folder, samples)


def _read(tests: Mapping[Path, Samples], classifier: str, run: Run) -> list[ReadCase]:
    return [
        case
        for folder, samples in tests.items()
        for case in read_cases(LesionModel.load(folder, classifier=classifier), samples, run)
    ]


def _marked(sample: Sample[Sonogram]) -> Sample[Sonogram]:
    """The sample with calipers across its lesion, or across a dark spot, and with text."""

    def load() -> Sonogram:
        image, rng = sample.load(), np.random.default_rng(list(sample.name.encode()))
        mask = sample.mask().view(np.uint8) if sample.mask else np.zeros_like(image.pixels)
        target = augment.focus(augment.Scene(image.pixels, mask), rng)
        return replace(image, pixels=augment.draw_marks(image.pixels, target, rng))

    return replace(sample, load=load)


def _print_effect_of_marks(plain: Sequence[ReadCase], marked: Sequence[ReadCase]) -> None:
    verdicts = {case.sample.name: case.lead and case.lead.impression for case in marked}
    rows = defaultdict(list)
    for case in plain:
        before, after = case.lead and case.lead.impression, verdicts.get(case.sample.name)
        if case.sample.label == "normal":
            rows["add a lesion to a normal"].append(
                (case.sample.patient, bool(after and not before))
            )
        else:
            rows["change a lesion's verdict"].append((case.sample.patient, after != before))
    for title, changes in rows.items():
        patients, hits = zip(*changes, strict=True)
        print(f"   Marks {title}: {proportion(hits, patients=patients):.3f} of {len(hits)}")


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
