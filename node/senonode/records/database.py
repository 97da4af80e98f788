"""Opening the database, bringing its schema up to date, and transactions."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.orm import Session

from senonode.config import Settings
from senonode.errors import SetupError

SCHEMA_VERSION = max(
    int(file.name.split("_")[0]) for file in Path(__file__).parent.glob("migrations/versions/*.py")
)
_MIGRATION_LOCK = 0x53454E4F


class Database:
    """The records. Any number of threads and processes may use them at once."""

    def __init__(self, engine: sa.Engine) -> None:
        self.engine = engine
        self.is_sqlite = engine.dialect.name == "sqlite"
        # SQLite makes a blocked writer sleep and poll; a lock hands over at once.
        self._one_writer: AbstractContextManager[object] = (
            threading.Lock() if self.is_sqlite else nullcontext()
        )

    @classmethod
    def open(cls, settings: Settings, *, create: bool = False) -> Self:
        """Connect and migrate. Raises SetupError, also for a missing folder unless ``create``."""
        file = settings.data_dir / "records.sqlite"
        if create:
            make_private(settings.data_dir)
        if settings.database_url:
            engine = _postgresql_engine(settings.database_url.get_secret_value())
        elif create or file.exists():
            if create and not file.exists():
                file.touch(0o600)
            engine = sqlite_engine(file, synchronous="FULL")
        else:
            raise SetupError(
                f"There are no records in {settings.data_dir}. "
                "Name the node's folder with --data-dir or --config."
            )
        database = cls(engine)
        try:
            database._migrate()
        except sa.exc.DBAPIError as error:
            raise SetupError(f"Cannot open the database: {error.orig}") from None
        return database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    def read(self) -> Session:
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """A transaction that is on disk when the block ends. Do not nest them."""
        with self._one_writer, Session(self.engine, expire_on_commit=False) as session:
            if self.is_sqlite:
                session.connection().exec_driver_sql("BEGIN IMMEDIATE")
            yield session
            session.commit()

    def forget_deleted(self) -> None:
        """Leave no trace of deleted rows in SQLite's log. Its pages are wiped as they are freed."""
        if self.is_sqlite:
            with self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _migrate(self) -> None:
        with self.engine.connect() as connection:
            if sa.inspect(connection).has_table("alembic_version"):
                version = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
                if version == str(SCHEMA_VERSION):
                    return
                if version and int(version) > SCHEMA_VERSION:
                    raise SetupError(
                        f"The records have schema version {version}, from a newer senonode; "
                        f"this one knows up to {SCHEMA_VERSION}. Upgrade senonode."
                    )
        from alembic import command, config

        with self.write() as session:
            if not self.is_sqlite:
                session.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            alembic = config.Config(attributes={"connection": session.connection()})
            alembic.set_main_option("script_location", "senonode.records:migrations")
            command.upgrade(alembic, "head")


def sqlite_engine(file: Path, *, synchronous: str) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file.absolute())),
        connect_args={"timeout": 30, "isolation_level": "IMMEDIATE"},
        hide_parameters=True,
        max_overflow=64,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in (
            "journal_mode=WAL",
            f"synchronous={synchronous}",
            "foreign_keys=ON",
            "secure_delete=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(text: str) -> sa.Engine:
    if not text.startswith(("postgresql://", "postgres://")):
        raise SetupError("database_url must be postgresql://USER:PASSWORD@HOST/DATABASE.")
    return sa.create_engine(
        sa.make_url(text).set(drivername="postgresql+psycopg"),
        # A machine that vanishes inside a transaction must not hold its study's lock for hours.
        connect_args={"options": "-c idle_in_transaction_session_timeout=300s"},
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=32,
    )


def make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing a folder such as /tmp or /srv would lock others out. Our files are private anyway.
        if all(each.name in ("spool", "lost+found") for each in folder.iterdir() if each.is_dir()):
            folder.chmod(0o700)
    except OSError as error:
        raise SetupError(f"Cannot use the data folder {folder}: {error.strerror}.") from None
