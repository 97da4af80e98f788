"""What all of the node's DICOM associations have in common, whichever side opens them."""

import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pydicom.uid import UID
from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext
from pynetdicom.transport import AssociationSocket

from senonode import __version__
from senonode.config import ClientTLS, Peer
from senonode.dicom.tls import client_context
from senonode.errors import SenonodeError

MAXIMUM_PDU_BYTES = 1 << 20
VERIFICATION = UID("1.2.840.10008.1.1")


class UnreachableError(SenonodeError):
    """A peer is down or turns everything away. It may do better later."""


class _Entity(AE):
    def _create_socket(self, *arguments: Any) -> AssociationSocket:
        transport = super()._create_socket(*arguments)
        close_surely(transport)
        return transport


def close_surely(transport: AssociationSocket) -> None:
    """pynetdicom leaves a socket open if it was refused or reset, as shutting it down fails."""

    def shut_down() -> None:
        if connection := transport.socket:
            _cut([connection])
            connection.close()

    transport._shutdown_socket = shut_down  # type: ignore[method-assign]


def application_entity(title: str, timeout_seconds: float) -> AE:
    """The node's end of an association, with pynetdicom's logging of data sets turned off."""
    # They would put names into log records, and pynetdicom has these switches only globally.
    _config.LOG_HANDLER_LEVEL = "none"
    _config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
    # A file that is named to ``send_c_store`` then goes as it is, without being decoded.
    _config.STORE_SEND_CHUNKED_DATASET = True
    entity = _Entity(title)
    entity.implementation_version_name = f"SENONODE_{__version__}"[:16]
    entity.maximum_pdu_size = MAXIMUM_PDU_BYTES
    entity.acse_timeout = entity.dimse_timeout = entity.network_timeout = timeout_seconds
    entity.connection_timeout = min(timeout_seconds, 10)
    return entity


def tune(connection: socket.socket, timeout_seconds: float) -> None:
    """Make a connection send at once, and give up on a read or write that stalls."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # pynetdicom's own timeouts do not end a read or write that stalls inside a PDU.
    connection.settimeout(timeout_seconds)


@contextmanager
def associate(
    title: str,
    peer: Peer,
    contexts: Sequence[PresentationContext],
    *,
    tls: ClientTLS | None,
    timeout_seconds: float,
    handlers: Sequence[Any] = (),
    roles: Sequence[Any] = (),
) -> Iterator[Association]:
    """An association that is released on exit. Raises UnreachableError.

    When the peer accepts none of the contexts, the association is given but not established.
    """
    opened: list[socket.socket] = []

    def on_open(event: Event) -> None:
        opened.append(connection_of(event.assoc))
        tune(opened[0], timeout_seconds)

    try:
        with deadline(opened, timeout_seconds + min(timeout_seconds, 10)):
            assoc = application_entity(title, timeout_seconds).associate(
                peer.host,
                peer.port,
                list(contexts),
                peer.ae_title,
                max_pdu=MAXIMUM_PDU_BYTES,
                ext_neg=list(roles),
                tls_args=(client_context(tls), peer.host) if tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, on_open), *handlers],
            )
    except OSError as error:
        raise UnreachableError(f"Cannot reach {peer}: {error.strerror}.") from None
    if assoc.is_rejected and assoc.acceptor.primitive:
        raise UnreachableError(f"{peer} rejects us: {assoc.acceptor.primitive.reason_str}.")
    if not opened:
        hint = ", or its certificate does not check out" if tls else ""
        raise UnreachableError(f"{peer} takes no connection{hint}.")
    if not assoc.is_established and not assoc.rejected_contexts:
        raise UnreachableError(f"{peer} did not answer the association request, or aborted it.")
    # On a busy machine pynetdicom's idle thread, which polls for requests, can take the answer
    # that the caller waits for. No request comes on our associations outside a C-GET.
    get_message = assoc.dimse.get_msg
    assoc.dimse.get_msg = lambda block=False: get_message(True) if block else (None, None)  # type: ignore[method-assign]
    try:
        yield assoc
    except BaseException:
        _cut(opened)
        assoc.abort()
        raise
    with deadline(opened, timeout_seconds):
        assoc.release()


def connection_of(assoc: Association) -> socket.socket:
    """An association's socket. Raises UnreachableError if it has closed."""
    if assoc.dul.socket is None or assoc.dul.socket.socket is None:
        raise UnreachableError("The connection closed.")
    return assoc.dul.socket.socket


@contextmanager
def deadline(connections: Sequence[socket.socket], seconds: float) -> Iterator[None]:
    """Cut connections when time is up: a peer that trickles bytes defeats any other timeout."""
    timer = threading.Timer(seconds, _cut, [connections])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _cut(connections: Sequence[socket.socket]) -> None:
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
