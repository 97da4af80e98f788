"""Fit everything that follows the network: the paper's classifier, fusion, thresholds, words."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict
from sklearn.svm import LinearSVC

from senometry.agreement import auc, kappa
from senometry.arrays import Floats
from senometry.errors import TrainingDataError
from senometry.lesion.descriptors import LEARNED, cues
from senometry.lesion.model import ARRAYS_FILE, CALIPERS_FILE, NETWORK_FILE
from senometry.lesion.rpca import RobustPCA
from senometry.lesion.scoring import Linear, PaperClassifier, stored_rule
from senometry.modelfiles import ModelFolder, write_manifest
from senometry.training.lesion.calibration import (
    FEWEST_OF_A_CLASS,
    fit_calibration,
    logistic_rule,
    require_both_classes,
)
from senometry.training.lesion.observations import Observed
from senometry.training.lesion.verifier import fit_bar, fit_verifier

USEFUL_KAPPA = 0.4
"""A descriptor that agrees less than this with its readers is withheld."""
_SVM_COSTS = (3e-4, 1e-3, 3e-3, 1e-2, 1e-1)
# The paper's features move with every pixel of the outline. At its fitted weight the SVM adds no
# AUC to this, and lets calipers change more verdicts.
_SVM_SHRINKAGE = 0.4
_FEWEST_DESCRIBED = 15
_SUSPICIOUS_WORD = {"shape": "irregular", "margin": "not circumscribed"}


def write_model(
    out: Path,
    seen: Sequence[Observed],
    unseen: Sequence[Observed],
    *,
    bar_of: ModelFolder | None = None,
) -> None:
    """Complete the model in ``out``, where the network already lies.

    The network was trained on the patients in ``seen``, so its opinion of them is too good. All
    that rests on that opinion is fitted on ``unseen``; without any, the default classifier is the
    paper's alone. With ``bar_of``, that model's verifier and bar are kept, as for a
    network that was copied from it.
    """
    lesions = [each for each in (*seen, *unseen) if each.features is not None]
    malignant = np.array([each.sample.label == "malignant" for each in lesions])
    require_both_classes(malignant, "training")
    paper, decisions = fit_paper_classifier(
        np.array([each.features for each in lesions]), malignant, _patients(lesions)
    )
    fusion = Linear(weights=np.array([0.0, 0.0, 1.0]), bias=np.array(0.0))
    inputs = np.column_stack([np.array([each.suspicion for each in lesions]), decisions])
    tuning = np.ones(len(lesions), bool)
    if unseen:
        tuning[: sum(each.features is not None for each in seen)] = False
        require_both_classes(malignant[tuning], "the fold that is kept for tuning")
        fusion = logistic_rule(inputs[tuning], malignant[tuning], freedom=0.22)
        fusion = replace(fusion, weights=fusion.weights * (1, 1, _SVM_SHRINKAGE))
    calibrations = {
        "default": fit_calibration("", fusion(inputs[tuning]), malignant[tuning]).parameters,
        "svm": fit_calibration("", decisions, malignant).parameters,
    }
    arrays: dict[str, Any] = paper.to_arrays() | fusion.to_arrays("fusion_")
    agreements = {}
    for term in LEARNED:
        if (fitted := fit_descriptor(term, lesions)) and fitted[1] >= USEFUL_KAPPA:
            arrays |= fitted[0].to_arrays(f"{term}_")
            agreements[term] = {"kappa": round(fitted[1], 3)}
    if bar_of is None:
        verifier = fit_verifier(unseen)
        bar = asdict(fit_bar(unseen, verifier))
    else:
        verifier = stored_rule(bar_of.arrays(ARRAYS_FILE), "verifier")
        bar = bar_of.settings["bar"]
    if verifier is not None:
        arrays |= verifier.to_arrays("verifier_")
    np.savez_compressed(out / ARRAYS_FILE, **arrays)
    settings = {"bar": bar, "calibrations": calibrations, "descriptors": agreements}
    files = [file for file in (NETWORK_FILE, ARRAYS_FILE, CALIPERS_FILE) if (out / file).exists()]
    write_manifest(out, "lesion", settings, files)


def fit_paper_classifier(
    features: Floats, malignant: np.ndarray, patients: np.ndarray
) -> tuple[PaperClassifier, Floats]:
    """Return robust PCA and the SVM, and each lesion's decision value with its patient left out."""
    pca = RobustPCA().fit(features)
    coordinates = pca.transform(features)
    folds = _folds(malignant, patients)
    trials = {
        cost: cross_val_predict(
            LinearSVC(C=cost, random_state=0),
            coordinates,
            malignant,
            cv=folds,
            method="decision_function",
        )
        for cost in _SVM_COSTS
    }
    cost = max(trials, key=lambda cost: auc(malignant, trials[cost]))
    svm = LinearSVC(C=cost, random_state=0).fit(coordinates, malignant)
    rule = Linear(weights=svm.coef_[0], bias=np.array(svm.intercept_[0]))
    return PaperClassifier(pca.subspace_, rule), trials[cost]


def descriptor_calls(
    term: str, lesions: Sequence[Observed]
) -> tuple[Linear, np.ndarray, np.ndarray, np.ndarray] | None:
    """Fit the rule for ``term`` to the readers' column of that name; None if too few have one.

    Returns the rule, and for each described lesion its patient, whether the reader used the
    suspicious word, and whether a rule fitted on other patients does.
    """
    rows = [
        (each, cues(each.features, each.suspicion))
        for each in lesions
        if each.features is not None and each.suspicion is not None and each.sample.extra.get(term)
    ]
    words = [each.sample.extra[term].lower() for each, _ in rows]
    truth = np.array([word.startswith(_SUSPICIOUS_WORD[term]) for word in words], bool)
    if min(truth.sum(), (~truth).sum()) < _FEWEST_DESCRIBED:
        return None
    values, patients = np.array([row for _, row in rows]), _patients([each for each, _ in rows])
    called = np.zeros_like(truth)
    for fit, test in _folds(truth, patients):
        called[test] = logistic_rule(values[fit], truth[fit], freedom=0.55)(values[test]) > 0
    return logistic_rule(values, truth, freedom=0.55), patients, truth, called


def fit_descriptor(term: str, lesions: Sequence[Observed]) -> tuple[Linear, float] | None:
    """The rule for ``term`` and its cross-validated kappa; None if too few are described."""
    calls = descriptor_calls(term, lesions)
    return calls and (calls[0], kappa(calls[2], calls[3], 2))


def _patients(observations: Sequence[Observed]) -> np.ndarray:
    return np.array([f"{each.sample.source}/{each.sample.patient}" for each in observations])


def _folds(truth: np.ndarray, patients: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    if min(len(set(patients[side])) for side in (truth, ~truth)) < FEWEST_OF_A_CLASS:
        raise TrainingDataError(f"each class needs at least {FEWEST_OF_A_CLASS} patients")
    return list(StratifiedGroupKFold(5, shuffle=True, random_state=0).split(truth, truth, patients))
