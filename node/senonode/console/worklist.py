"""The worklist: studies newest first, a page at a time, and its download."""

from collections.abc import Sequence
from itertools import chain

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy.orm import Session

from senonode.console.access import Node, Visitor, audit
from senonode.console.fields import OptionalId
from senonode.console.pages import render
from senonode.errors import SetupError
from senonode.programme.export import BYTE_ORDER_MARK, export
from senonode.records.selection import DAY, UNDELIVERED, VIEWS, ListName, Selection, scanners
from senonode.records.tables import Delivery, Image, Study

PAGE = 50
_FILTERS = [field.alias or name for name, field in Selection.model_fields.items()]
_TITLES: dict[ListName, str] = {
    "all": "All",
    "dense": "Dense",
    "borderline": "Borderline",
    "suspicious": "Suspicious",
    "changed": "Changed since review",
    "skipped": "Skipped",
    "failed": "Failed",
    "undelivered": "Undelivered",
}

router = APIRouter()


def filters_of(request: Request) -> dict[str, str]:
    """The worklist's filters as typed. Study pages carry them along, to lead back and onward."""
    return {key: value for key in _FILTERS if (value := request.query_params.get(key, "").strip())}


def following(session: Session, selection: Selection, after: int | None, limit: int) -> list[Study]:
    """The studies that come after one in the worklist. A deep page costs what the first does."""
    query = sa.select(Study).where(*selection.conditions(session))
    if after and (day := session.scalar(sa.select(DAY).where(Study.id == after))):
        query = query.where(day >= DAY, (day > DAY) | (Study.id < after))
    return list(session.scalars(query.order_by(DAY.desc(), Study.id.desc()).limit(limit)))


@router.get("/")
def worklist(request: Request, node: Node, user: Visitor, after: OptionalId = None) -> Response:
    filters, error = filters_of(request), None
    found: list[Study] = []
    with node.database.read() as session:
        try:
            selection = Selection.parse(filters)
        except SetupError as wrong:
            selection, error = Selection(), str(wrong)
        else:
            found = following(session, selection, after, PAGE + 1)
        studies = found[:PAGE]
        counts = (
            sa.select(sa.func.count()).select_from(Study).where(VIEWS[view]).scalar_subquery()
            for view in _TITLES
        )
        values = {
            "views": list(
                zip(_TITLES.items(), session.execute(sa.select(*counts)).one(), strict=True)
            ),
            "scanners": scanners(session),
            "undelivered": _undelivered(session, studies),
            "strays": _strays(session) if selection.view == "failed" else [],
        }
    shown = " ".join(str(study.id) for study in studies)
    if studies:
        audit(node, user.name, "listed", None, f"{selection.describe()}: studies {shown}")
    return render(
        request,
        "worklist.html",
        400 if error else 200,
        error=error,
        filters=filters,
        view=selection.view,
        studies=studies,
        first_page=after is None,
        more=len(found) > PAGE,
        **values,
    )


@router.get("/export.csv")
def download(request: Request, node: Node, user: Visitor) -> Response:
    pieces = export(node.database, Selection.parse(filters_of(request)), "csv", actor=user.name)
    return StreamingResponse(
        chain([BYTE_ORDER_MARK, next(pieces)], pieces),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="senonode-studies.csv"'},
    )


def _undelivered(session: Session, studies: Sequence[Study]) -> dict[int, str]:
    """The state of each study's worst delivery, where one is not through."""
    rows = session.execute(
        sa.select(Delivery.study_id, sa.func.min(Delivery.state))
        .where(Delivery.study_id.in_([study.id for study in studies]), UNDELIVERED)
        .group_by(Delivery.study_id)
    )
    return {study_id: state for study_id, state in rows}  # noqa: C416


def _strays(session: Session) -> Sequence[Image]:
    """The newest objects that were too damaged to name their study."""
    strays = sa.select(Image).where(Image.study_id.is_(None), Image.status == "failed")
    return session.scalars(strays.order_by(Image.id.desc()).limit(10)).all()
