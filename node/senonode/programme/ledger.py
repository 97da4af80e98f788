"""What a backfill has fetched, and whether the node has room for more."""

from collections.abc import Iterable
from datetime import timedelta
from itertools import islice

import sqlalchemy as sa

from senonode.records.archive import ArchiveStudy
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.status import running
from senonode.records.tables import Study

_MOST_WAITING = 8


def still_to_fetch(database: Database, uids: Iterable[str], *, silent: bool) -> list[str]:
    """Leave out what came in live, and what an earlier run fetched for the same purpose."""
    live = sa.select(Study.uid).where(~Study.backfilled, Study.state != "skipped")
    fetched = sa.select(ArchiveStudy.uid).where(ArchiveStudy.retrieved)
    if not silent:
        fetched = fetched.where(~ArchiveStudy.silent)
    wanted: list[str] = []
    remaining = iter(uids)
    with database.read() as session:
        while chunk := list(islice(remaining, 500)):
            known = set(session.scalars(live.where(Study.uid.in_(chunk))))
            known.update(session.scalars(fetched.where(ArchiveStudy.uid.in_(chunk))))
            wanted += [uid for uid in chunk if uid not in known]
    return wanted


def request(database: Database, uid: str, *, silent: bool) -> None:
    """From now until ``finish``, intake files this study's images as the archive's."""
    with database.write() as session:
        session.merge(ArchiveStudy(uid=uid, silent=silent, retrieved=False))


def finish(database: Database, uid: str) -> None:
    with database.write() as session:
        session.get_one(ArchiveStudy, uid).retrieved = True
        # The study is whole, so it need not sit out the quiet period.
        waiting = sa.update(Study).where(Study.uid == uid, Study.due_at > now())
        session.execute(waiting.values(due_at=now()))


def node_is_running(database: Database, heartbeat: timedelta) -> bool:
    with database.read() as session:
        return running(session, heartbeat) > 0


def node_has_room(database: Database) -> bool:
    """No live study waits for a worker, and only a few of the archive's do."""
    due = sa.select(sa.func.count()).where(Study.due_at <= now())
    with database.read() as session:
        live, archived = (
            session.execute(due.where(Study.backfilled == flag)).scalar_one()
            for flag in (False, True)
        )
    return not live and archived < _MOST_WAITING
