"""The state of the queues, for ``senonode status`` and the metrics. It names no patient."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from senonode.config import Settings
from senonode.records import destinations
from senonode.records.base import now
from senonode.records.refusals import SHOWN_FOR, Refusal, Refused
from senonode.records.tables import Delivery, Executor, Image, Study

_listed = Study.state != "erased"
_wants_review = _listed & Study.review_outdated


class DestinationQueue(BaseModel):
    """One destination's deliveries, by state."""

    destination: str
    known: bool = True
    """False if the settings no longer name it."""
    pending: int = 0
    failed: int = 0
    delivered: int = 0
    oldest_pending_at: datetime | None = None


class ReasonCount(BaseModel):
    """The images that were skipped for one reason."""

    code: str
    reason: str
    images: int


class WithheldCount(BaseModel):
    """The studies whose result was kept from a destination for one reason."""

    reason: str
    studies: int


class RefusalCount(BaseModel):
    """How often a sender was turned away for one cause lately."""

    refused: Refused
    sender: str
    address: str
    cause: str
    times: int
    last_at: datetime


class Problem(BaseModel):
    """Something that wants a person's attention."""

    study: int | None
    what: str
    reason: str


class Queues(BaseModel):
    """The counts that the metrics show too."""

    running: int
    studies: dict[str, int]
    images: dict[str, int]
    review_outdated: int
    """Signed studies that want review again, after a new finding or a correction."""
    oldest_due_at: datetime | None
    destinations: list[DestinationQueue]


class Status(Queues):
    """All that ``senonode status`` shows."""

    withheld: list[WithheldCount]
    skips: list[ReasonCount]
    refusals: list[RefusalCount]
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


def queues(session: Session, settings: Settings) -> Queues:
    """Count the studies, the images and the deliveries."""
    count = sa.func.count()
    studies = sa.select(Study.state, count).where(_listed).group_by(Study.state)
    images = sa.select(Image.status, count).group_by(Image.status)
    live_and_due = Study.backfilled == sa.false(), Study.due_at <= now()
    return Queues(
        running=running(session, timedelta(seconds=settings.failover_seconds)),
        studies=dict(session.execute(studies).all()),
        images=dict(session.execute(images).all()),
        review_outdated=session.execute(sa.select(count).where(_wants_review)).scalar_one(),
        oldest_due_at=session.scalar(sa.select(sa.func.min(Study.due_at)).where(*live_and_due)),
        destinations=_destination_queues(session, destinations.known_names(session, settings)),
    )


def status(session: Session, settings: Settings, limit: int) -> Status:
    """The queues, what was skipped, withheld or refused, and ``limit`` problems of each kind."""
    count = sa.func.count()
    counted = queues(session, settings)
    skips = session.execute(
        sa.select(Image.reason_code, sa.func.min(Image.reason), count)
        .where(Image.status == "skipped")
        .group_by(Image.reason_code)
        .order_by(count.desc())
    )
    withheld = session.execute(
        sa.select(Study.withheld, count)
        .where(_listed, Study.withheld.is_not(None))
        .group_by(Study.withheld)
        .order_by(count.desc())
    )
    lately = sa.select(Refusal).where(Refusal.last_at > now() - SHOWN_FOR)
    refusals = session.scalars(lately.order_by(Refusal.last_at.desc()).limit(limit))
    known = [queue.destination for queue in counted.destinations if queue.known]
    return Status(
        **dict(counted),
        withheld=[WithheldCount(reason=reason or "", studies=n) for reason, n in withheld],
        skips=[ReasonCount(code=c or "", reason=_told(c, r), images=n) for c, r, n in skips],
        refusals=[RefusalCount.model_validate(each, from_attributes=True) for each in refusals],
        problems=[*_study_problems(session, limit), *_delivery_problems(session, known, limit)],
    )


def _told(code: str | None, reason: str | None) -> str:
    """An operator's reason for a withdrawal is free text, which may name the patient."""
    return "An operator withdrew the study." if code == "withdrawn" else reason or ""


def _destination_queues(session: Session, known: list[str]) -> list[DestinationQueue]:
    by_name = {name: DestinationQueue(destination=name) for name in known}
    groups = sa.select(Delivery.state, Delivery.destination, sa.func.count())
    for state, name, number in session.execute(
        groups.group_by(Delivery.state, Delivery.destination)
    ):
        if state != "superseded":
            queue = by_name.setdefault(name, DestinationQueue(destination=name, known=False))
            setattr(queue, state, number)
    oldest = sa.select(Delivery.destination, sa.func.min(Delivery.queued_at))
    for name, moment in session.execute(
        oldest.where(Delivery.state == "pending").group_by(Delivery.destination)
    ):
        if name in by_name:
            by_name[name].oldest_pending_at = moment
    return list(by_name.values())


def _study_problems(session: Session, limit: int) -> Iterator[Problem]:
    newest = sa.select(Study).order_by(Study.id.desc()).limit(limit)
    for study in session.scalars(newest.where(_wants_review)):
        yield Problem(
            study=study.id,
            what=f"study {study.uid} wants review",
            reason="A finding or a correction came after it was signed. Open it in the console.",
        )
    stuck = Study.state.in_(["failed", "waiting"]), Study.reason.is_not(None)
    for study in session.scalars(newest.where(*stuck)):
        what = f"study {study.uid} {study.state}"
        yield Problem(study=study.id, what=what, reason=study.reason or "")
    for study in session.scalars(newest.where(Study.state == "withdrawn")):
        reason = _told(study.reason_code, study.reason)
        yield Problem(study=study.id, what=f"study {study.uid} withdrawn", reason=reason)
    failed = sa.select(Image).where(Image.status == "failed")
    for image in session.scalars(failed.order_by(Image.id.desc()).limit(limit)):
        what = f"image {image.sop_instance_uid}"
        yield Problem(study=image.study_id, what=what, reason=image.reason or "")


def _delivery_problems(session: Session, known: list[str], limit: int) -> Iterator[Problem]:
    for name, number in destinations.stranded(session, known).items():
        what = f"{number} deliveries to {name} stranded"
        yield Problem(study=None, what=what, reason=destinations.way_out(name))
    troubled = sa.select(Delivery).where(
        Delivery.state.in_(["failed", "pending"]),
        Delivery.error.is_not(None),
        Delivery.destination.in_(known),
    )
    for each in session.scalars(troubled.order_by(Delivery.id.desc()).limit(limit)):
        what = f"{each.kind} to {each.destination} {each.state}"
        yield Problem(study=each.study_id, what=what, reason=each.error or "")
