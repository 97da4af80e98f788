"""The dates in a labels table, which say which of a patient's studies a row is about."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from senometry.training.tables import Row, words_of

NEAR_DAYS = 120
"""How long before or after a study its report, biopsy or other event may be dated."""

_DATE_WORDS = re.compile(r"\b(date[ds]?|\w*datum|fecha|data|year|dos|when)\b")
_OF_THE_PATIENT = re.compile(r"birth|\bdob\b|born|geb|naiss|nac|nasc|death|\bdata (set|source)")
_TIME = re.compile(r"[ T,]+\d{1,2}:\d\d.*$")
_PLAIN_FORMS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_SPREADSHEET_EPOCH = date(1899, 12, 30)

Span = tuple[date, date]
"""A first and a last day."""


@dataclass(frozen=True)
class RowDates:
    """What one row says of its study's date. ``03/04/2026`` gives two spans, and a year one."""

    study: tuple[Span, ...] = ()
    """From the column ``study_date``."""
    other: tuple[Span, ...] = ()
    """From any other column of dates, such as that of the report or the biopsy."""

    def distance(self, day: date | None, *, identified: bool) -> int | None:
        """Days from the row's date to a study's, or ``None`` if the row is not about that study.

        Other dates count only if no accession number has ``identified`` the study already.
        """
        spans = self.study or (() if identified else self.other)
        if not spans:
            return 0
        if day is None:
            return 0 if identified else None
        days = min(max((first - day).days, (day - last).days, 0) for first, last in spans)
        return days if days <= (0 if self.study else NEAR_DAYS) else None


def read_dates(rows: Sequence[Row]) -> Mapping[int, RowDates]:
    """Each row's dates, by its number. ``TrainingDataError`` for a study date that is no date."""
    study = _column(rows, "study_date")
    others = [
        _column(rows, heading)
        for heading in rows[0].cells
        if heading != "study_date"
        and _DATE_WORDS.search(words_of(heading))
        and not _OF_THE_PATIENT.search(words_of(heading))
    ]
    dates = {}
    for index, row in enumerate(rows):
        if row["study_date"] and not study[index] and not row["study_instance_uid"]:
            raise row.error("study_date is not a date; write it like 2026-03-31")
        other = tuple(span for column in others for span in column[index])
        dates[row.number] = RowDates(study[index], other)
    return dates


def _column(rows: Sequence[Row], heading: str) -> list[tuple[Span, ...]]:
    """Each cell's possible meanings. One 31/03 shows that the whole column has the day first."""
    texts = {row[heading] for row in rows}
    orders = [{text: _span(text, forms) for text in texts} for forms in (_DAY_FIRST, _MONTH_FIRST)]
    dates = [text for text in texts if any(order[text] for order in orders)]
    likely = [order for order in orders if all(order[text] for text in dates)] or orders
    return [
        tuple(sorted({span for order in likely if (span := order[row[heading]])})) for row in rows
    ]


def _span(text: str, forms: Sequence[str]) -> Span | None:
    text = _TIME.sub("", text)
    if re.fullmatch(r"(19|20)\d\d", text):
        return date(int(text), 1, 1), date(int(text), 12, 31)
    if serial := re.fullmatch(r"([2-6]\d{4})([.,]\d+)?", text):
        day = _SPREADSHEET_EPOCH + timedelta(int(serial[1]))
        return day, day
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\d{4}|\d{6})?", text):
        text = " ".join(compact.groups()[:3])
    text = " ".join(re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)))
    for form in (*_PLAIN_FORMS, *forms):
        with suppress(ValueError):
            day = datetime.strptime(text, form).date()
            return day, day
    return None
