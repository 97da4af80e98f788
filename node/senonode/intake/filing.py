"""Filing a received object under its study, and deciding when the study is due."""

import filecmp
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from senonode.dicom.attributes import term
from senonode.dicom.header import Header
from senonode.domain import patients
from senonode.domain.files import Copy
from senonode.domain.reasons import Reason
from senonode.eligibility.objects import Eligible, eligibility_of
from senonode.eligibility.rejections import rejected_by
from senonode.records import archive
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Image, Report, Result, Study

_FOUR_VIEWS = {"LCC", "LMLO", "RCC", "RMLO"}
_GRACE = timedelta(seconds=1)
"""How long a study with its four views waits for more, while its sender stays connected."""
_LONGEST_WAIT = 20
"""In quiet periods. Objects that keep coming cannot put a study off for longer."""

_study = sa.select(Study).where(Study.uid == sa.bindparam("uid")).with_for_update()
_last_copy = (
    sa.select(Image)
    .where(Image.study_id == sa.bindparam("study"), Image.sop_instance_uid == sa.bindparam("uid"))
    .order_by(Image.id.desc())
    .limit(1)
)
_eligible = (
    sa.select(Image.topic, Image.projection)
    .where(Image.study_id == sa.bindparam("study"), Image.eligible)
    .distinct()
)


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """An object in the spool, and how it came."""

    header: Header
    file: str
    sender: str
    address: str
    called: str
    breast_declared: bool
    requested: bool = False
    """It answers the node's own C-GET or C-MOVE."""


@dataclass(frozen=True)
class Filed:
    """What filing did with an object."""

    study_id: int
    outcome: str
    kept: bool
    """Whether a record names the file."""
    due: bool = False
    complete: bool = False
    """The study has its four views. ``hasten`` it when the sender has finished."""


def file_arrival(database: Database, spool: Spool, arrival: Arrival, quiet_seconds: float) -> Filed:
    """Record an object, in one transaction with when its study is due."""
    quiet = timedelta(seconds=quiet_seconds)
    try:
        with database.write() as session:
            return _file(session, spool, arrival, quiet)
    except IntegrityError:
        # Another listener took the study's first image at the same moment.
        with database.write() as session:
            return _file(session, spool, arrival, quiet)


def hasten(database: Database, study_ids: Collection[int]) -> None:
    """Make complete studies due now, since their sender has no more for them."""
    in_grace = Study.due_at.between(now(), now() + _GRACE)
    with database.write() as session:
        session.execute(
            sa.update(Study).where(Study.id.in_(study_ids), in_grace).values(due_at=now())
        )


def _file(session: Session, spool: Spool, arrival: Arrival, quiet: timedelta) -> Filed:
    header = arrival.header
    uid = header.reference.sop_instance_uid
    study = session.scalar(_study, {"uid": header.study_instance_uid})
    silent = archive.claim(session, header.study_instance_uid, spool, requested=arrival.requested)
    earlier, present = None, []
    if study is None:
        study = _new_study(session, header, silent)
    else:
        earlier = session.scalar(_last_copy, {"study": study.id, "uid": uid})
        present = list(session.execute(_eligible, {"study": study.id}))
    actor = f"{arrival.sender}@{arrival.address}"
    session.add(AuditEvent(actor=actor, action="sent", study_id=study.id, detail=uid))

    declared = arrival.breast_declared or bool(earlier and earlier.breast_declared)
    verdict = eligibility_of(header, breast_declared=declared)
    eligible = verdict if isinstance(verdict, Eligible) else None
    # Routed live, or backfilled with reports, after a backfill without.
    now_wanted = bool(study.silent and not silent and eligible and eligible.topic)
    if now_wanted:
        study.silent, study.backfilled, study.release = False, silent is not None, True
    # A resend is the way out of a failure or a withdrawal, so then it always counts.
    at_rest = not (now_wanted or study.reassess or study.alarmed_by or study.state == "failed")
    if earlier and at_rest and _is_repeat(spool, earlier, arrival, declared):
        return Filed(study.id, "resent", kept=False)

    image = _add_image(session, study, earlier, arrival, verdict, declared)
    lost_signature = header.own and _is_lost_signature(session, study, header)
    if header.own and not lost_signature:
        _note_skip(study, verdict)
        return Filed(study.id, "own-output", kept=False)
    image.file, study.kept_since = arrival.file, now()

    has_topic = any(topic for topic, _ in present)
    if image.topic and not has_topic:
        study.scanner, study.unit = header.scanner, header.unit
        study.identify(header.subject)
    corrects = not header.own and _corrects(study, earlier, image, header)
    if not (eligible or (has_topic and (corrects or lost_signature or study.alarmed_by))):
        _note_skip(study, verdict)
        return Filed(study.id, "skipped", kept=True)

    study.in_doubt = study.in_doubt or (has_topic and corrects)
    projections = {projection for _, projection in present}
    complete = _schedule(study, projections, image.projection, quiet)
    due = study.due_at is not None and study.due_at <= now()
    return Filed(study.id, "waiting" if eligible else "skipped", True, due, complete)


def _new_study(session: Session, header: Header, silent: bool | None) -> Study:
    study = Study(
        uid=header.study_instance_uid,
        scanner=header.scanner,
        unit=header.unit,
        received_at=now(),
        last_received_at=now(),
        state="skipped",
        backfilled=silent is not None,
        silent=bool(silent),
    )
    study.identify(header.subject)
    session.add(study)
    session.flush()
    return study


def _is_repeat(spool: Spool, earlier: Image, arrival: Arrival, declared: bool) -> bool:
    """Whether the very bytes are there already, and count as they would if they came now."""
    if earlier.file is None or earlier.breast_declared != declared:
        return False
    if earlier.set_aside:
        return False
    path = spool.path(earlier.file)
    if not (path.exists() and filecmp.cmp(path, spool.path(arrival.file), shallow=False)):
        return False
    # A poorer copy may since have brought another identity for these pixels.
    kept = Copy.model_validate_json(earlier.copy_json) if earlier.copy_json else None
    return kept is None or kept.subject == arrival.header.subject


def _add_image(
    session: Session,
    study: Study,
    earlier: Image | None,
    arrival: Arrival,
    verdict: Eligible | Reason,
    declared: bool,
) -> Image:
    """A row for a copy. An object that is always skipped keeps one row, however often it comes."""
    header = arrival.header
    eligible = verdict if isinstance(verdict, Eligible) else None
    if earlier and not earlier.eligible and not eligible:
        image = earlier
    else:
        image = Image(study_id=study.id, sop_instance_uid=header.reference.sop_instance_uid)
        session.add(image)
        if not (eligible or earlier or header.own):
            study.skipped_images += 1
    image.sop_class_uid, image.patient_id = (
        header.reference.sop_class_uid,
        header.subject.patient_id,
    )
    image.sender, image.called, image.received_at = arrival.sender, arrival.called, now()
    image.institution, image.station = header.institution, header.station
    image.breast_declared, image.eligible, image.copy_json = declared, bool(eligible), None
    if eligible:
        image.mark("waiting")
        image.topic = eligible.topic
        # A synthetic view completes nothing: a conventional one may follow.
        if eligible.view and not eligible.synthetic:
            image.projection = f"{eligible.laterality}{eligible.view}"
    elif isinstance(verdict, Reason):
        image.mark("skipped", verdict)
    return image


def _is_lost_signature(session: Session, study: Study, header: Header) -> bool:
    """Whether this is a VERIFIED report of the node's that the records do not know."""
    if term(header.dataset, "VerificationFlag") != "VERIFIED":
        return False
    known = sa.select(Report.id).join(Result).where(Result.study_id == study.id)
    uid = header.reference.sop_instance_uid
    return session.scalar(known.where(Report.sop_instance_uid == uid).limit(1)) is None


def _corrects(study: Study, earlier: Image | None, image: Image, header: Header) -> bool:
    """Whether an object casts doubt on what the node has made of its study so far."""
    if rejected_by(header) or patients.different_people(study.subject, header.subject):
        return True
    if earlier is None or not earlier.eligible:
        return False
    relabelled = (earlier.topic, earlier.projection) != (image.topic, image.projection)
    return relabelled or patients.refiled(study.subject, header.subject)


def _schedule(study: Study, before: set[str | None], added: str | None, quiet: timedelta) -> bool:
    """Set when the study is due. Returns whether that is soon because it has its four views."""
    moment = study.last_received_at = now()
    study.generation += 1
    if study.due_at is not None and study.due_at <= moment:
        return False
    in_grace = study.due_at is not None and study.due_at <= moment + _GRACE
    missing = _FOUR_VIEWS - before
    complete = missing == {added} or (in_grace and not missing)
    study.waiting_since = min(study.waiting_since or moment, moment)
    wait = min(quiet, _GRACE) if complete else quiet
    study.schedule(min(moment + wait, study.waiting_since + _LONGEST_WAIT * quiet))
    return complete


def _note_skip(study: Study, verdict: Eligible | Reason) -> None:
    if study.state == "skipped" and study.reason is None and isinstance(verdict, Reason):
        study.settle("skipped", verdict)
