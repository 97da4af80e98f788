"""The deliveries: what is due, what came of an attempt, and taking up failures again."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased, joinedload

from senonode.records.tables import AuditEvent, Delivery, now

_LONGEST_PAUSE_SECONDS = 3600

_other = aliased(Delivery)
_same_series = sa.and_(
    _other.study_id == Delivery.study_id,
    _other.destination == Delivery.destination,
    _other.topic == Delivery.topic,
    _other.kind == Delivery.kind,
)
# A revision waits for its predecessor, or the older result could overwrite the newer one.
# The NOT IN keeps the planner on the index of the study rather than that of the whole backlog.
_due = (
    sa.select(Delivery)
    .where(Delivery.state == "pending", Delivery.destination == sa.bindparam("destination"))
    .where(Delivery.due_at <= sa.bindparam("now"))
    .where(
        ~sa.exists().where(
            _same_series,
            _other.id < Delivery.id,
            _other.state.not_in(["delivered", "failed", "superseded"]),
        )
    )
    .order_by(Delivery.due_at, Delivery.id)
)
_first_due = _due.with_only_columns(Delivery.id).limit(1)
_batch = _due.options(joinedload(Delivery.report)).limit(32)


def has_due(session: Session, destination: str) -> bool:
    return session.scalar(_first_due, {"destination": destination, "now": now()}) is not None


def due(session: Session, destination: str) -> list[Delivery]:
    """The next batch for a destination."""
    return list(session.scalars(_batch, {"destination": destination, "now": now()}))


def record_attempt(session: Session, delivery_id: int, error: str | None) -> Delivery:
    delivery = session.get_one(Delivery, delivery_id, options=[joinedload(Delivery.report)])
    delivery.attempts += 1
    delivery.error = error
    if error:
        pause = min(2 ** min(delivery.attempts - 1, 20), _LONGEST_PAUSE_SECONDS)
        delivery.due_at = now() + timedelta(seconds=pause)
        return delivery
    delivery.state = "delivered"
    delivery.delivered_at = now()
    what = delivery.report.sop_instance_uid if delivery.report else f"result {delivery.result_id}"
    session.add(
        AuditEvent(
            actor=delivery.destination,
            action="received",
            study_id=delivery.study_id,
            detail=f"{delivery.kind} {what}",
        )
    )
    return delivery


def record_outage(session: Session, delivery_ids: Sequence[int], error: str) -> None:
    """Show why deliveries wait. An outage is not their fault, so it does not set them back."""
    session.execute(sa.update(Delivery).where(Delivery.id.in_(delivery_ids)).values(error=error))
    # The first goes to the back all the same, in case it is what makes the peer hang up.
    session.execute(
        sa.update(Delivery).where(Delivery.id.in_(delivery_ids[:1])).values(due_at=now())
    )


def give_up(session: Session, after: timedelta) -> None:
    session.execute(
        sa.update(Delivery)
        .where(Delivery.state == "pending", Delivery.queued_at < now() - after)
        .values(
            state="failed",
            error=sa.func.coalesce(Delivery.error, "The destination was never reached."),
        )
    )


def retry(session: Session, *chosen: sa.ColumnElement[bool]) -> int:
    """Make the chosen undelivered reports due now, but none that a newer one has replaced."""
    session.execute(
        sa.update(Delivery)
        .where(Delivery.state == "failed", *chosen)
        .where(sa.exists().where(_same_series, _other.id > Delivery.id))
        .values(state="superseded")
    )
    taken = session.scalars(
        sa.update(Delivery)
        .where(Delivery.state.in_(["failed", "pending"]), *chosen)
        .values(state="pending", attempts=0, queued_at=now(), due_at=now())
        .returning(Delivery.id)
    )
    return len(taken.all())
