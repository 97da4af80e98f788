"""The console, the export and backfill."""

from pathlib import Path

import httpx2

from benchmarks.commands import run
from benchmarks.history import fill
from benchmarks.rig import copies, full_size, rig, send
from benchmarks.timing import repeated, seconds, show
from senonode.records.accounts import add_user
from senonode.records.database import Database
from tests.support.console import PASSWORD, Browser
from tests.support.orthanc import orthanc

PAGES = {
    "worklist": "/",
    "worklist, dense": "/?view=dense",
    "search without a match": "/?search=nobody",
    "quality page": "/quality",
    "study page": "/studies/1",
    "metrics": "/metrics",
}


def console(folder: Path) -> None:
    for history in (10_000, 100_000):
        with (
            rig(folder / str(history), http_port=0) as node,
            httpx2.Client(base_url=node.node.url, trust_env=False, timeout=60) as client,
        ):
            node.job(copies(full_size(), 1, folder / "in"), 3)
            with Database.open(node.node.settings) as database:
                fill(database, history)
                add_user(database, "reader", PASSWORD, "A Reader")
            Browser(client).log_in("reader")
            for name, path in PAGES.items():
                times = repeated(lambda path=path: client.get(path).raise_for_status())
                show(f"{history:,} studies, {name}", times)
            runs = [run("export", "--config", node.node.config, watch=True) for _ in range(3)]
            show(f"{history:,} studies, export", [time for time, _ in runs])
            show("  its memory", f"{max(peak for _, peak in runs):.0f} MB")


def backfill(folder: Path) -> None:
    study, count = full_size(), 16
    with orthanc(folder / "orthanc") as pacs, rig(folder, port=11112) as node:
        for year, method in ((2001, "move"), (2002, "get")):
            times = []
            for month in (1, 2, 3):
                for image in study:
                    image.StudyDate = day = f"{year}0{month}01"
                send("ORTHANC", 4242, copies(study, count, folder / "in"))
                arguments = ["--config", node.node.config, "--archive", pacs.address]
                arguments += ["--from", day, "--to", day, "--method", method, "--per-hour", 1e9]
                fetching = run("backfill", *arguments)[0]
                times.append((fetching + seconds(node.node.settle)) / count)
            show(f"a study from Orthanc by C-{method.upper()}", times)
