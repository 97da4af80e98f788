"""Whether a site's own cut points beat the model's, judged on patients left out of their fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from senometry.agreement import bootstrap
from senometry.arrays import Floats
from senometry.errors import TrainingDataError
from senometry.training.folds import patient_folds, splits
from senometry.training.method import Measure, Method
from senometry.training.report import Table
from senometry.training.samples import Progress, Score

FEWEST_PATIENTS = 30
CONFIDENCE = 0.95
"""The share of the bootstrap's draws in which there must be a gain."""
_FOLDS = 10


@dataclass(frozen=True)
class Trial:
    calibration: Any
    """Fitted on all the scores."""
    table: Table
    refusal: str
    """Why the calibration should not be used; empty if it should."""


def try_calibration(
    method: Method, model: Any, scores: Sequence[Score], progress: Progress
) -> Trial:
    """Fit and cross-validate a calibration. ``TrainingDataError`` if the scores are too few."""
    scores = sorted(scores, key=lambda score: (score.patient, score.raw_score, score.label))
    patients = np.array([score.patient for score in scores])
    if len(set(patients)) < FEWEST_PATIENTS:
        raise TrainingDataError(
            f"A calibration needs scores of at least {FEWEST_PATIENTS} patients, and about 100 "
            f"are advisable; there are {len(set(patients))}."
        )
    raw_scores = np.array([score.raw_score for score in scores])
    labels = np.array([score.label for score in scores])
    calibration = method.calibrate(model, raw_scores, labels)
    before = method.verdicts(model, None, raw_scores)
    after = np.zeros_like(before)
    for fit, test in splits(patient_folds(patients, labels, count=_FOLDS)):
        try:
            fitted = method.calibrate(model, raw_scores[fit], labels[fit])
        except TrainingDataError as error:
            cause = f"With a tenth of the patients kept for testing, the fit fails: {error}"
            raise TrainingDataError(cause) from None
        after[test] = method.verdicts(model, fitted, raw_scores[test])

    rows = []
    for name, measure in method.measures.items():
        figures = (
            bootstrap(measure.statistic, labels, before, patients=patients),
            bootstrap(measure.statistic, labels, after, patients=patients),
            bootstrap(partial(_change, measure), labels, before, after, patients=patients),
        )
        rows.append((name, *(f"{figure:.3f}" for figure in figures)))
        progress("Comparing before and after", len(rows), len(method.measures))
    headings = ("", "Before", "After, cross-validated", "Change")
    table = Table("Agreement with the labels, with 95% intervals", headings, rows)

    name, measure = next(iter(method.measures.items()))
    change = bootstrap(
        partial(_change, measure),
        labels,
        before,
        after,
        patients=patients,
        level=2 * CONFIDENCE - 1,
    )
    if change.high < 0 if measure.lower_is_better else change.low > 0:
        return Trial(calibration, table, method.objection(labels, before, after))
    refusal = f"{name} shows no gain beyond chance, so the model's own calibration should stay."
    if change.value < 0 if measure.lower_is_better else change.value > 0:
        refusal += " More studies may show whether the small gain is real."
    return Trial(calibration, table, refusal)


def _change(measure: Measure, labels: NDArray[Any], before: Floats, after: Floats) -> float:
    return measure.statistic(labels, after) - measure.statistic(labels, before)
