"""What a release stored opens whole, and a node goes on from it."""

import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config

from senonode import phantoms
from senonode.config import load_settings
from senonode.engine import corrections
from senonode.records import accounts, outbox
from senonode.records.database import SCHEMA_VERSION, Database
from senonode.records.tables import Delivery, Study
from tests.support.hospital import Held, documents, on_pacs, predecessor, refiled
from tests.support.node import mammograms
from tests.support.postgres import postgresql

STORED = Path(__file__).with_name("stored")
SIGNED = STORED / "records-2-signed.sql"
TOKEN = "seno__7d6_TgOG8ojivvwAEdWwK8Wp2tZByfUKBs9cm9KXz4"
CONVERTED = {
    ("studies", "due_at"),
    ("studies", "impression"),
    ("results", "announced"),
    ("users", "may_review"),
}


def load(dump, folder):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "records.sqlite")) as connection:
        connection.executescript(dump.read_text())


def rows_of(folder):
    """Every table's rows, each by its columns' names."""
    with closing(sqlite3.connect(folder / "records.sqlite")) as connection:
        connection.row_factory = sqlite3.Row
        tables = [row[0] for row in connection.execute("SELECT name FROM pragma_table_list")]
        return {
            name: [dict(row) for row in connection.execute(f"SELECT * FROM {name}")]
            for name in tables
            if not name.startswith(("sqlite", "alembic"))
        }


def copy_to_postgresql(folder, url):
    """Schema 2 on PostgreSQL, with the rows of the sample."""
    source = sa.create_engine(f"sqlite:///{folder}/records.sqlite")
    target = sa.create_engine(sa.make_url(url).set(drivername="postgresql+psycopg"))
    with source.connect() as reading, target.begin() as writing:
        alembic = config.Config(attributes={"connection": writing})
        alembic.set_main_option("script_location", "senonode.records:migrations")
        command.upgrade(alembic, "2")
        tables = sa.MetaData()
        tables.reflect(writing)
        for table in tables.sorted_tables:
            rows = [row._asdict() for row in reading.execute(sa.select(table))]
            if rows and table.name != "alembic_version":
                writing.execute(table.insert(), rows)
            if rows and "id" in table.c:
                writing.exec_driver_sql(f"SELECT setval('{table.name}_id_seq', {len(rows) + 100})")
    source.dispose()
    target.dispose()


@pytest.mark.parametrize("dump", sorted(STORED.glob("records-*.sql")), ids=lambda dump: dump.stem)
def test_no_stored_value_is_lost_or_changed(tmp_path, dump):
    load(dump, tmp_path)
    before = rows_of(tmp_path)
    with Database.open(load_settings(data_dir=tmp_path)) as database, database.read() as session:
        assert session.scalar(sa.text("SELECT * FROM alembic_version")) == str(SCHEMA_VERSION)
    after = rows_of(tmp_path)
    assert before["studies"] and before["audit"]
    for table, rows in before.items():
        kept = [name for name in (rows[0] if rows else ()) if (table, name) not in CONVERTED]
        assert [[row[name] for name in kept] for row in after[table]] == [
            [row[name] for name in kept] for row in rows
        ], table


@pytest.mark.parametrize("server", [nullcontext, postgresql], ids=["sqlite", "postgresql"])
def test_reviews_deliveries_users_and_tokens_open_as_they_were(tmp_path, server):
    load(SIGNED, tmp_path)
    with server() as url:
        if url:
            copy_to_postgresql(tmp_path, url)
        with Database.open(load_settings(data_dir=tmp_path, database_url=url)) as database:
            assert accounts.token_name(database, TOKEN) == "ris"
            ann = accounts.authenticate(database, "ann", "correct horse battery", "127.0.0.1")
            vic = accounts.authenticate(database, "vic", "another long phrase", "127.0.0.1")
            assert (ann.full_name, ann.role, vic.role) == ("Reader^Ann", "reader", "viewer")
            with database.read() as session:
                check_studies(*session.scalars(sa.select(Study).order_by(Study.id)))


def check_studies(density, lesion, outdated, undelivered):
    software, signed = (result.statement for result in density.results)
    assert (software.category, signed.category, signed.verified) == ("c", "d", True)
    assert [len(image.view.rois) for image in software.assessment.images] == [4] * 4
    assert (str(density.birth_date), density.sex, density.reviewed) == ("1970-01-01", "F", True)
    assert [each.state for each in density.results[1].deliveries] == ["delivered"] * 4

    signed = lesion.results[1].statement
    assert (signed.review.impression, signed.verified) == ("benign", True)
    assert signed.reading.images[0].lesions[0].outline[0] == (250, 150)
    assert (lesion.band, lesion.reader_impression) == ("5", "benign")
    assert (lesion.left_probability, lesion.right_probability) == (lesion.probability, None)

    assert (outdated.reader_category, outdated.review_outdated, outdated.reviewed) == (
        "a",
        True,
        False,
    )
    assert (undelivered.band, undelivered.right_probability) == ("3", undelivered.probability)
    states = [(each.destination, each.state) for each in undelivered.results[0].deliveries]
    assert states == [("pacs", "failed"), ("pacs", "failed"), ("ris", "delivered")]


@pytest.fixture
def upgraded(tmp_path, request):
    """A hospital on the sample's records. The images are past their retention time."""
    load(SIGNED, tmp_path / "data")
    return request.getfixturevalue("hospital")


def test_a_prefetch_after_the_upgrade_sends_nothing(upgraded, pacs, ris):
    upgraded.feed(mammograms(1)[:1])
    upgraded.feed([*mammograms(1), phantoms.ultrasound_image(2, lesion="irregular")])
    density, lesion, *_ = upgraded.rows(Study)
    assert (density.state, density.category, density.reader_category) == ("assessed", "c", "d")
    assert (lesion.reader_impression, lesion.reviewed) == ("benign", True)
    assert (pacs.received, ris.messages) == ([], [])


def test_a_result_from_before_the_upgrade_can_be_moved_and_withdrawn(upgraded, pacs, ris):
    upgraded.feed(refiled(mammograms(1), "B"))
    corrections.withdraw(upgraded.database, 2, "Deleted", actor="test")
    upgraded.work()
    assert on_pacs(pacs.received) == ris.held() == {("B", "density"): Held("d", signed=True)}
    assert [(patient, status) for patient, status, _ in ris.history()] == [
        ("PHANTOM-1", "X"),
        ("B", "F"),
        ("PHANTOM-2", "X"),
    ]
    assert all(
        predecessor(report) in SIGNED.read_text() for report in documents(pacs.received)[::2]
    )


def test_a_delivery_that_had_failed_can_be_retried(upgraded):
    with upgraded.database.write() as session:
        assert outbox.retry(session) == 2
    assert [each.study_id for each in upgraded.rows(Delivery) if each.state == "pending"] == [4, 4]


def test_a_decision_that_a_late_image_had_outdated_stands_beside_the_reading(upgraded, pacs, ris):
    upgraded.work()
    with upgraded.database.read() as session:
        study = session.get(Study, 3)
        statement = study.results[-1].statement
    assert (statement.category, study.category, study.state) == ("a", "d", "assessed")
    assert statement.news == (mammograms(3)[1].SOPInstanceUID,)
    assert (pacs.received, ris.messages) == ([], [])
