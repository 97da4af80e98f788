"""The study page: results, pictures, what became of each image and report, and retries."""

from collections.abc import Sequence

import sqlalchemy as sa
from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy.orm import Session

from senonode.console.access import Node, Visitor, audit
from senonode.console.fields import FormId, StudyId
from senonode.console.pages import link, redirect, render
from senonode.console.panels import Panel
from senonode.console.previews import Previews
from senonode.console.worklist import filters_of, following
from senonode.records import outbox, studies
from senonode.records.audit import AuditEvent
from senonode.records.selection import CATEGORY, DAY, Selection, same_patient
from senonode.records.tables import Delivery, Study

router = APIRouter(prefix="/studies/{study_id}")


def find(session: Session, study_id: int) -> Study:
    study = session.get(Study, study_id)
    if study is None:
        raise HTTPException(404, "There is no such study.")
    return study


def has_pictures(study: Study) -> bool:
    return any(i.file for i in study.images) and not any(i.expired for i in study.images)


def back_to(request: Request, study_id: int, done: str) -> Response:
    return redirect(link(f"/studies/{study_id}", filters_of(request), done=done))


@router.get("")
def study_page(request: Request, node: Node, user: Visitor, study_id: StudyId) -> Response:
    with node.database.read() as session:
        study = find(session, study_id)
        series = _density_series(session, study)
        others = " ".join(str(each.id) for each in series if each is not study)
        audit(node, user.name, "viewed", study_id, others and f"with studies {others}")
        return render(
            request,
            "study.html",
            study=study,
            panels=[each for each in Panel.all_of(study) if _worth_showing(each, study)],
            pictures=has_pictures(study),
            series=series,
            filters=filters_of(request),
        )


@router.get("/next")
def next_study(request: Request, node: Node, study_id: StudyId) -> Response:
    filters = filters_of(request)
    with node.database.read() as session:
        found = following(session, Selection.parse(filters), study_id, 1)
    return redirect(link(f"/studies/{found[0].id}" if found else "/", filters))


@router.get("/picture")
def picture(request: Request, node: Node, user: Visitor, study_id: StudyId, uid: str) -> Response:
    previews: Previews = request.app.state.previews
    with node.database.read() as session:
        study = find(session, study_id)
        kept = has_pictures(study)
        figures = {f.uid: f for panel in Panel.all_of(study) for f in panel.figures}
    frames = {key: n for key, figure in figures.items() if (n := figure.image.frame_number)}
    png = previews.png(study, frames, uid) if kept and uid in figures else None
    if png is None:
        raise HTTPException(404, "The node has no such picture.")
    audit(node, user.name, "viewed-image", study_id, uid)
    return Response(png, media_type="image/png")


@router.post("/retry-delivery")
def retry_delivery(
    request: Request, node: Node, user: Visitor, study_id: StudyId, delivery: FormId
) -> Response:
    with node.database.write() as session:
        find(session, study_id)
        taken = outbox.retry(session, Delivery.study_id == study_id, Delivery.id == delivery)
        detail = f"delivery {delivery}"
        session.add(AuditEvent(actor=user.name, action="retried", study_id=study_id, detail=detail))
    node.wake()
    return back_to(request, study_id, "retried" if taken else "nothing")


@router.post("/retry-analysis")
def retry_analysis(request: Request, node: Node, user: Visitor, study_id: StudyId) -> Response:
    with node.database.write() as session:
        find(session, study_id)
        taken = studies.retry(session, Study.id == study_id)
        detail = "analysis"
        session.add(AuditEvent(actor=user.name, action="retried", study_id=study_id, detail=detail))
    node.wake()
    return back_to(request, study_id, "retried" if taken else "nothing")


def _worth_showing(panel: Panel, study: Study) -> bool:
    """Where the whole study has no result, the page's banner already says why."""
    return bool(panel.figures or panel.decision) or study.state == "assessed"


def _density_series(session: Session, study: Study) -> Sequence[Study]:
    """The patient's studies with a density, newest first."""
    query = sa.select(Study).where(same_patient(Study, study), CATEGORY.is_not(None))
    return session.scalars(query.order_by(DAY.desc(), Study.id.desc()).limit(30)).all()
