"""Dates as people type them. One that could mean two days is refused, never guessed."""

import calendar
import re
from contextlib import suppress
from datetime import date, datetime

_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")


def first_day(text: str) -> date:
    """The day, or the first of the month or year, that ``text`` names. Raises ValueError."""
    return _period(text)[0]


def last_day(text: str) -> date:
    """The day, or the last of the month or year, that ``text`` names. Raises ValueError."""
    return _period(text)[1]


def _period(text: str) -> tuple[date, date]:
    words = " ".join(re.findall(r"[^\s,./\u2010-\u2015-]+", text))
    words = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", words)
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", words)
    days = _readings(words, _DAYS)
    if len(days) > 1:
        raise ValueError(
            f"{text.strip()} could be {days[0].day} {days[0]:%B} or {days[1].day} {days[1]:%B}. "
            f"Put the year first: {days[0]} or {days[1]}."
        )
    if days:
        return days[0], days[0]
    for first in _readings(words, _MONTHS):
        return first, first.replace(day=calendar.monthrange(first.year, first.month)[1])
    for first in _readings(words, ("%Y",)):
        return first, first.replace(month=12, day=31)
    raise ValueError(f"'{text.strip()[:40]}' is not a date. Write one such as 2026-01-31.")


def _readings(words: str, patterns: tuple[str, ...]) -> list[date]:
    found = set()
    for pattern in patterns:
        with suppress(ValueError):
            found.add(datetime.strptime(words, pattern).date())
    return sorted(found)
