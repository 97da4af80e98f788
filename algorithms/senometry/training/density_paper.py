"""The experiments of Castella et al. on a matrix of ROI features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from senometry.agreement import Estimate, kappa_interval, proportion
from senometry.arrays import Floats
from senometry.density.classifiers import CLASSIFIERS
from senometry.density.rules import expected_grade
from senometry.density.selection import FisherCriterion
from senometry.errors import TrainingDataError
from senometry.training.folds import splits
from senometry.training.samples import Progress, no_progress

Validation = Literal["leave-one-ROI-out", "by patient"]
Level = Literal["ROI", "mammogram", "pair", "study"]
Grouping = Literal["before training", "after training"]
Grades = NDArray[np.intp]

VALIDATIONS: tuple[Validation, ...] = ("by patient", "leave-one-ROI-out")
LEVELS: tuple[Level, ...] = ("ROI", "mammogram", "pair", "study")
GROUPINGS: tuple[Grouping, ...] = ("before training", "after training")

# Up to five features are found by exhaustive search, as in the paper; more are added one by one.
_SEARCHED = 5
_FEATURE_COUNTS = (1, 2, 3, 4, 5, 8, 12, 20)


@dataclass(frozen=True, kw_only=True, eq=False)
class Rois:
    """One row for each ROI. ``mammograms`` and ``studies`` are any keys that tell them apart."""

    features: Floats
    grades: Grades
    """0 (a) to 3 (d)."""
    patients: NDArray[Any]
    studies: NDArray[Any]
    mammograms: NDArray[Any]
    views: NDArray[Any]
    folds: NDArray[np.intp]

    def groups(self, level: Level) -> NDArray[np.intp]:
        """Each ROI's group, from 0. A pair is a study's left and right mammograms of one view."""
        keys = {
            "ROI": [np.arange(len(self.grades))],
            "mammogram": [self.patients, self.studies, self.mammograms],
            "pair": [self.patients, self.studies, self.views],
            "study": [self.patients, self.studies],
        }[level]
        return np.unique(np.rec.fromarrays(keys), return_inverse=True)[1]


@dataclass(frozen=True)
class Agreement:
    """How one classifier agrees with the readers in one experiment."""

    kappa: Estimate
    exact: Estimate


@dataclass(frozen=True, kw_only=True)
class DensityExperiments:
    """Results by validation and classifier name. All but ``averaging`` are for pairs."""

    averaging: Mapping[tuple[Validation, str, Level], Agreement]
    """The paper's Table 4."""
    feature_counts: Mapping[tuple[Validation, str, int], Estimate]
    """Its Figure 3: kappa."""
    two_class: Mapping[tuple[Validation, str, Grouping], Agreement]
    best_features: Mapping[int, tuple[int, ...]]
    """By count, the columns chosen on all ROIs."""


def density_experiments(rois: Rois, progress: Progress = no_progress) -> DensityExperiments:
    """Run the paper's experiments under its own validation and under one by patient.

    Leave-one-ROI-out fits on the tested patient's other ROIs, and selects features on all of
    them, so only the figures by patient hold for new patients. Raises ``TrainingDataError``
    unless every fold leaves dense and not dense breasts to fit on.
    """
    dense = rois.grades // 2
    if any(np.bincount(dense[fit], minlength=2).min() < 2 for fit, _ in splits(rois.folds)):
        raise TrainingDataError("The experiments need several dense and not dense patients.")
    averaging, feature_counts, two_class = {}, {}, {}
    every = tuple(range(rois.features.shape[1]))
    overall = _subsets(rois.features, rois.grades)
    by_fold = [_subsets(rois.features[fit], rois.grades[fit]) for fit, _ in splits(rois.folds)]
    runs = [(validation, name) for validation in VALIDATIONS for name in CLASSIFIERS]
    for done, (validation, name) in enumerate(runs):
        progress("Running the paper's experiments", done, len(runs))
        chosen = by_fold if validation == "by patient" else [overall]
        for count in overall:
            columns = [subsets[count] for subsets in chosen]
            votes = _votes(rois, rois.grades, validation, name, columns)
            truth, called, patients = average(rois, votes, "pair")
            feature_counts[validation, name, count] = kappa_interval(
                truth, called, patients=patients
            )
        # The last count is that of all features.
        for level in LEVELS:
            averaging[validation, name, level] = _agreement(*average(rois, votes, level), 4)
        votes = _votes(rois, dense, validation, name, [every] * len(chosen))
        both = average(rois, votes, "pair")[1], called // 2
        for grouping, halves in zip(GROUPINGS, both, strict=True):
            two_class[validation, name, grouping] = _agreement(truth // 2, halves, patients, 2)
    progress("Running the paper's experiments", len(runs), len(runs))
    return DensityExperiments(
        averaging=averaging,
        feature_counts=feature_counts,
        two_class=two_class,
        best_features=overall,
    )


def average(rois: Rois, votes: Floats, level: Level) -> tuple[Grades, Grades, NDArray[Any]]:
    """Section 2.5.4: each group's true grade, the grade of its mean vote, and its patient.

    Where a group's breasts were read differently, the denser is its truth, as in BI-RADS.
    """
    groups = rois.groups(level)
    _, first, sizes = np.unique(groups, return_index=True, return_counts=True)
    sums, truth = np.zeros((len(sizes), votes.shape[1])), np.zeros(len(sizes), np.intp)
    np.add.at(sums, groups, votes)
    np.maximum.at(truth, groups, rois.grades)
    return truth, expected_grade(sums / sizes[:, None]), rois.patients[first]


def _subsets(features: Floats, grades: Grades) -> dict[int, tuple[int, ...]]:
    criterion, total = FisherCriterion(features, grades), features.shape[1]
    subsets: dict[int, tuple[int, ...]] = {}
    subset: tuple[int, ...] = ()
    for count in (count for count in _FEATURE_COUNTS if count < total):
        subset = criterion.best(count) if count <= _SEARCHED else criterion.grow(subset, count)
        subsets[count] = subset
    return subsets | {total: tuple(range(total))}


def _votes(
    rois: Rois,
    grades: Grades,
    validation: Validation,
    name: str,
    columns: Sequence[tuple[int, ...]],
) -> Floats:
    """Each ROI's vote from a fit without it, with a column for every grade, present or not."""
    votes = np.zeros((len(grades), 4))
    if validation == "leave-one-ROI-out":
        features = rois.features[:, columns[0]]
        votes[:, np.unique(grades)] = CLASSIFIERS[name]().leave_one_out(features, grades)
        return votes
    for (fit, test), subset in zip(splits(rois.folds), columns, strict=True):
        features = rois.features[:, subset]
        classifier = CLASSIFIERS[name]().fit(features[fit], grades[fit])
        votes[np.ix_(test, classifier.classes_)] = classifier.votes(features[test])
    return votes


def _agreement(truth: Grades, called: Grades, patients: NDArray[Any], classes: int) -> Agreement:
    return Agreement(
        kappa_interval(truth, called, classes, patients=patients),
        proportion(truth == called, patients=patients),
    )
