"""Connections to an SQLite file."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

BUSY_SECONDS = 30
"""How long a writer waits for another."""


def engine_for(file: Path, *, durable: bool = True) -> sa.Engine:
    """An engine for many threads. Unless ``durable``, a power cut may take the last commits."""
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
            f"synchronous={'FULL' if durable else 'NORMAL'}",
            "foreign_keys=ON",
            "secure_delete=ON",
        ):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def delete(file: Path) -> None:
    """Delete a database with its log, which would otherwise be applied to its successor."""
    for suffix in ("-wal", "-shm", "-journal", ""):
        file.with_name(file.name + suffix).unlink(missing_ok=True)
