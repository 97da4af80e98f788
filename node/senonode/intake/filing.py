"""Filing a received object under its study, and deciding when the study is due."""

import filecmp
from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from senonode.assessment import Reason
from senonode.imaging.eligibility import Eligible, screen
from senonode.imaging.header import Header
from senonode.records.database import Database
from senonode.records.tables import ArchiveStudy, AuditEvent, Image, Study, now
from senonode.spool import Spool

_FOUR_VIEWS = {"LCC", "LMLO", "RCC", "RMLO"}

_study = sa.select(Study).where(Study.uid == sa.bindparam("uid")).with_for_update()
_archive = sa.select(ArchiveStudy.silent).where(
    ArchiveStudy.uid == sa.bindparam("uid"), ~ArchiveStudy.retrieved
)
# Another patient's image under the same UIDs is no resend. Both are kept, which raises the alarm.
_earlier_copy = sa.select(Image).where(
    Image.study_id == sa.bindparam("study"),
    Image.sop_instance_uid == sa.bindparam("uid"),
    Image.patient_id == sa.bindparam("patient"),
)
_eligible = (
    sa.select(Image.topic, Image.projection)
    .where(Image.study_id == sa.bindparam("study"), Image.eligible, Image.file.is_not(None))
    .distinct()
)


@dataclass(frozen=True, kw_only=True)
class Arrival:
    header: Header
    file: str
    sender: str
    address: str
    breast_declared: bool


@dataclass(frozen=True)
class Filed:
    study_id: int
    outcome: str
    kept: bool
    """Whether a record names the file."""
    due: bool = False


def file_arrival(database: Database, spool: Spool, arrival: Arrival, quiet_seconds: float) -> Filed:
    quiet = timedelta(seconds=quiet_seconds)
    try:
        with database.write() as session:
            return _file(session, spool, arrival, quiet)
    except IntegrityError:
        # Another listener took the study's first image at the same moment.
        with database.write() as session:
            return _file(session, spool, arrival, quiet)


def _file(session: Session, spool: Spool, arrival: Arrival, quiet: timedelta) -> Filed:
    header, moment = arrival.header, now()
    uid = header.reference.sop_instance_uid
    study = session.scalar(_study, {"uid": header.study_instance_uid})
    silent = session.scalar(_archive, {"uid": header.study_instance_uid})
    image, present = None, []
    if study is None:
        study = _new_study(session, header, silent)
    else:
        key = {"study": study.id, "uid": uid, "patient": header.subject.patient_id}
        image = session.scalar(_earlier_copy, key)
        present = list(session.execute(_eligible, {"study": study.id}))
    actor = f"{arrival.sender}@{arrival.address}"
    session.add(AuditEvent(actor=actor, action="sent", study_id=study.id, detail=uid))

    declared = arrival.breast_declared or bool(image and image.breast_declared)
    screened = screen(header, breast_declared=declared)
    eligible = screened if isinstance(screened, Eligible) else None
    # Routed live, or backfilled with reports, after a backfill without.
    now_wanted = bool(study.silent and not silent and eligible and eligible.topic)
    if now_wanted:
        study.silent, study.backfilled = False, silent is not None
    unchanged = image and image.breast_declared == declared and _same(spool, image, arrival)
    if unchanged and not now_wanted and study.state != "failed":
        return Filed(study.id, "resent", kept=False)

    if image is None:
        image = Image(study_id=study.id, sop_instance_uid=uid, patient_id=header.subject.patient_id)
        session.add(image)
        study.skipped_images += eligible is None and not header.own
    if isinstance(screened, Reason):
        image.mark("skipped", screened)
    elif not image.expired:
        image.mark("waiting")
    image.sop_class_uid = header.reference.sop_class_uid
    image.sender, image.received_at, image.breast_declared = arrival.sender, moment, declared
    image.eligible = eligible is not None
    image.topic = eligible.topic if eligible else None
    image.projection = (
        f"{eligible.laterality}{eligible.view}" if eligible and eligible.view else None
    )
    if header.own:
        _note_skip(study, screened)
        return Filed(study.id, "own-output", kept=False)

    # A replaced file is left to retention, because an analysis may be reading it.
    image.file = arrival.file
    study.kept_since = study.last_received_at = moment
    study.generation += 1
    has_topic = any(topic for topic, _ in present)
    if image.topic and not has_topic:
        study.scanner = header.scanner
    if not (eligible or has_topic):
        _note_skip(study, screened)
        return Filed(study.id, "skipped", kept=True)
    missing = _FOUR_VIEWS - {projection for _, projection in present}
    overdue = study.due_at is not None and study.due_at <= moment
    if not overdue:
        study.schedule(moment if missing == {image.projection} else moment + quiet)
    due = study.due_at is not None and study.due_at <= moment
    return Filed(study.id, "waiting" if eligible else "skipped", kept=True, due=due)


def _new_study(session: Session, header: Header, silent: bool | None) -> Study:
    study = Study(
        uid=header.study_instance_uid,
        scanner=header.scanner,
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


def _note_skip(study: Study, screened: Eligible | Reason) -> None:
    if study.state == "skipped" and study.reason is None and isinstance(screened, Reason):
        study.settle("skipped", screened)


def _same(spool: Spool, image: Image, arrival: Arrival) -> bool:
    if image.file is None:
        return False
    earlier = spool.path(image.file)
    return earlier.exists() and filecmp.cmp(earlier, spool.path(arrival.file), shallow=False)
