"""Make the shipped lesion model, and the figures in its model card.

    python -m senometry.training.lesion.release DATA WORK [--base FOLDER]

DATA holds the public sets. The base, which is the lesion network and the classifiers on its
cross-validated outputs, takes six networks and so a GPU; ``--base`` takes it from a model instead.
The caliper network, the verifier, the correction and the bar are then fitted, and the model is
written to WORK/shipped, and the record of its images to WORK/lesion.json. Finished steps are kept
in WORK, so a stopped run goes on where it was; empty it after any change to data or code.
"""

import argparse
import logging
import pickle
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from senometry.arrays import Floats
from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.model import ARRAYS_FILE, CALIPERS_FILE, EMBEDDING_FILE, NETWORK_FILE
from senometry.lesion.scoring import LesionCalibration, Linear, PaperClassifier, Scorer, stored_rule
from senometry.lesion.tiers import Bar
from senometry.modelfiles import ModelFolder, Network, write_manifest
from senometry.training.lesion import figures
from senometry.training.lesion.caliper_network import STEPS, train_caliper_network
from senometry.training.lesion.cases import Case, Observed, observe, prepare
from senometry.training.lesion.decisions import write_model
from senometry.training.lesion.fitting import VIEWS_OF_EACH_IMAGE
from senometry.training.lesion.mining import mine
from senometry.training.lesion.network import LesionNetwork, export_network, fit_network
from senometry.training.lesion.public import CINE, FOLDS, OUTLINED_SETS, STILLS, PublicSets
from senometry.training.lesion.verifier import (
    Search,
    fit_bar,
    fit_correction,
    fit_curve,
    fit_verifier,
)
from senometry.training.samples import no_progress

_MEASURED_SET = "breast-lesions-usg"
"""It has masks, and no calipers of its own."""


@dataclass(frozen=True)
class _Parts:
    """What every model of a run shares."""

    base: ModelFolder
    calipers: Path

    @property
    def curve(self) -> LesionCalibration:
        """The base's own calibration of the default classifier, from before any correction."""
        settings = self.base.settings
        parameters = settings.get("base_calibration", settings["calibrations"]["default"])
        return LesionCalibration.from_parameters("", parameters)

    def write(self, out: Path, bar: Bar, curve: LesionCalibration, **rules: Linear) -> Path:
        """Write the base with these ``rules`` in place of any verifier and correction."""
        out.mkdir(exist_ok=True)
        arrays: dict[str, Floats] = {}
        for name, rule in rules.items():
            arrays |= rule.to_arrays(f"{name}_")
        np.savez(out / EMBEDDING_FILE, allow_pickle=False, **arrays)
        for file in (NETWORK_FILE, ARRAYS_FILE):
            (out / file).write_bytes(self.base.read(file))
        (out / CALIPERS_FILE).write_bytes(self.calipers.read_bytes())
        files = [NETWORK_FILE, ARRAYS_FILE, CALIPERS_FILE, EMBEDDING_FILE]
        settings = {
            "bar": asdict(bar),
            "calibrations": {**self.base.settings["calibrations"], "default": curve.parameters},
            "base_calibration": self.curve.parameters,
            "descriptors": self.base.settings["descriptors"],
        }
        write_manifest(out, "lesion", settings, files)
        return out


def release(data: Path, work: Path, base: Path | None) -> None:
    """Write WORK/shipped, and print the figures of models that each left some data out."""
    sets = PublicSets.read(data)
    finder = None
    for name in ("first-calipers.onnx", CALIPERS_FILE):
        train = partial(
            train_caliper_network, sets.outlined, steps=STEPS, progress=no_progress, teacher=finder
        )
        calipers = _kept(work / name, train)
        finder = CaliperFinder(Network(calipers.read_bytes()))
    assert finder is not None
    outlined = prepare(sets.outlined, no_progress, finder)
    parts = _Parts(ModelFolder.open(base or _fit_base(work, outlined), "lesion"), calipers)

    def write_searches(path: Path) -> None:
        cases = outlined + prepare(sets.stills + sets.frames, no_progress, finder)
        path.write_bytes(pickle.dumps(_mine(parts.base, cases)))

    searches = pickle.loads(_kept(work / "searches.pickle", write_searches).read_bytes())
    by_fold, without_shenzhen = _fit_on_searches(work, parts, searches)
    sets.cohort.save(work / "lesion.json")
    figures.print_shenzhen("Shenzhen left out", dict.fromkeys(FOLDS, without_shenzhen), sets)
    figures.print_shenzhen("Shenzhen, five folds", by_fold, sets)
    figures.print_accuracy("Muscle", {work / "shipped": sets.muscle})
    figures.print_loops(by_fold, sets)
    measured = [sample for sample in sets.outlined if sample.source == _MEASURED_SET]
    figures.print_measured(work / "shipped", measured)


def _fit_base(work: Path, cases: Sequence[Case]) -> Path:
    """Train the network, and fit the classifiers on how five more read the fold that each lacks."""

    def trained(name: str, on: Sequence[Case]) -> Path:
        return _kept(work / f"{name}.onnx", partial(_train, on))

    unseen: list[Observed] = []
    for fold in FOLDS:
        network = trained(f"without-fold-{fold}", [c for c in cases if c.sample.fold != fold])
        unseen += observe(network, [c for c in cases if c.sample.fold == fold], no_progress)
    base = work / "base"
    base.mkdir(exist_ok=True)
    (base / NETWORK_FILE).write_bytes(trained("all-folds", cases).read_bytes())
    write_model(base, [], unseen)
    return base


def _train(cases: Sequence[Case], path: Path) -> None:
    views = VIEWS_OF_EACH_IMAGE * len(cases)
    export_network(fit_network(LesionNetwork(), cases, views, no_progress), path)


def _mine(base: ModelFolder, cases: Sequence[Case]) -> list[Search]:
    arrays = base.arrays(ARRAYS_FILE)
    scorer = Scorer(PaperClassifier.from_arrays(arrays), stored_rule(arrays, "fusion"))
    network = base.network(NETWORK_FILE)
    searches: list[Search] = []
    for number, case in enumerate(cases):
        variants = 2
        # The largest set, and the frames of a sweep, have more lesions than are needed.
        if case.sample.source in ("bus-bra", CINE):
            variants = 0 if number % 3 else 1
        searches += mine(network, scorer, [case], variants)
    return searches


def _fit_on_searches(
    work: Path, parts: _Parts, searches: Sequence[Search]
) -> tuple[dict[int, Path], Path]:
    """Write WORK/shipped. Return the models without each fold, and the one without Shenzhen."""

    def correction(among: Sequence[Search]) -> Linear:
        # A sweep shows one lesion hundreds of times.
        return fit_correction([each for each in among if each.source != CINE], OUTLINED_SETS)

    rest = {fold: [each for each in searches if each.fold != fold] for fold in FOLDS}
    verifiers = {fold: fit_verifier(rest[fold]) for fold in FOLDS}

    corrections = {fold: correction(rest[fold]) for fold in FOLDS}
    stills = [each for each in searches if each.source == STILLS and not each.varied]
    curve = fit_curve(stills, corrections, parts.curve)

    def bar(among: Sequence[Search]) -> Bar:
        return fit_bar(among, [each.confidence(verifiers[each.fold or 0]) for each in among])

    parts.write(
        work / "shipped",
        bar(searches),
        curve,
        verifier=fit_verifier(searches),
        correction=correction(searches),
    )
    by_fold = {
        fold: parts.write(
            work / f"without-fold-{fold}",
            bar(rest[fold]),
            curve,
            verifier=verifiers[fold],
            correction=corrections[fold],
        )
        for fold in FOLDS
    }
    verifier = fit_verifier([each for each in searches if each.source in OUTLINED_SETS])
    its_bar = fit_bar(searches, [each.confidence(verifier) for each in searches])
    return by_fold, parts.write(work / "without-shenzhen", its_bar, parts.curve, verifier=verifier)


def _kept(path: Path, write: Callable[[Path], None]) -> Path:
    """``path``, which ``write`` makes unless an earlier run finished it."""
    if not path.exists():
        unfinished = path.with_suffix(".partial")
        write(unfinished)
        unfinished.replace(path)
    return path


def _main() -> None:
    parser = argparse.ArgumentParser(description="Make the shipped lesion model and its figures.")
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--base", type=Path, help="a model whose lesion network is kept")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("senometry").setLevel(logging.INFO)
    given.work.mkdir(parents=True, exist_ok=True)
    release(given.data, given.work, given.base)


if __name__ == "__main__":
    _main()
