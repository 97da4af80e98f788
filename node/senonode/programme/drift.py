"""Whether a scanner's mix of density categories has shifted beyond chance.

Each machine is compared with its own past, because machines serve different women, and its
synthetic views apart from its conventional ones. The test is looked at after every study for years,
so a single look must almost never fire: it takes both a tiny p-value and a shift that matters.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from typing import NamedTuple, get_args

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senometry.results import CATEGORIES, Category
from senonode.records.selection import units
from senonode.records.tables import MammogramKind, Study

WINDOWS = (50, 150, 500)
"""How many of the newest studies are tested: few find a gross shift soon, many a subtle one."""
REACH = 3000
"""A window is compared with the rest of this many newest studies."""
LEAST_BASELINE = 100
LEAST_SHIFT = 0.10
LEVEL = 1e-7
_IDLE = timedelta(days=90)


class DriftSeries(NamedTuple):
    """The studies that are compared with each other: one machine's, of one kind of mammogram."""

    scanner: str
    unit: str
    kind: MammogramKind


@dataclass(frozen=True)
class Shift:
    """A change in the share of studies that are category ``lowest`` or denser."""

    lowest: Category
    recent_studies: int
    recent_share: float
    baseline_studies: int
    baseline_share: float
    p_value: float


@dataclass(frozen=True)
class Drift:
    """The test's outcome for one series."""

    studies: int
    """How many the test had, all under the scanner's current model and calibration."""
    idle: bool
    """The scanner has gone out of use, and is no longer tested."""
    shift: Shift | None

    @property
    def testable(self) -> bool:
        """Whether there were enough studies to test."""
        return self.studies >= WINDOWS[0] + LEAST_BASELINE


def drifts(session: Session) -> dict[DriftSeries, Drift]:
    """The test's outcome for each series. It reads at most ``REACH`` index entries of each."""
    newest: dict[DriftSeries, date] = {}
    read: dict[DriftSeries, list[Category]] = {}
    connection = session.connection()
    for unit, kind in product(units(session), get_args(MammogramKind)):
        series = DriftSeries(unit.scanner, unit.unit, kind)
        values = series._asdict() | {"today": date.today()}
        if last := connection.execute(_NEWEST, values).first():
            newest[series] = last.study_date
            values |= {"model": last.density_model, "calibration": last.density_calibration}
            read[series] = list(connection.scalars(_ALIKE, values))
    found = {}
    for series, categories in read.items():
        idle = max(newest.values()) - newest[series] > _IDLE
        found[series] = Drift(len(categories), idle, None if idle else find_shift(categories))
    return found


def find_shift(categories: Sequence[Category]) -> Shift | None:
    """The clearest shift in a series of categories, newest first, if there is one."""
    shifts = []
    totals = _at_least(categories)
    for window in WINDOWS:
        rest = len(categories) - window
        if rest < LEAST_BASELINE:
            break
        for lowest, hits in _at_least(categories[:window]).items():
            recent, baseline = hits / window, (totals[lowest] - hits) / rest
            if abs(recent - baseline) >= LEAST_SHIFT:
                p_value = fisher(hits, window, totals[lowest], len(categories))
                shifts.append(Shift(lowest, window, recent, rest, baseline, p_value))
    return min((s for s in shifts if s.p_value < LEVEL), key=lambda s: s.p_value, default=None)


def fisher(hits: int, drawn: int, all_hits: int, total: int) -> float:
    """Fisher's exact test, two-sided as twice the smaller tail."""
    possible = range(max(0, drawn + all_hits - total), min(drawn, all_hits) + 1)
    chances = [
        math.exp(
            _log_choose(all_hits, k)
            + _log_choose(total - all_hits, drawn - k)
            - _log_choose(total, drawn)
        )
        for k in possible
    ]
    place = possible.index(hits)
    return min(1.0, 2 * sum(chances[: place + 1]), 2 * sum(chances[place:]))


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _at_least(categories: Sequence[Category]) -> dict[Category, int]:
    counts = [categories.count(each) for each in CATEGORIES]
    return {each: sum(counts[place:]) for place, each in enumerate(CATEGORIES) if place}


# By study date, so that the order in which an archive was backfilled does not matter.
_SERIES = (
    sa.select(
        Study.category, Study.study_date, Study.id, Study.density_model, Study.density_calibration
    )
    .where(Study.scanner == sa.bindparam("scanner"), Study.unit == sa.bindparam("unit"))
    .where(Study.mammogram_kind == sa.bindparam("kind"), Study.category.is_not(None))
    .where(Study.study_date <= sa.bindparam("today"))
    .order_by(Study.study_date.desc(), Study.id.desc())
)
_NEWEST = _SERIES.limit(1)
_reached = _SERIES.limit(REACH).subquery()
# A new model or calibration changes the mix on purpose, and so starts a new baseline.
_ALIKE = (
    sa.select(_reached.c.category)
    .where(_reached.c.density_model == sa.bindparam("model"))
    .where(_reached.c.density_calibration.is_not_distinct_from(sa.bindparam("calibration")))
    .order_by(_reached.c.study_date.desc(), _reached.c.id.desc())
)
