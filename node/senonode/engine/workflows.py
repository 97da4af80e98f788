"""The durable steps. This is the only module that knows the job engine, DBOS Transact.

The records say what is due. A dispatcher turns that into workflows, a few at a time, so the
engine's queues stay short under any backlog and its database holds nothing that must be kept.
Workflows take identifiers only.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOS, SetEnqueueOptions, WorkflowStatus
from dbos import error as dbos_errors

from senonode.config import Settings
from senonode.errors import SenonodeError
from senonode.logs import describe, log, log_error
from senonode.records import outbox, studies
from senonode.records.base import now
from senonode.records.database import Database, sqlite_engine
from senonode.records.tables import Executor

# Pinned, because DBOS strands the workflows of any other version, and its default changes with
# every release. So the two workflows keep their names, arguments and single step.
_APPLICATION_VERSION = "1"
_ACTIVE = ["PENDING", "ENQUEUED"]
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_POLL_SECONDS = 0.25
_STRANDED_SECONDS = 10


class Workflows:
    """Runs ``assess(study id)`` and ``deliver(destination)`` when the records call for it."""

    def __init__(self, settings: Settings, database: Database, executor_id: str) -> None:
        self._settings = settings
        self._database = database
        self._id = executor_id
        self._woken = threading.Event()
        self._draining = threading.Event()
        self._stopped = threading.Event()
        self._running: set[str | None] = set()
        self._busy: set[str] = set()
        self._unreachable: set[str] = set()
        self._stranded_since: dict[str, float] = {}
        self._executors = 1
        self._dispatched_at = time.monotonic()

    def start(self, assess: Callable[[int], None], deliver: Callable[[str], None]) -> None:
        """``deliver`` raises when a destination cannot be reached, and is retried with backoff."""

        @DBOS.step(name="assess-step")
        def assess_step(study_id: int) -> None:
            with self._working(f"assess-{study_id}"):
                assess(study_id)

        @DBOS.step(
            name="deliver-step",
            retries_allowed=True,
            durable_retries=True,
            interval_seconds=0.5,
            max_interval_seconds=30,
            max_attempts=120,
        )
        def deliver_step(destination: str) -> None:
            with self._working(f"deliver-{destination}"):
                try:
                    deliver(destination)
                except Exception:
                    self._unreachable.add(destination)
                    raise
                self._unreachable.discard(destination)

        @DBOS.workflow(name="assess", max_recovery_attempts=3)
        def assess_workflow(study_id: int) -> None:
            with self._tracked():
                assess_step(study_id)

        @DBOS.workflow(name="deliver", max_recovery_attempts=3)
        def deliver_workflow(destination: str) -> None:
            with self._tracked(), suppress(dbos_errors.DBOSMaxStepRetriesExceeded):
                deliver_step(destination)

        self._workflows: dict[str, Callable[..., None]] = {
            "assess": assess_workflow,
            "deliver": deliver_workflow,
        }
        # The heartbeat comes first, or another machine would take this one for dead.
        self._announce()
        self._launch()
        for loop in (self._dispatch_loop, self._heartbeat_loop):
            threading.Thread(target=loop, daemon=True).start()

    def wake(self) -> None:
        self._woken.set()

    @property
    def alive(self) -> bool:
        return time.monotonic() - self._dispatched_at < 120

    def drain(self, seconds: float) -> None:
        """Finish what is due, for as long as time allows. The rest keeps until the next start."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and (
            self._due_studies(1) or self._busy or set(self._due_destinations()) - self._unreachable
        ):
            if left < seconds / 2:
                self._draining.set()
            self.wake()
            time.sleep(0.05)
        self._stopped.set()
        with self._database.write() as session:
            # An old heartbeat makes the other machines take over at once.
            long_ago = now() - timedelta(seconds=self._settings.failover_seconds)
            session.merge(Executor(id=self._id, seen_at=long_ago))

    def prune(self) -> None:
        """Forget ended workflows. What they did is in the records."""
        while ended := self._list(_ENDED, limit=500):
            DBOS.delete_workflows([workflow.workflow_id for workflow in ended])

    def _launch(self) -> None:
        engine = self._database.engine
        if self._database.is_sqlite:
            # Nothing is lost if a power cut takes this file's last commits.
            engine = sqlite_engine(self._settings.data_dir / "jobs.sqlite", synchronous="NORMAL")
        DBOS(
            config={
                "name": "senonode",
                "system_database_url": engine.url.render_as_string(),
                "system_database_engine": engine,
                "application_version": _APPLICATION_VERSION,
                "executor_id": self._id,
                "use_listen_notify": False,
                "log_level": "CRITICAL",
            }
        )
        DBOS.launch()
        # One study more than there are workers is ready the moment that one comes free.
        for name, concurrency in (("assess", self._settings.workers + 1), ("deliver", None)):
            DBOS.register_queue(
                name, worker_concurrency=concurrency, polling_interval_sec=2 * _POLL_SECONDS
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
        try:
            yield
        except Exception as error:
            log_error("step.error", error, step=key)
            # The engine stores the exception, and a library's may quote patient data.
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
                self._stopped.wait(2)
                continue
            self._dispatched_at = time.monotonic()
            # A workflow wakes this loop a moment before the engine lists it as ended.
            pause = 0.02 if woken and blocked else _POLL_SECONDS

    def _dispatch(self) -> bool:
        """Start what is due. Returns whether anything due had to wait for a running workflow."""
        window = (self._settings.workers + 1) * self._executors
        wanted: list[tuple[str, int | str]] = [("deliver", d) for d in self._due_destinations()]
        wanted += [("assess", study_id) for study_id in self._due_studies(window)]
        wanted = [(name, key) for name, key in wanted if f"{name}-{key}" not in self._busy]
        if not wanted:
            return False
        active = self._list(_ACTIVE)
        self._cancel_stranded(active)
        taken = {workflow.deduplication_id for workflow in active}
        room = window - sum(workflow.name == "assess" for workflow in active)
        blocked = False
        for name, key in wanted:
            if f"{name}-{key}" in taken or (name == "assess" and room <= 0):
                blocked = True
                continue
            room -= name == "assess"
            with (
                suppress(dbos_errors.DBOSQueueDeduplicatedError),
                SetEnqueueOptions(deduplication_id=f"{name}-{key}"),
            ):
                DBOS.enqueue_workflow(name, self._workflows[name], key)
            DBOS.wake_queue(name)
        # What another machine queued and has no room for.
        if any(workflow.status == "ENQUEUED" for workflow in active):
            DBOS.wake_queue("assess")
        return blocked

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
            if moment - since > _STRANDED_SECONDS:
                DBOS.cancel_workflow(workflow_id)

    def _heartbeat_loop(self) -> None:
        while not self._stopped.is_set():
            try:
                self._heartbeat()
            except Exception as error:
                log_error("heartbeat.error", error)
            self._stopped.wait(self._settings.failover_seconds / 6)

    def _heartbeat(self) -> None:
        """Take over the work of any process that has stopped saying that it lives."""
        owners = {workflow.executor_id for workflow in self._list(["PENDING"])}
        living = self._announce()
        if dead := [owner for owner in owners if owner and owner not in living]:
            log("executor.lost", executors=dead)
            DBOS.recover_workflows(dead)

    def _announce(self) -> set[str]:
        """Say that this process lives, and return all that do."""
        recent = now() - timedelta(seconds=self._settings.failover_seconds)
        with self._database.write() as session:
            session.merge(Executor(id=self._id, seen_at=now()))
            session.execute(sa.delete(Executor).where(Executor.seen_at <= recent))
            living = set(session.scalars(sa.select(Executor.id)))
        self._executors = len(living)
        return living

    @staticmethod
    def _list(states: list[str], limit: int | None = None) -> list[WorkflowStatus]:
        return DBOS.list_workflows(status=states, limit=limit, load_input=False, load_output=False)
