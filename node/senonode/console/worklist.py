"""The worklist: studies newest first, a page at a time, and its download."""

from itertools import chain

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from senonode.console.access import Node, Visitor
from senonode.console.fields import OptionalId, filters_of
from senonode.console.pages import render
from senonode.errors import SetupError
from senonode.programme import lists, remarks
from senonode.programme.export import BYTE_ORDER_MARK, export
from senonode.records.audit import record_access
from senonode.records.selection import ListName, Selection, units
from senonode.records.tables import Study

PAGE = 50
_TITLES: dict[ListName, str] = {
    "all": "All",
    "review": "To review",
    "changed": "Changed since review",
    "dense": "Dense",
    "borderline": "Borderline",
    "suspicious": "Suspicious",
    "skipped": "Skipped",
    "failed": "Failed",
    "undelivered": "Undelivered",
    "withheld": "Withheld",
    "withdrawn": "Withdrawn",
}

router = APIRouter()


@router.get("/")
def worklist(request: Request, node: Node, user: Visitor, after: OptionalId = None) -> Response:
    """The page of the filtered list that follows the study ``after``."""
    filters, error, matches = filters_of(request), None, 0
    found: list[Study] = []
    with node.database.read() as session:
        try:
            selection = Selection.parse(filters)
        except SetupError as wrong:
            selection, error = Selection(), str(wrong)
        else:
            found = lists.following(session, selection, after, PAGE + 1)
            if after is not None:
                matches = lists.count(session, selection)
            elif len(found) > PAGE:
                # Counting on from this page spares a search a second pass over what it has read.
                matches = len(found) + lists.count(session, selection, found[-1].id)
            else:
                matches = len(found)
        studies = found[:PAGE]
        study_ids = [study.id for study in studies]
        values = {
            "counts": lists.view_counts(session),
            "units": units(session),
            "deliveries": remarks.delivery_states(session, studies),
            "unknown": lists.left_out_as_unknown(session, selection),
            "overtaken": remarks.newer_without_result(session, study_ids),
            "strays": lists.count_strays(session) if selection.view == "failed" else 0,
        }
    if not error:
        record_access(node.database, user.name, "listed", study_ids, detail=selection.describe())
    return render(
        request,
        "worklist.html",
        400 if error else 200,
        error=error,
        filters=filters,
        titles=_TITLES,
        view=selection.view,
        studies=studies,
        matches=matches,
        most_counted=lists.MOST_COUNTED,
        most_in_view=lists.MOST_IN_VIEW,
        first_page=after is None,
        more=len(found) > PAGE,
        **values,
    )


@router.get("/strays")
def stray_files(request: Request, node: Node, user: Visitor, after: OptionalId = None) -> Response:
    """The objects that were too damaged to name their study, newest first."""
    with node.database.read() as session:
        found, total = lists.strays(session, after, PAGE + 1), lists.count_strays(session)
    record_access(node.database, user.name, "listed", detail="files without a study")
    return render(
        request,
        "strays.html",
        images=found[:PAGE],
        total=total,
        first_page=after is None,
        more=len(found) > PAGE,
    )


@router.get("/export.csv")
def download(request: Request, node: Node, user: Visitor) -> Response:
    """The whole filtered list, as ``senonode export`` writes it."""
    pieces = export(node.database, Selection.parse(filters_of(request)), "csv", actor=user.name)
    return StreamingResponse(
        chain([BYTE_ORDER_MARK, next(pieces)], pieces),
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="senonode-studies.csv"'},
    )
