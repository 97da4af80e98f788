"""Make the shipped lesion model, and the figures in its model card.

    python -m senometry.training.lesion.release DATA WORK [--start NETWORK]

DATA holds the public sets. A first network learns from the largest hospital alone. It outlines the
lesions that have no mask, and its false outlines become hard negatives. Four more go on from it:
one without each of the other hospitals, and the shipped one with them all. Everything that follows
the network is fitted on how those three read the hospital that each never saw.

NETWORK is an ONNX file that was trained for longer, on the outlined sets alone. The shipped network
and the one without Shenzhen then go on from that instead.

The model is written to WORK/shipped, and the record of its images to WORK/lesion.json. Finished
steps are kept in WORK, so a stopped run goes on where it was; empty it after any change to data or
code.
"""

import argparse
import logging
import pickle
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

import torch

from senometry.lesion.calipers import CaliperFinder
from senometry.lesion.model import CALIPERS_FILE, NETWORK_FILE, LesionModel
from senometry.modelfiles import ModelFolder, Network
from senometry.training.lesion import figures
from senometry.training.lesion.caliper_network import train_caliper_network
from senometry.training.lesion.cases import Case, outlined_by, prepare
from senometry.training.lesion.decisions import write_model
from senometry.training.lesion.network import (
    LesionNetwork,
    export_network,
    fit_network,
    load_exported,
)
from senometry.training.lesion.observations import Observed, observe
from senometry.training.lesion.public import FIRST_SET, HOSPITALS, OUTLINED_SETS, PublicSets
from senometry.training.lesion.tissue import Tissue, mined, normal_tissue
from senometry.training.samples import no_progress

_VIEWS, _VIEWS_AFTER_START, _CALIPER_STEPS = 32_000, 14_000, 15_000


def release(data: Path, work: Path, start: Path | None) -> None:
    """Write WORK/shipped, and print the figures of the models that each left a hospital out."""
    sets = PublicSets.read(data)
    cases = prepare(sets.outlined + sets.stills + sets.frames, no_progress, _calipers(work, sets))
    networks = _networks(work, cases, start)

    def observed(name: str, sources: Sequence[str]) -> list[Observed]:
        def write(path: Path) -> None:
            judged = {(sample.source, sample.name) for sample in sets.labelled(sources)}
            chosen = [case for case in cases if (case.sample.source, case.sample.name) in judged]
            path.write_bytes(pickle.dumps(observe(networks[name], chosen, no_progress)))

        return list(pickle.loads(_kept(work / f"{name}.pickle", write).read_bytes()))

    seen = observed("first", [FIRST_SET])
    unseen = {name: observed(f"without-{name}", sources) for name, sources in HOSPITALS.items()}

    def model(
        folder: str, name: str, tuned_on: Sequence[str], bar_of: ModelFolder | None = None
    ) -> LesionModel:
        out = work / folder
        out.mkdir(exist_ok=True)
        shutil.copyfile(networks[name], out / NETWORK_FILE)
        shutil.copyfile(work / CALIPERS_FILE, out / CALIPERS_FILE)
        tuning = [each for hospital in tuned_on for each in unseen[hospital]]
        write_model(out, seen, tuning, bar_of=bar_of)
        return LesionModel.load(out)

    shipped = model("shipped", "shipped", list(HOSPITALS))
    sets.cohort.save(work / "lesion.json")
    for name, sources in HOSPITALS.items():
        network, others = f"without-{name}", [other for other in HOSPITALS if other != name]
        left_out = model(network, network, others)
        figures.print_hospital(f"{name} left out", left_out, sets, sources)
        barred = model(
            f"{network}-shipped-bar", network, others, ModelFolder.open(work / "shipped", "lesion")
        )
        figures.print_accuracy(f"{name}, at the shipped bar", barred, sets.labelled(sources))
    figures.print_accuracy("Muscle", shipped, sets.muscle)


def _calipers(work: Path, sets: PublicSets) -> CaliperFinder:
    """Train the caliper network twice. The first locates real calipers for the second."""
    finder = None
    for name in ("first-calipers.onnx", CALIPERS_FILE):
        train = partial(
            train_caliper_network,
            sets.outlined,
            steps=_CALIPER_STEPS,
            progress=no_progress,
            teacher=finder,
        )
        finder = CaliperFinder(Network(_kept(work / name, train).read_bytes()))
    assert finder is not None
    return finder


def _networks(work: Path, cases: Sequence[Case], start: Path | None) -> Mapping[str, Path]:
    """Train the five lesion networks, and return their ONNX files by name."""

    def train_first(path: Path) -> None:
        own = [case for case in cases if case.sample.source == FIRST_SET]
        network = LesionNetwork()
        fit_network(network, own, normal_tissue(own), _VIEWS, no_progress, compiled=True)
        torch.save(network.state_dict(), work / "first.pt")
        export_network(network, path)

    files = {"first": _kept(work / "first.onnx", train_first)}

    @cache
    def lessons() -> tuple[list[Case], list[Tissue]]:
        teacher = Network(files["first"].read_bytes())
        outlined = [outlined_by(teacher, case) for case in cases]
        return outlined, [mined(tissue, teacher) for tissue in normal_tissue(outlined)]

    def train_without(sources: Sequence[str], path: Path) -> None:
        outlined, tissue = lessons()
        network, views = LesionNetwork(), _VIEWS
        if start is None or set(sources) & set(OUTLINED_SETS):
            network.load_state_dict(torch.load(work / "first.pt"))
        else:
            load_exported(network, start)
            views = _VIEWS_AFTER_START
        kept = [case for case in outlined if case.sample.source not in sources]
        normal = [each for each in tissue if each.case.sample.source not in sources]
        fit_network(network, kept, normal, views, no_progress, compiled=True)
        export_network(network, path)

    plans = {f"without-{name}": sources for name, sources in HOSPITALS.items()} | {"shipped": ()}
    for name, sources in plans.items():
        files[name] = _kept(work / f"{name}.onnx", partial(train_without, sources))
    return files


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
    parser.add_argument("--start", type=Path, help="a lesion network to go on from")
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("senometry").setLevel(logging.INFO)
    given.work.mkdir(parents=True, exist_ok=True)
    release(given.data, given.work, given.start)


if __name__ == "__main__":
    _main()
