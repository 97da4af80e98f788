"""The study page, its pictures, and the way on to the next study."""

from collections.abc import Sequence

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy.orm import Session

from senonode.console import history
from senonode.console.access import Node, Visitor
from senonode.console.fields import QueryId, StudyId, filters_of
from senonode.console.pages import link, redirect, render
from senonode.console.panels import Panel
from senonode.console.previews import USUAL_PIXELS, ZOOMED_PIXELS, Previews
from senonode.programme import lists, remarks
from senonode.records.audit import record_access
from senonode.records.results import latest_results
from senonode.records.selection import CATEGORY, DAY, Selection, same_patient
from senonode.records.tables import Result, Study

router = APIRouter(prefix="/studies/{study_id}")


def find(session: Session, study_id: int) -> Study:
    """The study that an address names, unless it has been erased."""
    study = session.get(Study, study_id)
    if study is None or study.state == "erased":
        raise HTTPException(404, "There is no such study.")
    return study


def find_result(session: Session, study_id: int, result_id: int) -> Result:
    """The result that a page was showing."""
    for result in find(session, study_id).results:
        if result.id == result_id:
            return result
    raise HTTPException(404, "The study has no such result.")


def place_of(request: Request, study_id: int) -> str:
    """The address of a study's page, with the worklist's filters carried along."""
    return link(f"/studies/{study_id}", filters_of(request))


def place_after(request: Request, session: Session, study_id: int) -> str:
    """The address of the next study in the worklist, or at its end that of the worklist."""
    following = _following(request, session, study_id)
    return place_of(request, following.id) if following else link("/", filters_of(request))


def pictures_of(request: Request, result: Result) -> dict[str, bytes]:
    """All the pictures of a result that are still there. One decoding serves the whole page."""
    previews: Previews = request.app.state.previews
    shown = {figure.image.uid for figure in Panel.of(result).figures}
    return previews.pngs(result, shown & _with_files(result.study))


@router.get("")
def study_page(request: Request, node: Node, user: Visitor, study_id: StudyId) -> Response:
    """What stands on each topic, the woman's other densities, the images, and the history."""
    with node.database.read() as session:
        study = find(session, study_id)
        series = _density_series(session, study)
        others = [each.id for each in series if each is not study]
        record_access(node.database, user.name, "viewed", others, study_id=study_id)
        # Until a correction is taken in, the results may be another woman's.
        results = [] if study.in_doubt else latest_results(study).values()
        panels = [panel for panel in map(Panel.of, results) if _worth_showing(panel, study)]
        return render(
            request,
            "study.html",
            study=study,
            panels=panels,
            changes={p.topic: history.since_signature(study, p.statement) for p in panels},
            chapters=history.chapters_of(study),
            editable=user.may_review and study.signable and study.state != "waiting",
            with_files=_with_files(study),
            usual_pixels=USUAL_PIXELS,
            delivery=remarks.delivery_states(session, [study]).get(study_id),
            series=series,
            filters=filters_of(request),
        )


@router.get("/next")
def next_study(request: Request, node: Node, study_id: StudyId) -> Response:
    """Lead to the study after this one under the same filters."""
    with node.database.read() as session:
        return redirect(request, place_after(request, session, study_id))


@router.post("/prepare-next", status_code=204)
def prepare_next(request: Request, node: Node, study_id: StudyId) -> None:
    """Decode the next study's pictures while the reader is on this one. None is handed out."""
    with node.database.read() as session:
        following = _following(request, session, study_id)
        for result in latest_results(following).values() if following else ():
            pictures_of(request, result)


@router.get("/picture")
def picture(
    request: Request,
    node: Node,
    user: Visitor,
    study_id: StudyId,
    result: QueryId,
    uid: str,
    zoomed: bool = False,
) -> Response:
    """The frame that a result's marks on an image lie on, as PNG."""
    previews: Previews = request.app.state.previews
    with node.database.read() as session:
        shown = find_result(session, study_id, result)
        pngs = pictures_of(request, shown)
        if zoomed and uid in pngs:
            pngs = previews.pngs(shown, [uid], ZOOMED_PIXELS)
    if uid not in pngs:
        raise HTTPException(404, "The node has no such picture.")
    record_access(node.database, user.name, "viewed-image", study_id=study_id, detail=uid)
    return Response(pngs[uid], media_type="image/png")


def _following(request: Request, session: Session, study_id: int) -> Study | None:
    selection = Selection.parse(filters_of(request))
    return next(iter(lists.following(session, selection, study_id, 1)), None)


def _with_files(study: Study) -> set[str]:
    return {image.sop_instance_uid for image in study.images if image.file}


def _worth_showing(panel: Panel, study: Study) -> bool:
    """Where the whole study has no result, the page's banner already says why."""
    return bool(panel.figures or panel.statement.withdrawal) or study.state == "assessed"


def _density_series(session: Session, study: Study) -> Sequence[Study]:
    """The patient's studies with a density, newest first."""
    query = sa.select(Study).where(same_patient(Study, study), CATEGORY.is_not(None))
    return session.scalars(query.order_by(DAY.desc(), Study.id.desc()).limit(30)).all()
