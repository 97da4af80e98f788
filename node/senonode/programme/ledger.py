"""What the node holds of the archive's studies, and what it has asked the archive for."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.domain.topics import TOPICS, Modality
from senonode.records.archive import ArchiveStudy, ErasedStudy, digest, locked_file
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Delivery, Image, Report, Study


@dataclass(frozen=True)
class Holding:
    """What the records say of one of the archive's studies."""

    study: Study | None
    request: ArchiveStudy | None
    barred: bool
    """An operator withdrew or erased it, so only the PACS's own sending brings it back."""
    without_result: set[Modality]
    """The modalities of which it has no result, and none on the way."""


def holding(session: Session, study_uid: str) -> Holding:
    """Look a study up by its UID."""
    study = session.scalar(sa.select(Study).where(Study.uid == study_uid))
    request = session.get(ArchiveStudy, study_uid)
    if study is None:
        erased = session.get(ErasedStudy, digest(study_uid)) is not None
        return Holding(None, request, erased, {facts.modality for facts in TOPICS.values()})
    images = session.execute(
        sa.select(Image.topic, Image.reason_code).where(Image.study_id == study.id).distinct()
    ).all()
    withdrawn = any(image.reason_code == "withdrawn" for image in images)
    topics = {image.topic for image in images}
    lacking = {facts.modality for topic, facts in TOPICS.items() if topic not in topics}
    return Holding(study, request, withdrawn, lacking)


def instances_held(session: Session, study_uid: str) -> set[str]:
    """Every instance that has arrived, whatever became of it, and the reports that were sent."""
    study_id = sa.select(Study.id).where(Study.uid == study_uid).scalar_subquery()
    arrived = sa.select(Image.sop_instance_uid).where(Image.study_id == study_id)
    sent = (
        sa.select(Report.sop_instance_uid)
        .join(Delivery, Delivery.report_id == Report.id)
        .where(Delivery.study_id == study_id, Delivery.offered)
    )
    return set(session.scalars(sa.union(arrived, sent)))


def unusable(session: Session, instances: Collection[str]) -> set[str]:
    """Those of some instances that came too damaged or too large to be filed under a study."""
    strays = sa.select(Image.sop_instance_uid).where(Image.study_id.is_(None))
    return set(session.scalars(strays.where(Image.sop_instance_uid.in_(instances))))


@contextmanager
def asking(
    database: Database, spool: Spool, study_uid: str, *, silent: bool, unmarked: bool
) -> Iterator[None]:
    """A request to the archive, during which intake files what answers it as the archive's.

    ``unmarked`` says that the answer may look like live work. All of the study's objects are then
    taken for the archive's, but only until the block or the process ends.
    """
    with locked_file(spool) as lock_file:
        with database.write() as session:
            request = _request(session, study_uid)
            request.silent, request.retrieved, request.arrivals = silent, False, 0
            request.lock_file = lock_file if unmarked else None
            if silent:
                session.execute(sa.update(Study).where(Study.uid == study_uid).values(silent=True))
        yield


def record_whole(database: Database, study_uid: str, listed_as: str | None) -> None:
    """Note that the node has all of a study, as the archive lists it."""
    with database.write() as session:
        request = _request(session, study_uid)
        request.retrieved, request.whole_as, request.failures = True, listed_as, 0


def record_failure(database: Database, study_uid: str) -> None:
    """Note that a study did not come whole."""
    with database.write() as session:
        request = _request(session, study_uid)
        request.whole_as, request.failed_at = None, now()
        request.failures += 1


def _request(session: Session, study_uid: str) -> ArchiveStudy:
    request = session.get(ArchiveStudy, study_uid, with_for_update=True)
    if request is None:
        request = ArchiveStudy(uid=study_uid, silent=True, retrieved=True, failures=0)
        session.add(request)
    return request
