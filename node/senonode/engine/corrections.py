"""On an operator's word: withdrawing a study's results, and erasing what is held on a patient."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.domain.reasons import reason
from senonode.domain.subject import Subject
from senonode.domain.text import printable
from senonode.errors import SenonodeError
from senonode.records import archive, images, results, studies
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Image, Result, Study

LONGEST_REASON = 200


class CorrectionError(SenonodeError):
    """A study cannot be withdrawn, or a patient erased, as asked. The message says what to do."""


def withdraw(database: Database, study_id: int, why: str, *, actor: str) -> None:
    """Take a study's results out of the lists now, and have the node tell each destination.

    Its images count again only if they are sent again. Raises CorrectionError.
    """
    why = " ".join(printable(why).split())
    if not 0 < len(why) <= LONGEST_REASON:
        raise CorrectionError(f"Give a reason of at most {LONGEST_REASON} characters.")
    withdrawn = reason("withdrawn", f"An operator withdrew the study: {why}")
    with database.write() as session:
        study = session.get(Study, study_id, with_for_update=True)
        if study is None or study.state == "erased":
            raise CorrectionError(f"There is no study {study_id}.")
        for image in study.images:
            if image.reason_code not in ("own-output", "rejection-note"):
                image.mark("skipped", withdrawn)
        images.count_images(study)
        _unlist(study)
        study.in_doubt = True
        study.schedule(now())
        session.add(AuditEvent(actor=actor, action="withdrew", study_id=study_id, detail=why))


def studies_of(session: Session, patient_id: str, issuer: str | None) -> list[Study]:
    """The studies that hold anything on a patient, those that have moved to another included.

    ``issuer`` may be left out unless several have issued the id. Raises CorrectionError.
    """
    if not patient_id.strip():
        raise CorrectionError("Give a patient id.")
    holders: sa.CompoundSelect[int] = sa.union(
        sa.select(Study.id).where(Study.patient_id == patient_id),
        sa.select(Result.study_id).where(Result.patient_id == patient_id),
        sa.select(Image.study_id).where(Image.patient_id == patient_id),
    )
    found = session.scalars(sa.select(Study).where(Study.id.in_(holders)).order_by(Study.id)).all()
    issuers = {study.issuer for study in found if study.patient_id == patient_id}
    if issuer is None and len(issuers) > 1:
        known = ", ".join(sorted(map(repr, issuers)))
        raise CorrectionError(f"Several issuers have given this id. Name one of {known}.")
    return [
        study
        for study in found
        if issuer is None or study.issuer == issuer or study.patient_id != patient_id
    ]


def erase(database: Database, spool: Spool, patient_id: str, issuer: str | None, actor: str) -> int:
    """Delete a patient's images, results and identity. Returns how many studies held any.

    Destinations keep what they were sent. The audit trail keeps the studies' numbers. Raises
    CorrectionError, and then nothing is deleted.
    """
    names: list[str | None] = []
    with database.write() as session:
        found = [studies.lock(session, s.id) for s in studies_of(session, patient_id, issuer)]
        if not found:
            raise CorrectionError("The node holds nothing on that patient id.")
        for study in found:
            _check_nothing_owed(study)
            whole = study.patient_id == patient_id
            if whole and study.alarmed_by is not None:
                raise CorrectionError(
                    f"Study {study.id} holds another patient's images too, which would be lost. "
                    "Correct it in the PACS, or withdraw it, and then erase."
                )
            names += _erase_study(session, study) if whole else _scrub(session, study, patient_id)
            session.add(AuditEvent(actor=actor, action="erased", study_id=study.id))
    spool.delete(filter(None, names))
    database.forget_deleted()
    return len(found)


def _check_nothing_owed(study: Study) -> None:
    withdrawals = [result for result in study.results if result.is_withdrawal]
    owed = any(each.state == "pending" for result in withdrawals for each in result.deliveries)
    if owed or (study.in_doubt and study.due_at and study.results):
        raise CorrectionError(
            f"A correction of study {study.id} has not reached every destination yet, and would be "
            "lost. Erase again once senonode status shows that it has."
        )


def _erase_study(session: Session, study: Study) -> list[str | None]:
    names = [image.file for image in study.images]
    names += [report.file for result in study.results for report in result.reports]
    _delete(session, study, list(study.images), list(study.results))
    _unlist(study)
    study.identify(Subject())
    archive.forget(session, study.uid)
    study.uid, study.scanner, study.unit = f"erased-{study.id}", "", ""
    study.kept_since = study.alarmed_by = study.turnaround_seconds = None
    study.settle("erased")
    session.execute(sa.update(AuditEvent).where(AuditEvent.study_id == study.id).values(detail=""))
    return names


def _scrub(session: Session, study: Study, patient_id: str) -> list[str | None]:
    """Take a patient's images and identity out of a study that is another's."""
    hers = [image for image in study.images if image.patient_id == patient_id]
    misfiled = [result for result in study.results if result.patient_id == patient_id]
    names = [image.file for image in hers]
    for result in misfiled:
        statement = result.statement
        review = statement.review
        if review and review.adjusted:
            review = review.replace(adjusted=review.adjusted.replace(subject=Subject()))
        nameless = statement.replace(
            assessment=statement.assessment.replace(subject=Subject()), review=review, prior=None
        )
        kept = {"digest": result.digest, "created_at": result.created_at}
        for column, value in (results.result_values(nameless) | kept).items():
            setattr(result, column, value)
        del result.statement
        for delivery in result.deliveries:
            if delivery.state in ("pending", "failed"):
                delivery.state = "superseded"
        for report in result.reports:
            names.append(report.file)
            report.file = None
    _delete(session, study, hers, [])
    study.analyses += 1
    if study.alarmed_by is not None:
        study.schedule(now())
    return names


def _delete(session: Session, study: Study, copies: list[Image], said: list[Result]) -> None:
    for image in copies:
        study.images.remove(image)
        session.delete(image)
    for result in said:
        session.delete(result)
    images.count_images(study)


def _unlist(study: Study) -> None:
    for column, value in results.listed_values({}).items():
        setattr(study, column, value)
    study.withheld = None
    # An analysis that is under way must not put the results back.
    study.analyses += 1
