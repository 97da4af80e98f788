from datetime import date, timedelta
from itertools import count

import pytest
import sqlalchemy as sa

from senonode.config import Settings
from senonode.domain.subject import Subject
from senonode.programme import backfill
from senonode.records.base import Base, now
from senonode.records.database import Database
from senonode.records.tables import Delivery, Executor, Result, Study
from tests.support.orthanc import orthanc
from tests.support.postgres import postgresql


@pytest.fixture(scope="package")
def postgresql_url():
    with postgresql() as url:
        yield url


@pytest.fixture
def settings(request, tmp_path):
    """SQLite, unless a test is parametrized with ``postgresql``."""
    on_server = getattr(request, "param", "sqlite") == "postgresql"
    url = request.getfixturevalue("postgresql_url") if on_server else None
    return Settings(data_dir=tmp_path / "data", database_url=url, pacs="PACS@127.0.0.1:1")


@pytest.fixture
def database(settings):
    with Database.open(settings, create=True) as opened:
        yield opened
        if not opened.is_sqlite:
            with opened.write() as session:
                tables = ", ".join(Base.metadata.tables)
                session.execute(sa.text(f"TRUNCATE {tables} RESTART IDENTITY"))


@pytest.fixture
def add_study(database):
    """Adds a row. Keywords are a ``Subject``'s fields or a ``Study``'s columns."""
    numbers = count(1)

    def add(deliveries=(), **values):
        number = next(numbers)
        values = {
            "uid": f"2.25.1.2.{number}",
            "patient_id": f"P{number}",
            "name": f"PHANTOM^{number}",
            "accession_number": f"A{number}",
            "study_date": date(2026, 1, 5),
            "scanner": "Phantom One",
            "received_at": now(),
            "last_received_at": now(),
            "state": "assessed",
        } | values
        subject = {name: values.pop(name) for name in Subject.model_fields if name in values}
        study = Study(**values)
        study.identify(Subject(**subject))
        with database.write() as session:
            session.add(study)
            session.flush()
            about = {"study_id": study.id, "topic": "density"}
            usual = {"destination": "pacs", "kind": "sr", "queued_at": now(), "due_at": now()}
            parcels = [Delivery(**about | usual | each) for each in deliveries]
            if parcels:
                result = {"digest": "", "created_at": now(), "assessment_json": "{}"}
                session.add(Result(**about, **result, deliveries=parcels))
        return study.id

    return add


@pytest.fixture
def store(network, tmp_path):
    with orthanc(tmp_path / "orthanc", OverwriteInstances=True) as running:
        yield running


@pytest.fixture
def open_site(store, make_site, monkeypatch):
    """Starts, or starts again with other settings, a site that sends SRs to Orthanc."""
    monkeypatch.setattr(backfill, "PATIENCE_SECONDS", 0.5)

    def start(**settings):
        destination = {"name": "pacs", "address": store.address, "objects": ["sr"]}
        site = make_site(destinations=[destination], reconcile={"per_hour": 1e9}, **settings)
        store.locate_node(site.address.port)
        with site.database.write() as session:
            session.merge(Executor(id="node", seen_at=now() + timedelta(hours=1)))
        return site

    return start
