import math

import numpy as np
import pytest
from sklearn import metrics

from senometry import agreement

# Castella et al., Table 3.
BAYESIAN = np.array([[14, 3, 0, 0], [5, 30, 6, 1], [0, 14, 86, 3], [0, 0, 10, 4]])
LDA = np.array([[16, 3, 0, 0], [3, 31, 4, 1], [0, 13, 95, 3], [0, 0, 3, 4]])


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (BAYESIAN, [0.7758, 0.0370, 0.0749, 0.7614, 0.6786, 0.7399, 0.8807]),
        (LDA, [0.8279, 0.0352, 0.0753, 0.8295, 0.7592, 0.7764, 0.8977]),
    ],
)
def test_the_papers_table_3(table, expected):
    four = agreement.weighted_kappa(table)
    linear = agreement.weighted_kappa(table, "linear")
    two = agreement.weighted_kappa(table.reshape(2, 2, 2, 2).sum(axis=(1, 3)))
    found = [four.value, four.error, four.null_error, four.exact, linear.value, two.value]
    assert [*found, two.exact] == pytest.approx(expected, abs=5e-5)


def test_kappa_and_auc_match_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=200)
    called = np.clip(truth + random.integers(-1, 2, size=200), 0, 3)
    assert agreement.kappa(truth, called) == pytest.approx(
        metrics.cohen_kappa_score(truth, called, weights="quadratic")
    )
    area = metrics.roc_auc_score(truth > 1, called)
    assert agreement.auc(truth > 1, called) == pytest.approx(area)
    assert metrics.auc(*agreement.roc(truth > 1, called)) == pytest.approx(area)


def test_rates_of_the_ultrasound_papers_best_column():
    truth = [False] * 21 + [True] * 36
    called = [False] * 18 + [True] * 34 + [False] * 5
    assert agreement.rates(truth, called) == agreement.Rates(
        accuracy=49 / 57, sensitivity=31 / 36, specificity=18 / 21, ppv=31 / 34, npv=18 / 23
    )


@pytest.mark.filterwarnings("error")
def test_undefined_figures_are_nan_and_read_as_undefined():
    assert math.isnan(agreement.kappa([1, 1], [1, 1]))
    assert math.isnan(agreement.rates([True], [True]).specificity)
    one_class = agreement.bootstrap(agreement.auc, [1, 1], [0.2, 0.4], patients=["p", "q"])
    assert f"{one_class}" == "undefined"


def test_a_class_outside_the_scale_is_refused():
    with pytest.raises(ValueError):
        agreement.kappa([1, 4], [1, 2])


def test_calibration_error_by_hand():
    stated = [0.25] * 4 + [1.0] * 2
    assert agreement.calibration_error([1, 0, 0, 0, 1, 0], stated) == pytest.approx(0.5 * 2 / 6)
    rows = [[0.75, 0.25, 0], [0, 0.25, 0.75]]
    assert agreement.calibration_error([0, 1], rows) == pytest.approx(0.25)


def test_dice_by_hand():
    assert agreement.dice([1, 1, 1, 0], [0, 0, 1, 1]) == pytest.approx(0.4)
    assert agreement.dice([0, 0], [0, 0]) == 1
    with pytest.raises(ValueError, match="shape"):
        agreement.dice([[1, 0]], [[1], [0]])


def test_copies_of_a_patients_rows_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=100)
    once = agreement.bootstrap(np.mean, values, patients=np.arange(100))
    copied = agreement.bootstrap(np.mean, values.repeat(16), patients=np.arange(100).repeat(16))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 10, rel=0.1)


def test_ten_of_ten_is_not_certainty():
    share = agreement.proportion([True] * 10, patients=range(10))
    assert (share.value, share.low, share.high) == pytest.approx((1, 0.025**0.1, 1))


def test_the_quick_kappa_interval_is_the_bootstrap_and_near_fleiss():
    truth, called = np.divmod(np.arange(16).repeat(LDA.ravel()), 4)
    quick = agreement.kappa_interval(truth, called, patients=range(176))
    slow = agreement.bootstrap(agreement.kappa, truth, called, patients=range(176))
    assert (quick.value, quick.low, quick.high) == pytest.approx((slow.value, slow.low, slow.high))
    assert quick.high - quick.low == pytest.approx(2 * 1.96 * 0.0352, rel=0.1)


def test_one_patient_gives_no_interval():
    mean = agreement.bootstrap(np.mean, [0.2, 0.4], patients=["p", "p"])
    assert f"{mean}" == "0.30 (too few patients for an interval)"
