"""Simulate the drift test: how often it cries wolf, and how soon it finds a real shift.

``python -m benchmarks.drift``. Half of the simulated women are dense, and a tenth are d.
"""

import random
from bisect import bisect
from statistics import NormalDist, median
from typing import Any

from senometry.results import CATEGORIES, Category
from senonode.programme.drift import REACH, find_shift

_CUTS = [NormalDist().inv_cdf(share) for share in (0.1, 0.5, 0.9)]
_YEAR, _WEEK, _LOOK_EVERY, _RUNS = 10_000, 200, 10, 200
_chance = random.Random(1)


def _studies(count: int, dense: float, weekly_spread: float = 0) -> list[Category]:
    series: list[Category] = []
    while len(series) < count:
        mean = NormalDist().inv_cdf(_chance.gauss(dense, weekly_spread))
        series += [CATEGORIES[bisect(_CUTS, _chance.gauss(mean, 1))] for _ in range(_WEEK)]
    return series


def _first_alarm(new: list[Category], past: list[Category]) -> int | None:
    """After how many of the new studies the flag first goes up."""
    # The letters of a string are counted many times quicker than those of a list.
    series: Any = "".join(new + past)
    for seen in range(_LOOK_EVERY, len(new) + 1, _LOOK_EVERY):
        newest = len(new) - seen
        if find_shift(series[newest : newest + REACH]):
            return seen
    return None


if __name__ == "__main__":
    for spread in (0, 0.03):
        years = [(_studies(_YEAR, 0.5, spread), _studies(REACH, 0.5, spread)) for _ in range(_RUNS)]
        false = sum(_first_alarm(*year) is not None for year in years)
        print(f"no shift, weekly spread {spread:.0%}: flagged in {false} of {_RUNS} years")
    for dense in (0.6, 0.65, 0.7, 0.8):
        alarms = [_first_alarm(_studies(1000, dense), _studies(REACH, 0.5)) for _ in range(_RUNS)]
        found = [alarm for alarm in alarms if alarm]
        print(
            f"50% to {dense:.0%} dense: found in {len(found)} of {_RUNS}, after {median(found):.0f}"
        )
