"""The studies that the node has asked the archive for, and those that it must not ask for."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, Session, mapped_column

from senonode.records.base import Base
from senonode.records.spool import Spool


class ArchiveStudy(Base):
    """The node's last request to the archive for one study."""

    __tablename__ = "archive_studies"

    uid: Mapped[str] = mapped_column(primary_key=True)
    silent: Mapped[bool]
    """Its reports are not to be sent."""
    retrieved: Mapped[bool] = mapped_column(default=False)
    """All that was asked for has arrived."""
    lock_file: Mapped[str | None]
    """While this file in the spool is locked, objects count as the archive's without saying so.

    The process that fetches holds the lock, so it ends with that process however that ends.
    """
    arrivals: Mapped[int] = mapped_column(default=0)
    """How many objects have come in answer to the request."""
    whole_as: Mapped[str | None]
    """A digest of how the archive listed the study when the node was found to have all of it."""
    failures: Mapped[int] = mapped_column(default=0, index=True)
    """Of the requests since the last that succeeded."""
    failed_at: Mapped[datetime | None]


class ErasedStudy(Base):
    """A digest of an erased study's UID, which keeps the node from fetching it back."""

    __tablename__ = "erased_studies"

    digest: Mapped[str] = mapped_column(primary_key=True)


_open_request = (
    sa.select(ArchiveStudy)
    .where(ArchiveStudy.uid == sa.bindparam("uid"), ~ArchiveStudy.retrieved)
    .with_for_update()
)


def claim(session: Session, study_uid: str, spool: Spool, *, requested: bool) -> bool | None:
    """Count an arriving object to its request. ``None`` if it is live work, else whether silent.

    ``requested`` is set when the object itself shows that the node asked for it: it came by the
    node's C-GET, or names the node as the originator of a C-MOVE.
    """
    request = session.scalar(_open_request, {"uid": study_uid})
    if request is None:
        return None
    if requested:
        # This archive marks what it moves, so whatever comes unmarked is live work.
        request.lock_file = None
    elif request.lock_file is None or not _is_locked(spool, request.lock_file):
        return None
    request.arrivals += 1
    return request.silent


@contextmanager
def locked_file(spool: Spool) -> Iterator[str]:
    """The name of an empty file in the spool, which is locked until the block ends."""
    name, file = spool.create()
    try:
        with file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield name
    finally:
        spool.delete([name])


def _is_locked(spool: Spool, name: str) -> bool:
    try:
        with spool.path(name).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
    return False


def forget(session: Session, study_uid: str) -> None:
    """Drop the request for a study that is being erased, and never ask for it again."""
    session.execute(sa.delete(ArchiveStudy).where(ArchiveStudy.uid == study_uid))
    session.merge(ErasedStudy(digest=digest(study_uid)))


def digest(*texts: str) -> str:
    """Stands for some texts, without holding them."""
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()


def unfetched(session: Session) -> int:
    """How many studies the archive lists, but did not send when they were last asked for."""
    return session.execute(sa.select(sa.func.count()).where(ArchiveStudy.failures > 0)).scalar_one()
