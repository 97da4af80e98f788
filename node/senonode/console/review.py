"""Review: trying ROIs and outlines, and signing a decision."""

from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException, Request, Response
from pydantic import ValidationError

from senometry.results import Category
from senonode.console import history
from senonode.console.access import Node, Visitor
from senonode.console.fields import FormId, StudyId
from senonode.console.notices import Notice
from senonode.console.pages import decision_in_words, redirect, render
from senonode.console.panels import Panel
from senonode.console.study import find, find_result, pictures_of, place_after, place_of
from senonode.domain.assessment import Breast
from senonode.domain.review import BiRads, Edits, Review
from senonode.domain.topics import TOPICS
from senonode.engine import review as reviewing
from senonode.engine.parts import Engine
from senonode.errors import ReviewError
from senonode.records.accounts import checked_full_name
from senonode.records.audit import record_access
from senonode.records.base import now
from senonode.records.results import latest_results

MOST_ROIS = 8
MOST_POINTS = 2000


def _shown(node: Node, user: Visitor, study_id: StudyId, result: FormId) -> Panel:
    if not user.may_review:
        raise HTTPException(403, "Your account may look at results, but not review them.")
    with node.database.read() as session:
        return Panel.of(find_result(session, study_id, result))


Shown = Annotated[Panel, Depends(_shown)]
"""The result that the reader was looking at, which need not be the newest."""


def _edits(panel: Shown, edits: Annotated[str | None, Form()] = None) -> Edits:
    """Their form only: whether a mark can be measured is for the analysis to say."""
    try:
        given = panel.edits if edits is None else Edits.model_validate_json(edits)
    except ValidationError:
        raise HTTPException(400, "The ROIs or outlines are malformed.") from None
    figures = {figure.image.uid: figure for figure in panel.figures}
    mammograms = {uid for uid, figure in figures.items() if figure.image.view}
    outlined = {*given.outlines, *given.clicks, *given.kept}
    if not (given.rois.keys() <= mammograms and outlined <= figures.keys() - mammograms):
        raise HTTPException(400, "A mark is not on one of this result's images.")
    if any(len(rois) > MOST_ROIS for rois in given.rois.values()):
        raise HTTPException(400, f"An image takes at most {MOST_ROIS} ROIs.")
    if any(len(each) > MOST_POINTS for drawn in given.outlines.values() for each in drawn):
        raise HTTPException(400, f"An outline takes at most {MOST_POINTS} points.")
    if not all(set(kept) <= figures[uid].keepable for uid, kept in given.kept.items()):
        raise HTTPException(400, "A kept outline is not one of the software's.")
    frames = {uid: number for uid in outlined if (number := figures[uid].image.frame_number)}
    return given.replace(frame_numbers=frames)


def _bi_rads(
    right: Annotated[BiRads | None, Form(alias="bi_rads_R")] = None,
    left: Annotated[BiRads | None, Form(alias="bi_rads_L")] = None,
    unknown: Annotated[BiRads | None, Form(alias="bi_rads_unknown")] = None,
) -> dict[Breast, BiRads]:
    given: dict[Breast, BiRads | None] = {"R": right, "L": left, "unknown": unknown}
    return {breast: category for breast, category in given.items() if category}


Marks = Annotated[Edits, Depends(_edits)]
router = APIRouter(prefix="/studies/{study_id}")


@router.post("/try")
def try_edits(
    request: Request, node: Node, user: Visitor, study_id: StudyId, panel: Shown, edits: Marks
) -> Response:
    """The parts of the page that the edits change. Nothing is stored or sent."""
    reading = reviewing.try_edits(node, study_id, panel.result_id, edits)
    record_access(node.database, user.name, "tried-edits", study_id=study_id, detail=panel.topic)
    return render(request, "trial.html", panel=panel.tried(edits, reading))


@router.post("/review")
def sign(
    request: Request,
    node: Node,
    user: Visitor,
    study_id: StudyId,
    panel: Shown,
    edits: Marks,
    bi_rads: Annotated[dict[Breast, BiRads], Depends(_bi_rads)],
    category: Annotated[Category | None, Form(alias="decision")] = None,
    then: Annotated[Literal["stay", "next"], Form()] = "stay",
) -> Response:
    """Sign one topic. The way on leads to the study's other topic first, if that is unsigned."""
    review = Review(
        reader=checked_full_name(user.full_name),
        organization=node.settings.organization,
        reviewed_at=now(),
        category=category,
        bi_rads=bi_rads,
        edits=edits,
    )
    try:
        _check_pictures(request, node, study_id, panel)
        sent = reviewing.sign(node, study_id, panel.result_id, review, actor=user.name)
    except ReviewError as refusal:
        changes = _changes_since(node, study_id, panel)
        raise ReviewError(" ".join(["Nothing was signed.", str(refusal), *changes])) from None
    words = [
        f"Your decision is recorded for study {study_id}: {decision_in_words(review)}.",
        "Its reports are on their way." if sent else "There was nothing new to send.",
    ]
    with node.database.read() as session:
        panels = map(Panel.of, latest_results(find(session, study_id)).values())
        unsigned = [each.topic for each in panels if each.wants_review]
        words += [f"{TOPICS[topic].title} is still to be signed." for topic in unsigned]
        if then == "next" and not unsigned:
            place = place_after(request, session, study_id)
        else:
            place = place_of(request, study_id)
    return redirect(request, place, Notice(text=" ".join(words), study_id=study_id))


def _check_pictures(request: Request, node: Engine, study_id: int, panel: Panel) -> None:
    """Nobody can have seen an image that does not decode. If it is gone, the engine says why."""
    with node.database.read() as session:
        result = find_result(session, study_id, panel.result_id)
        current = result.study.signable and result in latest_results(result.study).values()
        if current and not result.study.in_doubt:
            shown = pictures_of(request, result)
            if any(figure.image.uid not in shown for figure in panel.figures):
                raise ReviewError("An image cannot be shown. Send the study again.")


def _changes_since(node: Engine, study_id: int, panel: Panel) -> list[str]:
    with node.database.read() as session:
        latest = latest_results(find(session, study_id))[panel.topic].statement
    changes = history.what_changed(panel.statement, latest)
    review, seen = latest.review, panel.statement.review
    if review and review.decides and (seen is None or review.reviewed_at != seen.reviewed_at):
        changes.append(f"The decision that stands is {decision_in_words(review)}.")
    return changes
