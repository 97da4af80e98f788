"""A destination's rules: whether it takes a study at all, and what it is not sent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, assert_never

from senonode.config import Destination, Doubt, SendMode, Settings
from senonode.domain.statement import Statement
from senonode.domain.topics import TOPICS, Topic

SendingRule = Literal["silent", "backfill", "too-old", "unsigned", "held", "reassessed"]
"""Why a result is not sent to a destination that takes its study."""

RULES: dict[str, str] = {
    "silent": "It was assessed while sending was off.",
    "backfill": "It was fetched from the archive without sending reports.",
    "too-old": "The study is older than max_age_days.",
    "unsigned": "Only signed results are sent.",
    "held": "It is held back until a reader signs.",
    "reassessed": "The study was reassessed, and the new result was not sent.",
}


@dataclass(frozen=True, kw_only=True)
class Origin:
    """Where an image came from."""

    sender: str
    called: str
    institution: str
    station: str


@dataclass(frozen=True, kw_only=True)
class Route:
    """One destination's rules, as they apply to one topic of one study."""

    name: str
    takes: bool
    """The study meets its conditions on modality and origin."""
    send: SendMode = "all"
    hold: tuple[Doubt, ...] = ()
    max_age_days: float = float("inf")

    def too_old(self, study_date: date | None, today: date) -> bool:
        """Whether a study is past the age limit. One with no date is not."""
        return study_date is not None and (today - study_date).days > self.max_age_days

    def awaits_signature(self, statement: Statement) -> SendingRule | None:
        """The rule by which a statement waits for a reader, if one does."""
        if statement.verified:
            return None
        if self.send == "signed":
            return "unsigned"
        return "held" if _doubt(statement) in self.hold else None


def routes_for(settings: Settings, topic: Topic, origins: Sequence[Origin]) -> list[Route]:
    """A route for every destination, given where the images on a topic came from."""
    return [
        Route(
            name=name,
            takes=TOPICS[topic].modality in (destination.modalities or [TOPICS[topic].modality])
            and any(_meets(destination, origin) for origin in origins),
            send=destination.send or settings.send,
            hold=settings.hold if destination.hold is None else destination.hold,
            max_age_days=destination.max_age_days,
        )
        for name, destination in settings.routes.items()
    ]


def withheld_in_words(withheld: Iterable[Mapping[str, str]]) -> str | None:
    """The sentences for a study's row, from the rules by destination of each of its results."""
    pairs = (pair for rules in withheld for pair in rules.items())
    return " ".join(dict.fromkeys(f"{name}: {RULES[rule]}" for name, rule in pairs)) or None


def _meets(destination: Destination, origin: Origin) -> bool:
    def among(value: str, names: Iterable[str]) -> bool:
        wanted = [" ".join(name.casefold().split()) for name in names]
        return not wanted or " ".join(value.casefold().split()) in wanted

    return (
        (not destination.senders or origin.sender in destination.senders)
        and (not destination.called_ae_titles or origin.called in destination.called_ae_titles)
        and among(origin.institution, destination.institutions)
        and among(origin.station, destination.stations)
    )


def _doubt(statement: Statement) -> Doubt | None:
    reading = statement.reading
    match statement.topic:
        case "density":
            return "borderline" if reading.density and reading.density.borderline else None
        case "lesion":
            bands = {lesion.band for image in reading.images for lesion in image.lesions}
            return "suspicious" if bands - {"3"} else None
        case _:
            assert_never(statement.topic)
