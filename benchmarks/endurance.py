"""Memory, growth, several processes and faults."""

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
from tests.support.faults import run_trial
from tests.support.node import Node, mammograms
from tests.support.postgres import postgresql


def memory(folder: Path) -> None:
    loop = phantoms.ultrasound_image(frames=20)
    loop.NumberOfFrames = 20 * (repeats := 500 * 2**20 // len(loop.PixelData) + 1)
    loop.PixelData *= repeats
    with rig(folder, quiet_seconds=2, http_port=0) as node:
        for rows, columns in ((2294, 1914), (4096, 3328)):
            paths = copies(full_size(rows, columns), 16, folder / "in")
            with node.peak_megabytes() as samples:
                node.send(*(paths[at : at + 8] for at in range(0, len(paths), 8)))
                node.node.settle()
            show(f"8 senders, {columns} x {rows}", f"{max(samples):.0f} MB", "1,000 MB")
        node.wait(3 * 32)
        paths = copies([loop], 1, folder / "in")
        with node.peak_megabytes() as samples:
            node.job(paths, 2)
        show("a 500 MB loop", f"{max(samples) - samples[0]:.0f} MB more", "300 MB more")


def backlog(folder: Path) -> None:
    """Small studies, so that the queue's own cost shows."""
    study = mammograms()[:3]
    for waiting, history in ((40, 10_000), (400, 10_000), (40, 100_000)):
        with rig(folder / f"{waiting}-{history}") as node:
            times = []
            with Database.open(node.node.settings) as database:
                fill(database, history)
                with database.write() as session:
                    session.execute(sa.text("UPDATE deliveries SET state = 'delivered'"))
                for _ in range(3):
                    node.send(copies(study, waiting, folder / "in"))
                    with database.write() as session:
                        due = sa.update(Study).where(Study.due_at.is_not(None))
                        session.execute(due.values(due_at=now()))
                    times.append(seconds(lambda n=waiting, node=node: node.wait(3 * n)) / waiting)
            show(f"{waiting} waiting, {history:,} stored, each", times, "flat")
            show("  memory", f"{node.megabytes():.0f} MB", "flat")


def cluster(folder: Path) -> None:
    study, count, times = full_size(), 16, {}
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
    study = mammograms()
    with rig(folder, retention_days=0.0001, http_port=0) as node:
        for done in range(250, 2001, 250):
            node.job(copies(study, 250, folder / "in"), 750)
            show(f"after {done:,} studies", f"{node.megabytes():.0f} MB", "flat")
        for _ in range(10_000):
            socket.create_connection(node.node.address[1:]).close()
        node.job(copies(study, 1, folder / "in"), 3)
        show("after 10,000 bare connections", f"{node.megabytes():.0f} MB", "flat")


def faults(folder: Path) -> None:
    show("4 senders", str(run_trial(folder, studies=200, kills=50)), "0 lost, duplicated, misfiled")
