"""The audit trail. It names studies by their number, and never holds a patient's name or id."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import groupby

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from senonode.records.base import Base, now
from senonode.records.database import Database
from senonode.records.tables import Study

_users = sa.table("users", sa.column("name"), sa.column("full_name"), sa.column("role"))


class AuditEvent(Base):
    """Who sent, saw, changed or received what."""

    __tablename__ = "audit"

    id: Mapped[int] = mapped_column(primary_key=True)
    at: Mapped[datetime] = mapped_column(default=now)
    actor: Mapped[str]
    full_name: Mapped[str | None]
    """Of a console user at that time, as is ``role``. Both are filled in by themselves."""
    role: Mapped[str | None]
    action: Mapped[str]
    study_id: Mapped[int | None] = mapped_column(sa.ForeignKey("studies.id"), index=True)
    detail: Mapped[str] = mapped_column(default="")


class Disclosure(Base):
    """A run of consecutive study numbers whose records an event returned.

    An export of a whole archive thus takes a few rows, and not one for each study.
    """

    __tablename__ = "disclosures"

    event_id: Mapped[int] = mapped_column(sa.ForeignKey("audit.id"), primary_key=True)
    first: Mapped[int] = mapped_column(primary_key=True)
    last: Mapped[int]


@sa.event.listens_for(AuditEvent, "before_insert")
def _name_the_user(_mapper: object, connection: sa.Connection, event: AuditEvent) -> None:
    # A sender or a destination may have a user's name.
    if event.action not in ("sent", "received"):
        query = sa.select(_users.c.full_name, _users.c.role).where(_users.c.name == event.actor)
        if user := connection.execute(query).first():
            event.full_name, event.role = user


def record_access(
    database: Database,
    actor: str,
    action: str,
    study_ids: Iterable[int] = (),
    *,
    study_id: int | None = None,
    detail: str = "",
) -> int:
    """Record whose records an answer holds, before it is given. Returns the event's id.

    ``study_id`` is the one study that the event is about, if there is such a one.
    """
    event = AuditEvent(actor=actor, action=action, study_id=study_id, detail=detail)
    with database.write() as session:
        session.add(event)
        session.flush()
        _disclose(session, event.id, study_ids)
    return event.id


def extend_access(database: Database, event_id: int, study_ids: Iterable[int]) -> None:
    """Add further studies to an answer that is given piece by piece, before each piece."""
    with database.write() as session:
        _disclose(session, event_id, study_ids)


def entries(
    session: Session, study_ids: Collection[int] | None = None, actor: str | None = None
) -> Iterator[dict[str, object]]:
    """The trail as plain values, oldest first.

    With ``study_ids``, only the events about those studies and the lists and exports that held
    any of them. An entry's ``studies`` are those whose records it returned, among those asked for.
    """
    query = (
        sa.select(AuditEvent, Study.uid, Disclosure.first, Disclosure.last)
        .select_from(AuditEvent)
        .outerjoin(Study)
        .order_by(AuditEvent.id, Disclosure.first)
    )
    if study_ids is None:
        query = query.outerjoin(Disclosure)
    else:
        held = sa.or_(
            *(sa.literal(each).between(Disclosure.first, Disclosure.last) for each in study_ids)
        )
        disclosing = AuditEvent.id.in_(sa.select(Disclosure.event_id).where(held).correlate(None))
        query = query.outerjoin(Disclosure, (Disclosure.event_id == AuditEvent.id) & held)
        query = query.where(AuditEvent.study_id.in_(study_ids) | disclosing)
    if actor is not None:
        query = query.where(sa.func.lower(AuditEvent.actor) == actor.strip().lower())
    rows = session.execute(query.execution_options(yield_per=1000))
    for (event, uid), runs in groupby(rows, lambda row: (row.AuditEvent, row.uid)):
        returned = [n for run in runs if run.first for n in range(run.first, run.last + 1)]
        yield {
            "at": event.at.isoformat(),
            "actor": event.actor,
            "full_name": event.full_name,
            "role": event.role,
            "action": event.action,
            "study": event.study_id,
            "study_instance_uid": uid,
            "studies": [n for n in returned if study_ids is None or n in study_ids],
            "detail": event.detail,
        }


def _disclose(session: Session, event_id: int, study_ids: Iterable[int]) -> None:
    runs = [{"event_id": event_id, "first": a, "last": b} for a, b in runs_of(study_ids)]
    if runs:
        session.connection().execute(sa.insert(Disclosure), runs)


def runs_of(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    """The first and the last of each run of consecutive numbers, in order."""
    present = set(numbers)
    firsts = sorted(number for number in present if number - 1 not in present)
    lasts = sorted(number for number in present if number + 1 not in present)
    return zip(firsts, lasts, strict=True)
