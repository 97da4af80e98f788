"""Average the views of a study (section 2.5.4, extended to studies with extra or missing views)."""

from collections.abc import Sequence
from operator import mul
from typing import Literal

import numpy as np

from senometry.arrays import Floats
from senometry.density.ordinal import Correction, CutPoints, density_of
from senometry.results import Density, DensityResult, Provenance, ViewReading

CLEAR_DIFFERENCE = 0.75
"""Breasts whose scores are this far apart, in different categories, clearly differ."""
DOUBT_OF_DENSE = 0.25
"""A study is borderline b/c when both dense and not dense have at least this probability."""
DOUBT_OF_EXTREME = 0.4
"""It is borderline c/d when both d and not d have at least this probability."""

_DENSE = ("c", "d")


def view_weights(views: Sequence[tuple[str, str]]) -> list[float]:
    """A weight for each (laterality, view), so that repeats do not outvote the rest.

    The breasts count equally, then the view types within a breast, then the repeats of a type.
    """
    sides = [side for side, _ in set(views)]
    breasts = len(set(sides))
    return [1 / (breasts * sides.count(view[0]) * views.count(view)) for view in views]


def combine(
    views: Sequence[ViewReading],
    cut_points: CutPoints | None,
    provenance: Provenance,
    correction: Correction | None = None,
) -> DensityResult:
    """One result from a study's views, whatever their order. ``ValueError`` if there are none.

    With ``cut_points`` the raw scores are averaged; without, the probabilities, as in the paper.
    Where the breasts clearly differ, the denser one decides, as in BI-RADS.
    """
    if not views:
        raise ValueError("a study needs at least one view")
    # Rounding depends on the order of a sum.
    views = sorted(
        views,
        key=lambda v: (v.laterality, v.view, v.raw_score, v.density.probabilities, v.features),
    )
    sides = {
        side: _average([view for view in views if view.laterality == side], cut_points, correction)
        for side in {view.laterality for view in views}
    }
    by_score = sorted(sides.values(), key=lambda side: side[0].score)
    (fattier, _), (denser, _) = by_score[0], by_score[-1]
    differ = _clearly_differ(fattier, denser)
    density, raw_score = by_score[-1] if differ else _average(views, cut_points, correction)
    one_is_dense = denser.category in _DENSE and fattier.category not in _DENSE
    return DensityResult(
        density=density,
        left=sides["L"][0] if "L" in sides else None,
        right=sides["R"][0] if "R" in sides else None,
        raw_score=raw_score,
        borderline="b/c" if one_is_dense else borderline(density),
        sides_disagree=differ or one_is_dense,
        provenance=provenance,
    )


def borderline(density: Density) -> Literal["b/c", "c/d"] | None:
    """The boundary on whose other side a reader might well put this density, if any."""
    a, b, c, d = density.probabilities
    if min(a + b, c + d) >= DOUBT_OF_DENSE:
        return "b/c"
    return "c/d" if min(d, 1 - d) >= DOUBT_OF_EXTREME else None


def study_features(views: Sequence[ViewReading], result: DensityResult) -> Floats:
    """The views' features, averaged as their raw scores were for ``result``."""
    if result.left and result.right and _clearly_differ(result.left, result.right):
        denser = "L" if result.left.score > result.right.score else "R"
        views = [view for view in views if view.laterality == denser]
    return np.average([view.features for view in views], axis=0, weights=_weights(views))


def _clearly_differ(first: Density, second: Density) -> bool:
    return abs(first.score - second.score) >= CLEAR_DIFFERENCE and first.category != second.category


def _weights(views: Sequence[ViewReading]) -> list[float]:
    return view_weights([(view.laterality, view.view) for view in views])


def _average(
    views: Sequence[ViewReading], cut_points: CutPoints | None, correction: Correction | None
) -> tuple[Density, float]:
    """The density of some views together, and their raw score before any correction."""
    weights = _weights(views)
    raw_score = sum(map(mul, weights, (view.raw_score for view in views)), 0.0)
    if cut_points is None:
        return density_of(weights @ np.array([v.density.probabilities for v in views])), raw_score
    shift = 0.0
    if correction:
        shift = sum(map(mul, weights, (correction(view.features) for view in views)), 0.0)
    return cut_points.density(raw_score + shift), raw_score
