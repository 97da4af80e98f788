"""The studies that the node has asked the archive for."""

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from senonode.records.base import Base


class ArchiveStudy(Base):
    """A study that a backfill has asked the PACS for."""

    __tablename__ = "archive_studies"

    uid: Mapped[str] = mapped_column(primary_key=True)
    silent: Mapped[bool]
    retrieved: Mapped[bool] = mapped_column(default=False)


_asked = sa.select(ArchiveStudy.silent).where(
    ArchiveStudy.uid == sa.bindparam("uid"), ~ArchiveStudy.retrieved
)


def fetched_silently(session: Session, study_uid: str) -> bool | None:
    """For an object that arrives now: ``None`` if it is live work, else whether it is silent."""
    return session.scalar(_asked, {"uid": study_uid})
