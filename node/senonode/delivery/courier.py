"""Takes a destination's due deliveries out of the records and writes back what came of each."""

import logging
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from senonode.config import Destination, DicomDestination, HL7Destination, Settings
from senonode.delivery import cstore
from senonode.errors import SenonodeError
from senonode.logs import describe, log
from senonode.network import UnreachableError
from senonode.records import outbox
from senonode.records.database import Database
from senonode.records.results import History
from senonode.records.tables import Delivery, Result
from senonode.spool import Spool
from senonode.tls import client_context


@dataclass(frozen=True)
class Courier:
    settings: Settings
    database: Database
    spool: Spool

    def deliver(self, name: str) -> None:
        """Send all that is due to one destination. Raises UnreachableError if it is down."""
        destination = self.settings.routes.get(name)
        while destination:
            with self.database.read() as session:
                batch = outbox.due(session, name)
            if not batch:
                return
            errors: list[str | None] = []
            try:
                for error in self._send(destination, batch):
                    errors.append(error)
            except UnreachableError as outage:
                with self.database.write() as session:
                    outbox.record_outage(session, [d.id for d in batch[len(errors) :]], str(outage))
                raise
            except Exception as surprise:
                # It is laid on the report in hand, which then holds up no other.
                errors.append(describe(surprise))
            finally:
                self._record(batch, errors)

    def _record(self, batch: Sequence[Delivery], errors: Sequence[str | None]) -> None:
        with self.database.write() as session:
            for delivery, error in zip(batch, errors, strict=False):
                outbox.record_attempt(session, delivery.id, error)
        for delivery, error in zip(batch, errors, strict=False):
            about = {"study": delivery.study_id, "destination": delivery.destination}
            if error:
                log("delivery.refused", logging.WARNING, **about, kind=delivery.kind, cause=error)
            else:
                log("delivery.done", logging.INFO, **about, kind=delivery.kind)

    def _send(self, destination: Destination, batch: Sequence[Delivery]) -> Iterator[str | None]:
        # A name may have been given to another kind of destination while deliveries waited.
        if (batch[0].kind == "hl7") != isinstance(destination, HL7Destination):
            return iter(["The destination is now of another kind."])
        batch = list(
            takewhile(lambda each: (each.kind == "hl7") == (batch[0].kind == "hl7"), batch)
        )
        if isinstance(destination, HL7Destination):
            return (self._send_hl7(destination, delivery) for delivery in batch)
        reports = [delivery.report for delivery in batch if delivery.report]
        files = [(each.sop_class_uid, self.spool.path(each.file or "deleted")) for each in reports]
        if isinstance(destination, DicomDestination):
            return cstore.send(self.settings.ae_title, destination, files)
        from senonode.delivery import stow

        return stow.send(destination, files)

    def _send_hl7(self, destination: HL7Destination, delivery: Delivery) -> str | None:
        from senonode.delivery import mllp
        from senonode.reports.hl7 import build_oru

        with self.database.read() as session:
            result = session.get_one(Result, delivery.result_id)
            message = build_oru(
                result.assessment,
                result.topic,
                # The same on every attempt, so that the receiver can tell a repeat.
                control_id=f"{delivery.id}-{result.digest}"[:20],
                status=_hl7_status(result),
                review=result.review,
                receiving_application=destination.application,
                receiving_facility=destination.facility,
            )
        tls = client_context(destination.tls) if destination.tls else None
        try:
            mllp.send(destination.host, destination.port, message, destination.timeout_seconds, tls)
        except OSError as error:
            raise _hl7_outage(destination, error) from None
        except SenonodeError as refusal:
            return str(refusal)
        return None


def _hl7_status(result: Result) -> Literal["P", "F", "C"]:
    """Preliminary from the machine, final from a reader, and corrected after that."""
    if not result.review_json:
        return "P"
    first = next(
        each for each in History.of(result.study, result.topic).results if each.review_json
    )
    return "F" if first is result else "C"


def _hl7_outage(destination: HL7Destination, error: OSError) -> UnreachableError:
    cause = "no answer in time" if isinstance(error, TimeoutError) else describe(error)
    return UnreachableError(f"Cannot reach {destination.host}:{destination.port}: {cause}.")


def echo(title: str, destination: Destination) -> None:
    """Check that a destination answers, without sending it anything. Raises UnreachableError."""
    if isinstance(destination, DicomDestination):
        cstore.echo(title, destination)
    elif isinstance(destination, HL7Destination):
        try:
            with socket.create_connection((destination.host, destination.port), 10) as connection:
                if destination.tls:
                    context = client_context(destination.tls)
                    context.wrap_socket(connection, server_hostname=destination.host).close()
        except OSError as error:
            raise _hl7_outage(destination, error) from None
    else:
        from senonode.delivery import stow

        stow.echo(destination)
