"""What ``train``, ``evaluate`` and ``calibrate`` need to know of density or of lesions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from senometry.arrays import Floats
from senometry.modelfiles import Task
from senometry.training.report import Section
from senometry.training.samples import Progress, Sample, Score
from senometry.training.survey import Run, Surveyed

Fit = Callable[[Any, Floats, NDArray[Any]], Any]
"""From a model, ``Method.inputs`` and their labels, to a calibration that has ``save(path)``."""


@dataclass(frozen=True)
class Measure:
    """A figure of agreement: ``statistic(labels, verdicts)``, for rows of ``Method.verdicts``."""

    statistic: Callable[[NDArray[Any], Floats], float]
    lower_is_better: bool = False


class Method(ABC):
    """One of the two models, and how its results are judged."""

    task: ClassVar[Task]
    title: ClassVar[str]
    measures: ClassVar[Mapping[str, Measure]]
    """Shown before and after a calibration."""
    deciding: ClassVar[str] = ""
    """The measure that decides whether there is a gain; by default, the first."""
    confidence: ClassVar[float] = 0.95
    """The share of the bootstrap's draws in which there must be one."""

    @abstractmethod
    def load(self, folder: Path | None, classifier: str, calibration: Path | None) -> Any:
        """The model, as the node would load it."""

    @abstractmethod
    def train(
        self, samples: Sequence[Sample[Any]], out: Path, network: bool, progress: Progress
    ) -> None:
        """Fit a model into the folder ``out``."""

    @abstractmethod
    def scores(self, model: Any, samples: Sequence[Sample[Any]], run: Run) -> list[Score]:
        """The raw scores that a calibration is fitted on."""

    def carried_score(self, model: Any, raw_score: float, made_by: str) -> float | None:
        """What an earlier model's score is worth to a calibration of ``model``, if anything."""
        return None

    def inputs(self, model: Any, scores: Sequence[Score]) -> Floats:
        """What ``calibrate`` and ``verdicts`` take as ``raw_scores``, a row for each score."""
        return np.array([score.raw_score for score in scores])

    def remedies(self, inputs: Floats) -> Mapping[str, Fit]:
        """The calibrations to choose among, by name."""
        return {"A new curve": self.calibrate}

    @abstractmethod
    def calibrate(self, model: Any, raw_scores: Floats, labels: NDArray[Any]) -> Any:
        """A calibration, which has ``save(path)``."""

    @abstractmethod
    def verdicts(self, model: Any, calibration: Any, raw_scores: Floats) -> Floats:
        """One row for each raw score, under ``calibration`` or, if ``None``, the model's own."""

    def objection(self, labels: NDArray[Any], before: Floats, after: Floats) -> str:
        """Why a calibration is unsafe though the deciding measure gains; empty if it is not."""
        return ""

    @abstractmethod
    def accuracy(self, model: Any, samples: Sequence[Sample[Any]], run: Run) -> Section:
        """The model's accuracy on patients that are new to it."""

    @abstractmethod
    def stored_accuracy(self, model: Any, scores: Sequence[Score]) -> Section:
        """The same from scores that the model gave earlier."""

    @abstractmethod
    def paper(self, images: Sequence[Surveyed], run: Run) -> list[Section]:
        """The paper's experiments, fitted afresh. ``TrainingDataError`` if the data is too few."""
