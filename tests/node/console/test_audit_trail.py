"""Who saw this woman's data?"""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from senonode.errors import SetupError
from senonode.records import accounts
from senonode.records.audit import AuditEvent, record_access
from senonode.records.database import Database
from tests.support.console import audit_trail, command


@pytest.fixture
def trail(settings):
    def read(*arguments):
        printed = command("audit", "--data-dir", settings.data_dir, *arguments).stdout
        return [json.loads(line) for line in printed.splitlines()]

    return read


def test_every_way_to_a_womans_records_is_in_her_trail(reader, database, add_study, trail):
    add_study(patient_name="OTHER^Olga", category="a")
    prior = add_study(patient_id="ID-77", patient_name="SECRET^Sue", category="d", uid="1.2.3")
    add_study(patient_name="OTHER^Oda", category="a")
    newest = add_study(patient_id="ID-77", patient_name="SECRET^Sue", accession_number="ORDER-9")
    token = accounts.add_token(database, "registry", timedelta(days=1), actor="test")
    reader.client.headers["Authorization"] = f"Bearer {token}"
    for without_her in ("/?search=other", "/export.csv?category=a", "/api/v1/studies?limit=1"):
        reader.get(without_her).raise_for_status()
    for with_her in (
        "/?search=secret",
        f"/studies/{newest}",
        "/export.csv",
        "/api/v1/studies?category=d",
        "/api/v1/studies/1.2.3",
    ):
        reader.get(with_her).raise_for_status()

    told = ("actor", "full_name", "role", "action", "study", "studies")
    assert [tuple(each[key] for key in told) for each in trail("--patient-id", "ID-77")] == [
        ("ann", "Ann Reader", "reader", "listed", None, [prior, newest]),
        ("ann", "Ann Reader", "reader", "viewed", newest, [prior]),
        ("ann", "Ann Reader", "reader", "exported", None, [prior, newest]),
        ("token:registry", None, None, "listed", None, [prior]),
        ("token:registry", None, None, "viewed", prior, []),
    ]
    by_order = trail("--accession-number", "ORDER-9")
    assert [each["action"] for each in by_order] == ["listed", "viewed", "exported"]
    assert trail("--study", "ORDER-9") == trail("--study", newest) == by_order
    assert [each["studies"] for each in trail("--actor", "token:registry")] == [[1], [prior], []]
    assert not any(word in str(trail()).lower() for word in ("secret", "id-77", "order-9"))


@pytest.mark.parametrize("option", ["--study", "--patient-id", "--accession-number"])
def test_an_unknown_study_or_patient_is_an_error_and_not_an_empty_trail(add_study, trail, option):
    add_study()
    with pytest.raises(SetupError, match=r"no study|nothing on"):
        trail(option, "99")


def test_an_event_keeps_the_name_and_role_of_its_time(app, database, trail):
    record_access(database, "ann", "listed")
    accounts.change_user(database, "ann", full_name="Ann Wed", role="viewer", actor="test")
    record_access(database, "ann", "listed")
    with database.write() as session:
        session.add(AuditEvent(actor="ann", action="received"))
    assert [(each["full_name"], each["role"]) for each in trail("--actor", "ann")] == [
        ("Ann Reader", "reader"),
        ("Ann Wed", "viewer"),
        (None, None),
    ]
    assert ("test", "changed-user", None, "ann: viewer, Ann Wed") in audit_trail(database)


def test_stored_users_keep_their_rights_and_stored_lists_are_found_by_study(settings, trail):
    settings.data_dir.mkdir()
    with closing(sqlite3.connect(settings.data_dir / "records.sqlite")) as old:
        old.executescript((Path(__file__).parents[1] / "records/stored/records-2.sql").read_text())
        old.executescript(
            "INSERT INTO users VALUES ('r', 'R', '', 1, '2026-01-01 00:00:00'),"
            "('v', 'V', '', 0, '2026-01-01 00:00:00');"
            "INSERT INTO audit (at, actor, action, detail) VALUES"
            "('2026-01-01 00:00:00', 'v', 'listed', 'search: studies 9 1'),"
            "('2026-01-01 00:00:00', 'v', 'listed', 'all: studies 2');"
        )
    with Database.open(settings) as database, database.read() as session:
        users = [accounts.find_user(session, name) for name in "rv"]
    assert [(each.may_review, each.may_erase) for each in users] == [(True, False), (False, False)]
    assert [each["studies"] for each in trail("--study", 1, "--actor", "v")] == [[1]]
