"""A reader at work: the pictures, a trial of her marks, and her signature."""

from collections.abc import Collection, Sequence
from datetime import date
from typing import assert_never

from sqlalchemy.orm import Session

from senonode.domain import patients
from senonode.domain.assessment import Assessment
from senonode.domain.files import PREVIEW_PIXELS, Preview, StudyFile
from senonode.domain.review import Edits, Review
from senonode.domain.statement import CAUSES, Statement
from senonode.engine import changes, publishing
from senonode.engine.life import Occasion
from senonode.engine.parts import Engine
from senonode.engine.publishing import OvertakenError
from senonode.errors import ReviewError
from senonode.records import images, results
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.tables import Result, Study

_TRIES = 3


def pictures(
    engine: Engine,
    study_id: int,
    result_id: int,
    uids: Collection[str],
    longest: int = PREVIEW_PIXELS,
) -> dict[str, Preview]:
    """The frames that a result's marks lie on, for those of some images that are still there."""
    with engine.database.read() as session:
        study, shown = _shown(session, study_id, result_id)
        files = _files_seen(engine, study, shown)
    wanted = [file for file in files if file.path and file.name in uids]
    return engine.previews(wanted, shown.reading, longest)


def try_edits(engine: Engine, study_id: int, result_id: int, edits: Edits) -> Assessment:
    """The reading that she was shown, with her marks. Nothing is stored. Raises ReviewError."""
    with engine.database.read() as session:
        study, shown = _shown(session, study_id, result_id)
        files = _files_seen(engine, study, shown)
    return with_edits(engine, files, shown, edits)


def sign(engine: Engine, study_id: int, result_id: int, review: Review, *, actor: str) -> bool:
    """Record a reader's decision on the result that she was shown, and send what follows.

    Returns whether anything is being sent. Raises ReviewError, which says why, if the result or
    its patient has changed since, or if the decision does not fit it.
    """
    with engine.database.read() as session:
        study, shown = _shown(session, study_id, result_id)
        _check_signable(study, shown)
        files = _files_seen(engine, study, shown)
    _check_decision(shown, review)
    adjusted = with_edits(engine, files, shown, review.edits)
    review = review.replace(adjusted=None if adjusted == shown.assessment else adjusted)
    signature = Statement(topic=shown.topic, assessment=shown.assessment, review=review)
    for _ in range(_TRIES - 1):
        try:
            return _publish(engine, study_id, shown, signature, actor)
        except OvertakenError:
            continue
    return _publish(engine, study_id, shown, signature, actor)


def with_edits(
    engine: Engine, files: Sequence[StudyFile], shown: Statement, edits: Edits
) -> Assessment:
    """Read again only the images whose marks differ from those in a statement."""
    before = shown.review.edits if shown.review else Edits()
    analysed = {image.uid for image in shown.reading.on(shown.topic) if image.status == "analysed"}
    if not edits.images <= analysed:
        raise ReviewError("A mark is not on one of this result's images.")
    changed = {
        uid for uid in edits.images | before.images if edits.only_on({uid}) != before.only_on({uid})
    }
    if not changed:
        return shown.reading
    source = shown.assessment
    if edits.images:
        if not changed & edits.images <= {file.name for file in files if file.path}:
            raise ReviewError("The images are past the retention time. Send the study again.")
        source = engine.assess(files, edits).assessment
    read = {image.uid: image for image in source.on(shown.topic)}
    for uid in changed:
        # Otherwise a bad mark would drop its image from the result without a word.
        if uid not in read or read[uid].status != "analysed":
            why = read[uid].reason if uid in read else None
            raise ReviewError(why.message if why else "The image can no longer be read.")
    outcomes = [
        read[image.uid] if image.topic and image.uid in changed else image
        for image in shown.reading.images
    ]
    return shown.reading.replace(images=tuple(outcomes), density=source.density)


def _publish(
    engine: Engine, study_id: int, shown: Statement, signature: Statement, actor: str
) -> bool:
    with engine.database.read() as session:
        study = session.get_one(Study, study_id)
        latest = _check_signable(study, shown)
        occasions = {shown.topic: Occasion(today=date.today(), signature=signature)}
        plan = publishing.plan(engine.settings, session, study, latest.assessment, occasions)
        files = _files_seen(engine, study, latest)
    with publishing.carrying_out(engine, plan, files, {}) as (session, study):
        study.kept_since = study.kept_since or now()
        detail = f"{shown.topic}: {_in_words(signature)}"
        session.add(AuditEvent(actor=actor, action="reviewed", study_id=study_id, detail=detail))
    return any(step.to for step in plan.topics[0].decision.steps)


def _shown(session: Session, study_id: int, result_id: int) -> tuple[Study, Statement]:
    result = session.get(Result, result_id)
    if result is None or result.study_id != study_id:
        raise ReviewError("The study has no such result.")
    return result.study, result.statement


def _files_seen(engine: Engine, study: Study, shown: Statement) -> list[StudyFile]:
    """The files of a statement's images and outlines, unless other pictures have replaced them."""
    seen = {image.uid: image for image in shown.reading.on(shown.topic)}
    seen |= {image.uid: image for image in shown.reading.images if image.status == "used"}
    unread = {image.id for image in study.images if image.status == "waiting"}
    return [
        file
        for file in images.study_files(study, engine.spool)
        if file.name in seen
        and file.arrival not in unread
        and (file.kept is None or file.kept.outcome.same_picture(seen[file.name]))
    ]


def _check_signable(study: Study, shown: Statement) -> Statement:
    """The statement that now stands, if a decision on ``shown`` is still a decision on it."""
    if study.in_doubt:
        raise ReviewError("A correction of this study has just come. Wait for its new result.")
    latest = results.latest_results(study)[shown.topic].statement
    if latest.withdrawal:
        raise ReviewError(f"The result has been withdrawn. {latest.withdrawal.message}")
    if patients.refiled(shown.subject, latest.subject):
        raise ReviewError("The study has moved to another patient or order. Look at it again.")
    still_there = changes.all_still_there(shown.topic, shown.assessment, latest.assessment)
    if not (still_there and changes.same_result(shown, latest)):
        cause = CAUSES[latest.cause or "images"]
        raise ReviewError(f"The study has a newer result. {cause} Look at it, then decide again.")
    if not study.signable:
        raise ReviewError("The images are past the retention time. Send the study again.")
    return latest


def _check_decision(shown: Statement, review: Review) -> None:
    breasts = {i.breast for i in shown.reading.on(shown.topic) if i.status == "analysed"}
    if not breasts:
        raise ReviewError("No image was analysed, so there is nothing to review.")
    match shown.topic:
        case "density":
            if not review.category or review.bi_rads or review.impression:
                raise ReviewError("A mammogram is signed with one density category.")
        case "lesion":
            if review.bi_rads.keys() != breasts or review.category or review.impression:
                raise ReviewError("Give a BI-RADS category for each breast that was scanned.")
        case _:
            assert_never(shown.topic)


def _in_words(signature: Statement) -> str:
    review = signature.review
    assert review is not None
    breasts = ", ".join(f"{breast} {category}" for breast, category in review.bi_rads.items())
    return review.category or breasts
