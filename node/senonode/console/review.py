"""Review: trying ROIs and outlines, and signing a decision."""

from typing import Annotated, cast

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from pydantic import ValidationError

from senometry.results import CATEGORIES, Category, Impression
from senonode.console.access import Node, Visitor, audit
from senonode.console.fields import FormId, StudyId
from senonode.console.pages import render
from senonode.console.panels import Panel
from senonode.console.study import back_to, find
from senonode.domain.assessment import Assessment
from senonode.domain.review import Edits, Review
from senonode.engine.parts import Engine
from senonode.errors import ReviewError
from senonode.records.base import now

MOST_MARKS = 8
MOST_POINTS = 2000


def _trial(
    node: Node,
    user: Visitor,
    study_id: StudyId,
    result: FormId,
    edits: Annotated[str, Form()] = "{}",
) -> Panel:
    """The result that the reader was shown, read again with the reader's edits."""
    if not user.may_review:
        raise HTTPException(403, "Your account may look at results, but not review them.")
    with node.database.read() as session:
        panels = Panel.all_of(find(session, study_id))
    panel = next((each for each in panels if each.result_id == result), None)
    if panel is None:
        raise ReviewError("The study has a newer result. Look at it, then decide again.")
    if not panel.figures:
        raise ReviewError("No image was analysed, so there is nothing to review.")
    checked = _checked(edits, panel)
    return panel.tried(checked, _adjusted(node, study_id, checked))


Trial = Annotated[Panel, Depends(_trial)]
router = APIRouter(prefix="/studies/{study_id}")


@router.post("/try")
def try_edits(
    request: Request, node: Node, user: Visitor, study_id: StudyId, panel: Trial
) -> Response:
    """The parts of the page that the edits change. Nothing is stored or sent."""
    audit(node, user.name, "tried-edits", study_id, panel.topic)
    return render(request, "trial.html", panel=panel)


@router.post("/review")
def sign(
    request: Request,
    node: Node,
    user: Visitor,
    study_id: StudyId,
    panel: Trial,
    decision: Annotated[Category | Impression, Form()],
) -> Response:
    density = panel.topic == "density"
    if density != (decision in CATEGORIES):
        raise HTTPException(400, "That decision does not fit this kind of study.")
    review = Review(
        reader=user.full_name,
        organization=node.settings.organization,
        reviewed_at=now(),
        category=cast(Category, decision) if density else None,
        impression=None if density else cast(Impression, decision),
        edits=panel.edits,
    )
    node.review(study_id, panel.result_id, review, actor=user.name)
    return back_to(request, study_id, "reviewed")


def _checked(text: str, panel: Panel) -> Edits:
    """Their shape only: whether a mark can be measured is for the analysis to say."""
    try:
        edits = Edits.model_validate_json(text)
    except ValidationError:
        raise HTTPException(400, "The ROIs or outlines are malformed.") from None
    frames = {figure.uid: figure.image.frame_number for figure in panel.figures}
    marks, other = (edits.rois, edits.outlines)[:: 1 if panel.topic == "density" else -1]
    if other or not marks.keys() <= frames.keys():
        raise HTTPException(400, "A mark is not on one of this result's images.")
    if any(len(on_image) > MOST_MARKS for on_image in marks.values()):
        raise HTTPException(400, f"An image takes at most {MOST_MARKS} ROIs or outlines.")
    if any(len(each) > MOST_POINTS for on_image in edits.outlines.values() for each in on_image):
        raise HTTPException(400, f"An outline takes at most {MOST_POINTS} points.")
    shown = {uid: number for uid in edits.outlines if (number := frames[uid])}
    return edits.model_copy(update={"frame_numbers": shown})


def _adjusted(node: Engine, study_id: int, edits: Edits) -> Assessment | None:
    if edits == Edits():
        return None
    assessment = node.examine(study_id, edits).assessment
    analysed = {image.name for image in assessment.images if image.status == "analysed"}
    # Otherwise a bad mark would drop its image from the result without a word.
    for image in assessment.images:
        edited = image.name in edits.rois or image.name in edits.outlines
        if edited and image.name not in analysed and image.reason:
            raise ReviewError(image.reason.message)
    return assessment
