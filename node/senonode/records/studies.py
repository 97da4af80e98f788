"""The queue of studies: what is due, and taking up failures again."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.records.tables import Image, Study, now

_due = (
    sa.select(Study.id)
    .where(Study.backfilled == sa.bindparam("backfilled"), Study.due_at <= sa.bindparam("now"))
    .order_by(Study.due_at)
    .limit(sa.bindparam("limit"))
)


def due(session: Session, limit: int) -> list[int]:
    """The ids of the studies to analyse next: live work first, then the archive's."""
    ids: list[int] = []
    for backfilled in (False, True):
        if len(ids) < limit:
            ids += session.scalars(
                _due, {"backfilled": backfilled, "now": now(), "limit": limit - len(ids)}
            )
    return ids


def lock(session: Session, study_id: int) -> Study:
    """Read a study, and keep other writers off it until the transaction ends."""
    return session.get_one(Study, study_id, with_for_update=True)


def retry(session: Session, *chosen: sa.ColumnElement[bool]) -> int:
    """Analyse again the chosen studies that failed in whole or in part and still have files."""
    studies = session.scalars(
        sa.select(Study)
        .where(sa.or_(Study.state == "failed", Study.failed_images > 0), *chosen)
        .where(Study.images.any(sa.and_(Image.eligible, Image.file.is_not(None))))
        .with_for_update()
    ).all()
    for study in studies:
        study.schedule(now())
    return len(studies)
