"""What has been said about one topic of a study, and what each destination has been told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from senonode.domain.statement import Statement


@dataclass(frozen=True, kw_only=True)
class Told:
    """Where one destination stands, once the withdrawals queued for it have arrived."""

    has: Statement | None = None
    """The result that it holds, or may hold."""
    whole: bool = False
    """It has acknowledged every part of that result."""
    queued: Statement | None = None
    """The result that is on its way to it."""


@dataclass(frozen=True, kw_only=True)
class History:
    """The past of one topic, as far as it bears on the next decision."""

    latest: Statement | None = None
    signed: Sequence[Statement] = ()
    """What readers have signed, the oldest first."""
    told: Mapping[str, Told] = field(default_factory=dict)
    """For each destination that anything was ever queued for."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """By destination, the rule that kept the latest result from it."""
