"""The experiment of Wan, Liao and Qin on a matrix of lesion features: robust PCA against PCA."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from senometry.arrays import Floats
from senometry.errors import TrainingDataError
from senometry.lesion.rpca import RobustPCA
from senometry.training.folds import patient_folds, splits
from senometry.training.samples import Progress, no_progress

SPARSITY_FACTORS = (0.35, 0.5, 0.75, 1.0, 1.5, 2.5)
"""Lambda, in units of its usual value. The last is the paper's 0.07 on its 1,285 features."""

_COSTS = (0.001, 0.01, 0.1)
_INNER_FOLDS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Comparison:
    """At one lambda, each lesion's SVM score from the fit without its fold. Over 0 is malignant."""

    sparsity_factor: float
    ranks: tuple[int, ...]
    """Of each fold's low-rank matrix, and so also its number of principal components."""
    robust: Floats
    classical: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class LesionExperiments:
    """The cross-validated scores of every classifier in the experiment."""

    comparisons: tuple[Comparison, ...]
    """Without those at which lambda is too small to leave any low-rank part."""
    unreduced: Floats
    """The same SVM's scores on all the features, which shows what either reduction adds."""


def lesion_experiments(
    features: Floats,
    malignant: NDArray[np.bool_],
    patients: NDArray[Any],
    folds: NDArray[np.intp],
    factors: Sequence[float] = SPARSITY_FACTORS,
    progress: Progress = no_progress,
) -> LesionExperiments:
    """Cross-validate a linear SVM after robust PCA, and after PCA of the same rank.

    Scaling, both reductions and the SVM's cost are all fitted without the tested fold. Raises
    ``TrainingDataError`` when a fold leaves too few benign or malignant patients to fit on.
    """
    scores = np.zeros((len(factors), 2, len(features)))
    ranks: list[list[int]] = [[] for _ in factors]
    unreduced = np.zeros(len(features))
    steps = len(factors) * len(np.unique(folds))
    for fit, test in splits(folds):
        if min(len(set(patients[fit & (malignant == k)])) for k in (0, 1)) < 2 * _INNER_FOLDS:
            raise TrainingDataError("The experiment needs about ten patients of each class.")
        inner = PredefinedSplit(patient_folds(patients[fit], malignant[fit], count=_INNER_FOLDS))
        svm = LinearSVC(class_weight="balanced", dual=False)
        search = GridSearchCV(svm, {"C": _COSTS}, scoring="roc_auc", cv=inner)
        scaled = StandardScaler().fit(features[fit]).transform(features)
        principal = PCA(svd_solver="full").fit(scaled[fit]).transform(scaled)
        unreduced[test] = search.fit(scaled[fit], malignant[fit]).decision_function(scaled[test])
        for place, factor in enumerate(factors):
            progress("Running the paper's experiment", sum(map(len, ranks)), steps)
            robust = RobustPCA(factor * max(features[fit].shape) ** -0.5).fit(features[fit])
            ranks[place].append(robust.rank_)
            if not robust.rank_:
                continue
            for kind, reduced in enumerate([robust.transform(features), principal]):
                reduced = reduced[:, : robust.rank_]
                search.fit(reduced[fit], malignant[fit])
                scores[place, kind, test] = search.decision_function(reduced[test])
    progress("Running the paper's experiment", steps, steps)
    comparisons = tuple(
        Comparison(sparsity_factor=factor, ranks=tuple(rank), robust=pair[0], classical=pair[1])
        for factor, rank, pair in zip(factors, ranks, scores, strict=True)
        if all(rank)
    )
    return LesionExperiments(comparisons=comparisons, unreduced=unreduced)
