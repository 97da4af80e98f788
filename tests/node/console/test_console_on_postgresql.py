import re
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from benchmarks.history import fill
from senonode.config import Settings
from senonode.console.app import create_app
from senonode.engine.parts import Engine
from senonode.records import accounts, audit
from senonode.records.database import Database
from senonode.records.selection import VIEWS
from tests.support.console import PASSWORD, Browser
from tests.support.postgres import postgresql

FILTERS = [
    *(f"view={view}" for view in VIEWS),
    *("after=500", "search=number+12%25", "search=NUMBER+12%00", "search=%C3%BC", "scanner=van"),
    *("category=d&latest=true", "reviewed=true&from=2001&to=2999", "patient_id=PHANTOM-1100"),
]


@pytest.fixture
def other(settings, app):
    with postgresql() as url:
        settings = Settings(data_dir=settings.data_dir, database_url=url)
        with Database.open(settings) as database:
            accounts.add_user(database, "ann", PASSWORD, "Ann Reader")
            yield database, create_app(Engine(settings, database, None, None, None))


def test_postgresql_gives_the_pages_that_sqlite_gives(database, app, other):
    answers, trails = [], []
    for records, console in ((database, app), other):
        fill(records, 700)
        reader = Browser(TestClient(console, follow_redirects=False))
        assert reader.log_in("ann\0", "wrong").status_code == 400
        reader.log_in("ann")
        token = accounts.add_token(records, "t", timedelta(days=1), actor="test")
        reader.client.headers["Authorization"] = f"Bearer {token}"
        paths = [*(f"/?{query}" for query in FILTERS), "/quality", "/quality?scanner=van"]
        paths += ["/export.csv?latest=true", "/api/v1/studies?after=9&view=dense"]
        texts = [reader.get(path).raise_for_status().text for path in paths]
        answers.append([re.sub(r"\w{64}|T\d\d:[\d:.]+", "", text) for text in texts])
        with records.read() as session:
            trails.append([each | {"at": ""} for each in audit.entries(session, [3, 699])])
        accounts.remove_user(records, "ann", actor="test")
        assert reader.get("/").status_code == 303
    assert trails[0] == trails[1] != []
    for path, first, second in zip(paths, *answers, strict=True):
        assert first.splitlines() == second.splitlines(), path
