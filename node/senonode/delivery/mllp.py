"""Delivery of HL7 v2 messages over MLLP, each on a connection of its own."""

import re
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from senonode.config import HL7Destination
from senonode.delivery.connections import Line
from senonode.delivery.protocol import Parcel, RefusedError, UnconfirmedError
from senonode.errors import SenonodeError
from senonode.reports import hl7

_START, _END = b"\x0b", b"\x1c"
_LONGEST_ANSWER = 1 << 16
# HL7 table 0008. A commit accept (CA) means that the receiver has stored the message.
_ACCEPTED = ("AA", "CA")
_REFUSED = {"AE": "found an error in", "CE": "could not store", "AR": "rejected", "CR": "rejected"}


class MllpTransport:
    """Sends statements as ORU^R01 messages in UTF-8. Raises SetupError for a wrong code."""

    def __init__(self, destination: HL7Destination) -> None:
        self.destination = destination
        self._site = hl7.Hl7Site(
            receiving_application=destination.application,
            receiving_facility=destination.facility,
            sending_application=destination.sending_application,
            sending_facility=destination.sending_facility,
            assigning_authority=destination.assigning_authority,
            observation_codes=destination.observation_codes,
            lay_summary=destination.lay_summary,
        )

    @contextmanager
    def connect(self, parcels: Sequence[Parcel]) -> Iterator[Callable[[Parcel], None]]:
        """Open the first message's connection."""
        with self._line() as line:
            yield partial(self._send, line)

    def echo(self) -> None:
        """Connect and hang up, since HL7 has no message that asks nothing."""
        with self._line():
            pass

    def _line(self) -> Line:
        to = self.destination
        return Line(to.host, to.port, to.tls, to.timeout_seconds)

    def _send(self, line: Line, parcel: Parcel) -> None:
        assert parcel.statement is not None
        try:
            message = hl7.build_oru(
                parcel.statement, control_id=parcel.id, earlier=parcel.earlier, site=self._site
            )
        except SenonodeError as error:
            raise RefusedError(str(error)) from None
        block = _START + message.encode() + _END + b"\r"
        with line.exchange() as connection:
            parcel.last_check()
            connection.sendall(block)
            answer = _read_block(connection)
        _check_acknowledgement(answer, parcel.id)


def _read_block(connection: socket.socket) -> str:
    received = b""
    while _END not in received:
        if len(received) > _LONGEST_ANSWER:
            return ""
        if not (part := connection.recv(_LONGEST_ANSWER)):
            raise ConnectionResetError
        received += part
    # Only ASCII fields are read, whatever character set the answer is in.
    return received.partition(_END)[0].decode("latin-1")


def _check_acknowledgement(answer: str, control_id: str) -> None:
    """The receiver's own words are left out of each error: they often quote the patient."""
    segment = re.search(r"(?:^|[\r\n\x0b])MSA([^\w\r\n])([^\r\n]*)", answer)
    if segment is None:
        raise UnconfirmedError("The answer is not an HL7 acknowledgement.")
    code, quoted, *_ = [field.strip() for field in (*segment[2].split(segment[1]), "")]
    if quoted and quoted != control_id:
        raise UnconfirmedError("The acknowledgement is for another message.")
    # A receiver that cannot parse a message does not know its id, and rejects it without.
    if code in _REFUSED:
        raise RefusedError(f"The receiver {_REFUSED[code]} the message ({code}).")
    if code not in _ACCEPTED:
        raise UnconfirmedError("The acknowledgement has an unknown code.")
    if not quoted:
        raise UnconfirmedError("The acknowledgement names no message (MSA-2).")
