"""The state of the queues, for ``senonode status`` and the metrics. It names no patient."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from senonode.records.base import now
from senonode.records.tables import Delivery, Executor, Image, Study


class DestinationQueue(BaseModel):
    destination: str
    pending: int = 0
    failed: int = 0
    delivered: int = 0
    oldest_pending_at: datetime | None = None


class ReasonCount(BaseModel):
    code: str
    reason: str
    images: int


class Problem(BaseModel):
    study: int | None
    what: str
    reason: str


class Queues(BaseModel):
    running: int
    studies: dict[str, int]
    images: dict[str, int]
    oldest_due_at: datetime | None
    destinations: list[DestinationQueue]


class Status(Queues):
    skips: list[ReasonCount]
    problems: list[Problem]


def running(session: Session, heartbeat: timedelta) -> int:
    """How many ``serve`` and ``worker`` processes have been heard from within ``heartbeat``."""
    recent = sa.select(sa.func.count()).where(Executor.seen_at > now() - heartbeat)
    return session.execute(recent).scalar_one()


def has_open_work(session: Session) -> bool:
    """Whether a study waits for analysis, or a report for delivery."""
    waiting = sa.exists().where(Study.due_at.is_not(None))
    undelivered = sa.exists().where(Delivery.state == "pending")
    return bool(session.scalar(sa.select(waiting | undelivered)))


def queues(session: Session, destinations: Sequence[str], heartbeat: timedelta) -> Queues:
    count = sa.func.count()
    by_name = {name: DestinationQueue(destination=name) for name in destinations}
    groups = sa.select(Delivery.state, Delivery.destination, count)
    for state, name, number in session.execute(
        groups.group_by(Delivery.state, Delivery.destination)
    ):
        if state != "superseded":
            setattr(by_name.setdefault(name, DestinationQueue(destination=name)), state, number)
    oldest = sa.select(Delivery.destination, sa.func.min(Delivery.queued_at))
    for name, moment in session.execute(
        oldest.where(Delivery.state == "pending").group_by(Delivery.destination)
    ):
        by_name.setdefault(name, DestinationQueue(destination=name)).oldest_pending_at = moment
    studies = session.execute(sa.select(Study.state, count).group_by(Study.state))
    images = session.execute(sa.select(Image.status, count).group_by(Image.status))
    return Queues(
        running=running(session, heartbeat),
        studies={state: number for state, number in studies},  # noqa: C416
        images={status: number for status, number in images},  # noqa: C416
        oldest_due_at=session.scalar(
            sa.select(sa.func.min(Study.due_at)).where(
                Study.backfilled == sa.false(), Study.due_at <= now()
            )
        ),
        destinations=list(by_name.values()),
    )


def status(
    session: Session, destinations: Sequence[str], heartbeat: timedelta, limit: int
) -> Status:
    """The queues, the skips by reason, and the newest ``limit`` problems of each kind."""
    skips = session.execute(
        sa.select(Image.reason_code, sa.func.min(Image.reason), sa.func.count())
        .where(Image.status == "skipped")
        .group_by(Image.reason_code)
        .order_by(sa.func.count().desc())
    )
    studies = sa.select(Study).where(
        Study.state.in_(["failed", "waiting"]), Study.reason.is_not(None)
    )
    images = sa.select(Image).where(Image.status == "failed")
    deliveries = sa.select(Delivery).where(
        Delivery.state.in_(["failed", "pending"]), Delivery.error.is_not(None)
    )
    return Status(
        **dict(queues(session, destinations, heartbeat)),
        skips=[ReasonCount(code=c or "", reason=r or "", images=n) for c, r, n in skips],
        problems=[
            *(
                Problem(study=s.id, what=f"study {s.uid} {s.state}", reason=s.reason or "")
                for s in session.scalars(studies.order_by(Study.id.desc()).limit(limit))
            ),
            *(
                Problem(study=i.study_id, what=f"image {i.sop_instance_uid}", reason=i.reason or "")
                for i in session.scalars(images.order_by(Image.id.desc()).limit(limit))
            ),
            *(
                Problem(
                    study=d.study_id,
                    what=f"{d.kind} to {d.destination} {d.state}",
                    reason=d.error or "",
                )
                for d in session.scalars(deliveries.order_by(Delivery.id.desc()).limit(limit))
            ),
        ],
    )
