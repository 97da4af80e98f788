from contextlib import nullcontext

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import senonode.records.accounts
import senonode.records.archive
import senonode.records.destinations
import senonode.records.refusals
import senonode.records.selection  # noqa: F401
from senonode.config import load_settings
from senonode.errors import SetupError
from senonode.records.base import Base
from senonode.records.database import Database
from tests.support.postgres import postgresql


@pytest.mark.filterwarnings("ignore:.*expression-based index")
@pytest.mark.parametrize("server", [nullcontext, postgresql], ids=["sqlite", "postgresql"])
def test_the_migrations_give_the_declared_tables(tmp_path, server):
    with server() as url:
        settings = load_settings(data_dir=tmp_path, database_url=url)
        with Database.open(settings, create=True) as db, db.engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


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
