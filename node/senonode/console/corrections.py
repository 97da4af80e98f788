"""Withdrawing a study and erasing a patient, each behind a page that asks first."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from senonode.console.access import Node, Visitor
from senonode.console.fields import FormText, StudyId, filters_of
from senonode.console.notices import Notice
from senonode.console.pages import count_studies, redirect, render
from senonode.console.study import find, place_of
from senonode.domain.text import printable
from senonode.engine import corrections
from senonode.engine.corrections import CorrectionError
from senonode.records.audit import record_access
from senonode.records.tables import Study

router = APIRouter(prefix="/studies/{study_id}")


def _to_withdraw(node: Node, user: Visitor, study_id: StudyId) -> Study:
    if not user.may_withdraw:
        raise HTTPException(403, "Only a reader or an administrator may withdraw a study.")
    with node.database.read() as session:
        return find(session, study_id)


def _to_erase(node: Node, user: Visitor, study_id: StudyId) -> Study:
    if not user.may_erase:
        raise HTTPException(403, "Only an administrator may erase a patient.")
    with node.database.read() as session:
        return find(session, study_id)


ToWithdraw = Annotated[Study, Depends(_to_withdraw)]
ToErase = Annotated[Study, Depends(_to_erase)]


@router.get("/withdraw")
def withdrawal_page(request: Request, node: Node, user: Visitor, study: ToWithdraw) -> Response:
    """Ask for the reason."""
    return _ask_to_withdraw(request, node, user, study)


@router.post("/withdraw")
def withdraw(
    request: Request,
    node: Node,
    user: Visitor,
    study: ToWithdraw,
    reason: FormText = "",
    patient_id: FormText = "",
) -> Response:
    """Withdraw the study, if it is still that of the patient whom the page named."""
    try:
        if patient_id != printable(study.patient_id):
            raise CorrectionError("The study has moved to another patient. Nothing was withdrawn.")
        corrections.withdraw(node.database, study.id, reason, actor=user.name)
    except CorrectionError as refusal:
        return _ask_to_withdraw(request, node, user, study, str(refusal), reason)
    node.wake()
    done = Notice(text="The study is withdrawn. Each destination that got a result is being told.")
    return redirect(request, place_of(request, study.id), done)


@router.get("/erase")
def erasure_page(request: Request, node: Node, user: Visitor, study: ToErase) -> Response:
    """List what would go, and ask for the patient id."""
    return _ask_to_erase(request, node, user, study)


@router.post("/erase")
def erase(
    request: Request, node: Node, user: Visitor, study: ToErase, patient_id: FormText = ""
) -> Response:
    """Erase the study's patient, if her id was typed."""
    try:
        if patient_id.strip() != printable(study.patient_id).strip():
            raise CorrectionError("That is not this patient's id. Nothing was erased.")
        number = corrections.erase(
            node.database, node.spool, study.patient_id, study.issuer, user.name
        )
    except CorrectionError as refusal:
        return _ask_to_erase(request, node, user, study, str(refusal))
    request.app.state.previews.clear()
    done = Notice(text=f"The patient is erased from {count_studies(number)}.")
    # The filters stay behind, since they may hold her name.
    return redirect(request, "/", done)


def _ask_to_withdraw(
    request: Request, node: Node, user: Visitor, study: Study, error: str = "", reason: str = ""
) -> Response:
    record_access(node.database, user.name, "viewed", study_id=study.id)
    return render(
        request,
        "withdraw.html",
        400 if error else 200,
        study=study,
        filters=filters_of(request),
        longest=corrections.LONGEST_REASON,
        reason=reason,
        error=error,
    )


def _ask_to_erase(
    request: Request, node: Node, user: Visitor, study: Study, error: str = ""
) -> Response:
    with node.database.read() as session:
        held = corrections.studies_of(session, study.patient_id, study.issuer)
    others = [each.id for each in held if each.id != study.id]
    record_access(node.database, user.name, "viewed", others, study_id=study.id)
    return render(
        request,
        "erase.html",
        400 if error else 200,
        study=study,
        held=held,
        filters=filters_of(request),
        error=error,
    )
