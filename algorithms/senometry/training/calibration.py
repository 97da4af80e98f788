"""Which calibration, if any, beats the model's own, judged on patients left out of its fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from senometry.advice import FEWEST_PATIENTS
from senometry.agreement import bootstrap
from senometry.arrays import Floats
from senometry.errors import TrainingDataError
from senometry.training.folds import patient_folds, splits
from senometry.training.method import Fit, Measure, Method
from senometry.training.report import Table
from senometry.training.samples import Progress, Score

NO_CHANGE = "No change"
_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """The best of a method's remedies for one site, and whether to use it."""

    remedy: str
    calibration: Any
    """Fitted on all the scores."""
    refusal: str
    """Why the calibration should not be used; empty if it should."""
    patients: NDArray[Any]
    labels: NDArray[Any]
    verdicts: Mapping[str, Floats]
    """Under ``NO_CHANGE``, and under each remedy from fits that left the patient out."""

    def tables(self, method: Method, progress: Progress) -> list[Table]:
        """How the remedies compare, if there are several, then the best beside no change."""
        before, after = self.verdicts[NO_CHANGE], self.verdicts[self.remedy]
        interval = partial(bootstrap, patients=self.patients)
        rows = []
        for name, measure in method.measures.items():
            figures = (
                interval(measure.statistic, self.labels, before),
                interval(measure.statistic, self.labels, after),
                interval(partial(_change, measure), self.labels, before, after),
            )
            rows.append((name, *(f"{figure:.3f}" for figure in figures)))
            progress("Comparing before and after", len(rows), len(method.measures))
        headings = ("", "Before", "After, cross-validated", "Change")
        best = Table(
            f"{self.remedy}: agreement with the labels, with 95% intervals", headings, rows
        )
        if len(self.verdicts) <= 2:
            return [best]
        tried = [
            (remedy, *(f"{m.statistic(self.labels, found):.3f}" for m in method.measures.values()))
            for remedy, found in self.verdicts.items()
        ]
        return [Table("What was tried, cross-validated", ("", *method.measures), tried), best]


def try_calibration(method: Method, model: Any, scores: Sequence[Score]) -> Trial:
    """Cross-validate each remedy and fit the best. ``TrainingDataError`` for too few scores."""
    scores = sorted(scores, key=lambda score: (score.patient, score.raw_score, score.label))
    patients = np.array([score.patient for score in scores])
    if len(set(patients)) < FEWEST_PATIENTS:
        raise TrainingDataError(
            f"A calibration needs scores of at least {FEWEST_PATIENTS} patients, and about 200 "
            f"are advisable; there are {len(set(patients))}."
        )
    inputs, labels = method.inputs(model, scores), np.array([score.label for score in scores])
    remedies = method.remedies(inputs)
    fitted = {name: fit(model, inputs, labels) for name, fit in remedies.items()}
    folds = patient_folds(patients, labels, count=_FOLDS)
    before = method.verdicts(model, None, inputs)

    def left_out(fit: Fit) -> Floats:
        found = np.zeros_like(before)
        for known, new in splits(folds):
            try:
                calibration = fit(model, inputs[known], labels[known])
            except TrainingDataError as error:
                cause = f"With a tenth of the patients kept for testing, the fit fails: {error}"
                raise TrainingDataError(cause) from None
            found[new] = method.verdicts(model, calibration, inputs[new])
        return found

    after = {name: left_out(fit) for name, fit in remedies.items()}
    deciding = method.deciding or next(iter(method.measures))
    gain = partial(_gain, method.measures[deciding])
    best = max(after, key=lambda name: gain(labels, before, after[name]))
    level = 2 * method.confidence - 1
    found = bootstrap(gain, labels, before, after[best], patients=patients, level=level)
    if found.low > 0:
        refusal = method.objection(labels, before, after[best])
    else:
        refusal = (
            f"{deciding} shows no gain beyond chance, so the model's own calibration should stay."
        )
        if found.value > 0:
            refusal += " More studies may show whether the small gain is real."
    return Trial(best, fitted[best], refusal, patients, labels, {NO_CHANGE: before, **after})


def _change(measure: Measure, labels: NDArray[Any], before: Floats, after: Floats) -> float:
    return measure.statistic(labels, after) - measure.statistic(labels, before)


def _gain(measure: Measure, labels: NDArray[Any], before: Floats, after: Floats) -> float:
    change = _change(measure, labels, before, after)
    return -change if measure.lower_is_better else change
