"""The DICOM port: who may connect, what is negotiated, and an orderly stop."""

import ipaddress
import logging
import socket
import socketserver
import sys
import threading
import time
from typing import Any

from pynetdicom import evt
from pynetdicom.events import Event
from pynetdicom.transport import ThreadedAssociationServer

from senonode.config import Settings
from senonode.dicom.associations import VERIFICATION, application_entity, tune
from senonode.dicom.tls import server_context
from senonode.errors import SetupError
from senonode.intake.contexts import supported_contexts
from senonode.intake.receiver import Receiver
from senonode.logs import describe, log, log_error

_UNKNOWN_CALLER, _UNKNOWN_CALLED = 3, 7
_FIRST_BYTE_SECONDS = 10
_MOST_UNGREETED = 256


class Listener:
    def __init__(self, settings: Settings, receiver: Receiver) -> None:
        self._settings = settings
        entity = application_entity(settings.ae_title, settings.limits.idle_seconds)
        entity.acse_timeout = min(_FIRST_BYTE_SECONDS, settings.limits.idle_seconds)
        entity.maximum_associations = settings.limits.associations
        entity.add_supported_context(VERIFICATION)
        handlers: list[Any] = [
            (evt.EVT_CONN_OPEN, receiver.attach),
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_ACCEPTED, self._log_rejected_contexts),
            (evt.EVT_REJECTED, self._log_busy),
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
            )
        except OSError as error:
            raise SetupError(
                f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}."
            ) from None
        self._server = server
        self.port: int = server.server_address[1]

    def start(self) -> None:
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    @property
    def associations(self) -> int:
        return len(self._server.active_associations)

    def drain(self, seconds: float) -> None:
        """Refuse new connections, and give open associations time to end."""
        socketserver.BaseServer.shutdown(self._server)
        self._server.server_close()
        deadline = time.monotonic() + seconds
        while self.associations and time.monotonic() < deadline:
            time.sleep(0.05)

    def _admit(self, event: Event) -> None:
        assoc, settings = event.assoc, self._settings
        request = assoc.requestor.primitive
        assert request is not None
        caller, called = request.calling_ae_title.strip(), request.called_ae_title.strip()
        address = assoc.requestor.address
        if settings.senders and caller not in _titles_at(settings, address):
            diagnostic, cause = _UNKNOWN_CALLER, "This AE title at this address is not in senders."
        elif called not in (settings.ae_title, *settings.breast_ae_titles):
            diagnostic, cause = _UNKNOWN_CALLED, f"It called {called}, not {settings.ae_title}."
        else:
            # Until this line only verification is supported, so an error above stores nothing.
            proposed = request.presentation_context_definition_list
            assoc.acceptor.supported_contexts = supported_contexts(proposed)
            return
        log("association.rejected", logging.WARNING, sender=caller, address=address, cause=cause)
        assoc.acse.send_reject(1, 1, diagnostic)
        assoc.kill()

    def _log_busy(self, event: Event) -> None:
        cause = f"There are {self._settings.limits.associations} associations (limit associations)."
        log(
            "association.rejected",
            logging.WARNING,
            address=event.assoc.requestor.address,
            cause=cause,
        )

    def _log_rejected_contexts(self, event: Event) -> None:
        accepted = {context.abstract_syntax for context in event.assoc.accepted_contexts}
        refused = {
            str(context.abstract_syntax): [str(syntax) for syntax in context.transfer_syntax]
            for context in event.assoc.requestor.requested_contexts
            if context.abstract_syntax not in accepted
        }
        if refused:
            sender = event.assoc.requestor.ae_title
            log("contexts.rejected", logging.WARNING, sender=sender, proposed=refused)


def _titles_at(settings: Settings, address: str) -> set[str]:
    peer = ipaddress.ip_address(address)
    peer = getattr(peer, "ipv4_mapped", None) or peer
    return {sender.ae_title for sender in settings.senders if peer in sender.address}


class _Server(ThreadedAssociationServer):
    """Keeps health checks, strangers and stalled TLS handshakes away from the association slots."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, *args: Any, settings: Settings, **kwargs: Any) -> None:
        self._settings = settings
        self._tls = server_context(settings.tls) if settings.tls else None
        self._ungreeted = threading.Semaphore(_MOST_UNGREETED)
        super().__init__(*args, **kwargs)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._ungreeted.acquire(blocking=False)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log_error("association.error", sys.exception() or OSError(), address=client_address[0])

    def service_actions(self) -> None:
        """pynetdicom collects garbage every sixty connections, which stalls every sender."""

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            connection = self._greet(request, client_address[0])
        finally:
            self._ungreeted.release()
        if connection is None:
            request.close()
        else:
            # Just ahead of pynetdicom's idle timer, whose abort cannot end a blocked read.
            tune(connection, 0.9 * self._settings.limits.idle_seconds)
            super().finish_request(connection, client_address)

    def _greet(self, connection: socket.socket, address: str) -> socket.socket | None:
        connection.settimeout(min(_FIRST_BYTE_SECONDS, self._settings.limits.idle_seconds))
        try:
            first = connection.recv(1, socket.MSG_PEEK)
        except OSError:
            return None
        if not first:
            return None
        if self._settings.senders and not _titles_at(self._settings, address):
            cause = "This address is not in senders."
        elif not self._tls:
            if first == b"\x01":
                return connection
            cause = "It does not speak plain DICOM."
        else:
            try:
                return self._tls.wrap_socket(connection, server_side=True)
            except OSError as error:
                cause = f"The TLS handshake failed: {describe(error)}"
        log("association.rejected", logging.WARNING, address=address, cause=cause)
        return None
