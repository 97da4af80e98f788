"""The destinations' names in the records, which the settings may since have changed."""

from collections.abc import Collection
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from senonode.config import Settings
from senonode.errors import SetupError
from senonode.records.base import Base, now
from senonode.records.selection import UNDELIVERED
from senonode.records.tables import Delivery, Executor, Result, Study


class ServedDestination(Base):
    """A destination of the node that started last. Commands do not see that node's flags."""

    __tablename__ = "served_destinations"

    name: Mapped[str] = mapped_column(primary_key=True)


def record_served(session: Session, names: Collection[str]) -> None:
    """Record the destinations of a node that starts."""
    session.execute(sa.delete(ServedDestination).where(ServedDestination.name.not_in(names)))
    # Several nodes may start at once.
    insert = sa.text("INSERT INTO served_destinations VALUES (:name) ON CONFLICT DO NOTHING")
    for name in sorted(names):
        session.execute(insert, {"name": name})


def known_names(session: Session, settings: Settings) -> list[str]:
    """The destinations that something is sent to now, or will be once a node starts."""
    names = list(settings.routes)
    recent = Executor.seen_at > now() - timedelta(seconds=settings.failover_seconds)
    if not names or session.scalar(sa.select(sa.exists().where(recent))):
        names += session.scalars(sa.select(ServedDestination.name))
    return list(dict.fromkeys(names))


def stranded(session: Session, known: Collection[str]) -> dict[str, int]:
    """How many undelivered parcels each destination has that is no longer known."""
    counts = sa.select(Delivery.destination, sa.func.count()).group_by(Delivery.destination)
    rows = session.execute(counts.where(UNDELIVERED, Delivery.destination.not_in(known)))
    return dict(rows.all())


def way_out(name: str) -> str:
    """Why a stranded destination's parcels do not go, and what to do about it."""
    return (
        f"The settings have no destination named {name}. If it has a new name, run "
        f"`senonode retry --destination {name} --to NEW`. If it is gone, use --drop for --to."
    )


def rename(session: Session, settings: Settings, old: str, new: str) -> None:
    """Give all that was sent or is owed to ``old`` to ``new``, so that corrections follow too."""
    if new not in known_names(session, settings):
        raise SetupError(f"The settings have no destination named {new}.")
    _check_stranded(session, settings, old)
    theirs = Delivery.destination == old
    is_message = session.scalar(sa.select(Delivery.report_id.is_(None)).where(theirs).limit(1))
    if new in settings.routes and bool(is_message) == settings.routes[new].takes_objects:
        raise SetupError(f"One of {old} and {new} takes HL7 messages and the other DICOM objects.")
    # What was withdrawn while the name was unknown has not been withdrawn there yet.
    holds = sa.exists().where(theirs, Delivery.study_id == Study.id, Delivery.offered)
    void = (Study.state == "withdrawn") | Study.alarmed_by.is_not(None)
    for study in session.scalars(sa.select(Study).where(holds, void).with_for_update()):
        study.release = True
        study.schedule(now())
    # As failures, those that a newer result under the new name has overtaken are not retried.
    session.execute(sa.update(Delivery).where(theirs, UNDELIVERED).values(state="failed"))
    session.execute(sa.update(Delivery).where(theirs).values(destination=new))
    for result in session.scalars(sa.select(Result).where(_withheld_from(old))):
        result.withheld = {new if to == old else to: rule for to, rule in result.withheld.items()}


def drop(session: Session, settings: Settings, name: str) -> int:
    """Cancel what is owed to a destination that is gone. Returns how many parcels that was."""
    _check_stranded(session, settings, name)
    owed = sa.update(Delivery).where(Delivery.destination == name, UNDELIVERED)
    return len(session.scalars(owed.values(state="superseded").returning(Delivery.id)).all())


def _check_stranded(session: Session, settings: Settings, name: str) -> None:
    if name in known_names(session, settings):
        raise SetupError(
            f"{name} is still a destination. Change the settings, and stop or restart the node."
        )
    had = sa.exists().where(Delivery.destination == name) | sa.exists().where(_withheld_from(name))
    if not session.scalar(sa.select(had)):
        raise SetupError(f"The records know no destination named {name}.")


def _withheld_from(name: str) -> sa.ColumnElement[bool]:
    rule: sa.ColumnElement[str] = Result.withheld[name].as_string()
    return rule.is_not(None)
