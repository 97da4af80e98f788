"""Backups, restores, the move to PostgreSQL, and upgrades beside a running node."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from senonode.config import load_settings
from senonode.errors import SetupError
from senonode.records import backup, folder
from senonode.records.base import Base, now
from senonode.records.database import SCHEMA_VERSION, Database
from senonode.records.tables import Delivery, Executor, Study
from tests.support.hospital import scan, views
from tests.support.node import senonode
from tests.support.postgres import postgresql_server

STORED = Path(__file__).with_name("stored") / "records-2.sql"


@pytest.fixture(scope="module")
def server():
    with postgresql_server() as server:
        yield server


@pytest.fixture
def older(tmp_path):
    """The settings of a folder with what 0.2.0 stored."""
    (tmp_path / "older").mkdir()
    with closing(sqlite3.connect(tmp_path / "older" / "records.sqlite")) as connection:
        connection.executescript(STORED.read_text())
    return load_settings(data_dir=tmp_path / "older")


def contents(settings, *left_out):
    with Database.open(settings) as database, database.read() as session:
        return {
            name: session.execute(sa.select(table).order_by(*table.primary_key)).all()
            for name, table in Base.metadata.tables.items()
            if name not in left_out
        }


def version(settings):
    with Database.connect(settings) as database:
        return database.schema_version()


def test_a_backup_is_private_whole_and_taken_beside_a_writer(hospital, tmp_path):
    hospital.feed(views())
    hospital.sign(category="c")
    hospital.work()
    file = tmp_path / "records.bak"
    file.touch(0o644)
    with folder.claim(hospital.settings), hospital.database.write() as session:
        session.execute(sa.update(Study).values(patient_id="uncommitted"))
        assert senonode("backup", file, "--config", hospital.config).returncode == 0
        session.rollback()
    assert file.stat().st_mode & 0o777 == 0o600
    assert senonode("restore", file, "--data-dir", tmp_path / "new").returncode == 0
    restored = load_settings(data_dir=tmp_path / "new")
    assert contents(restored, "audit") == contents(hospital.settings, "audit")
    assert [path.name for path in tmp_path.glob("records*")] == [file.name]


def test_a_restore_sends_nothing_that_was_overtaken_after_the_backup(
    hospital, make_site, ris, tmp_path
):
    hospital.send(views())
    hospital.analyse()
    backup.back_up(hospital.settings, tmp_path / "b")
    hospital.deliver()
    hospital.sign(category="c")
    hospital.deliver()
    with pytest.raises(SetupError, match="--replace"):
        backup.restore(hospital.settings, tmp_path / "b", "test", replace=False)
    with folder.claim(hospital.settings), pytest.raises(SetupError, match="is running"):
        backup.restore(hospital.settings, tmp_path / "b", "test", replace=True)
    hospital.database.engine.dispose()
    assert backup.restore(hospital.settings, tmp_path / "b", "test", replace=True) == 2
    hospital.work()
    assert [status for _, status, _ in ris.history()] == ["P", "F"]
    assert all(
        each.state == "failed" and "backup" in each.error for each in hospital.rows(Delivery)
    )


@pytest.mark.parametrize("damage", ["empty", "text", "cut", "other"])
def test_what_is_no_backup_replaces_nothing(older, tmp_path, damage):
    file = tmp_path / "b"
    backup.back_up(older, file)
    whole = file.read_bytes()
    file.write_bytes({"text": b"notes" * 99, "cut": whole[: len(whole) // 2]}.get(damage, b""))
    if damage == "other":
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("CREATE TABLE theirs (a)")
    with pytest.raises(SetupError):
        backup.restore(older, file, "test", replace=True)
    assert version(older) == 2 and len(contents(older)["studies"]) >= 2


def test_records_move_to_postgresql_go_on_there_and_come_back(
    hospital, make_site, server, pacs, tmp_path
):
    hospital.feed([*views(), scan()])
    hospital.sign(category="c")
    hospital.work()
    before = contents(hospital.settings)
    hospital.database.engine.dispose()
    url = server.new_database("moved")
    moved = load_settings(hospital.config, database_url=url)
    assert backup.move_to_postgresql(moved).exists()
    assert contents(moved) == before
    with pytest.raises(SetupError, match="no records"):
        Database.open(hospital.settings)

    grown = make_site(database_url=url, pacs=pacs.address)
    grown.feed(views("B", seed=2, StudyInstanceUID="2.25.2"))
    assert [study.state for study in grown.rows(Study)] == ["assessed"] * 2

    backup.back_up(moved, tmp_path / "b")
    for target in (None, server.new_database("restored")):
        back = load_settings(data_dir=tmp_path / "back", database_url=target)
        backup.restore(back, tmp_path / "b", "test", replace=False)
        assert contents(back, "audit") == contents(moved, "audit")
    with pytest.raises(SetupError, match="has records already"):
        backup.restore(moved, tmp_path / "b", "test", replace=False)


def test_an_older_releases_records_move_whole(older, server):
    moved = load_settings(data_dir=older.data_dir, database_url=server.new_database("older"))
    retired = backup.move_to_postgresql(moved)
    retired.rename(older.data_dir / "records.sqlite")
    assert contents(moved) == contents(older)


def test_no_command_upgrades_the_records_of_a_running_older_node(older, tmp_path):
    with folder.claim(older):
        refused = senonode("status", "--data-dir", older.data_dir)
        assert refused.returncode == 2 and "older senonode is running" in refused.stderr
        backup.back_up(older, tmp_path / "b")
    assert version(older) == 2
    assert "assessed" in senonode("status", "--data-dir", older.data_dir).stdout


def test_on_postgresql_an_older_nodes_heartbeat_holds_the_upgrade_off(server, tmp_path):
    settings = load_settings(data_dir=tmp_path, database_url=server.new_database("running"))
    with Database.connect(settings) as database:
        database.migrate(2)
        with database.write() as session:
            session.add(Executor(id="older", seen_at=now()))
    for attempt in (Database.open, lambda settings: Database.open_for_node(settings, "newer")):
        with pytest.raises(SetupError, match="older senonode is running"):
            attempt(settings)
    backup.back_up(settings, tmp_path / "b")
    assert version(settings) == 2
    # Its own heartbeat, from before it was killed and upgraded, is no obstacle.
    with Database.open_for_node(settings, "older") as database:
        assert database.schema_version() == SCHEMA_VERSION
