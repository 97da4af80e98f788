"""Make the shipped lesion model, and the figures in its model card.

    python -m senometry.training.lesion.release DATA WORK

DATA holds the three public sets, each a folder with a labels.csv. The model WORK/tested is fitted
without the away set and measured on it. WORK/shipped is fitted on all three and cross-validated.
Each takes six networks. Finished ones are kept in WORK, so a stopped run goes on where it was;
empty it after any change to data or code.
"""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from senometry.lesion.model import NETWORK_FILE
from senometry.training.labels import read_samples
from senometry.training.lesion.cases import Case, Observation, observe, prepare
from senometry.training.lesion.decisions import write_model
from senometry.training.lesion.figures import print_figures
from senometry.training.lesion.fitting import VIEWS_OF_EACH_IMAGE
from senometry.training.lesion.network import LesionNetwork, export_network, fit_network
from senometry.training.samples import no_progress

HOME_SETS, AWAY_SET = ("bus-bra", "bus-uclm"), "breast-lesions-usg"
FOLDS = range(1, 6)


def release(data: Path, work: Path) -> None:
    samples = {
        name: read_samples(data / name / "labels.csv", "lesion") for name in (*HOME_SETS, AWAY_SET)
    }
    home = prepare([sample for name in HOME_SETS for sample in samples[name]], no_progress)
    _fit(work / "tested", home)
    print_figures(f"{AWAY_SET}, unseen", {work / "tested": samples[AWAY_SET]})

    without = _fit(work / "shipped", home + prepare(samples[AWAY_SET], no_progress))
    for name, of_set in samples.items():
        print_figures(name, {without[k]: [s for s in of_set if s.fold == k] for k in FOLDS})


def _fit(model: Path, cases: Sequence[Case]) -> dict[int, Path]:
    """Write ``model``, and return the folders of five more that each lack one fold.

    All that follows a network is fitted on how those five read the patients whom they never saw.
    """
    without = {fold: model.with_name(f"{model.name}-without-fold-{fold}") for fold in FOLDS}
    unseen: list[Observation] = []
    for fold, folder in without.items():
        _train(folder, [case for case in cases if case.sample.fold != fold])
        held_out = [case for case in cases if case.sample.fold == fold]
        unseen += observe(folder / NETWORK_FILE, held_out, no_progress)
    for fold, folder in without.items():
        write_model(folder, [], [each for each in unseen if each.sample.fold != fold])
    _train(model, cases)
    write_model(model, [], unseen)
    return without


def _train(folder: Path, cases: Sequence[Case]) -> None:
    weights = folder.with_suffix(".pt")
    if not weights.exists():
        trained = fit_network(LesionNetwork(), cases, VIEWS_OF_EACH_IMAGE * len(cases), no_progress)
        torch.save(trained.cpu().half().state_dict(), folder.with_suffix(".partial"))
        folder.with_suffix(".partial").replace(weights)
    network = LesionNetwork(pretrained=False)
    network.load_state_dict(torch.load(weights, weights_only=True))
    folder.mkdir(exist_ok=True)
    export_network(network, folder / NETWORK_FILE)


def _main() -> None:
    parser = argparse.ArgumentParser(description="Make the shipped lesion model and its figures.")
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    given = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("senometry").setLevel(logging.INFO)
    given.work.mkdir(parents=True, exist_ok=True)
    release(given.data, given.work)


if __name__ == "__main__":
    _main()
