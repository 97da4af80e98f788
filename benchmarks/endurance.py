"""Memory, growth, and several processes."""

import socket
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from benchmarks.history import fill
from benchmarks.rig import PACS_PORT, copies, full_size, rig
from benchmarks.timing import compare, seconds, show
from senonode import phantoms
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.tables import Study
from tests.support.node import Node, mammograms
from tests.support.postgres import postgresql


def memory(folder: Path) -> None:
    """The node and two workers, with mammograms and ultrasound from eight senders."""
    scans = copies([phantoms.ultrasound_image(index=n) for n in range(4)], 2, folder / "scans")
    loop = phantoms.ultrasound_image(frames=20)
    loop.NumberOfFrames = 20 * (repeats := 500 * 2**20 // len(loop.PixelData) + 1)
    loop.PixelData *= repeats
    with rig(folder, quiet_seconds=2, http_port=0) as node:
        for rows, columns in ((2294, 1914), (4096, 3328)):
            paths = copies(full_size(rows, columns), 8, folder / "in")
            with node.peak_megabytes() as samples:
                node.send(*([scan, *paths[4 * n : 4 * n + 4]] for n, scan in enumerate(scans)))
                node.node.settle()
            show(f"8 senders, {columns} x {rows}", f"{max(samples):.0f} MB", "1,000 MB")
        node.wait(len(list(node.received.iterdir())))
        paths = copies([loop], 1, folder / "in")
        with node.peak_megabytes() as samples:
            node.job(paths, 2)
        show("a 500 MB loop", f"{max(samples) - samples[0]:.0f} MB more", "300 MB more")


def backlog(folder: Path) -> None:
    """Small studies, so that the queue's own cost shows."""
    study = mammograms()[:1]
    for waiting, history, runs in ((20, 10_000, 3), (200, 10_000, 1), (20, 100_000, 3)):
        with rig(folder / f"{waiting}-{history}") as node:
            times = []
            with Database.open(node.node.settings) as database:
                fill(database, history)
                with database.write() as session:
                    session.execute(sa.text("UPDATE deliveries SET state = 'delivered'"))
                for _ in range(runs):
                    node.send(copies(study, waiting, folder / "in"))
                    with database.write() as session:
                        due = sa.update(Study).where(Study.due_at.is_not(None))
                        session.execute(due.values(due_at=now()))
                    times.append(seconds(lambda n=waiting, node=node: node.wait(3 * n)) / waiting)
            show(f"{waiting} waiting, {history:,} stored, each", times, "flat")
            show("  memory", f"{node.megabytes():.0f} MB", "flat")


def cluster(folder: Path) -> None:
    """One machine's worker against two, on PostgreSQL."""
    study, count, times = full_size(), 8, {}
    with postgresql() as url, ExitStack() as stack:
        shared = {"database_url": url, "spool_dir": folder / "spool", "workers": 1}
        node = stack.enter_context(rig(folder, failover_seconds=6, **shared))
        for workers in (1, 2):
            if workers == 2:
                pacs = f"PACS@127.0.0.1:{PACS_PORT}"
                stack.enter_context(Node(folder / "second", "worker", pacs=pacs, **shared))
            runs = [node.job(copies(study, count, folder / "in"), 3 * count) for _ in range(4)]
            times[workers] = [run / count for run in runs[1:]]
    compare("a study, two workers on PostgreSQL", times[2], "one", times[1])


def soak(folder: Path) -> None:
    """Whether memory stays flat."""
    study = mammograms()[:1]
    with rig(folder, retention_days=0.0001, quiet_seconds=0, http_port=0) as node:
        for done in range(100, 401, 100):
            node.job(copies(study, 100, folder / "in"), 300)
            show(f"after {done:,} studies", f"{node.megabytes():.0f} MB", "flat")
        for _ in range(10_000):
            socket.create_connection(node.node.address[1:]).close()
        node.job(copies(study, 1, folder / "in"), 3)
        show("after 10,000 bare connections", f"{node.megabytes():.0f} MB", "flat")
