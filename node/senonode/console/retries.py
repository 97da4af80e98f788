"""Taking up failed deliveries and analyses again, for one study or for a whole list."""

from typing import Annotated, Literal, assert_never

import sqlalchemy as sa
from fastapi import APIRouter, Form, Request, Response
from sqlalchemy.orm import Session

from senonode.console.access import Node, Visitor
from senonode.console.fields import StudyId, filters_of
from senonode.console.notices import Notice
from senonode.console.pages import count_studies, link, redirect
from senonode.console.study import find, place_of
from senonode.engine.parts import Engine
from senonode.records import outbox, studies
from senonode.records.audit import AuditEvent
from senonode.records.selection import Selection
from senonode.records.tables import Delivery, Study

Work = Literal["deliveries", "analysis"]

_VIEWS: dict[Work, str] = {"deliveries": "undelivered", "analysis": "failed"}
# Small transactions, so that a long list does not hold up the images that are arriving.
_AT_ONCE = 100

router = APIRouter()


@router.post("/studies/{study_id}/retry")
def retry_study(
    request: Request,
    node: Node,
    user: Visitor,
    study_id: StudyId,
    work: Annotated[Work, Form()],
    back: Annotated[Literal["study", "list"], Form()] = "study",
) -> Response:
    """Retry all of one study's deliveries, or its analysis."""
    with node.database.read() as session:
        find(session, study_id)
    notice = _retry(node, user.name, work, [study_id])
    place = place_of(request, study_id) if back == "study" else link("/", filters_of(request))
    return redirect(request, place, notice)


@router.post("/retry")
def retry_list(
    request: Request, node: Node, user: Visitor, work: Annotated[Work, Form()]
) -> Response:
    """Retry every study under the worklist's filters, on whichever page it stands."""
    filters = filters_of(request)
    selection = Selection.parse(filters | {"view": _VIEWS[work]})
    with node.database.read() as session:
        chosen = list(session.scalars(sa.select(Study.id).where(*selection.conditions(session))))
    return redirect(request, link("/", filters), _retry(node, user.name, work, chosen))


def _retry(node: Engine, actor: str, work: Work, study_ids: list[int]) -> Notice:
    taken = 0
    for start in range(0, len(study_ids), _AT_ONCE):
        with node.database.write() as session:
            for study_id in study_ids[start : start + _AT_ONCE]:
                if _queue(session, work, study_id):
                    taken += 1
                    session.add(
                        AuditEvent(actor=actor, action="retried", study_id=study_id, detail=work)
                    )
    node.wake()
    if not taken:
        return Notice(text="There was nothing that a retry could help.", tone="bad")
    return Notice(text=f"Queued the {work} of {count_studies(taken)} again.")


def _queue(session: Session, work: Work, study_id: int) -> int:
    match work:
        case "deliveries":
            return outbox.retry(session, Delivery.study_id == study_id)
        case "analysis":
            return studies.retry(session, Study.id == study_id)
        case _:
            assert_never(work)
