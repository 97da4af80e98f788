"""Listing the studies of a date range, although the PACS may cut its answers short."""

import string
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement

from senonode.dicom.attributes import integer, text

_WHOLE_DAY = (0, 86_399)
_WINDOW = timedelta(days=31)
_ID_CHARACTERS = string.digits + string.ascii_letters + "-_./:"

Find = Callable[[Dataset], tuple[list[Dataset], bool]]
"""Runs a C-FIND. Gives the matches, and whether the PACS said that those are all."""


@dataclass(frozen=True)
class Listing:
    """A study as the archive lists it. What it does not say is empty, or 0."""

    uid: str
    patient_id: str = ""
    accession_number: str = ""
    instances: int = 0


def identifier(level: str, **keys: str) -> Dataset:
    """The identifier of a query or retrieval. The archive gets its own values back as they are."""
    dataset = Dataset()
    for keyword, value in {"QueryRetrieveLevel": level, **keys}.items():
        vr = dictionary_VR(keyword)
        dataset.add(DataElement(keyword, vr, value, validation_mode=config.IGNORE))
    return dataset


@dataclass(frozen=True)
class _Query:
    modality: str
    first: date
    last: date
    seconds: tuple[int, int] = _WHOLE_DAY
    patient_id: str = "*"

    @property
    def times(self) -> str:
        """The range of Study Time to match; empty for the whole day."""
        start, end = (f"{s // 3600:02}{s // 60 % 60:02}{s % 60:02}" for s in self.seconds)
        return "" if self.seconds == _WHOLE_DAY else f"{start}-{end}.999999"

    def identifier(self) -> Dataset:
        return identifier(
            "STUDY",
            StudyInstanceUID="",
            ModalitiesInStudy=self.modality,
            PatientID="" if self.patient_id == "*" else self.patient_id,
            AccessionNumber="",
            StudyDate=f"{self.first:%Y%m%d}-{self.last:%Y%m%d}",
            StudyTime=self.times,
            NumberOfStudyRelatedInstances="",
        )

    def parts(self, matches: list[Dataset]) -> list["_Query"]:
        """Narrower queries that together cover this one: by date, then time, then patient id."""
        if self.first < self.last:
            middle = self.first + (self.last - self.first) // 2
            return [replace(self, last=middle), replace(self, first=middle + timedelta(days=1))]
        start, end = self.seconds
        asked = self.times or "000000-999999"
        # Studies without a time, or an archive that ignores the key, rule out a split by time.
        times = [text(match, "StudyTime") for match in matches]
        timed = all(time and asked[:6] <= time.ljust(6, "0") <= asked[7:] for time in times)
        if start < end and self.patient_id == "*" and timed:
            half = (start + end) // 2
            return [replace(self, seconds=(start, half)), replace(self, seconds=(half + 1, end))]
        prefix = self.patient_id.removesuffix("*")
        seen = [text(match, "PatientID") for match in matches]
        obeyed = all(each.casefold().startswith(prefix.casefold()) for each in seen)
        if prefix == self.patient_id or not obeyed or not matches:
            return []
        characters = sorted(filter(str.isascii, set(_ID_CHARACTERS).union(*seen) - {*"*?\\"}))
        ids = [f"{prefix}{character}*" for character in characters]
        if prefix:
            ids.insert(0, prefix)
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

    def studies(self, modality: str, first: date, last: date) -> Iterator[Listing]:
        """The studies of a modality, newest month first. One may come more than once."""
        while last >= first:
            start = first if last - first < _WINDOW else last - _WINDOW
            yield from self._ask(_Query(modality, start, last))
            if start == first:
                return
            last = start - timedelta(days=1)

    def _ask(self, query: _Query) -> Iterator[Listing]:
        matches, complete = self._find(query.identifier())
        for match in matches:
            if uid := text(match, "StudyInstanceUID"):
                count = integer(match, "NumberOfStudyRelatedInstances")
                yield Listing(uid, text(match, "PatientID"), text(match, "AccessionNumber"), count)
        if complete and len(matches) < self._longest:
            return
        self._longest = max(self._longest, len(matches))
        parts = query.parts(matches)
        if not parts and not complete:
            self.incomplete_days.add(query.first)
        for part in parts:
            yield from self._ask(part)
