"""Cut points, and how views become one result."""

from itertools import permutations

import numpy as np
import pytest

from senometry.density import CutPoints
from senometry.density.averaging import combine, view_weights
from senometry.density.ordinal import density_of
from senometry.errors import ModelError
from senometry.results import Box, Provenance, ViewReading

CUTS = CutPoints((1.5, 2.5, 3.5), 5.0)
PROVENANCE = Provenance(model="test")


def view(name, raw_score, density=None):
    return ViewReading(
        laterality=name[0],
        view=name[1:],
        rois=(),
        breast=Box(0, 0, 1, 1),
        density=density or CUTS.density(raw_score),
        raw_score=raw_score,
    )


def study(**raw_scores):
    return combine([view(name, raw) for name, raw in raw_scores.items()], CUTS, PROVENANCE)


def test_probabilities_are_a_cumulative_logit():
    above = 1 / (1 + np.exp(-5 * (2.7 - np.array([1.5, 2.5, 3.5]))))
    assert CUTS.density(2.7).probabilities == pytest.approx(
        [1 - above[0], above[0] - above[1], above[1] - above[2], above[2]]
    )


def test_categories_and_scores_rise_with_the_raw_score_however_far_out():
    densities = [CUTS.density(raw) for raw in (-1e6, 1.4, 1.6, 2.4, 2.6, 3.4, 3.6, 1e6)]
    assert "".join(density.category for density in densities) == "aabbccdd"
    assert [density.score for density in densities] == sorted(d.score for d in densities)
    assert (densities[0].score, densities[-1].score) == (1, 4)


def test_the_category_is_the_rounded_expectation_and_not_the_most_probable():
    assert density_of(np.array([0.4, 0.1, 0.2, 0.3])).category == "b"


@pytest.mark.parametrize(
    "stored",
    [
        {"cuts": [1, 3, 2], "slope": 1},
        {"cuts": [1, 2], "slope": 1},
        {"cuts": [1, 2, 3], "slope": -1},
        {"cuts": [1, 2, "inf"], "slope": 1},
        {"cuts": [1, 2, 3]},
        None,
    ],
)
def test_damaged_cut_points_are_refused(stored):
    with pytest.raises(ModelError):
        CutPoints.parse(stored)


def test_repeats_and_missing_views_do_not_tilt_a_study():
    views = [("L", "CC"), ("L", "CC"), ("L", "CC"), ("L", "MLO"), ("R", "CC")]
    assert view_weights(views) == pytest.approx([1 / 12, 1 / 12, 1 / 12, 1 / 4, 1 / 2])


def test_the_order_of_views_changes_nothing_at_all():
    views = [view("LCC", 2.1), view("LCC", 2.3), view("LMLO", 2.7), view("RCC", 0.1 + 2.2)]
    assert len({combine(order, CUTS, PROVENANCE) for order in permutations(views)}) == 1


def test_one_dense_breast_is_always_flagged_however_sure_the_average():
    result = study(LCC=2.0, RCC=2.52)
    assert sum(result.density.probabilities[2:]) < 0.24
    assert (result.left.category, result.right.category, result.density.category) == ("b", "c", "b")
    assert (result.borderline, result.sides_disagree) == ("b/c", True)


def test_doubt_follows_the_probability_of_being_dense_and_not_the_raw_score():
    sharp, vague = CutPoints(CUTS.cuts, 12.0), CutPoints(CUTS.cuts, 3.0)
    for raw_score in (2.25, 2.75):
        views = [view("LCC", raw_score), view("RCC", raw_score)]
        assert combine(views, sharp, PROVENANCE).borderline is None
        assert combine(views, vague, PROVENANCE).borderline == "b/c"


def test_the_denser_breast_decides_when_they_clearly_differ():
    result = study(LCC=1.8, LMLO=1.8, RCC=2.8, RMLO=3.0)
    assert result.sides_disagree
    assert result.density == result.right
    assert result.raw_score == pytest.approx(2.9)


def test_one_breast_is_enough():
    result = study(RMLO=3.45)
    assert (result.left, result.borderline, result.sides_disagree) == (None, "c/d", False)
    assert study(RMLO=3.0).borderline is None
    with pytest.raises(ValueError, match="at least one view"):
        study()


def test_the_papers_classifiers_average_their_votes():
    votes = {"LCC": [0, 0.75, 0.25, 0], "LMLO": [0, 0, 0.5, 0.5]}
    views = [view(name, 0, density_of(np.array(vote))) for name, vote in votes.items()]
    density = combine(views, None, PROVENANCE).density
    assert (density.category, density.probabilities) == ("c", (0, 0.375, 0.375, 0.25))
