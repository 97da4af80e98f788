"""What a list says beside a result: whether it was delivered, and whether it is her last word."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from senonode.records.selection import CATEGORY, same_patient, when
from senonode.records.tables import Delivery, Study

DeliveryOutcome = Literal["failed", "pending", "withheld", "delivered"]

NO_BREAST_STUDY = (
    "other-object",
    "other-body-part",
    "no-breast-evidence",
    "own-output",
    "quality-control",
)
"""The reasons for which a skipped study is no woman's breast examination."""


class DeliveryStanding(NamedTuple):
    """How far a study's results have got, at the destination where they have got least far."""

    state: DeliveryOutcome
    reason: str | None
    """For each destination that lacks them, why."""
    delivered_at: datetime | None
    """When a destination last acknowledged a report or message."""


def delivery_states(session: Session, studies: Sequence[Any]) -> dict[int, DeliveryStanding]:
    """By study id, for rows with ``id`` and ``withheld``. One with nothing to send is left out."""
    groups = (Delivery.study_id, Delivery.destination, Delivery.state, Delivery.error)
    rows = session.connection().execute(
        sa.select(*groups, sa.func.max(Delivery.delivered_at).label("delivered_at"))
        .where(Delivery.study_id.in_([study.id for study in studies]))
        .group_by(*groups)
        .order_by(*groups)
    )
    by_study = defaultdict(list)
    for row in rows:
        if row.state != "superseded":
            by_study[row.study_id].append(row)
    return {
        study.id: _standing(by_study[study.id], study.withheld)
        for study in studies
        if by_study[study.id] or study.withheld
    }


def _standing(deliveries: Sequence[Any], withheld: str | None) -> DeliveryStanding:
    waiting = [each for each in deliveries if each.state != "delivered"]
    state: DeliveryOutcome = "delivered"
    if any(each.state == "failed" for each in waiting):
        state = "failed"
    elif waiting:
        state = "pending"
    elif withheld:
        state = "withheld"
    explained = {each.destination for each in waiting if each.error}
    reasons = [
        f"{each.destination}: {each.error or 'It is in the queue.'}"
        for each in waiting
        if each.error or each.destination not in explained
    ]
    if withheld:
        reasons.append(withheld)
    times = [each.delivered_at for each in deliveries if each.delivered_at]
    return DeliveryStanding(
        state, " ".join(dict.fromkeys(reasons)) or None, max(times, default=None)
    )


def newer_without_result(session: Session, study_ids: Collection[int]) -> dict[int, str]:
    """For studies with a density: a sentence, where the woman's newest study should have one too.

    An ultrasound study with a result does not count, nor does a study of another body part.
    """
    later = aliased(Study)
    has_density = later.category.is_not(None) | later.reader_category.is_not(None)
    no_result = (later.state != "assessed") | (later.failed_images > 0)
    rows = session.connection().execute(
        sa.select(Study.id, has_density, later.study_date, later.state, later.reason)
        .join(later, same_patient(later, Study))
        .where(Study.id.in_(study_ids), CATEGORY.is_not(None), later.id != Study.id)
        .where(sa.tuple_(*when(later)) >= sa.tuple_(*when(Study)), later.study_date.is_not(None))
        .where(
            has_density
            | (no_result & sa.func.coalesce(later.reason_code, "").not_in(NO_BREAST_STUDY))
        )
        .order_by(*when(later), has_density)
    )
    newest = {row[0]: row for row in rows}
    return {
        number: f"Her newest study, of {day}, has no density. {why or _unexplained(state)}"
        for number, with_density, day, state, why in newest.values()
        if not with_density
    }


def _unexplained(state: str) -> str:
    return "It waits to be assessed." if state == "waiting" else "Some of its images failed."
