"""Giving a running node work on past studies no faster than it has time to spare."""

import threading
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.config import Settings
from senonode.errors import SenonodeError, SetupError
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.status import running
from senonode.records.tables import Study

_MOST_WAITING = 6
_LOOK_SECONDS = 0.1


class StoppedError(SenonodeError):
    """The work was told to stop while it waited."""


def pause(stop: threading.Event, seconds: float = _LOOK_SECONDS) -> None:
    """Wait a while. Raises StoppedError."""
    if stop.wait(max(0, seconds)):
        raise StoppedError("Stopped.")


def require_node(session: Session, settings: Settings) -> None:
    """Raises SetupError unless a process that analyses studies has been heard from lately."""
    if not running(session, timedelta(seconds=settings.failover_seconds)):
        raise SetupError("No node is running on these records. Start senonode serve.")


def node_has_room(session: Session) -> bool:
    """No live study waits for a worker, and only a few past ones do."""
    # Naming both values lets the index on the flag and the time serve.
    due = (Study.backfilled.in_([False, True]), Study.due_at <= now())
    past = session.scalars(
        sa.select(Study.backfilled | Study.reassess).where(*due).limit(100)
    ).all()
    return all(past) and len(past) < _MOST_WAITING


def await_room(database: Database, settings: Settings, stop: threading.Event) -> None:
    """Wait until the node has room. Raises StoppedError, and SetupError if none is running."""
    while True:
        with database.read() as session:
            require_node(session, settings)
            if node_has_room(session):
                return
        pause(stop)
