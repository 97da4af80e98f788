import numpy as np
import pytest

from senometry.agreement import auc
from senometry.errors import TrainingDataError
from senometry.training.density_paper import Rois, average, density_experiments
from senometry.training.folds import patient_folds
from senometry.training.lesion_paper import lesion_experiments


def rois_of(features, grades):
    """Four mammograms of two ROIs for each grade given."""
    rows = np.arange(8 * len(grades))
    return Rois(
        features=features,
        grades=grades.repeat(8),
        patients=rows // 8,
        studies=rows // 8,
        mammograms=rows // 2,
        views=np.array(["CC", "MLO"])[rows // 2 % 2],
        folds=patient_folds(rows // 8, grades.repeat(8)),
    )


def test_folds_keep_patients_whole_spread_a_rare_class_and_ignore_order():
    patients, labels = np.arange(50).repeat(3), np.array(list("a" * 5 + "b" * 45)).repeat(3)
    folds = patient_folds(patients, labels)
    assert (np.ptp(folds.reshape(50, 3), axis=1) == 0).all()
    assert sorted(folds[labels == "a"][::3]) == [0, 1, 2, 3, 4]
    assert np.array_equal(patient_folds(patients[::-1], labels[::-1]), folds[::-1])
    assert patient_folds(["p", "q"], ["a", "b"], given=[4, 2]).tolist() == [4, 2]


def test_votes_are_averaged_per_mammogram_pair_and_study():
    rois = rois_of(np.zeros((8, 1)), np.array([1]))
    rois.grades[6:] = 2
    votes = np.eye(4)[[0, 2, 3, 3, 0, 0, 3, 2]]
    called = {level: average(rois, votes, level)[1].tolist() for level in ("mammogram", "pair")}
    assert called == {"mammogram": [1, 3, 0, 3], "pair": [1, 3]}
    assert [found.tolist() for found in average(rois, votes, "study")] == [[2], [2], [0]]


def test_only_leave_one_roi_out_is_fooled_by_features_that_identify_a_patient():
    random = np.random.default_rng(0)
    signatures = random.normal(size=(24, 18)).repeat(8, axis=0)
    features = signatures + random.normal(size=signatures.shape) * 0.05
    found = density_experiments(rois_of(features, np.arange(24) % 4))
    assert found.averaging["leave-one-ROI-out", "lda", "pair"].kappa.value > 0.9
    honest = found.averaging["by patient", "lda", "pair"].kappa
    assert honest.low < 0 < honest.high
    assert found.feature_counts["by patient", "lda", 18] == honest


def test_a_real_signal_is_found_with_a_category_absent():
    random = np.random.default_rng(0)
    grades = np.array([0, 2, 3] * 6)
    features = random.normal(size=(8 * 18, 3))
    features[:, 1] += 5 * grades.repeat(8)
    found = density_experiments(rois_of(features, grades))
    assert found.best_features[1] == (1,)
    for validation in ("by patient", "leave-one-ROI-out"):
        assert found.averaging[validation, "lda", "study"].exact.value == 1
        for grouping in ("before training", "after training"):
            assert found.two_class[validation, "lda", grouping].kappa.value == 1
    with pytest.raises(TrainingDataError, match="dense and not dense"):
        density_experiments(rois_of(features, grades.clip(2)))


def test_robust_pca_beats_pca_on_corrupted_features_and_neither_learns_noise():
    random = np.random.default_rng(0)
    malignant, patients = np.arange(120) % 3 == 0, np.arange(120)
    causes = random.normal(size=(120, 3)) + np.outer(malignant, [3, 0, 0])
    features = causes @ random.normal(size=(3, 60))
    features += 60 * random.normal(size=features.shape) * (random.random(features.shape) < 0.08)
    folds = patient_folds(patients, malignant, count=3)
    (found,) = lesion_experiments(features, malignant, patients, folds, [0.75]).comparisons
    assert auc(malignant, found.robust) > 0.95
    assert auc(malignant, found.classical) < 0.8

    noise = lesion_experiments(random.normal(size=(120, 200)), malignant, patients, folds, [1])
    for scores in (noise.unreduced, noise.comparisons[0].robust, noise.comparisons[0].classical):
        assert auc(malignant, scores) < 0.7
