"""The console, the export, reassessment and backfill."""

from contextlib import nullcontext
from pathlib import Path

import httpx2

from benchmarks.commands import run
from benchmarks.history import fill, repeat_first_study
from benchmarks.rig import copies, full_size, rig, send
from benchmarks.timing import repeated, seconds, show
from senometry.density import DensityModel
from senometry.modelfiles import write_calibration
from senonode.records.accounts import add_user
from senonode.records.database import Database
from tests.support.console import PASSWORD, Browser
from tests.support.node import Node, write_config
from tests.support.orthanc import orthanc
from tests.support.postgres import postgresql

PAGES = {
    "worklist": ("/", "0.1 s"),
    "worklist, dense": ("/?view=dense", "0.1 s"),
    "search for an id": ("/?search=PHANTOM-471100", "0.2 s"),
    "search without a match": ("/?search=nobody", "0.2 s"),
    "list for invitations": ("/?category=d&latest=true&sex=F&min_age=50&max_age=70", ""),
    "quality page": ("/quality", "0.5 s"),
    "study page": ("/studies/1", ""),
}


def console(folder: Path) -> None:
    """The pages, and an export of the extremely dense, at a million studies."""
    for name, server in (("SQLite", nullcontext), ("PostgreSQL", postgresql)):
        with server() as url:
            _pages(folder / name, name, {"database_url": url} if url else {})


def _pages(folder: Path, name: str, settings: dict[str, str]) -> None:
    with rig(folder, **settings) as node:
        node.job(copies(full_size(), 1, folder / "in"), 3)
    # Filling is one long transaction, which a running node would have to wait for.
    with Database.open(node.node.settings) as database:
        fill(database, 1_000_000)
        add_user(database, "reader", PASSWORD, "A Reader")
    with (
        Node(folder, http_port=0, send="none", **settings) as served,
        httpx2.Client(base_url=served.url, trust_env=False, timeout=60) as client,
    ):
        Browser(client).log_in("reader")
        for page, (path, target) in PAGES.items():
            times = repeated(lambda path=path: client.get(path).raise_for_status())
            show(f"a million studies in {name}, {page}", times, target)
    time, peak = run("export", "--category", "d", "--config", served.config, watch=True)
    show(f"a million studies in {name}, export of category d", [time])
    show("  its memory", f"{peak:.0f} MB")


def reassess(folder: Path) -> None:
    """Four-view studies, each with three delivered reports, under a new calibration."""
    studies, calibration = 100_000, folder / "calibration.json"
    with rig(folder) as node:
        node.job(copies(full_size(), 1, folder / "in"), 3)
    with Database.open(node.node.settings) as database:
        repeat_first_study(database, studies)
    model, parameters = DensityModel.load().provenance.model, {"cuts": [-3, -2, -1], "slope": 5}
    write_calibration(calibration, "density", model=model, parameters=parameters)
    time, _ = run(
        "reassess", "--config", write_config(folder, density={"calibration": calibration})
    )
    show("reassess from stored scores", f"{60 * studies / time:,.0f} studies a minute", "100,000")


def backfill(folder: Path) -> None:
    """Full-size studies from Orthanc, until they are assessed."""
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
