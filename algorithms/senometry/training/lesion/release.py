"""Make the shipped lesion model, and the figures in its model card.

    python -m senometry.training.lesion.release DATA WORK [STAGE...]

DATA holds the three public sets, each a folder with a labels.csv. WORK receives checkpoints, from
which an interrupted run resumes, and the models ``tested`` and ``shipped``. One network is trained
in four rounds, each adding patients. What they tune is fitted on how it read them before that.
"""

import argparse
import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import Any

from senometry.images import Sonogram
from senometry.lesion.model import NETWORK_FILE
from senometry.training.labels import read_samples
from senometry.training.lesion.cases import Case, Observation, observe, prepare
from senometry.training.lesion.decisions import write_model
from senometry.training.lesion.figures import print_figures
from senometry.training.samples import Sample, no_progress

HOME_SETS, AWAY_SET = ("bus-bra", "bus-uclm"), "breast-lesions-usg"
ALL_SETS = (*HOME_SETS, AWAY_SET)
STAGES = ("first", "second", "tested", "figures", "third", "fourth", "means", "shipped")


class Release:
    """One method for each of ``STAGES``."""

    def __init__(self, data: Path, work: Path) -> None:
        self._data, self._work = data, work

    def first(self) -> None:
        cases = self._cases(HOME_SETS, (3, 4, 5))
        self._round("first", None, cases, steps=2000, pause_at=1400, grafts=False)
        self._round("first", None, cases, steps=2000)

    def second(self) -> None:
        self._round("second", "first", self._cases(HOME_SETS, (2, 3, 4, 5)), steps=800, seed=1)

    def tested(self) -> None:
        """The model that is measured. Fold 2 tunes it, as the first round saw that fold."""
        tuning = self._observe("first", self._cases(HOME_SETS, (2,)))
        self._write("tested", "second", self._cases(HOME_SETS, (3, 4, 5)), tuning)

    def figures(self) -> None:
        home = {name: [s for s in self._samples[name] if s.fold == 1] for name in HOME_SETS}
        print_figures(self._work / "tested", home | {AWAY_SET: self._samples[AWAY_SET]})

    def third(self) -> None:
        self._round("third", "second", self._cases(ALL_SETS, (2, 3, 4, 5)), steps=1400, seed=2)

    def fourth(self) -> None:
        self._round("fourth", "third", self._cases(ALL_SETS, (1, 2, 3, 4, 5)), steps=1000, seed=3)

    def means(self) -> None:
        """Later rounds learn the cancers by heart. Averaging the rounds' weights undoes that."""
        from senometry.training.lesion.network import LesionNetwork, export_network

        rounds = [self._work / f"{name}.pt" for name in ("second", "third", "fourth")]
        export_network(LesionNetwork.start(*rounds[:2]), self._work / "mean-to-third.onnx")
        export_network(LesionNetwork.start(*rounds), self._work / "mean-to-fourth.onnx")

    def shipped(self) -> None:
        """Tuned on every patient whom some round had not seen, an unseen hospital's included."""
        tuning = [
            *self._observe("first", self._cases(HOME_SETS, (2,))),
            *self._observe("second", self._cases([AWAY_SET], (2, 3, 4, 5))),
            *self._observe("mean-to-third", self._cases(ALL_SETS, (1,))),
        ]
        self._write("shipped", "mean-to-fourth", self._cases(HOME_SETS, (3, 4, 5)), tuning)

    @cached_property
    def _samples(self) -> dict[str, list[Sample[Sonogram]]]:
        return {name: read_samples(self._data / name / "labels.csv", "lesion") for name in ALL_SETS}

    def _cases(self, sets: Collection[str], folds: Collection[int]) -> list[Case]:
        chosen = [sample for name in sets for sample in self._samples[name] if sample.fold in folds]
        return prepare(chosen, no_progress)

    def _round(self, name: str, after: str | None, cases: list[Case], **schedule: Any) -> None:
        from senometry.training.lesion.network import LesionNetwork, export_network, fit_network

        network = (
            LesionNetwork.start(self._work / f"{after}.pt") if after else LesionNetwork.start()
        )
        checkpoint = self._work / f"{name}.pt"
        fit_network(network, cases, progress=no_progress, checkpoint=checkpoint, **schedule)
        export_network(network, self._work / f"{name}.onnx")

    def _observe(self, network: str, cases: list[Case]) -> list[Observation]:
        return observe(self._work / f"{network}.onnx", cases, no_progress)

    def _write(self, name: str, network: str, seen: list[Case], tuning: list[Observation]) -> None:
        out = self._work / name
        out.mkdir(exist_ok=True)
        (out / NETWORK_FILE).write_bytes((self._work / f"{network}.onnx").read_bytes())
        lesions = [case for case in seen if case.sample.label != "normal"]
        write_model(out, self._observe(network, lesions), tuning)


def _main() -> None:
    parser = argparse.ArgumentParser(description="Make the shipped lesion model and its figures.")
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)}; all by default")
    given = parser.parse_args()
    if unknown := set(given.stages) - set(STAGES):
        parser.error(f"there is no stage {', '.join(sorted(unknown))}")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("senometry").setLevel(logging.INFO)
    given.work.mkdir(parents=True, exist_ok=True)
    release = Release(given.data, given.work)
    for stage in given.stages or STAGES:
        getattr(release, stage)()


if __name__ == "__main__":
    _main()
