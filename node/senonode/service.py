"""Puts a node or a worker together, runs it, and drains it on a signal."""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

from senonode import __version__
from senonode.config import Settings
from senonode.delivery.courier import Courier
from senonode.delivery.kinds import transport_to
from senonode.engine import analysis, jobs
from senonode.engine.parts import Engine
from senonode.engine.workers import WorkerLostError, WorkerPool, share_one_heap
from senonode.engine.workflows import Workflows
from senonode.intake.listener import Listener
from senonode.intake.receiver import Receiver
from senonode.logs import log, log_error
from senonode.monitoring.metrics import Metrics
from senonode.monitoring.readiness import Readiness
from senonode.programme.reconciliation import Reconciler
from senonode.records import destinations, folder, outbox, retention
from senonode.records.database import Database
from senonode.records.refusals import RefusalLog
from senonode.records.spool import Spool

_DRAIN_SECONDS = 20
_SWEEP_SECONDS = 3600
_WARM_UP_SECONDS = 300


def run(settings: Settings, *, listen: bool) -> None:
    """Run until SIGTERM or SIGINT. ``senonode worker`` is a node that does not ``listen``."""
    os.umask(0o077)
    share_one_heap()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    # A mistake in a destination's settings shows now, and not at its first result.
    for destination in settings.routes.values():
        transport_to(settings, destination)
    with (
        folder.claim(settings) as executor_id,
        WorkerPool(settings.workers, settings.analysis) as pool,
    ):
        database = Database.open_for_node(settings, executor_id)
        spool = Spool.open(settings)
        models = _warm_up(pool, settings)
        _announce_destinations(settings, database)
        readiness = Readiness(settings, database, spool, stop)
        metrics = Metrics(settings, database, spool, readiness.obstacles)
        workflows = Workflows(settings, database, executor_id)
        engine = Engine(settings, database, spool, pool, workflows.wake)
        reconciler = (
            Reconciler(settings, database, spool) if listen and settings.reconcile else None
        )
        listener = _make_listener(engine, metrics) if listen else None

        def assess(study_id: int) -> None:
            with metrics.assessment_seconds.time():
                analysis.analyse(engine, study_id)

        http_port = None
        if settings.http_port is not None:
            http_port = _start_http(engine, metrics, workflows, readiness, console=listen)
        workflows.start(assess, Courier(settings, database, spool).deliver)
        if listener:
            listener.start()
        if reconciler:
            threading.Thread(target=reconciler.run, args=(stop,), daemon=True).start()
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
        # A signal may reach another thread, and is handled only when this one next runs.
        while not stop.wait(0.5):
            pass
        log("node.draining")
        if listener:
            listener.drain(_DRAIN_SECONDS)
        workflows.drain(_DRAIN_SECONDS)
        log("node.stopped")


def _warm_up(pool: WorkerPool, settings: Settings) -> list[str]:
    """Have each worker load the models, and say which they are."""

    def warm_up(_: int) -> list[str]:
        run_job = partial(pool.run, partial(jobs.warm_up, settings.analysis), _WARM_UP_SECONDS)
        try:
            used = run_job()
        except WorkerLostError:
            used = run_job()
        return [each.model for each in used]

    with ThreadPoolExecutor(settings.workers) as threads:
        models, *_ = threads.map(warm_up, range(settings.workers))
    return models


def _announce_destinations(settings: Settings, database: Database) -> None:
    with database.write() as session:
        destinations.record_served(session, list(settings.routes))
        stranded = destinations.stranded(session, list(settings.routes))
    for name, number in stranded.items():
        cause = destinations.way_out(name)
        log("delivery.stranded", logging.ERROR, destination=name, deliveries=number, cause=cause)


def _make_listener(engine: Engine, metrics: Metrics) -> Listener:
    receiver = Receiver(
        engine.settings,
        engine.database,
        engine.spool,
        engine.wake,
        lambda outcome: metrics.objects.labels(outcome).inc(),
        RefusalLog(engine.database, lambda refused: metrics.refusals.labels(refused).inc()),
    )
    listener = Listener(engine.settings, receiver)
    metrics.associations.set_function(lambda: listener.associations)
    return listener


def _start_http(
    engine: Engine, metrics: Metrics, workflows: Workflows, readiness: Readiness, *, console: bool
) -> int:
    from senonode.console.app import create_app
    from senonode.monitoring.http import serve_http, with_probes

    pages = create_app(engine) if console else None
    app = with_probes(pages, metrics, lambda: workflows.alive, readiness.obstacles)
    return serve_http(app, engine.settings)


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
