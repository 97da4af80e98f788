"""A TCP connection for each exchange, as HL7 and DICOMweb destinations get."""

import socket
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from senonode.config import ClientTLS
from senonode.delivery.protocol import UnconfirmedError
from senonode.dicom.associations import UnreachableError, deadline, tune
from senonode.dicom.tls import client_context

_CONNECT_SECONDS = 10
_FRESH_SECONDS = 2
"""A connection that has waited for longer may have been dropped, and is opened again."""


class Line:
    """The way to one address. Entering it connects, to show that the destination is there."""

    def __init__(self, host: str, port: int, tls: ClientTLS | None, seconds: float) -> None:
        self._host, self._port, self._seconds = host, port, seconds
        self._tls = client_context(tls) if tls else None
        self._waiting: socket.socket | None = None
        self._opened_at = 0.0

    def __enter__(self) -> Self:
        self._waiting, self._opened_at = self._open(), time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        if self._waiting:
            self._waiting.close()

    def __str__(self) -> str:
        return f"{self._host}:{self._port}"

    @contextmanager
    def exchange(self) -> Iterator[socket.socket]:
        """A connection for one request and its answer, which is cut when time is up.

        Raises UnreachableError if there is none. An OSError in the block becomes
        UnconfirmedError, since the request may have arrived.
        """
        connection, self._waiting = self._waiting, None
        if connection and time.monotonic() - self._opened_at > _FRESH_SECONDS:
            connection.close()
            connection = None
        with connection or self._open() as connection, deadline([connection], self._seconds):
            started = time.monotonic()
            try:
                yield connection
            except OSError as error:
                # In TLS 1.3 the refusal of our certificate comes only after we have written.
                if isinstance(error, ssl.SSLError) and "ALERT" in (error.reason or ""):
                    raise self._unreachable(error) from None
                if time.monotonic() - started >= 0.99 * self._seconds:
                    raise UnconfirmedError(f"No answer came within {self._seconds:g} s.") from None
                raise UnconfirmedError("The destination hung up without an answer.") from None

    def _open(self) -> socket.socket:
        try:
            seconds = min(self._seconds, _CONNECT_SECONDS)
            connection = socket.create_connection((self._host, self._port), seconds)
            if self._tls:
                # A socket's timeout covers the whole handshake, however the peer trickles.
                connection = self._tls.wrap_socket(connection, server_hostname=self._host)
            tune(connection, self._seconds)
        except OSError as error:
            raise self._unreachable(error) from None
        return connection

    def _unreachable(self, error: OSError) -> UnreachableError:
        if isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate does not check out ({error.verify_message})"
        elif isinstance(error, ssl.SSLError):
            cause = f"the TLS handshake failed ({error.reason})"
        else:
            cause = error.strerror or "no answer"
        return UnreachableError(f"Cannot reach {self}: {cause}.")
