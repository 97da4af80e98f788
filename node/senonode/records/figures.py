"""The counts behind the quality page. They name no patient."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.records.selection import DAY, REVIEWED, VIEWS, Condition
from senonode.records.tables import Delivery, Study

TURNAROUND_STUDIES = 2000


@dataclass
class Tally:
    """``categories`` are the machine's, so that reviewing does not move the mix."""

    studies: int = 0
    skipped: int = 0
    failed: int = 0
    categories: Counter[str] = field(default_factory=Counter)


@dataclass
class Tallies:
    total: Tally = field(default_factory=Tally)
    by_month: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    by_scanner: dict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))


def tallies(session: Session, *chosen: Condition) -> Tallies:
    month = sa.func.substr(sa.cast(DAY, sa.Text), 1, 7).label("month")
    count = sa.func.count()
    rows = session.execute(
        sa.select(month, Study.scanner, Study.category, count)
        .add_columns(count.filter(VIEWS["skipped"]), count.filter(VIEWS["failed"]))
        .where(*chosen)
        .group_by("month", Study.scanner, Study.category)
    )
    found = Tallies()
    for name, scanner, category, studies, skipped, failed in rows:
        for tally in (found.total, found.by_month[name], found.by_scanner[scanner]):
            tally.studies += studies
            tally.skipped += skipped
            tally.failed += failed
            if category:
                tally.categories[category] += studies
    return found


def reasons(session: Session, *chosen: Condition) -> list[tuple[int, str, str]]:
    """Count, state and reason of the studies without a result, the commonest first."""
    found = [
        (count, state, reason or "")
        for state in ("skipped", "failed")
        for count, reason in session.execute(
            sa.select(sa.func.count(), sa.func.min(Study.reason))
            .where(Study.state == state, *chosen)
            .group_by(Study.reason_code)
        )
    ]
    return sorted(found, key=lambda row: -row[0])


def turnarounds(session: Session, *chosen: Condition) -> list[float]:
    """Seconds from first image to first delivered report, of the newest live studies, sorted."""
    delivered = sa.select(sa.func.min(Delivery.delivered_at)).where(Delivery.study_id == Study.id)
    rows = session.execute(
        sa.select(Study.received_at, delivered.scalar_subquery())
        .where(~Study.backfilled, Study.state != "skipped", *chosen)
        .order_by(DAY.desc(), Study.id.desc())
        .limit(TURNAROUND_STUDIES)
    )
    return sorted(max(0, (end - start).total_seconds()) for start, end in rows if end)


def agreement(session: Session, *chosen: Condition) -> Counter[tuple[str, str]]:
    """How often each (reader's, machine's) pair of categories or impressions occurs.

    A decision on images that have changed since is left out.
    """
    pairs: Counter[tuple[str, str]] = Counter()
    columns = (Study.reader_category, Study.category, Study.reader_impression, Study.band)
    rows = session.execute(
        sa.select(sa.func.count(), *columns)
        .where(REVIEWED, ~Study.review_outdated, *chosen)
        .group_by(*columns)
    )
    for count, *readings in rows:
        for reader, machine in (readings[:2], readings[2:]):
            if reader:
                pairs[reader, machine or "no outline"] += count
    return pairs
