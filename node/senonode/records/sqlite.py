"""Connections to an SQLite file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

BUSY_SECONDS = 30
"""How long a writer waits for another."""


def engine_for(file: Path) -> sa.Engine:
    """An engine for many threads. A power cut may take the commits since the last ``sync``."""
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(file.absolute())),
        connect_args={"timeout": BUSY_SECONDS, "isolation_level": "IMMEDIATE"},
        hide_parameters=True,
        pool_size=10,
        max_overflow=64,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for pragma in (
            "journal_mode=WAL",
            "synchronous=NORMAL",
            "foreign_keys=ON",
            "secure_delete=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def sync(engine: sa.Engine) -> None:
    """Return once all commits so far are on disk.

    This is the sync that ``synchronous=FULL`` would add, but it comes after the write lock is
    released. Writers thus wait for the disk together, and not one after another.
    """
    # Without a log, everything is in the database file, which SQLite has synced itself.
    with suppress(FileNotFoundError), Path(f"{engine.url.database}-wal").open("rb", 0) as log:
        os.fsync(log.fileno())


def delete(file: Path) -> None:
    """Delete a database with its log, which would otherwise be applied to its successor."""
    for suffix in ("-wal", "-shm", "-journal", ""):
        file.with_name(file.name + suffix).unlink(missing_ok=True)
