"""What every kind of destination does. A new kind is one module like ``cstore``, its settings,
and a line in ``kinds``."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from senonode.domain.assessment import Reference
from senonode.domain.statement import Statement
from senonode.errors import SenonodeError


class RefusedError(SenonodeError):
    """The destination has plainly not taken this parcel. It may take others."""


class UnconfirmedError(SenonodeError):
    """The parcel went out, but no answer says whether the destination has it."""


@dataclass(frozen=True, kw_only=True)
class Parcel:
    """One thing to deliver: a DICOM object in the spool, or a statement to put into a message."""

    id: str
    """At most 20 characters, the same on every attempt, so that a receiver can tell a repeat."""
    report: Reference | None = None
    file: Path | None = None
    statement: Statement | None = None
    earlier: Sequence[Statement] = ()
    """What this destination holds on the topic, or may hold, the oldest first."""
    last_check: Callable[[], None] = lambda: None
    """Called once the connection stands, just before the first byte. It raises to stop the parcel,
    so a process that was paused does not send what another has overtaken meanwhile."""

    def read(self) -> bytes:
        """The DICOM file. Raises RefusedError."""
        assert self.file is not None
        try:
            return self.file.read_bytes()
        except OSError as error:
            cause = f"The report cannot be read from the spool: {error.strerror}."
            raise RefusedError(cause) from None


class Transport(Protocol):
    """The way to one destination."""

    def connect(
        self, parcels: Sequence[Parcel]
    ) -> AbstractContextManager[Callable[[Parcel], None]]:
        """Reach the destination, and give a function that sends one of ``parcels``.

        Entering raises UnreachableError if the destination is down. The function raises
        RefusedError, UnconfirmedError, or UnreachableError if the destination is down or turns
        everything away, and so does not have that parcel.
        """

    def echo(self) -> None:
        """Check that the destination answers, and send it nothing. Raises UnreachableError."""
