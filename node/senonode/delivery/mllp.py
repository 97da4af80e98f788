"""Sends one HL7 v2 message over MLLP and checks its acknowledgement."""

import asyncio
import re
import ssl

import hl7
from hl7.mllp import InvalidBlockError, open_hl7_connection

from senonode.errors import SenonodeError

# HL7 table 0008. A commit accept (CA) means that the receiver has stored the message.
_ACCEPTED = ("AA", "CA")
_REFUSED = {"AE": "found an error in", "CE": "could not store", "AR": "rejected", "CR": "rejected"}


class AcknowledgementError(SenonodeError):
    """The receiver answered, but did not accept the message."""


def send(
    host: str, port: int, message: str, timeout: float, tls: ssl.SSLContext | None = None
) -> None:
    """Deliver ``message`` as UTF-8 on a connection of its own.

    ``timeout`` (seconds) covers the whole exchange, so a receiver that trickles cannot hold it up.
    Raises OSError when the receiver cannot be reached or gives no answer, and AcknowledgementError
    when its answer is anything but an acceptance of this very message.
    """
    control_id = str(hl7.parse(message).segment("MSH")[10])
    try:
        # Only ASCII fields are read, whatever character set the answer is in.
        answer = asyncio.run(_exchange(host, port, message.encode(), timeout, tls)).decode(
            "latin-1"
        )
        acknowledgement = hl7.parse(re.sub(r"[\r\n]+", "\r", answer)).segment("MSA")
        code, quoted = str(acknowledgement[1]), str(acknowledgement[2])
    except OSError:  # A failed certificate check is a ValueError too.
        raise
    except (InvalidBlockError, hl7.ParseException, AssertionError, LookupError, ValueError):
        raise AcknowledgementError("The answer is not an HL7 acknowledgement.") from None
    # The receiver's own words are left out: they often quote the patient.
    if code in _REFUSED:
        raise AcknowledgementError(f"The receiver {_REFUSED[code]} the message ({code}).")
    if code not in _ACCEPTED:
        raise AcknowledgementError("The acknowledgement has an unknown code.")
    if quoted != control_id:
        raise AcknowledgementError("The acknowledgement is for another message.")


async def _exchange(
    host: str, port: int, block: bytes, timeout: float, tls: ssl.SSLContext | None
) -> bytes:
    try:
        async with asyncio.timeout(timeout):
            reader, writer = await open_hl7_connection(host, port, ssl=tls)
            try:
                writer.writeblock(block)
                await writer.drain()
                return bytes(await reader.readblock())
            finally:
                writer.close()
                # Waiting for a TLS peer's goodbye could turn a delivery into a timeout.
                writer.transport.abort()
    except TimeoutError:
        raise TimeoutError(f"No acknowledgement came within {timeout:g} s.") from None
    except asyncio.IncompleteReadError:
        raise ConnectionError("The receiver hung up without an acknowledgement.") from None
