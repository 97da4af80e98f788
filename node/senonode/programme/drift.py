"""Whether a scanner's mix of density categories has shifted beyond chance.

A scanner is compared with its own past, because scanners serve different women. The test is
looked at after every study for years, so a single look must almost never fire: it takes both a
tiny p-value and a shift that matters.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senometry.results import CATEGORIES, Category
from senonode.records.selection import scanners
from senonode.records.tables import Study

WINDOWS = (50, 150, 500)
"""How many of the newest studies are tested: few find a gross shift soon, many a subtle one."""
REACH = 3000
"""A window is compared with the rest of this many newest studies."""
LEAST_BASELINE = 100
LEAST_SHIFT = 0.10
LEVEL = 1e-7
_IDLE = timedelta(days=90)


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
    studies: int
    """How many the test had, all under the scanner's current model and calibration."""
    idle: bool
    """The scanner has gone out of use, and is no longer tested."""
    shift: Shift | None

    @property
    def testable(self) -> bool:
        return self.studies >= WINDOWS[0] + LEAST_BASELINE


def shifted_scanners(session: Session) -> dict[str, bool]:
    """For each scanner with density results, whether it is flagged."""
    return {scanner: drift.shift is not None for scanner, drift in drifts(session).items()}


def drifts(session: Session) -> dict[str, Drift]:
    """The test's outcome by scanner. It reads at most ``REACH`` index entries of each."""
    newest: dict[str, date] = {}
    series: dict[str, list[Category]] = {}
    for scanner in scanners(session):
        rows = session.connection().execute(_NEWEST, {"scanner": scanner, "today": date.today()})
        last = rows.first()
        if last is not None:
            newest[scanner] = last.study_date
            alike = {"model": last.density_model, "calibration": last.density_calibration}
            values = {"scanner": scanner, "today": date.today(), **alike}
            series[scanner] = list(filter(None, session.connection().scalars(_ALIKE, values)))
    found = {}
    for scanner, categories in series.items():
        idle = max(newest.values()) - newest[scanner] > _IDLE
        found[scanner] = Drift(len(categories), idle, None if idle else find_shift(categories))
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
    sa.select(Study.category)
    .where(Study.scanner == sa.bindparam("scanner"), Study.study_date <= sa.bindparam("today"))
    .where(Study.category.is_not(None))
    .order_by(Study.study_date.desc(), Study.id.desc())
)
_NEWEST = _SERIES.add_columns(
    Study.study_date, Study.density_model, Study.density_calibration
).limit(1)
# A new model or calibration changes the mix on purpose, and so starts a new baseline.
_ALIKE = _SERIES.where(
    Study.density_model == sa.bindparam("model"),
    Study.density_calibration.is_not_distinct_from(sa.bindparam("calibration")),
).limit(REACH)
