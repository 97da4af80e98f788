"""From a raw score to BI-RADS probabilities and a category, and a site's own way of doing so."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from operator import mul
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senometry.arrays import Floats
from senometry.errors import ModelError
from senometry.modelfiles import write_calibration
from senometry.results import CATEGORIES, Density

GRADES = np.arange(1.0, len(CATEGORIES) + 1)
BETWEEN_GRADES = (1.5, 2.5, 3.5)


def density_of(probabilities: Sequence[float] | Floats) -> Density:
    """The paper's equation 5: the category is the rounded expected grade."""
    a, b, c, d = map(float, probabilities)
    score = a + 2 * b + 3 * c + 4 * d
    return Density(
        category=CATEGORIES[math.floor(score - 0.5)], probabilities=(a, b, c, d), score=score
    )


@dataclass(frozen=True)
class CutPoints:
    """A cumulative logit model: at each of the three ``cuts`` the odds of the denser side are even.

    ``slope`` is the change in those log odds for one unit of raw score.
    """

    cuts: tuple[float, ...]
    slope: float

    def probabilities(self, raw_scores: ArrayLike) -> Floats:
        """Of a to d, along a new last axis."""
        logits = self.slope * np.subtract.outer(np.asarray(raw_scores, np.float64), self.cuts)
        return -np.diff(0.5 + 0.5 * np.tanh(logits / 2), prepend=1, append=0) + 0.0

    def density(self, raw_score: float) -> Density:
        """The category and ``probabilities`` of one raw score."""
        # Without numpy, which takes ten times as long over so few numbers.
        past_a, past_b, past_c = (
            0.5 + 0.5 * math.tanh(self.slope * (raw_score - cut) / 2) for cut in self.cuts
        )
        return density_of((1 - past_a, past_a - past_b, past_b - past_c, past_c))

    @property
    def boundaries(self) -> Floats:
        """The three raw scores at which the category changes. Each lies near its cut."""
        reach = 5 / self.slope
        raw_scores = np.linspace(self.cuts[0] - reach, self.cuts[-1] + reach, 2001)
        return np.interp(BETWEEN_GRADES, self.probabilities(raw_scores) @ GRADES, raw_scores)

    def carried(self, old: "CutPoints", new: "CutPoints") -> "CutPoints":
        """These cut points on another model's scale, where ``new`` means what ``old`` did."""
        cuts = tuple(new.score_like(cut, old) for cut in self.cuts)
        return CutPoints(cuts, self.slope * new.slope / old.slope)

    def score_like(self, raw_score: float, other: "CutPoints") -> float:
        """The raw score that lies among these cut points as ``raw_score`` does among ``other``."""
        shifts = np.subtract(self.cuts, other.cuts)
        return raw_score + float(np.interp(raw_score, other.cuts, shifts))

    @classmethod
    def parse(cls, stored: Any) -> "CutPoints":
        """The inverse of ``dataclasses.asdict``. ``ModelError`` if the values make no model."""
        try:
            cuts, slope = tuple(map(float, stored["cuts"])), float(stored["slope"])
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError("the stored cut points are damaged") from error
        rising = len(cuts) == len(CATEGORIES) - 1 and (np.diff(cuts) > 0).all()
        if not (rising and slope > 0 and np.isfinite([*cuts, slope]).all()):
            raise ModelError("there must be three rising cut points and a positive slope")
        return cls(cuts, slope)


@dataclass(frozen=True)
class Correction:
    """A site's correction of the last layer: a linear function of ``ViewReading.features``.

    It is added to the raw score before the cut points, and is zero for the site's average study.
    """

    weights: tuple[float, ...]
    offset: float

    def __call__(self, features: Sequence[float]) -> float:
        """``ModelError`` unless there is one feature for each weight."""
        if len(features) != len(self.weights):
            raise ModelError("the view lacks the features that the site's calibration needs")
        return self.offset + sum(map(mul, self.weights, features), 0.0)

    @classmethod
    def parse(cls, stored: Any, count: int) -> "Correction":
        """The inverse of ``dataclasses.asdict``. ``ModelError`` without ``count`` sound weights."""
        try:
            weights, offset = tuple(map(float, stored["weights"])), float(stored["offset"])
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError("the stored correction is damaged") from error
        if len(weights) != count or not np.isfinite([*weights, offset]).all():
            raise ModelError(f"the stored correction must have {count} finite weights")
        return cls(weights, offset)


@dataclass(frozen=True)
class DensityCalibration(CutPoints):
    """A site's own cut points, and perhaps a correction, for one ``Provenance.model``."""

    model: str
    correction: Correction | None = None

    def save(self, path: Path) -> None:
        """Write the file that ``DensityModel.load`` takes as ``calibration``."""
        parameters = asdict(CutPoints(self.cuts, self.slope))
        if self.correction:
            parameters["correction"] = asdict(self.correction)
        write_calibration(path, "density", model=self.model, parameters=parameters)
