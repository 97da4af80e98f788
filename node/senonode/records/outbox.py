"""The deliveries: what is due, what came of an attempt, cancelling, and retrying."""

import logging
import math
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased, joinedload

from senonode.logs import log
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.tables import Delivery, Result, Study

_LONGEST_PAUSE = timedelta(hours=1)

_other = aliased(Delivery)
_same_series = sa.and_(
    _other.study_id == Delivery.study_id,
    _other.destination == Delivery.destination,
    _other.topic == Delivery.topic,
    _other.kind == Delivery.kind,
)
_trusted = ~sa.exists().where(Study.id == Delivery.study_id, Study.in_doubt)
# A revision waits for its predecessor, or the older result could overwrite the newer one.
# The NOT IN keeps the planner on the index of the study rather than that of the whole backlog.
_due = (
    sa.select(Delivery)
    .where(Delivery.state == "pending", Delivery.destination == sa.bindparam("destination"))
    # Only a clock that was set back makes a delivery wait longer than the longest pause.
    .where(
        (Delivery.due_at <= sa.bindparam("now"))
        | (Delivery.attempts == 0)
        | (Delivery.due_at > sa.bindparam("too_late"))
    )
    .where(
        ~sa.exists().where(
            _same_series,
            _other.id < Delivery.id,
            _other.state.not_in(["delivered", "failed", "superseded"]),
        ),
        _trusted,
    )
    .order_by(Delivery.due_at, Delivery.id)
)
_first_due = _due.with_only_columns(Delivery.id).limit(1)
_batch = _due.options(joinedload(Delivery.report)).limit(32)


def has_due(session: Session, destination: str) -> bool:
    """Whether anything can go to a destination now."""
    return session.scalar(_first_due, _parameters(destination)) is not None


def due(session: Session, destination: str) -> list[Delivery]:
    """The next batch for a destination."""
    return list(session.scalars(_batch, _parameters(destination)))


def _parameters(destination: str) -> dict[str, object]:
    return {"destination": destination, "now": now(), "too_late": now() + _LONGEST_PAUSE}


def offer(session: Session, delivery_ids: Sequence[int]) -> None:
    """Note, before it is sent, that the destination may come to hold each of these."""
    session.execute(
        sa.update(Delivery)
        .where(Delivery.id.in_(delivery_ids), Delivery.state == "pending", _trusted)
        .values(offered=True)
    )


def may_go(session: Session, delivery_id: int) -> bool:
    """Whether an offered delivery is still to be made, and no correction has come meanwhile."""
    still = Delivery.id == delivery_id, Delivery.state == "pending", Delivery.offered, _trusted
    return session.scalar(sa.select(Delivery.id).where(*still)) is not None


def take_back_offer(session: Session, delivery_ids: Collection[int]) -> None:
    """Note that these did not reach the destination after all."""
    unsent = Delivery.id.in_(delivery_ids), Delivery.state == "pending"
    session.execute(sa.update(Delivery).where(*unsent).values(offered=False))


def record_refusal(session: Session, delivery_id: int, error: str) -> None:
    """Set a delivery back, for a pause that doubles with each attempt."""
    if delivery := session.get(Delivery, delivery_id):
        delivery.attempts += 1
        delivery.error = error
        pause = timedelta(seconds=2 ** min(delivery.attempts - 1, 20))
        delivery.due_at = now() + min(pause, _LONGEST_PAUSE)


def record_success(session: Session, delivery_id: int) -> None:
    """Record that a destination acknowledged a delivery."""
    delivery = session.get(Delivery, delivery_id)
    if delivery is None:  # Its patient was erased meanwhile.
        return
    delivery.attempts += 1
    delivery.state, delivery.offered, delivery.error = "delivered", True, None
    delivery.delivered_at = delivery.delivered_at or now()
    study = session.get_one(Study, delivery.study_id)
    if study.turnaround_seconds is None and not study.backfilled:
        waited = delivery.delivered_at - study.received_at
        study.turnaround_seconds = max(0, math.ceil(waited.total_seconds()))
    what = delivery.report.sop_instance_uid if delivery.report else f"result {delivery.result_id}"
    session.add(
        AuditEvent(
            actor=delivery.destination,
            action="received",
            study_id=delivery.study_id,
            detail=f"{delivery.kind} {what}",
        )
    )


def mend_order(session: Session, delivery_id: int) -> None:
    """If a paused process has just sent a message after its successors, send the last one again.

    DICOM objects stand side by side, so only a message can overwrite a newer one.
    """
    series = sa.select(Delivery).where(
        _same_series,
        _other.id == delivery_id,
        Delivery.id > delivery_id,
        Delivery.state != "superseded",
    )
    last = session.scalar(series.order_by(Delivery.id.desc()).limit(1))
    if last and last.offered and last.report_id is None:
        columns = ("study_id", "result_id", "destination", "topic", "kind")
        same = {column: getattr(last, column) for column in columns}
        session.add(Delivery(**same, queued_at=now(), due_at=now()))


def record_outage(session: Session, delivery_ids: Sequence[int], error: str) -> None:
    """Show why deliveries wait. An outage is not their fault, so it does not set them back."""
    session.execute(sa.update(Delivery).where(Delivery.id.in_(delivery_ids)).values(error=error))
    # The first goes to the back all the same, in case it is what makes the peer hang up.
    session.execute(
        sa.update(Delivery).where(Delivery.id.in_(delivery_ids[:1])).values(due_at=now())
    )


def cancel(results: Iterable[Result], destinations: Collection[str]) -> None:
    """Drop what is still to go of results that no longer stand. A withdrawal always goes."""
    for result in results:
        for delivery in result.deliveries:
            waits = delivery.state in ("pending", "failed")
            if waits and delivery.destination in destinations and not result.is_withdrawal:
                delivery.state = "superseded"


def revive_withdrawals(results: Iterable[Result], destinations: Collection[str]) -> None:
    """Queue again the withdrawals that were given up, so that they go ahead of what is new."""
    for result in results:
        for delivery in result.deliveries:
            if delivery.state == "failed" and delivery.destination in destinations:
                delivery.state, delivery.attempts = "pending", 0
                delivery.queued_at = delivery.due_at = now()


def give_up(session: Session, after: timedelta) -> None:
    """Turn deliveries that have waited too long into failures, until they are retried."""
    given_up = session.execute(
        sa.update(Delivery)
        .where(Delivery.state == "pending", Delivery.queued_at < now() - after)
        .values(
            state="failed",
            error=sa.func.coalesce(Delivery.error, "The destination was never reached."),
        )
        .returning(Delivery.study_id, Delivery.destination, Delivery.kind, Delivery.error)
    )
    for study, destination, kind, cause in given_up:
        about = {"study": study, "destination": destination, "kind": kind}
        log("delivery.failed", logging.ERROR, **about, cause=cause)


def retry(session: Session, *chosen: sa.ColumnElement[bool]) -> int:
    """Make the chosen undelivered parcels due now, but none that would overwrite a newer one."""
    this, newer = aliased(Result), aliased(Result)
    overtaken = sa.exists().where(
        _same_series,
        _other.id > Delivery.id,
        _other.offered,
        this.id == Delivery.result_id,
        newer.id == _other.result_id,
        newer.patient_id == this.patient_id,
    )
    session.execute(
        sa.update(Delivery)
        .where(Delivery.state == "failed", overtaken, *chosen)
        .values(state="superseded")
    )
    taken = session.scalars(
        sa.update(Delivery)
        .where(Delivery.state.in_(["failed", "pending"]), *chosen)
        .values(state="pending", attempts=0, queued_at=now(), due_at=now())
        .returning(Delivery.id)
    )
    return len(taken.all())
