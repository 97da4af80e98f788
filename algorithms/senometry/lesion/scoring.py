"""From features to a score, and from a score to a probability and an impression."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from senometry.arrays import ArrayState, Floats
from senometry.errors import ModelError
from senometry.lesion.subspace import Subspace
from senometry.modelfiles import write_calibration
from senometry.results import Impression


def logistic(logit: float) -> float:
    """The probability that has this logit."""
    return 0.5 + 0.5 * math.tanh(logit / 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Linear(ArrayState):
    """A fitted linear function: an SVM's decision value or a logistic model's logit."""

    weights: Floats
    bias: Floats

    def __call__(self, values: Floats) -> Floats:
        """The value for one row of ``values``, or for each."""
        return np.asarray(values @ self.weights + self.bias)


@dataclass(frozen=True, eq=False)
class PaperClassifier:
    """Robust PCA and a linear SVM. A positive decision value leans to malignant."""

    subspace: Subspace
    svm: Linear

    def __call__(self, features: Floats) -> Floats:
        """The decision value for one lesion's ``FEATURES``."""
        return self.svm(self.subspace.project(features))

    def to_arrays(self) -> dict[str, Floats]:
        """What a model folder stores."""
        return self.subspace.to_arrays("rpca_") | self.svm.to_arrays("svm_")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Floats]) -> Self:
        """The inverse of ``to_arrays``."""
        return cls(Subspace.from_arrays(arrays, "rpca_"), Linear.from_arrays(arrays, "svm_"))


@dataclass(frozen=True, eq=False)
class Scorer:
    """Gives the raw score of malignancy. Without ``fusion`` that is the paper's decision value."""

    paper: PaperClassifier
    fusion: Linear | None = None
    correction: Linear | None = None

    def __call__(self, features: Floats, suspicion: Floats, embedding: Floats) -> float:
        """From the paper's ``features``, and the network's ``Candidate`` values of those names."""
        score = self.paper(features)
        if self.fusion is not None:
            score = self.fusion(np.append(suspicion, score))
        if self.correction is not None:
            score = score + self.correction(embedding)
        return float(score)


def stored_rule(arrays: Mapping[str, Floats], name: str) -> Linear | None:
    """The rule of that name among a model's ``arrays``, if the model has one."""
    return Linear.from_arrays(arrays, f"{name}_") if f"{name}_bias" in arrays else None


@dataclass(frozen=True, kw_only=True)
class LesionCalibration:
    """A logistic curve over the raw scores of ``model``, and the probability called malignant."""

    model: str
    slope: float
    intercept: float
    threshold: float

    def probability(self, raw_score: float) -> float:
        """The probability of malignancy, from 0 to 1."""
        return logistic(self.slope * raw_score + self.intercept)

    def impression(self, raw_score: float) -> Impression:
        """The paper's two-class verdict."""
        return "malignant" if self.probability(raw_score) >= self.threshold else "benign"

    def carried(self, old: Self, new: Self) -> Self:
        """The curve that departs from a model's own, ``new``, half as far as this from ``old``.

        Part of a site's departure is its patients, and part is how the old model took to its
        scanners. Whatever ``new`` calls malignant is still called malignant.
        """
        steeper = self.slope / old.slope
        intercept = self.intercept + steeper * (new.intercept - old.intercept)
        curve = replace(
            self, slope=(steeper + 1) * new.slope / 2, intercept=(intercept + new.intercept) / 2
        )
        own_cut = (math.log(new.threshold / (1 - new.threshold)) - new.intercept) / new.slope
        return replace(curve, threshold=min(self.threshold, curve.probability(own_cut)))

    @property
    def parameters(self) -> dict[str, float]:
        """What a calibration file or a manifest stores."""
        return {"slope": self.slope, "intercept": self.intercept, "threshold": self.threshold}

    def save(self, path: Path) -> None:
        """Write the calibration file that ``LesionModel.load`` takes."""
        write_calibration(path, "lesion", model=self.model, parameters=self.parameters)

    @classmethod
    def from_parameters(cls, model: str, parameters: Mapping[str, Any]) -> Self:
        """The inverse of ``parameters``. Raises ``ModelError`` for values that make no sense."""
        try:
            slope, intercept, threshold = (
                float(parameters[key]) for key in ("slope", "intercept", "threshold")
            )
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError("a calibration needs a slope, an intercept and a threshold") from error
        if not (0 < slope < math.inf and math.isfinite(intercept) and 0 < threshold < 1):
            raise ModelError("a calibration needs a positive slope and a threshold between 0 and 1")
        return cls(model=model, slope=slope, intercept=intercept, threshold=threshold)
