from datetime import date
from itertools import count
from unittest.mock import Mock

import pytest
from fastapi.testclient import TestClient

from senonode.config import Settings
from senonode.console.app import create_app
from senonode.engine.parts import Engine
from senonode.records import accounts
from senonode.records.base import now
from senonode.records.database import Database
from senonode.records.spool import Spool
from senonode.records.tables import Study
from tests.support.console import PASSWORD, Browser, logged_in, serving


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data", pacs="PACS@127.0.0.1:1")


@pytest.fixture
def database(settings):
    with Database.open(settings, create=True) as opened:
        yield opened


@pytest.fixture
def add_study(database):
    numbers = count(1)

    def add(**values):
        number = next(numbers)
        usual = {
            "uid": f"2.25.1.2.{number}",
            "patient_id": f"P{number}",
            "issuer": "",
            "patient_name": f"PHANTOM^{number}",
            "accession_number": f"A{number}",
            "study_date": date(2026, 1, 5),
            "scanner": "Phantom One",
            "received_at": now(),
            "last_received_at": now(),
            "state": "assessed",
        }
        if values.get("category"):
            usual |= {"density_score": 2.5, "density_model": "m", "density_raw_score": -0.25}
        with database.write() as session:
            session.add(study := Study(**usual | values))
            study.identify(study.subject.replace(study_date=study.study_date))
        return study.id

    return add


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    """The real cost of a hash is kept where a node runs in a process of its own."""
    monkeypatch.setattr(accounts, "_hasher", accounts.PasswordHasher(1, 64, 1))


@pytest.fixture
def app(settings, database):
    """The console on real records, for tests that analyse nothing. It has no workers."""
    accounts.add_user(database, "ann", PASSWORD, "Ann Reader")
    return create_app(Engine(settings, database, Spool.open(settings), None, Mock()))


@pytest.fixture
def stranger(app):
    return Browser(TestClient(app, follow_redirects=False))


@pytest.fixture
def reader(app):
    return logged_in(app, "ann")


@pytest.fixture
def console(site):
    """The console of a site that analyses and delivers, with a user of each role."""
    accounts.add_user(site.database, "ann", PASSWORD, "Reader^Ann")
    accounts.add_user(site.database, "vic", PASSWORD, "Viewer^Vic", role="viewer")
    accounts.add_user(site.database, "ada", PASSWORD, "Admin^Ada", role="administrator")
    return create_app(site.engine)


@pytest.fixture
def ann(console):
    return logged_in(console, "ann")


@pytest.fixture
def url(console):
    with serving(console) as address:
        yield address
