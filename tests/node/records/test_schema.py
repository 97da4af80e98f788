import sqlite3
from contextlib import closing, nullcontext
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import senonode.records.accounts
import senonode.records.selection  # noqa: F401
from senonode.config import load_settings
from senonode.errors import SetupError
from senonode.records.audit import AuditEvent
from senonode.records.base import Base
from senonode.records.database import SCHEMA_VERSION, Database
from senonode.records.tables import Study
from tests.support.postgres import postgresql

STORED = Path(__file__).with_name("stored")


@pytest.mark.filterwarnings("ignore:.*expression-based index")
@pytest.mark.parametrize("server", [nullcontext, postgresql], ids=["sqlite", "postgresql"])
def test_the_migrations_give_the_declared_tables(tmp_path, server):
    with server() as url:
        settings = load_settings(data_dir=tmp_path, database_url=url)
        with Database.open(settings, create=True) as db, db.engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


@pytest.mark.parametrize("version", range(1, SCHEMA_VERSION + 1))
def test_records_of_every_version_open_whole(tmp_path, version):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/records.sqlite")
    with engine.begin() as connection:
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", "senonode.records:migrations")
        command.upgrade(alembic, str(version))
        connection.exec_driver_sql(
            "INSERT INTO audit (at, actor, action, detail) VALUES ('2020-01-01', 'a', 'sent', 'b')"
        )
    engine.dispose()
    with Database.open(load_settings(data_dir=tmp_path)) as database, database.read() as session:
        assert session.get(AuditEvent, 1).actor == "a"
        assert session.scalar(sa.text("SELECT * FROM alembic_version")) == str(SCHEMA_VERSION)


def test_a_folder_that_others_use_is_not_closed_but_the_records_are(tmp_path):
    (tmp_path / "theirs").mkdir()
    tmp_path.chmod(0o755)
    with Database.open(load_settings(data_dir=tmp_path), create=True):
        modes = {path.stat().st_mode & 0o777 for path in tmp_path.glob("records.*")}
    assert (tmp_path.stat().st_mode & 0o777, modes) == (0o755, {0o600})


def test_records_of_a_newer_release_are_refused(tmp_path):
    settings = load_settings(data_dir=tmp_path)
    with Database.open(settings, create=True) as database, database.write() as session:
        session.execute(sa.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(SetupError, match="newer senonode"):
        Database.open(settings)


@pytest.mark.parametrize("dump", sorted(STORED.glob("records-*.sql")), ids=lambda dump: dump.stem)
def test_what_a_release_stored_opens_whole(tmp_path, dump):
    with closing(sqlite3.connect(tmp_path / "records.sqlite")) as connection:
        connection.executescript(dump.read_text())
    with Database.open(load_settings(data_dir=tmp_path)) as database, database.read() as session:
        (machine, reviewed), (lesion,) = (session.get(Study, n).results for n in (1, 2))
        assert machine.assessment.density.density.category == machine.study.category
        assert [len(image.view.rois) for image in machine.assessment.images] == [4] * 4
        assert (reviewed.review.reader, reviewed.review.category) == ("Reader^Ann", "d")
        found = lesion.assessment.leading_image.scan.lesions[0]
        assert found.probability == pytest.approx(lesion.study.probability)
        assert [delivery.state for delivery in reviewed.deliveries] == ["delivered"] * 3
