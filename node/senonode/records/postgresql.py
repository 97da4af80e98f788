"""Connections to PostgreSQL that outlast a server that is down, frozen or out of reach."""

import math
import time
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen

from senonode.errors import SetupError

T = TypeVar("T")

_CONNECT_SECONDS = 5


def engine_for(url: str, *, patience: float = math.inf, idle_seconds: float = 0) -> sa.Engine:
    """An engine whose statements fail after ``patience`` seconds without a word from the server.

    The server ends a transaction that has been left open for ``idle_seconds``, if that is given.
    """
    try:
        if not url.startswith(("postgresql://", "postgres://")):
            raise ValueError
        address = sa.make_url(url).set(drivername="postgresql+psycopg")
    except (ValueError, sa.exc.ArgumentError):
        raise SetupError("database_url must be postgresql://USER:PASSWORD@HOST/DATABASE.") from None
    options = f"-c idle_in_transaction_session_timeout={idle_seconds * 1000:.0f}"
    # The default is for spinning disks, and makes a search scan the table and not its small index.
    options += " -c random_page_cost=1.1"
    if patience < math.inf:
        # The server need not finish what nobody waits for.
        options += f" -c statement_timeout={patience * 1000:.0f}"
    engine = sa.create_engine(
        address,
        hide_parameters=True,
        pool_pre_ping=True,
        max_overflow=32,
        pool_timeout=min(patience, 30),
    )

    @sa.event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, arguments: Any, given: Any) -> "_Connection":
        defaults = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 30}
        chosen = defaults | given | {"options": f"{options} {given.get('options', '')}"}
        connection = _Connection.connect(*arguments, **chosen)
        connection.patience = patience
        return connection

    return engine


class _Connection(psycopg.Connection[Any]):
    """The kernel of a frozen server still acknowledges packets, so no setting of libpq helps."""

    patience = math.inf

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._impatiently(gen), *arguments, **options)

    def _impatiently(self, exchange: PQGen[T]) -> PQGen[T]:
        try:
            wanted, heard_at = next(exchange), time.monotonic()
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience + 1:
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the server does not answer")
                wanted = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result
