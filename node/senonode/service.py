"""Puts a node or a worker together, runs it, and drains it on a signal."""

import fcntl
import gc
import itertools
import os
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import sqlalchemy as sa

from senonode import __version__
from senonode.config import Settings
from senonode.delivery.courier import Courier
from senonode.engine import analysis, jobs
from senonode.engine.parts import Engine
from senonode.engine.workers import WorkerLostError, WorkerPool
from senonode.engine.workflows import Workflows
from senonode.errors import SetupError
from senonode.intake.listener import Listener
from senonode.intake.receiver import Receiver
from senonode.logs import log, log_error
from senonode.monitoring.metrics import Metrics
from senonode.records import outbox, retention
from senonode.records.database import Database, make_private
from senonode.records.spool import Spool

_DRAIN_SECONDS = 20
_SWEEP_SECONDS = 3600


def run(settings: Settings, *, listen: bool) -> None:
    """Run until SIGTERM or SIGINT. A worker is a node that does not ``listen``."""
    os.umask(0o077)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with _claim(settings) as executor_id, WorkerPool(settings.workers, settings.analysis) as pool:
        with ThreadPoolExecutor(settings.workers) as threads:
            warming = [threads.submit(_warm_up, pool, settings) for _ in range(settings.workers)]
            database = Database.open(settings, create=True)
            spool = Spool.open(settings)
        models = [future.result() for future in warming][0]  # noqa: RUF015
        metrics = Metrics(settings, database, spool)
        workflows = Workflows(settings, database, executor_id)
        engine = Engine(settings, database, spool, pool, workflows.wake)
        listener = None
        if listen:
            receiver = Receiver(
                settings, database, spool, workflows.wake, lambda o: metrics.objects.labels(o).inc()
            )
            listener = Listener(settings, receiver)
            metrics.associations.set_function(lambda: listener.associations)

        def assess(study_id: int) -> None:
            with metrics.assessment_seconds.time():
                analysis.analyse(engine, study_id)

        http_port = None
        if settings.http_port is not None:
            http_port = _start_http(engine, metrics, workflows, stop, console=listen)
        workflows.start(assess, Courier(settings, database, spool).deliver)
        if listener:
            listener.start()
        threading.Thread(target=_keep_house, args=(engine, workflows, stop), daemon=True).start()
        # What start-up loaded stays for good, and need not be walked by each collection.
        gc.freeze()
        log(
            "node.ready",
            version=__version__,
            ae_title=settings.ae_title,
            port=listener and listener.port,
            http_port=http_port,
            models=models,
            executor=executor_id,
        )
        stop.wait()
        log("node.draining")
        if listener:
            listener.drain(_DRAIN_SECONDS)
        workflows.drain(_DRAIN_SECONDS)
        log("node.stopped")


def _warm_up(pool: WorkerPool, settings: Settings) -> list[str]:
    run_job = partial(pool.run, partial(jobs.warm_up, settings.analysis), 300)
    try:
        used = run_job()
    except WorkerLostError:
        used = run_job()
    return [each.model for each in used]


@contextmanager
def _claim(settings: Settings) -> Iterator[str]:
    """Lock the data folder, and give the executor id that is kept in the lock file.

    The id outlives a restart, so that the node finds its interrupted work again. On PostgreSQL
    several processes may share a folder, each with a lock file of its own.
    """
    make_private(settings.data_dir)
    for slot in itertools.count(1) if settings.database_url else [1]:
        with (settings.data_dir / f"node-{slot}.lock").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            file.seek(0)
            if not (executor_id := file.read().strip()):
                executor_id = uuid.uuid4().hex
                print(executor_id, file=file, flush=True)
            yield executor_id
            return
    raise SetupError(
        f"Another node is running on the data folder {settings.data_dir}. "
        "To share the work among several processes, use PostgreSQL (database_url)."
    )


def _start_http(
    engine: Engine, metrics: Metrics, workflows: Workflows, stop: threading.Event, *, console: bool
) -> int:
    from senonode.console.app import create_app
    from senonode.monitoring.http import serve_http, with_probes

    def obstacles() -> list[str]:
        found = ["draining"] if stop.is_set() else []
        try:
            if engine.spool.free_mb() < engine.settings.reserve_mb:
                found.append("disk full")
            with engine.database.read() as session:
                session.execute(sa.select(1))
        except OSError:
            found.append("spool unavailable")
        except sa.exc.SQLAlchemyError:
            found.append("database unavailable")
        return found

    pages = create_app(engine) if console else None
    return serve_http(
        with_probes(pages, metrics, lambda: workflows.alive, obstacles), engine.settings
    )


def _keep_house(engine: Engine, workflows: Workflows, stop: threading.Event) -> None:
    settings, database, spool = engine.settings, engine.database, engine.spool
    keep = timedelta(days=settings.retention_days)
    patience = timedelta(days=settings.retry_days)
    room_mb = settings.reserve_mb + retention.ROOM_FOR_LIVE_WORK_MB
    pause = max(1, min(60, keep.total_seconds(), patience.total_seconds()))

    def give_up() -> None:
        with database.write() as session:
            outbox.give_up(session, patience)

    swept_at = time.monotonic() - _SWEEP_SECONDS
    while not stop.wait(pause):
        chores: list[Callable[[], None]] = [
            partial(retention.delete_expired, database, spool, keep),
            partial(retention.make_room, database, spool, room_mb),
            give_up,
            workflows.prune,
        ]
        if time.monotonic() - swept_at > _SWEEP_SECONDS:
            swept_at = time.monotonic()
            chores.append(partial(retention.delete_unrecorded, database, spool, keep))
        for chore in chores:
            try:
                chore()
            except Exception as error:
                log_error("housekeeping.error", error)
