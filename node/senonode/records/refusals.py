"""What the node has turned away, kept so that ``senonode status`` can show it."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from senonode.logs import log
from senonode.records.base import Base, now
from senonode.records.database import Database

Refused = Literal["association", "context", "transfer", "object"]
"""What can be turned away: a connection, one class on it, an unfinished message, or an object."""

SHOWN_FOR = timedelta(days=7)
_MOST_ROWS = 1000
_EVENTS = {
    "association": ("association.rejected", logging.WARNING),
    "context": ("contexts.rejected", logging.WARNING),
    "transfer": ("transfer.broken", logging.WARNING),
    "object": ("image.refused", logging.ERROR),
}


class Refusal(Base):
    """How often one sender was turned away for one cause."""

    __tablename__ = "refusals"

    id: Mapped[int] = mapped_column(primary_key=True)
    refused: Mapped[Refused]
    sender: Mapped[str]
    address: Mapped[str]
    cause: Mapped[str]
    times: Mapped[int]
    last_at: Mapped[datetime]


class _Key(NamedTuple):
    refused: Refused
    sender: str
    address: str
    cause: str


class RefusalLog:
    """Logs each refusal at once, and records it as soon as the database takes it.

    The database may be the very cause, and a flood of strangers must not make it busy.
    """

    def __init__(
        self, database: Database, count: Callable[[Refused], None] = lambda refused: None
    ) -> None:
        self._database, self._count = database, count
        self._unrecorded: Counter[_Key] = Counter()
        self._lock = threading.Lock()
        self._recording = False

    def note(self, refused: Refused, sender: str, address: str, cause: str, **more: object) -> None:
        """Note one refusal. ``more`` goes to the log only."""
        event, level = _EVENTS[refused]
        log(event, level, sender=sender, address=address, cause=cause, **more)
        self._count(refused)
        key = _Key(refused, sender, address, cause)
        with self._lock:
            if key in self._unrecorded or len(self._unrecorded) < _MOST_ROWS:
                self._unrecorded[key] += 1
            if not self._recording:
                self._recording = True
                threading.Thread(target=self._keep_recording, daemon=True).start()

    def record(self) -> bool:
        """Write what is unrecorded. Returns whether there was any, written or not."""
        with self._lock:
            batch, self._unrecorded = self._unrecorded, Counter()
            self._recording = bool(batch)
        try:
            if batch:
                self._write(batch)
        except sa.exc.SQLAlchemyError:
            with self._lock:
                self._unrecorded.update(batch)
        return bool(batch)

    def _keep_recording(self) -> None:
        while self.record():
            time.sleep(0.5)

    def _write(self, batch: Counter[_Key]) -> None:
        with self._database.write() as session:
            session.execute(sa.delete(Refusal).where(Refusal.last_at < now() - SHOWN_FOR))
            for key, times in batch.items():
                row = session.scalar(sa.select(Refusal).filter_by(**key._asdict()).limit(1))
                row = row or Refusal(**key._asdict(), times=0)
                row.times, row.last_at = row.times + times, now()
                session.add(row)
            newest = sa.select(Refusal.id).order_by(Refusal.last_at.desc()).limit(_MOST_ROWS)
            session.execute(sa.delete(Refusal).where(Refusal.id.not_in(newest)))
