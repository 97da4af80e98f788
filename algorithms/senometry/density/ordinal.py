"""From a raw score to BI-RADS probabilities and a category."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from senometry.arrays import Floats
from senometry.density.rules import expected_grade
from senometry.errors import ModelError
from senometry.modelfiles import write_calibration
from senometry.results import CATEGORIES, Density

GRADES = np.arange(1.0, len(CATEGORIES) + 1)


def density_of(probabilities: Floats) -> Density:
    """The paper's equation 5: the category is the rounded expected grade."""
    a, b, c, d = probabilities.tolist()
    return Density(
        category=CATEGORIES[int(expected_grade(probabilities))],
        probabilities=(a, b, c, d),
        score=float(probabilities @ GRADES),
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
        return density_of(self.probabilities(raw_score))

    def carried(self, old: "CutPoints", new: "CutPoints") -> "CutPoints":
        """Cut points that depart from a model's own, ``new``, as these depart from ``old``."""
        shifts = np.interp(self.cuts, old.cuts, np.subtract(new.cuts, old.cuts))
        return CutPoints(tuple((self.cuts + shifts).tolist()), self.slope * new.slope / old.slope)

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
class Calibration(CutPoints):
    """A site's own cut points for the model whose ``Provenance.model`` is ``model``."""

    model: str

    def save(self, path: Path) -> None:
        """Write the file that ``DensityModel.load`` takes as ``calibration``."""
        parameters = asdict(CutPoints(self.cuts, self.slope))
        write_calibration(path, "density", model=self.model, parameters=parameters)
