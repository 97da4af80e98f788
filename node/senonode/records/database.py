"""Opening the database, bringing its schema up to date, and transactions."""

import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Self

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.config import Settings
from senonode.errors import SetupError
from senonode.logs import log
from senonode.records import sqlite
from senonode.records.base import now
from senonode.records.folder import make_private, without_node
from senonode.records.tables import Executor

SCHEMA_VERSION = max(
    int(file.name.split("_")[0]) for file in Path(__file__).parent.glob("migrations/versions/*.py")
)
_MIGRATION_LOCK = 0x53454E4F
_OLDER_NODE = (
    "An older senonode is running on these records. Stop it first, on every machine, "
    "or run this command with the senonode that it was started with."
)
_LONGEST_READ_SECONDS = 300
_SHORTEST_WRITE_SECONDS = 5
# More rows than fit in memory, so the server has to write them to a temporary file.
_SPILL = "SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 40000)"


class UnconfirmedCommitError(sa.exc.OperationalError):
    """The connection or the disk broke during a commit, which may have gone through."""


class Database:
    """The records. Any number of threads and processes may use them at once."""

    def __init__(self, engine: sa.Engine, *, write_seconds: float | None = None) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        self._write_seconds = write_seconds
        self._one_writer = threading.Lock()

    @classmethod
    def connect(cls, settings: Settings, *, create: bool = False) -> Self:
        """Reach the records, whatever their schema, and change nothing in them.

        Raises SetupError, also for a folder without records unless ``create``.
        """
        if create:
            make_private(settings.data_dir)
        if settings.database_url:
            from senonode.records import postgresql

            engine = postgresql.engine_for(settings.database_url.get_secret_value())
            return cls(engine, write_seconds=write_seconds(settings))
        file = records_file(settings)
        try:
            if not file.exists():
                if not create:
                    raise SetupError(
                        f"There are no records in {settings.data_dir}. "
                        "Name the node's folder with --data-dir or --config."
                    )
                file.touch(0o600)
        except OSError as error:
            raise SetupError(
                f"Cannot use {settings.data_dir}: {error.strerror}. Run this as the node's user."
            ) from None
        return cls(sqlite.engine_for(file))

    @classmethod
    def open(cls, settings: Settings, *, create: bool = False) -> Self:
        """Connect for a command. Older records are upgraded, unless a node is running on them."""
        database = cls.connect(settings, create=create)
        with database:
            if database.schema_version() < SCHEMA_VERSION:
                with without_node(settings.data_dir, _OLDER_NODE):
                    database._upgrade(settings, executor_id=None)
        return database

    @classmethod
    def open_for_node(cls, settings: Settings, executor_id: str) -> Self:
        """Connect for the process that has claimed the folder. No statement of it waits long."""
        database = cls.connect(settings, create=True)
        with database:
            if database.schema_version() < SCHEMA_VERSION:
                database._upgrade(settings, executor_id)
        if settings.database_url:
            from senonode.records import postgresql

            database.engine = postgresql.engine_for(
                settings.database_url.get_secret_value(),
                patience=settings.database_timeout_seconds,
                idle_seconds=_LONGEST_READ_SECONDS,
            )
        return database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Close the connections. Further use opens new ones."""
        self.engine.dispose()

    def read(self) -> Session:
        """A session for queries."""
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that is on disk when the block ends. Do not nest them."""
        with self._turn(), Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            elif self._write_seconds:
                limit = f"idle_in_transaction_session_timeout = {self._write_seconds * 1000:.0f}"
                session.connection().exec_driver_sql(f"SET LOCAL {limit}")
            yield session
            session.flush()
            try:
                session.commit()
            except sa.exc.DBAPIError as error:
                if error.connection_invalidated and error.orig:
                    raise UnconfirmedCommitError(None, None, error.orig) from None
                raise
        if self.is_sqlite:
            try:
                sqlite.sync(self.engine)
            except OSError as error:
                raise UnconfirmedCommitError(None, None, error) from None

    @contextmanager
    def statements(self) -> Iterator[sa.Connection]:
        """A connection on which each statement commits, so that a pause here holds no lock."""
        with self._turn(), self.engine.connect() as connection:
            yield connection.execution_options(isolation_level="AUTOCOMMIT")

    def has_room(self) -> bool:
        """Whether the database can still grow. Raises SQLAlchemyError if it does not answer."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("SELECT * FROM alembic_version")
                return shutil.disk_usage(Path(self.engine.url.database or "").parent).free > 2**20
            if connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on":
                return False
            try:
                connection.exec_driver_sql(_SPILL)
            except sa.exc.OperationalError as error:
                if getattr(error.orig, "sqlstate", None) == "53100":
                    return False
                raise
        return True

    def forget_deleted(self) -> None:
        """Leave no trace of deleted rows in SQLite's log. Its pages are wiped as they are freed."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def schema_version(self) -> int:
        """The records' schema, or 0 if there are none. Raises SetupError, also if it is newer."""
        try:
            with self.engine.connect() as connection:
                if not sa.inspect(connection).has_table("alembic_version"):
                    return 0
                version = int(connection.scalar(sa.text("SELECT * FROM alembic_version")) or 0)
        except sa.exc.DBAPIError as error:
            raise SetupError(f"Cannot open the database: {error.orig}") from None
        if version > SCHEMA_VERSION:
            raise SetupError(
                f"The records have schema version {version}, from a newer senonode; "
                f"this one knows up to {SCHEMA_VERSION}. Upgrade senonode."
            )
        return version

    def migrate(self, version: int = SCHEMA_VERSION) -> None:
        """Bring the schema up to a version, in one transaction. Raises SetupError."""
        from alembic import command, config

        try:
            with Database(self.engine).write() as session:
                if not self.is_sqlite:
                    session.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                alembic = config.Config(attributes={"connection": session.connection()})
                alembic.set_main_option("script_location", "senonode.records:migrations")
                command.upgrade(alembic, str(version))
        except sa.exc.DBAPIError as error:
            raise SetupError(f"Cannot upgrade the database: {error.orig}") from None

    def others_running(self, settings: Settings, executor_id: str | None = None) -> bool:
        """Whether a process besides ``executor_id`` has given a heartbeat lately."""
        recent = Executor.seen_at > now() - timedelta(seconds=settings.failover_seconds)
        with self.read() as session:
            return bool(set(session.scalars(sa.select(Executor.id).where(recent))) - {executor_id})

    def _upgrade(self, settings: Settings, executor_id: str | None) -> None:
        version = self.schema_version()
        # On SQLite the folder's lock has shown that no node runs, even just after a kill. Another
        # process of this release may have upgraded the records and started since we looked.
        in_use = version and not self.is_sqlite and self.others_running(settings, executor_id)
        if in_use and self.schema_version() < SCHEMA_VERSION:
            raise SetupError(
                f"{_OLDER_NODE} One that was killed counts for {settings.failover_seconds:g} s."
            )
        self.migrate()
        if version:
            log("records.upgraded", logging.INFO, old=version, new=SCHEMA_VERSION)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """SQLite makes a blocked writer sleep and poll; a lock hands over at once."""
        if not self.is_sqlite:
            yield
            return
        if not self._one_writer.acquire(timeout=sqlite.BUSY_SECONDS):
            raise sa.exc.TimeoutError("The records are busy.")
        try:
            yield
        finally:
            self._one_writer.release()


def records_file(settings: Settings) -> Path:
    """Where the records are, unless they are in PostgreSQL."""
    return settings.data_dir / "records.sqlite"


def write_seconds(settings: Settings) -> float:
    """How long a process that is paused, or has vanished, may keep its locks from the others."""
    return max(settings.failover_seconds, _SHORTEST_WRITE_SECONDS)
