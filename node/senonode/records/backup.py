"""Copying the records: to a backup, back from one, and from SQLite to PostgreSQL.

A backup is one SQLite file, whichever database it was taken from. The tables are found by looking
at the database, so a backup can be taken of an older release's records before they are upgraded.
"""

import os
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from senonode.config import Settings
from senonode.domain.reasons import reason
from senonode.errors import SetupError
from senonode.records import sqlite
from senonode.records.audit import AuditEvent
from senonode.records.database import SCHEMA_VERSION, Database, records_file
from senonode.records.folder import make_private, without_node
from senonode.records.tables import Delivery, Executor, Study

_ROWS_AT_ONCE = 2000
_RUNNING = "A node is running on these records. Stop it first, on every machine."
_RESTORED = (
    "This was open when the backup was taken, and may have been overtaken since. "
    "Send the study again from the PACS, or run senonode retry."
)


def back_up(settings: Settings, file: Path) -> None:
    """Write the records as they are at one moment to a private file. Nodes may be running."""
    with Database.connect(settings) as source:
        version = source.schema_version()
        if not version:
            raise SetupError("There are no records to back up.")
        live = records_file(settings)
        if file.resolve().parent == live.parent.resolve() and file.name.startswith(live.name):
            raise SetupError(f"{file} is a name of the records themselves. Choose another.")
        with _replacing(file) as draft:
            if source.is_sqlite:
                _snapshot(live, draft)
            else:
                with Database(sqlite.engine_for(draft)) as target:
                    target.migrate(version)
                    _copy_rows(source, target)


def restore(settings: Settings, file: Path, actor: str, *, replace: bool) -> int:
    """Make a backup the records. Returns how many studies and deliveries were open in it.

    These become failures, since sending them now could overwrite what was sent after the backup.
    """
    make_private(settings.data_dir)
    with without_node(settings.data_dir, _RUNNING):
        if settings.database_url:
            with Database.connect(settings) as target, _scratch(settings.data_dir) as draft:
                _check_vacant(settings, target, replace=replace)
                halted = _prepare(file, draft, actor)
                with Database(sqlite.engine_for(draft)) as source:
                    target.migrate()
                    _copy_rows(source, target)
            return halted
        live = records_file(settings)
        if live.exists() and not replace:
            raise SetupError(f"{live} exists. To put the backup in its place, add --replace.")
        with _replacing(live) as draft:
            halted = _prepare(file, draft, actor)
            sqlite.delete(live)
        return halted


def move_to_postgresql(settings: Settings) -> Path:
    """Copy the folder's records to ``database_url``. Returns where the SQLite file was put."""
    if not settings.database_url:
        raise SetupError("Set database_url to the empty PostgreSQL database first.")
    local, live = settings.model_copy(update={"database_url": None}), records_file(settings)
    with without_node(settings.data_dir, _RUNNING):
        with Database.connect(local) as source, Database.connect(settings) as target:
            _check_vacant(settings, target, replace=False)
            if source.schema_version() < SCHEMA_VERSION:
                source.migrate()
            target.migrate()
            _copy_rows(source, target)
        # A node that is started without database_url must not go on from stale records.
        retired = live.with_name("records-before-postgresql.sqlite")
        with _replacing(retired) as draft:
            _snapshot(live, draft)
        sqlite.delete(live)
    return retired


def _check_vacant(settings: Settings, target: Database, *, replace: bool) -> None:
    if not target.schema_version():
        return
    if target.others_running(settings):
        raise SetupError(_RUNNING)
    with target.read() as session:
        used = any(session.scalar(sa.select(t.id).limit(1)) for t in (Study, AuditEvent))
    if used and not replace:
        raise SetupError("The PostgreSQL database has records already. Give an empty one.")


def _prepare(backup: Path, draft: Path, actor: str) -> int:
    if not backup.is_file():
        raise SetupError(f"There is no file {backup}.")
    _snapshot(backup, draft)
    with Database(sqlite.engine_for(draft)) as database:
        if not database.schema_version():
            raise SetupError(f"{backup} is not a backup of senonode's records.")
        database.migrate()
        with database.write() as session:
            studies = session.scalars(sa.select(Study).where(Study.due_at.is_not(None))).all()
            for study in studies:
                study.settle("failed", reason("interrupted", _RESTORED))
            # Each may have gone out after the backup, and so needs withdrawing if it turns untrue.
            deliveries = session.scalars(
                sa.update(Delivery)
                .where(Delivery.state == "pending")
                .values(state="failed", offered=True, error=_RESTORED)
                .returning(Delivery.id)
            ).all()
            session.execute(sa.delete(Executor))
            session.add(AuditEvent(actor=actor, action="restored", detail=backup.name))
    return len(studies) + len(deliveries)


def _snapshot(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)
            (verdict,) = new.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        raise SetupError(f"Cannot copy {source}: {error}.") from None
    if verdict != "ok":
        raise SetupError(f"{source} is damaged.")


def _copy_rows(source: Database, target: Database) -> None:
    """Replace all of the target's rows, in one transaction. Both have the same schema version."""
    options = {} if source.is_sqlite else {"isolation_level": "REPEATABLE READ"}
    try:
        with source.engine.connect() as reading, Database(target.engine).write() as session:
            reading.execution_options(**options)
            writing = session.connection()
            theirs = _tables(reading)
            tables = [table for name, table in _tables(writing).items() if name in theirs]
            for table in reversed(tables):
                writing.execute(sa.delete(table))
            for table in tables:
                query = sa.select(*(c for c in theirs[table.name].c if c.name in table.c))
                rows = reading.execute(query.execution_options(yield_per=_ROWS_AT_ONCE))
                for part in rows.mappings().partitions():
                    writing.execute(sa.insert(table), [dict(row) for row in part])
                if not target.is_sqlite and (number := table.autoincrement_column) is not None:
                    sequence = sa.func.pg_get_serial_sequence(table.name, number.name)
                    following = sa.func.coalesce(sa.func.max(number), 0) + 1
                    writing.execute(sa.select(sa.func.setval(sequence, following, False)))
            if not target.is_sqlite:
                writing.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in tables)}")
    except sa.exc.DBAPIError as error:
        # The lines after the first quote the row.
        cause = str(error.orig).partition("\n")[0]
        raise SetupError(f"The records were not copied: {cause}") from None


def _tables(connection: sa.Connection) -> dict[str, sa.Table]:
    """A database's tables, each after those that it refers to."""
    found = sa.MetaData()
    with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
        found.reflect(connection)
    return {table.name: table for table in found.sorted_tables}


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """An empty file that only this user can read."""
    try:
        descriptor, name = tempfile.mkstemp(".partial", "records-", folder)
        os.close(descriptor)
        try:
            yield Path(name)
        finally:
            sqlite.delete(Path(name))
    except OSError as error:
        raise SetupError(f"Cannot write to {folder}: {error.strerror}.") from None


@contextmanager
def _replacing(file: Path) -> Iterator[Path]:
    """A draft that takes a file's place once it is whole and on disk."""
    with _scratch(file.absolute().parent) as draft:
        yield draft
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute("PRAGMA journal_mode=DELETE")
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(file)
