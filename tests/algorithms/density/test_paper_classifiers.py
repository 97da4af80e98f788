import itertools
import subprocess
import sys

import numpy as np
import pytest
from scipy import special, stats
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import check_estimator

from senometry.density.classifiers import (
    CLASSIFIERS,
    LinearDiscriminant,
    MahalanobisBayes,
    RankNaiveBayes,
)
from senometry.density.rules import RULES, expected_grade
from senometry.density.selection import FisherCriterion, FisherSelector
from senometry.errors import ModelError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")


def rois(counts=(14, 40, 30, 9), features=5, seed=0):
    random = np.random.default_rng(seed)
    grades = random.permutation(np.arange(len(counts)).repeat(counts))
    mixing = np.eye(features) + 0.4 * random.normal(size=(features, features))
    shift = grades[:, None] * random.normal(size=features) * 0.6
    return random.normal(size=(len(grades), features)) @ mixing + shift, grades


@pytest.mark.parametrize(
    "estimator",
    [
        MahalanobisBayes(ordinal=False),
        RankNaiveBayes(ordinal=False),
        LinearDiscriminant(),
        FisherSelector(),
    ],
    ids=repr,
)
def test_scikit_learns_estimator_checks(estimator):
    check_estimator(estimator)


def test_lda_matches_scikit_learn_and_votes_for_one_class():
    features, grades = rois((30, 30, 30, 30))
    ours = LinearDiscriminant().fit(features, grades)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(features, grades)
    # Its pooled covariance divides by n, and the paper's by n less the number of classes.
    expected = special.softmax(theirs.decision_function(features) * 116 / 120, axis=1)
    assert ours.predict_proba(features) == pytest.approx(expected)
    assert np.array_equal(ours.votes(features), np.eye(4)[theirs.predict(features)])


def test_mahalanobis_matches_equations_1_to_4():
    features, grades = rois()
    groups = [features[grades == grade] for grade in range(4)]
    densities = [stats.multivariate_normal(g.mean(0), np.cov(g.T)).logpdf(features) for g in groups]
    found = MahalanobisBayes(shrinkage=1e-12).fit(features, grades).predict_proba(features)
    assert found == pytest.approx(special.softmax(densities, axis=0).T, abs=1e-8)


def test_the_draw_depends_on_the_seed_and_not_on_the_order():
    features, grades = rois()

    def means(rows, seed):
        return MahalanobisBayes(10, seed=seed).fit(features[rows], grades[rows]).rule_.means

    assert np.array_equal(means(np.s_[:], 0), means(np.s_[::-1], 0))
    assert not np.allclose(means(np.s_[:], 0), means(np.s_[:], 1))


def test_naive_bayes_by_hand():
    fitted = RankNaiveBayes().fit([[1], [2], [3], [2.5], [5], [9]], list("aaabbb"))
    # 3 has rank 3 among the first class, and falls between ranks 1 and 2 of the second.
    densities = stats.norm.pdf(stats.norm.ppf([3 / 4, 1.5 / 4]))
    assert fitted.predict_proba([[3]])[0] == pytest.approx(densities / densities.sum())


def test_the_class_is_the_rounded_expected_value():
    assert expected_grade([[0.45, 0.1, 0.05, 0.4], [0, 0.5, 0.5, 0]]).tolist() == [1, 2]
    features, grades = rois()
    fitted = RankNaiveBayes().fit(features, grades)
    posteriors = fitted.predict_proba(features)
    assert np.array_equal(fitted.predict(features), np.rint(posteriors @ np.arange(4)))
    assert not np.array_equal(fitted.predict(features), posteriors.argmax(axis=1))


def awkward():
    """Tied values, a constant, a repeat, a feature of one row alone, and a class of one."""
    features, grades = rois((14, 30, 3, 1))
    lone = np.arange(len(grades)) == 7
    return np.c_[features.round(), np.full(len(grades), 0.1), features.round()[:, 0], lone], grades


@pytest.mark.parametrize("data", [rois(), awkward(), rois((4, 4), features=12)])
@pytest.mark.parametrize(
    "estimator", [MahalanobisBayes(12), RankNaiveBayes(), LinearDiscriminant()], ids=repr
)
def test_leave_one_out_equals_refitting(estimator, data):
    features, grades = data
    expected = np.zeros((len(grades), grades.max() + 1))
    for row in range(len(grades)):
        fitted = clone(estimator).fit(np.delete(features, row, 0), np.delete(grades, row))
        expected[row, fitted.classes_] = fitted.votes(features[[row]])
    assert estimator.leave_one_out(features, grades) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_units_do_not_matter(name):
    features, grades = rois()
    rescaled = features * [1e-9, 1, 1e12, 1e3, 1e-3]
    expected = CLASSIFIERS[name]().fit(features, grades).predict_proba(features)
    found = CLASSIFIERS[name]().fit(rescaled, grades).predict_proba(rescaled)
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_rule_survives_an_npz_file(name, tmp_path):
    features, grades = rois()
    fitted = CLASSIFIERS[name]().fit(features, np.array(list("abcd"), object)[grades])
    np.savez(tmp_path / "rule.npz", allow_pickle=False, **fitted.rule_.to_arrays("x."))
    with np.load(tmp_path / "rule.npz") as arrays:
        rule = RULES[name].from_arrays(arrays, "x.")
        with pytest.raises(ModelError, match="incomplete"):
            RULES[name].from_arrays(arrays, "y.")
    assert rule.classes.tolist() == list("abcd")
    assert np.array_equal(rule.votes(features), fitted.votes(features))


def test_stored_rules_need_neither_scikit_learn_nor_scipy():
    code = (
        "import sys, senometry.density.rules, senometry.lesion.subspace;"
        "assert not {'sklearn', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_search_finds_the_subset_with_the_largest_trace():
    features, grades = rois(features=8)

    def trace(columns):
        chosen = features[:, columns]
        within = sum(np.cov(chosen[grades == g].T) * (sum(grades == g) - 1) for g in range(4))
        return np.trace(np.linalg.solve(within, np.cov(chosen.T) * (len(grades) - 1) - within))

    best = max(itertools.combinations(range(8), 3), key=trace)
    selector = FisherSelector(3).fit(features, grades)
    assert selector.subset_ == best
    assert selector.separation_ == pytest.approx(trace(best))
    assert np.array_equal(selector.transform(features), features[:, best])


def test_the_search_finds_a_pair_that_is_useless_alone():
    random = np.random.default_rng(0)
    grades = np.arange(400) % 4
    features = random.normal(size=(400, 36))
    features[:, 3] += grades
    features[:, 30] *= 100
    features[:, 35] = features[:, 30] + 5 * grades + random.normal(size=400)
    features[:, 0], features[:, 1] = 7, features[:, 3]
    criterion = FisherCriterion(features, grades)
    assert criterion.best(2) == (30, 35)
    assert {30, 35} < set(criterion.best(4))
    assert criterion.grow((30, 35), 3)[2] in (1, 3)
    with pytest.raises(ValueError, match="too many"):
        criterion.best(18)
