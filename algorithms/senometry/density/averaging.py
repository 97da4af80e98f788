"""Average the views of a study (section 2.5.4, extended to studies with extra or missing views)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from typing import Literal

import numpy as np

from senometry.arrays import Floats
from senometry.density.ordinal import CutPoints, density_of
from senometry.results import Density, DensityResult, Provenance, ViewReading

CLEAR_DIFFERENCE = 0.75
"""Breasts whose scores are this far apart, in different categories, clearly differ."""
BORDERLINE = 0.15
"""A score this near to 2.5 or 3.5 is borderline."""


def view_weights(views: Sequence[tuple[str, str]]) -> Floats:
    """A weight for each (laterality, view), so that repeats do not outvote the rest.

    The breasts count equally, then the view types within a breast, then the repeats of a type.
    """
    repeats = Counter(views)
    types = Counter(side for side, _ in repeats)
    return np.array([1 / (len(types) * types[side] * repeats[side, kind]) for side, kind in views])


def combine(
    views: Sequence[ViewReading], cut_points: CutPoints | None, provenance: Provenance
) -> DensityResult:
    """One result from a study's views, whatever their order. ``ValueError`` if there are none.

    With ``cut_points`` the raw scores are averaged; without, the probabilities, as in the paper.
    Where the breasts clearly differ, the denser one decides, as in BI-RADS.
    """
    if not views:
        raise ValueError("a study needs at least one view")
    # Rounding depends on the order of a sum.
    views = sorted(views, key=lambda v: (v.laterality, v.view, v.raw_score, astuple(v.density)))

    sides = {
        side: _average([view for view in views if view.laterality == side], cut_points)
        for side in {view.laterality for view in views}
    }
    by_score = sorted(sides.values(), key=lambda side: side[0].score)
    (fattier, _), (denser, _) = by_score[0], by_score[-1]
    disagree = (
        denser.score - fattier.score >= CLEAR_DIFFERENCE and denser.category != fattier.category
    )
    density, raw_score = by_score[-1] if disagree else _average(views, cut_points)
    return DensityResult(
        density=density,
        left=sides["L"][0] if "L" in sides else None,
        right=sides["R"][0] if "R" in sides else None,
        raw_score=raw_score,
        borderline=_borderline(density.score),
        sides_disagree=disagree,
        provenance=provenance,
    )


def _average(views: Sequence[ViewReading], cut_points: CutPoints | None) -> tuple[Density, float]:
    weights = view_weights([(view.laterality, view.view) for view in views])
    raw_score = float(weights @ [view.raw_score for view in views])
    if cut_points is not None:
        return cut_points.density(raw_score), raw_score
    return density_of(weights @ np.array([v.density.probabilities for v in views])), raw_score


def _borderline(score: float) -> Literal["b/c", "c/d"] | None:
    if abs(score - 2.5) <= BORDERLINE:
        return "b/c"
    return "c/d" if abs(score - 3.5) <= BORDERLINE else None
