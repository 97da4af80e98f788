"""Time the console's pages and the export on short and long histories.

``python -m benchmarks.console [STUDIES...]`` prints the median milliseconds of CPU for each.
"""

import re
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi.testclient import TestClient

from benchmarks.history import fill
from senonode.config import Settings
from senonode.console.app import create_app
from senonode.export import export
from senonode.pipeline import Pipeline
from senonode.quality import shifted_scanners
from senonode.records.accounts import add_user
from senonode.records.database import Database
from senonode.records.selection import Selection

_PAGES = {
    "worklist": "/",
    "worklist, last page": "/?after=60",
    "worklist, failed": "/?view=failed",
    "worklist, undelivered": "/?view=undelivered",
    "worklist, newest d of each patient": "/?category=d&latest=true",
    "worklist, one scanner": "/?scanner=van",
    "worklist, search without a match": "/?search=nobody",
    "quality, 12 months": "/quality",
}


def measure(studies: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        settings = Settings(data_dir=Path(folder))
        with Database.open(settings, create=True) as database, database.read() as session:
            fill(database, studies)
            add_user(database, "timer", "for timing only", "Timer")
            # No page that is timed here shows a picture, so none needs the spool or a worker.
            unused: Any = None
            client = TestClient(create_app(Pipeline(settings, database, unused, unused, unused)))
            csrf = re.findall(r'name="csrf" value="(\w+)"', client.get("/login").text)[0]
            client.post(
                "/login", data={"csrf": csrf, "name": "timer", "password": "for timing only"}
            )

            def load(path: str) -> None:
                client.get(path, follow_redirects=False).raise_for_status()

            work: dict[str, Callable[[], object]] = {
                **{name: partial(load, path) for name, path in _PAGES.items()},
                "drift metric": partial(shifted_scanners, session),
                "export, CSV": lambda: deque(
                    export(database, Selection(), "csv", actor="timer"), 0
                ),
            }
            return {
                name: statistics.median(_ms(job) for _ in range(5)) for name, job in work.items()
            }


def _ms(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    sizes = [int(each) for each in sys.argv[1:]] or [10_000, 100_000]
    columns = [measure(size) for size in sizes]
    print(f"{'studies':36}", *(f"{size:9,}" for size in sizes))
    for row in columns[0]:
        print(f"{row:36}", *(f"{column[row]:6.0f} ms" for column in columns))
