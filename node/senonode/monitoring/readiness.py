"""Whether a node can take images now. The answer comes quickly, whatever hangs."""

import threading
from concurrent.futures import Future

from sqlalchemy.exc import SQLAlchemyError

from senonode.config import Settings
from senonode.records.database import Database
from senonode.records.spool import Spool

NO_DATABASE = "database unavailable"
NO_SPOOL = "spool unavailable"
_PATIENCE_SECONDS = 3


class Readiness:
    """Tries the spool and the database, in one thread however many ask."""

    def __init__(
        self, settings: Settings, database: Database, spool: Spool, draining: threading.Event
    ) -> None:
        self._settings, self._database, self._spool = settings, database, spool
        self._draining = draining
        self._lock = threading.Lock()
        self._trial: Future[list[str]] | None = None
        self._if_silent = NO_SPOOL

    def obstacles(self) -> list[str]:
        """What stands in the way, in a few words each."""
        with self._lock:
            if self._trial is None or self._trial.done():
                self._trial = Future()
                threading.Thread(target=self._try, args=(self._trial,), daemon=True).start()
            trial = self._trial
        try:
            found = trial.result(_PATIENCE_SECONDS)
        except TimeoutError:
            found = [self._if_silent]
        return ["draining", *found] if self._draining.is_set() else found

    def _try(self, trial: Future[list[str]]) -> None:
        found = []
        try:
            self._if_silent = NO_SPOOL
            if self._spool.free_mb() < max(self._settings.reserve_mb, 1):
                found.append("disk full")
            else:
                self._spool.check_writable()
        except OSError:
            found.append(NO_SPOOL)
        try:
            self._if_silent = NO_DATABASE
            if not self._database.has_room():
                found.append("database full")
        except (SQLAlchemyError, OSError):
            found.append(NO_DATABASE)
        trial.set_result(found)
