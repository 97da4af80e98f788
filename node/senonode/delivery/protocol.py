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
    """At most 20 characters, and the same on every attempt, so that a receiver can tell a repeat."""
    report: Reference | None = None
    file: Path | None = None
    statement: Statement | None = None
    earlier: Sequence[Statement] = ()
    """What this destination holds on the topic, or may hold, the oldest first."""


class Transport(Protocol):
    """The way to one destination."""

    def connect(
        self, parcels: Sequence[Parcel]
    ) -> AbstractContextManager[Callable[[Parcel], None]]:
        """Reach the destination, and give a function that sends one of ``parcels``.

        Entering raises UnreachableError if the destination is down. The function raises
        RefusedError, UnconfirmedError, or UnreachableError if none of that parcel went out.
        """

    def echo(self) -> None:
        """Check that the destination answers, and send it nothing. Raises UnreachableError."""
