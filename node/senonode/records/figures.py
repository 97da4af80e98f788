"""The counts behind the quality page. They name no patient.

Each takes the dates and machines of a ``Selection``, and agrees with the export of that selection.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, assert_never

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senometry.results import band_of
from senonode.domain.topics import TOPICS, Topic
from senonode.records.base import now
from senonode.records.selection import (
    DECIDED,
    DECIDED_ON_LESIONS,
    LISTED,
    UNDELIVERED,
    Condition,
    Selection,
    Unit,
    made_by,
)
from senonode.records.tables import Delivery, DeliveryState, Study, StudyState

STUCK_AFTER = timedelta(minutes=15)
"""A delivery that has waited this long is stuck, even if no attempt has failed yet."""


@dataclass
class Tally:
    """The counts of a month, a machine or a whole period."""

    states: Counter[str] = field(default_factory=Counter)
    partly_failed: int = 0
    """Studies with a failed image whose state is not ``failed``."""
    categories: Counter[str] = field(default_factory=Counter)
    """The reader's where there is one, else the software's."""
    machine_categories: Counter[str] = field(default_factory=Counter)
    """The software's alone, which reviewing does not move."""

    @property
    def studies(self) -> int:
        """How many there are in all."""
        return self.states.total()


@dataclass
class Tallies:
    """A period's counts. Months are written ``2026-01``."""

    total: Tally = field(default_factory=Tally)
    by_month: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    by_unit: dict[Unit, Tally] = field(default_factory=lambda: defaultdict(Tally))
    undated: int = 0
    """The machines' studies that have no date. No filter on dates chooses them."""


@dataclass(frozen=True)
class NoResultCount:
    """The studies that have no result for one reason."""

    state: StudyState
    code: str
    sentences: Counter[str]
    """The wordings that the code comes with, and how often."""

    @property
    def studies(self) -> int:
        """How many there are."""
        return self.sentences.total()


@dataclass(frozen=True)
class Turnaround:
    """The seconds from live studies' first images to their first delivered reports."""

    counts: Mapping[int, int]
    """How many studies took each number of seconds, the quickest first."""

    @property
    def studies(self) -> int:
        """How many were delivered."""
        return sum(self.counts.values())

    def within(self, seconds: float) -> int:
        """How many took no longer than this."""
        return sum(studies for took, studies in self.counts.items() if took <= seconds)

    def quantile(self, share: float) -> int:
        """The shortest time within which this share of the studies was delivered."""
        left = math.ceil(share * self.studies)
        for took, studies in self.counts.items():
            left -= studies
            if left <= 0:
                return took
        raise ValueError("A share is at most 1.")


@dataclass(frozen=True)
class Stuck:
    """The studies that one destination has not got, for one reason."""

    destination: str
    state: DeliveryState
    reason: str
    studies: int
    since: datetime


def period(session: Session, months: int) -> list[str]:
    """So many months, up to that of the newest study, so that a backfilled archive shows too."""
    dated = Study.study_date <= date.today()
    last = session.scalar(sa.select(sa.func.max(Study.study_date)).where(dated)) or date.today()
    end = max(last.year * 12 + last.month, 12 + months)
    return [f"{index // 12:04}-{index % 12 + 1:02}" for index in range(end - months, end)]


def tallies(session: Session, selection: Selection) -> Tallies:
    """The studies by state and category: in all, by month and by machine."""
    # Grouping by day first follows the index, and leaves few rows to sort by month.
    kinds = (Study.category, Study.reader_category, Study.state, Study.failed_images)
    of_unit = (LISTED, Study.scanner == sa.bindparam("scanner"), Study.unit == sa.bindparam("unit"))
    days = (
        sa.select(Study.study_date, *kinds, sa.func.count().label("studies"))
        .where(*of_unit, *_dated(selection))
        .group_by(Study.study_date, *kinds)
        .subquery()
    )
    groups = (
        sa.func.substr(sa.cast(days.c.study_date, sa.Text), 1, 7).label("month"),
        *(days.c[column.key] for column in kinds),
    )
    months = sa.select(*groups, sa.cast(sa.func.sum(days.c.studies), sa.Integer)).group_by(*groups)
    undated = sa.select(sa.func.count()).where(*of_unit, Study.study_date.is_(None))
    found = Tallies()
    for unit in selection.units(session):
        found.undated += session.execute(undated, unit._asdict()).scalar_one()
        rows: Iterable[Any] = session.execute(months, unit._asdict())
        for month, machine, reader, state, failed, count in rows:
            dated = [found.by_month[month]] if month else []
            for tally in (found.total, found.by_unit[unit], *dated):
                tally.states[state] += count
                if failed and state != "failed":
                    tally.partly_failed += count
                if machine:
                    tally.machine_categories[machine] += count
                if reader or machine:
                    tally.categories[reader or machine] += count
    return found


def reasons(session: Session, selection: Selection) -> list[NoResultCount]:
    """Why studies were skipped, failed or withdrawn, the commonest reason first."""
    groups = (Study.state, Study.reason_code, Study.reason)
    found: dict[tuple[StudyState, str], Counter[str]] = defaultdict(Counter)
    for state, code, sentence, count in session.execute(
        sa.select(*groups, sa.func.count())
        .where(Study.reason_code.is_not(None), *_chosen(session, selection))
        .group_by(*groups)
    ):
        # An operator's reason for a withdrawal is free text, which may name the patient.
        wording = "An operator withdrew the study." if code == "withdrawn" else sentence
        found[state, code or ""][wording or ""] += count
    counts = [NoResultCount(state, code, sentences) for (state, code), sentences in found.items()]
    return sorted(counts, key=lambda each: (-each.studies, each.code))


def turnaround(session: Session, selection: Selection) -> Turnaround | None:
    """How long the studies took to be delivered; ``None`` if no live one was."""
    seconds = Study.turnaround_seconds
    rows = session.connection().execute(
        sa.select(seconds, sa.func.count())
        .where(seconds.is_not(None), *_chosen(session, selection))
        .group_by(seconds)
        .order_by(seconds)
    )
    counts = {took: studies for took, studies in rows if took is not None}
    return Turnaround(counts) if counts else None


def agreement(
    session: Session, selection: Selection, *also: Condition
) -> dict[Topic, Counter[tuple[str, str]]]:
    """By topic, how often each pair of the reader's and the software's answer occurs.

    Density is paired by study. Ultrasound is paired by breast: her BI-RADS category with the
    software's band, or with ``none`` where it reported no lesion. A decision of benign or malignant
    is paired with the whole study's band. Studies that want review again are left out.
    """
    found: dict[Topic, Counter[tuple[str, str]]] = {topic: Counter() for topic in TOPICS}
    for unit in selection.units(session):
        chosen = (
            *(Study.scanner == unit.scanner, Study.unit == unit.unit, *_dated(selection)),
            *(~Study.review_outdated, *also),
        )
        for topic, pairs in found.items():
            match topic:
                case "density":
                    pairs += _density_pairs(session, *chosen)
                case "lesion":
                    pairs += _lesion_pairs(session, *chosen)
                case _:
                    assert_never(topic)
    return found


def _density_pairs(session: Session, *chosen: Condition) -> Counter[tuple[str, str]]:
    pair = (Study.reader_category, Study.category)
    query = sa.select(*pair, sa.func.count()).where(DECIDED, *chosen).group_by(*pair)
    return Counter(
        {
            (reader, machine): count
            for reader, machine, count in session.execute(query)
            if reader and machine
        }
    )


def _lesion_pairs(session: Session, *chosen: Condition) -> Counter[tuple[str, str]]:
    query = sa.select(
        *(Study.reader_right, Study.right_probability),
        *(Study.reader_left, Study.left_probability),
        *(Study.reader_unknown_side, Study.unknown_side_probability),
        *(Study.reader_impression, Study.probability),
    )
    return Counter(
        (reader, "none" if probability is None else band_of(probability))
        for row in session.connection().execute(query.where(DECIDED_ON_LESIONS, *chosen))
        for reader, probability in zip(row[::2], row[1::2], strict=True)
        if reader
    )


def stuck_deliveries(session: Session) -> list[Stuck]:
    """The deliveries that were given up, were refused, or have waited long. The oldest first."""
    groups = (Delivery.destination, Delivery.state, Delivery.error)
    since = sa.func.min(Delivery.queued_at)
    rows = session.execute(
        sa.select(*groups, sa.func.count(Delivery.study_id.distinct()), since)
        .where(
            UNDELIVERED, Delivery.error.is_not(None) | (Delivery.queued_at < now() - STUCK_AFTER)
        )
        .group_by(*groups)
        .order_by(since)
    )
    return [
        Stuck(destination, state, error or "It has not been tried yet.", studies, oldest)
        for destination, state, error, studies, oldest in rows
    ]


def _dated(selection: Selection) -> list[Condition]:
    if not (selection.start or selection.end):
        return []
    return [Study.study_date.between(selection.start or date.min, selection.end or date.max)]


def _chosen(session: Session, selection: Selection) -> list[Condition]:
    """The dates and machines, in a form that the indexes of the figures answer alone."""
    # As a plain range, SQLite would take the index on the date and fetch every row.
    day = sa.func.coalesce(Study.study_date, Study.study_date)
    found: list[Condition] = []
    if selection.start or selection.end:
        found.append(day.between(selection.start or date.min, selection.end or date.max))
    if selection.scanner or selection.unit:
        found.append(made_by(selection.units(session)))
    return found
