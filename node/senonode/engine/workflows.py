"""The workflows. This is the only module that knows DBOS Transact.

The records say what is due. A dispatcher puts a few of those on DBOS's queues at a time, so the
queues stay short under any backlog, and DBOS's database holds nothing that must be kept. DBOS
shares the work out, retries a destination that is down, and recovers a lost process's workflows.
Workflows take identifiers only.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOS, SetEnqueueOptions, WorkflowStatus
from dbos import error as dbos_errors

from senonode import __version__
from senonode.config import Settings
from senonode.errors import SenonodeError, SetupError
from senonode.logs import describe, log, log_error
from senonode.records import outbox, sqlite, studies
from senonode.records.base import now
from senonode.records.database import Database, write_seconds
from senonode.records.tables import Executor

_ACTIVE = ["PENDING", "ENQUEUED"]
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_POLL_SECONDS = 0.25
_STRANDED_SECONDS = 10
_STUCK_SECONDS = 120
_MOST_IDLE_ROUNDS = 240
"""Rounds with work due and none begun: about twice the longest wait for a destination."""
_BEATS = 6
"""Heartbeats in ``failover_seconds``."""


class Workflows:
    """Runs ``assess(study id)`` and ``deliver(destination)`` when the records call for it."""

    def __init__(self, settings: Settings, database: Database, executor_id: str) -> None:
        self._settings = settings
        self._database = database
        self._id = executor_id
        self._file = settings.data_dir / "jobs.sqlite"
        self._woken = threading.Event()
        self._draining = threading.Event()
        self._stopped = threading.Event()
        self._running: set[str | None] = set()
        self._busy: set[str] = set()
        self._unreachable: set[str] = set()
        self._stranded_since: dict[str, float] = {}
        self._executors = 1
        self._idle_rounds = 0
        self._dispatched_at = self._beat_at = self._steady_since = time.monotonic()
        self._workflows: dict[str, Callable[..., None]] = {}

    def start(self, assess: Callable[[int], None], deliver: Callable[[str], None]) -> None:
        """``deliver`` raises when a destination cannot be reached, and is retried with backoff."""

        @DBOS.step(name="assess-step")
        def assess_step(study_id: int) -> None:
            with self._working(f"assess-{study_id}"):
                assess(study_id)

        @DBOS.step(
            name="deliver-step",
            retries_allowed=True,
            interval_seconds=0.5,
            durable_retries=True,
            max_interval_seconds=30,
            max_attempts=120,
        )
        def deliver_step(destination: str) -> None:
            with self._working(f"deliver-{destination}"):
                self._unreachable.add(destination)
                deliver(destination)
                self._unreachable.discard(destination)

        @DBOS.workflow(name="assess", max_recovery_attempts=3)
        def assess_workflow(study_id: int) -> None:
            with self._tracked():
                assess_step(study_id)

        @DBOS.workflow(name="deliver", max_recovery_attempts=3)
        def deliver_workflow(destination: str) -> None:
            with self._tracked(), suppress(dbos_errors.DBOSMaxStepRetriesExceeded):
                deliver_step(destination)

        self._workflows = {"assess": assess_workflow, "deliver": deliver_workflow}
        # The heartbeat comes first, or another machine would take this one for dead.
        living = self._announce()
        try:
            self._launch()
            self._forget_other_releases(living - {self._id})
        except Exception as error:
            if not self._database.is_sqlite:
                raise SetupError(f"Cannot start the workflows: {describe(error)}") from None
            self._rebuild(error)
        for loop in (self._dispatch_loop, self._heartbeat_loop):
            threading.Thread(target=loop, daemon=True).start()

    def wake(self) -> None:
        """Look for due work now."""
        self._woken.set()

    @property
    def alive(self) -> bool:
        """Whether the dispatcher has done its round lately."""
        return time.monotonic() - self._dispatched_at < _STUCK_SECONDS

    def drain(self, seconds: float) -> None:
        """Finish what is due, for as long as time allows. The rest keeps until the next start."""
        deadline = time.monotonic() + seconds
        with suppress(sa.exc.SQLAlchemyError):
            while (left := deadline - time.monotonic()) > 0 and self._has_work():
                if left < seconds / 2:
                    self._draining.set()
                self.wake()
                time.sleep(0.05)
            self._stopped.set()
            # Without a heartbeat, the other machines take over at once.
            with self._database.statements() as connection:
                connection.execute(sa.delete(Executor).where(Executor.id == self._id))

    def prune(self) -> None:
        """Forget ended workflows. What they did is in the records."""
        while ended := self._list(_ENDED, limit=500):
            DBOS.delete_workflows([workflow.workflow_id for workflow in ended])

    def _launch(self) -> None:
        if url := self._settings.database_url:
            from senonode.records import postgresql

            engine = postgresql.engine_for(
                url.get_secret_value(),
                patience=self._settings.database_timeout_seconds,
                idle_seconds=write_seconds(self._settings),
            )
        else:
            engine = sqlite.engine_for(self._file)
        DBOS(
            config={
                "name": "senonode",
                "system_database_url": engine.url.render_as_string(),
                "system_database_engine": engine,
                "application_version": __version__,
                "executor_id": self._id,
                "use_listen_notify": False,
                "log_level": "CRITICAL",
            }
        )
        if self._database.is_sqlite:
            with engine.connect() as connection:
                if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
                    raise SenonodeError("It fails SQLite's integrity check.")
        DBOS.launch()
        # One study more than there are workers is ready the moment that one comes free.
        for name, concurrency in (("assess", self._settings.workers + 1), ("deliver", None)):
            DBOS.register_queue(
                name,
                worker_concurrency=concurrency,
                polling_interval_sec=2 * _POLL_SECONDS,
                on_conflict="always_update",
            )

    def _rebuild(self, damage: Exception) -> None:
        log("workflows.rebuilt", logging.WARNING, file=self._file.name, cause=describe(damage))
        DBOS.destroy()
        sqlite.delete(self._file)
        self._launch()

    def _forget_other_releases(self, living: set[str]) -> None:
        """DBOS runs only its own release's workflows. The records ask for that work again."""
        DBOS.delete_workflows(
            [
                workflow.workflow_id
                for workflow in self._list([*_ACTIVE, "DELAYED"])
                if workflow.app_version != __version__
                and (workflow.status != "PENDING" or workflow.executor_id not in living)
            ]
        )

    @contextmanager
    def _tracked(self) -> Iterator[None]:
        self._running.add(DBOS.workflow_id)
        try:
            yield
        finally:
            self._running.discard(DBOS.workflow_id)
            self.wake()

    @contextmanager
    def _working(self, key: str) -> Iterator[None]:
        self._busy.add(key)
        self._idle_rounds = 0
        try:
            yield
        except Exception as error:
            log_error("step.error", error, step=key)
            # DBOS stores the exception, and a library's may quote patient data.
            failure = SenonodeError(describe(error))
        else:
            return
        finally:
            self._busy.discard(key)
        self._stopped.wait(_POLL_SECONDS)
        raise failure

    def _dispatch_loop(self) -> None:
        pause = 0.0
        while not self._stopped.is_set():
            woken = self._woken.wait(pause)
            self._woken.clear()
            try:
                blocked = self._dispatch()
            except Exception as error:
                log_error("dispatch.error", error)
                self._stopped.wait(1)
                continue
            self._dispatched_at = time.monotonic()
            # A workflow wakes this loop a moment before DBOS lists it as ended.
            pause = 0.02 if woken and blocked else _POLL_SECONDS

    def _dispatch(self) -> bool:
        """Queue what is due. Returns whether anything due had to wait for a running workflow."""
        window = (self._settings.workers + 1) * self._executors
        wanted: list[tuple[str, int | str]] = [("deliver", d) for d in self._due_destinations()]
        wanted += [("assess", study_id) for study_id in self._due_studies(window)]
        wanted = [(name, key) for name, key in wanted if f"{name}-{key}" not in self._busy]
        if not wanted or self._busy:
            self._idle_rounds = 0
        try:
            # Damage that only DBOS's own threads meet shows as work that never starts.
            if self._database.is_sqlite and self._idle_rounds > _MOST_IDLE_ROUNDS:
                raise SenonodeError("Its workflows do not start.")
            self._idle_rounds += 1
            return bool(wanted) and self._enqueue(wanted)
        except Exception as error:
            self._idle_rounds = 0
            if not self._database.is_sqlite or _is_passing(error):
                raise
            self._rebuild(error)
            return True

    def _enqueue(self, wanted: list[tuple[str, int | str]]) -> bool:
        active = self._list(_ACTIVE)
        self._cancel_stranded(active)
        taken = {workflow.deduplication_id for workflow in active}
        new = [(name, key) for name, key in wanted if f"{name}-{key}" not in taken]
        for name, key in new:
            with (
                suppress(dbos_errors.DBOSQueueDeduplicatedError),
                SetEnqueueOptions(deduplication_id=f"{name}-{key}"),
            ):
                DBOS.enqueue_workflow(name, self._workflows[name], key)
        # With them, what another machine queued and has no room for.
        waiting = {workflow.name for workflow in active if workflow.status == "ENQUEUED"}
        for name in waiting | {name for name, _ in new}:
            DBOS.wake_queue(name)
        return len(new) < len(wanted)

    def _has_work(self) -> bool:
        reachable = set(self._due_destinations()) - self._unreachable
        return bool(self._due_studies(1) or self._busy or reachable)

    def _due_studies(self, limit: int) -> list[int]:
        with self._database.read() as session:
            return [] if self._draining.is_set() else studies.due(session, limit)

    def _due_destinations(self) -> list[str]:
        with self._database.read() as session:
            return [name for name in self._settings.routes if outbox.has_due(session, name)]

    def _cancel_stranded(self, active: list[WorkflowStatus]) -> None:
        """A workflow whose end could not be written, on a full disk say, stays pending for ever."""
        moment = time.monotonic()
        self._stranded_since = {
            workflow.workflow_id: self._stranded_since.get(workflow.workflow_id, moment)
            for workflow in active
            if (workflow.status, workflow.executor_id) == ("PENDING", self._id)
            and workflow.workflow_id not in self._running
        }
        for workflow_id, since in self._stranded_since.items():
            if moment - since > min(_STRANDED_SECONDS, self._settings.failover_seconds):
                DBOS.cancel_workflow(workflow_id)

    def _heartbeat_loop(self) -> None:
        while not self._stopped.wait(self._settings.failover_seconds / _BEATS):
            try:
                self._heartbeat()
            except Exception as error:
                log_error("heartbeat.error", error)

    def _heartbeat(self) -> None:
        """Take over the work of any process that has stopped saying that it lives."""
        if self._database.is_sqlite:
            self._announce()
            # The folder's lock admits no other process, so any other owner is a former self.
            living = {self._id}
        else:
            living = self._announce()
            # After an outage every heartbeat is old. The others get time to give a new one.
            if time.monotonic() - self._steady_since < self._settings.failover_seconds / 3:
                return
        self._forget_other_releases(living)
        owners = {workflow.executor_id for workflow in self._list(["PENDING"])}
        if dead := [owner for owner in owners if owner and owner not in living]:
            log("executor.lost", executors=dead)
            DBOS.recover_workflows(dead)

    def _announce(self) -> set[str]:
        """Say that this process lives, and return all that do."""
        failover = self._settings.failover_seconds
        lately = Executor.seen_at > now() - timedelta(seconds=failover)
        with self._database.statements() as connection:
            mine = sa.update(Executor).where(Executor.id == self._id)
            if not connection.execute(mine.values(seen_at=now())).rowcount:
                connection.execute(sa.insert(Executor).values(id=self._id, seen_at=now()))
                connection.execute(sa.delete(Executor).where(~lately))
            living = {self._id, *connection.scalars(sa.select(Executor.id).where(lately))}
        moment = time.monotonic()
        if moment - self._beat_at > failover / 2:
            self._steady_since = moment
        self._beat_at, self._executors = moment, len(living)
        return living

    @staticmethod
    def _list(states: list[str], limit: int | None = None) -> list[WorkflowStatus]:
        return DBOS.list_workflows(status=states, limit=limit, load_input=False, load_output=False)


def _is_passing(error: Exception) -> bool:
    """Whether SQLite's trouble is a busy or full disk, which a new file would not cure."""
    name = getattr(getattr(error, "orig", None), "sqlite_errorname", "")
    return name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR"))
