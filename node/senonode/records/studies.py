"""The queue of studies: what is due, finding one, and taking up failures again."""

from collections.abc import Iterable
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.errors import SetupError
from senonode.records.base import now
from senonode.records.tables import Image, Study

_CLOCK_SLACK = timedelta(seconds=5)
"""A study that came later than now and this has seen the clock set back. It is due at once."""

_due = (
    sa.select(Study.id)
    .where(Study.backfilled == sa.bindparam("backfilled"), Study.due_at.is_not(None))
    .where((Study.due_at <= sa.bindparam("now")) | (Study.last_received_at > sa.bindparam("soon")))
    .order_by(Study.due_at)
    .limit(sa.bindparam("limit"))
)


def due(session: Session, limit: int) -> list[int]:
    """The ids of the studies to analyse next: live work first, then the archive's."""
    ids: list[int] = []
    times = {"now": now(), "soon": now() + _CLOCK_SLACK}
    for backfilled in (False, True):
        if len(ids) < limit:
            ids += session.scalars(
                _due, {"backfilled": backfilled, "limit": limit - len(ids), **times}
            )
    return ids


def is_due(study: Study) -> bool:
    """Whether ``due`` would give this study."""
    if study.due_at is None:
        return False
    return study.due_at <= now() or study.last_received_at > now() + _CLOCK_SLACK


def is_outage(error: Exception) -> bool:
    """Whether an error is the disk's or the database's, and no fault of the study in hand."""
    return isinstance(error, OSError | sa.exc.OperationalError | sa.exc.TimeoutError)


def lock(session: Session, study_id: int) -> Study:
    """Read a study, and keep other writers off it until the transaction ends."""
    return session.get_one(Study, study_id, with_for_update=True, populate_existing=True)


def lock_all(session: Session, study_ids: Iterable[int]) -> None:
    """Lock several studies, always in one order. Whoever changes their deliveries does so first."""
    chosen = sa.select(Study.id).where(Study.id.in_(study_ids)).order_by(Study.id)
    session.execute(chosen.with_for_update())


def find(session: Session, name: str) -> Study:
    """The one study with this number, UID or accession number. Raises SetupError."""
    name = name.strip()
    named = (Study.uid == name) | (Study.accession_number == name)
    if name.isdecimal() and int(name) < 2**31:
        named |= Study.id == int(name)
    query = sa.select(Study).where(named, Study.state != "erased").order_by(Study.id).limit(10)
    found = session.scalars(query).all() if name else []
    if not found:
        raise SetupError("There is no study with that number, UID or accession number.")
    if len(found) > 1:
        uids = ", ".join(study.uid for study in found)
        raise SetupError(f"That could mean several studies. Give one of their UIDs: {uids}.")
    return found[0]


def retry(session: Session, *chosen: sa.ColumnElement[bool]) -> int:
    """Analyse again the chosen studies that failed in whole or in part, where that can help."""
    has_files = Study.images.any(sa.and_(Image.eligible, Image.file.is_not(None)))
    studies = session.scalars(
        sa.select(Study)
        .where(sa.or_(Study.state == "failed", Study.failed_images > 0), *chosen)
        .where(has_files | Study.in_doubt | (Study.reason_code == "no-destination"))
        .with_for_update()
    ).all()
    for study in studies:
        study.release = study.release or study.reason_code == "no-destination"
        study.schedule(now())
    return len(studies)
