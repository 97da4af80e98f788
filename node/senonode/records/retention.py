"""Deleting pixels once their time is up and no work on them is open. Results stay."""

from collections.abc import Callable
from datetime import timedelta
from itertools import islice

import sqlalchemy as sa

from senonode.records import studies
from senonode.records.audit import AuditEvent
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Delivery, Image, Report, Study

_WRITING_TIME = timedelta(hours=1)
ROOM_FOR_LIVE_WORK_MB = 5 * 1024
"""The archive's images leave this much of the disk free, beyond the reserve."""


def delete_expired(database: Database, spool: Spool, retention: timedelta) -> None:
    """Delete the files of finished studies, and stray files, that are older than ``retention``."""
    cutoff = now() - retention
    _delete_finished(database, spool, Study.kept_since < cutoff, until=lambda: False)
    with database.write() as session:
        stray = sa.select(Image).where(
            Image.study_id.is_(None), Image.file.is_not(None), Image.received_at < cutoff
        )
        names = _release(list(session.scalars(stray)))
    spool.delete(names)


def make_room(database: Database, spool: Spool, free_mb: float) -> None:
    """Delete backfilled images early, oldest first, until so much is free. The PACS has them."""
    if spool.free_mb() < free_mb:
        archived = Study.backfilled & Study.kept_since.is_not(None)
        _delete_finished(database, spool, archived, until=lambda: spool.free_mb() >= free_mb)


def _delete_finished(
    database: Database, spool: Spool, chosen: sa.ColumnElement[bool], until: Callable[[], bool]
) -> None:
    finished = sa.select(Study.id).where(
        chosen,
        Study.due_at.is_(None),
        ~Study.images.any(sa.and_(Image.eligible, Image.status == "waiting")),
        Study.id.not_in(sa.select(Delivery.study_id).where(Delivery.state == "pending")),
    )
    with database.read() as session:
        candidates = session.scalars(finished.order_by(Study.kept_since)).all()
    for study_id in candidates:
        if until():
            return
        with database.write() as session:
            study = studies.lock(session, study_id)
            # An image may have come since the study was chosen.
            still = session.scalar(finished.where(Study.id == study_id))
            names = _release_study(study) if still else []
            if names:
                session.add(AuditEvent(actor="retention", action="deleted", study_id=study_id))
        spool.delete(names)


def _release_study(study: Study) -> list[str]:
    """Unlink a study's files from its records, except reports that can still be sent."""
    deliveries = [delivery for result in study.results for delivery in result.deliveries]
    owed = {each.report_id for each in deliveries if each.state in ("pending", "failed")}
    reports = [report for result in study.results for report in result.reports]
    study.signable = False
    if not owed:
        study.kept_since = None
    return _release([*study.images, *(report for report in reports if report.id not in owed)])


def _release(holders: list[Image | Report]) -> list[str]:
    names = [holder.file for holder in holders if holder.file]
    for holder in holders:
        holder.file = None
    return names


def delete_unrecorded(database: Database, spool: Spool, retention: timedelta) -> None:
    """Delete what no record names: files that a crash cut short, or that a resend replaced.

    They get the full retention time, so that a node pointed at the wrong database deletes no
    image earlier than the right one would.
    """
    old = spool.names_before((now() - max(retention, _WRITING_TIME)).timestamp())
    while names := set(islice(old, 500)):
        with database.read() as session:
            for column in (Image.file, Report.file):
                names -= set(session.scalars(sa.select(column).where(column.in_(names))))
        spool.delete(names)
