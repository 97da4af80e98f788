"""The DICOM port: who may connect, what is negotiated, and an orderly stop."""

import ipaddress
import socket
import socketserver
import sys
import threading
import time
from contextlib import suppress
from typing import Any, cast

from pynetdicom import evt
from pynetdicom.events import Event
from pynetdicom.pdu import A_ASSOCIATE_RQ
from pynetdicom.transport import ThreadedAssociationServer

from senonode.config import BLANK_TITLE, Settings
from senonode.dicom.associations import VERIFICATION, application_entity, connection_of, tune
from senonode.dicom.tls import server_context
from senonode.errors import SetupError
from senonode.intake.contexts import supported_contexts
from senonode.intake.greeting import GreetingError, read_request
from senonode.intake.receiver import Receiver
from senonode.intake.streaming import hand_over
from senonode.logs import describe, log_error
from senonode.records.refusals import RefusalLog

_UNKNOWN_CALLER, _UNKNOWN_CALLED = 3, 7
_GREETING_SECONDS = 10
_MOST_UNGREETED = 256


class Listener:
    """The node's Storage SCP. It binds its port when it is made. Raises SetupError."""

    def __init__(self, settings: Settings, receiver: Receiver) -> None:
        self._settings, self._refusals = settings, receiver.refusals
        entity = application_entity(settings.ae_title, settings.limits.idle_seconds)
        entity.acse_timeout = _greeting_seconds(settings)
        entity.maximum_associations = settings.limits.associations
        entity.add_supported_context(VERIFICATION)
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, receiver.attach),
            (evt.EVT_CONN_OPEN, self._hand_over),
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_ACCEPTED, self._note_rejected_contexts),
            (evt.EVT_REJECTED, self._note_busy),
            (evt.EVT_C_STORE, receiver.store),
            (evt.EVT_RELEASED, receiver.release),
            (evt.EVT_CONN_CLOSE, receiver.detach),
        ]
        try:
            server = entity.make_server(
                (str(settings.host), settings.port),
                evt_handlers=handlers,
                server_class=_Server,
                settings=settings,
                refusals=self._refusals,
            )
        except OSError as error:
            raise SetupError(
                f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}."
            ) from None
        self._server = cast(_Server, server)
        self.port: int = self._server.server_address[1]

    def start(self) -> None:
        """Take connections, in a thread."""
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    @property
    def associations(self) -> int:
        """How many are open."""
        return len(self._server.active_associations)

    def drain(self, seconds: float) -> None:
        """Refuse new connections, and give open associations time to end."""
        socketserver.BaseServer.shutdown(self._server)
        self._server.server_close()
        deadline = time.monotonic() + seconds
        while self.associations and time.monotonic() < deadline:
            time.sleep(0.05)
        self._refusals.record()

    def _hand_over(self, event: Event) -> None:
        hand_over(event.assoc, self._server.requests.pop(connection_of(event.assoc)))

    def _admit(self, event: Event) -> None:
        assoc, settings = event.assoc, self._settings
        request = assoc.requestor.primitive
        assert request is not None
        caller, called = request.calling_ae_title, request.called_ae_title
        address = assoc.requestor.address
        if settings.senders and caller not in _titles_at(settings, address):
            diagnostic, cause = _UNKNOWN_CALLER, "This AE title at this address is not in senders."
            if caller == BLANK_TITLE:
                cause += ' Add it with ae_title = "".'
        elif called not in settings.own_titles:
            diagnostic, cause = _UNKNOWN_CALLED, f"It called {called}, not {settings.ae_title}."
        else:
            # Until this line only verification is supported, so an error above stores nothing.
            proposed = request.presentation_context_definition_list
            assoc.acceptor.supported_contexts = supported_contexts(proposed)
            return
        self._refusals.note("association", caller, address, cause)
        assoc.acse.send_reject(1, 1, diagnostic)
        assoc.kill()

    def _note_busy(self, event: Event) -> None:
        cause = f"There are {self._settings.limits.associations} associations (limit associations)."
        peer = event.assoc.requestor
        self._refusals.note("association", peer.ae_title, peer.address, cause)

    def _note_rejected_contexts(self, event: Event) -> None:
        peer = event.assoc.requestor
        accepted = {context.abstract_syntax for context in event.assoc.accepted_contexts}
        refused = {
            context.abstract_syntax: context.transfer_syntax
            for context in peer.requested_contexts
            if context.abstract_syntax and context.abstract_syntax not in accepted
        }
        if refused:
            first, *others = (sop_class.name for sop_class in refused)
            what = f"{first} and {len(others)} more classes" if others else first
            cause = f"It proposed {what}, as a service or in a syntax that the node does not take."
            self._refusals.note("context", peer.ae_title, peer.address, cause, proposed=refused)


def _titles_at(settings: Settings, address: str) -> set[str]:
    peer = ipaddress.ip_address(address)
    peer = getattr(peer, "ipv4_mapped", None) or peer
    return {sender.ae_title for sender in settings.senders if peer in sender.address}


def _greeting_seconds(settings: Settings) -> float:
    return min(_GREETING_SECONDS, settings.limits.idle_seconds)


class _Server(ThreadedAssociationServer):
    """Gives an association slot only to a connection whose whole request has come."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, *args: Any, settings: Settings, refusals: RefusalLog, **kwargs: Any) -> None:
        self._settings, self._refusals = settings, refusals
        self._tls = server_context(settings.tls) if settings.tls else None
        self._ungreeted: list[socket.socket] = []
        self._lock = threading.Lock()
        self.requests: dict[socket.socket, A_ASSOCIATE_RQ] = {}
        super().__init__(*args, **kwargs)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log_error("association.error", sys.exception() or OSError(), address=client_address[0])

    def service_actions(self) -> None:
        """pynetdicom collects garbage every sixty connections, which stalls every sender."""

    def finish_request(self, request: Any, client_address: Any) -> None:
        # A second handle, since a TLS socket takes the first one's place.
        with request.dup() as handle:
            self._line_up(handle)
            try:
                connection = self._greet(request, client_address[0])
            finally:
                with self._lock, suppress(ValueError):
                    self._ungreeted.remove(handle)
        if connection:
            # Just ahead of pynetdicom's idle timer, whose abort cannot end a blocked read.
            tune(connection, 0.9 * self._settings.limits.idle_seconds)
            super().finish_request(connection, client_address)

    def _line_up(self, handle: socket.socket) -> None:
        """The slowest gives way, so that no number of silent connections locks a sender out."""
        with self._lock, suppress(OSError):
            self._ungreeted.append(handle)
            if len(self._ungreeted) > _MOST_UNGREETED:
                self._ungreeted.pop(0).shutdown(socket.SHUT_RDWR)

    def _greet(self, connection: socket.socket, address: str) -> socket.socket | None:
        seconds = _greeting_seconds(self._settings)
        connection.settimeout(seconds)
        try:
            # A health check sends nothing, and is no refusal.
            if _sends_anything(connection):
                if self._settings.senders and not _titles_at(self._settings, address):
                    raise GreetingError("This address is not in senders.")
                if self._tls:
                    connection = self._tls.wrap_socket(connection, server_side=True)
                ends_at = time.monotonic() + seconds
                request = read_request(connection, ends_at, self._settings.ae_title)
                self.requests[connection] = request
                return connection
        except GreetingError as error:
            self._refusals.note("association", "", address, str(error))
        except OSError as error:
            cause = f"The TLS handshake failed: {describe(error)}"
            self._refusals.note("association", "", address, cause)
        connection.close()
        return None


def _sends_anything(connection: socket.socket) -> bool:
    try:
        return bool(connection.recv(1, socket.MSG_PEEK))
    except OSError:
        return False
