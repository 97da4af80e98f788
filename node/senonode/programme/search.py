"""Listing the studies of a date range, although the PACS may cut its answers short."""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from pydicom import Dataset

_WHOLE_DAY = (0, 86_399)
_WINDOW = timedelta(days=31)
_ID_CHARACTERS = string.digits + string.ascii_letters + "-_./:"

Find = Callable[[Dataset], tuple[list[Dataset], bool]]
"""Runs a C-FIND. Gives the matches, and whether the PACS said that those are all."""


@dataclass(frozen=True)
class _Query:
    modality: str
    first: date
    last: date
    seconds: tuple[int, int] = _WHOLE_DAY
    patient_id: str = "*"

    def identifier(self) -> Dataset:
        identifier = Dataset()
        identifier.QueryRetrieveLevel = "STUDY"
        identifier.StudyInstanceUID = ""
        identifier.ModalitiesInStudy = self.modality
        identifier.PatientID = "" if self.patient_id == "*" else self.patient_id
        identifier.StudyDate = f"{self.first:%Y%m%d}-{self.last:%Y%m%d}"
        start, end = (f"{s // 3600:02}{s // 60 % 60:02}{s % 60:02}" for s in self.seconds)
        identifier.StudyTime = "" if self.seconds == _WHOLE_DAY else f"{start}-{end}.999999"
        return identifier

    def parts(self, matches: list[Dataset]) -> list["_Query"]:
        """Narrower queries that together cover this one: by date, then time, then patient id."""
        if self.first < self.last:
            middle = self.first + (self.last - self.first) // 2
            return [replace(self, last=middle), replace(self, first=middle + timedelta(days=1))]
        start, end = self.seconds
        asked = self.identifier().StudyTime or "000000-999999"
        # Studies without a time, or an archive that ignores the key, rule out a split by time.
        timed = all(
            match.get("StudyTime") and asked[:6] <= str(match.StudyTime).ljust(6, "0") <= asked[7:]
            for match in matches
        )
        if start < end and self.patient_id == "*" and timed:
            half = (start + end) // 2
            return [replace(self, seconds=(start, half)), replace(self, seconds=(half + 1, end))]
        prefix = self.patient_id.removesuffix("*")
        seen = [str(match.get("PatientID", "")) for match in matches]
        obeyed = all(each.casefold().startswith(prefix.casefold()) for each in seen)
        if prefix == self.patient_id or not obeyed or not matches:
            return []
        characters = sorted(filter(str.isascii, set(_ID_CHARACTERS).union(*seen) - {*"*?\\"}))
        ids = [*([prefix] if prefix else []), *(f"{prefix}{c}*" for c in characters)]
        return [replace(self, patient_id=each) for each in ids]


class StudySearch:
    """Many archives cap their answers, and some do not say so.

    An answer is believed only if it is shorter than another that the same archive gave. Any other
    is asked again in parts.
    """

    def __init__(self, find: Find) -> None:
        self._find = find
        self._longest = 2
        self.incomplete_days: set[date] = set()
        """Days on which the archive cut short an answer that cannot be split further."""

    def studies(self, modality: str, first: date, last: date) -> Iterator[str]:
        """Study Instance UIDs, newest month first. One may come more than once."""
        while last >= first:
            start = first if last - first < _WINDOW else last - _WINDOW
            yield from self._ask(_Query(modality, start, last))
            if start == first:
                return
            last = start - timedelta(days=1)

    def _ask(self, query: _Query) -> Iterator[str]:
        matches, complete = self._find(query.identifier())
        yield from (str(uid) for match in matches if (uid := match.get("StudyInstanceUID")))
        if complete and len(matches) < self._longest:
            return
        self._longest = max(self._longest, len(matches))
        parts = query.parts(matches)
        if not parts and not complete:
            self.incomplete_days.add(query.first)
        for part in parts:
            yield from self._ask(part)
