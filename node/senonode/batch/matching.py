"""Which images or studies a row of a labels table names, whether in files or in the records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Generic, TypeVar

from senometry.training.dates import RowDates
from senometry.training.labels import IDENTIFIERS
from senometry.training.survey import Omissions
from senometry.training.tables import Row


@dataclass(frozen=True, kw_only=True, eq=False)
class Identified:
    """Something that a row may name."""

    identifiers: Mapping[str, str]
    """A value for each of ``IDENTIFIERS``."""
    study_date: date | None
    paths: Sequence[Path] = ()
    """Its files, the best copy first."""

    @property
    def study(self) -> str:
        """The Study Instance UID."""
        return self.identifiers["study_instance_uid"]

    @property
    def patient(self) -> str:
        """The patient's id or, if she has none, the study's."""
        return self.identifiers["patient_id"] or self.study


Found = TypeVar("Found", bound=Identified)


class IdentifierIndex(Generic[Found]):
    """Candidates by each of their identifiers, files and folders."""

    def __init__(self, candidates: Iterable[Found], omissions: Omissions) -> None:
        self._omissions = omissions
        self._by: dict[object, list[Found]] = defaultdict(list)
        for candidate in candidates:
            paths = [path.resolve() for path in candidate.paths]
            for place in {place for path in paths for place in (path, *path.parents)}:
                self._by[place].append(candidate)
            for column, value in candidate.identifiers.items():
                self._by[column, _key(value)].append(candidate)

    def matches(self, row: Row, dates: RowDates, path: Path | None = None) -> list[Found] | None:
        """Those that agree with all that the row says; ``TrainingDataError`` if it is at odds.

        ``None``, with a note in the omissions, if only the row's date rules them all out.
        """
        given = [column for column in reversed(IDENTIFIERS) if row[column]]
        if not path and not given:
            raise row.error(f"it needs a file, or one of {', '.join(IDENTIFIERS)}")
        found = self._by.get(path.resolve() if path else (given[0], _key(row[given[0]])), [])
        for column in given:
            exact = [each for each in found if each.identifiers[column] == row[column]]
            alike = [each for each in found if _key(each.identifiers[column]) == _key(row[column])]
            if found and not alike:
                raise row.error(f"its {column} is not the one in the images that it names")
            found = exact or alike
        if not found or row["study_instance_uid"] or row["sop_instance_uid"]:
            return found
        if path and len({each.study for each in found}) == 1 and not dates.study:
            return found
        identified = bool(path or row["accession_number"])
        days = [dates.distance(each.study_date, identified=identified) for each in found]
        nearest = min((distance for distance in days if distance is not None), default=None)
        if nearest is None:
            self._omissions.add("The row's date is not that of any study that it names", row.number)
            return None
        return [each for each, distance in zip(found, days, strict=True) if distance == nearest]


def check_unambiguous(row: Row, found: Sequence[Identified]) -> None:
    """Raise ``TrainingDataError`` if the row's label could be that of several examinations."""
    if len({each.identifiers["patient_id"] for each in found}) > 1:
        raise row.error("it matches several patients; add a study_instance_uid")
    # One order may be carried out in two studies, but a patient's studies are years apart.
    if len({each.study for each in found}) > 1 and not row["accession_number"]:
        raise row.error(
            "it matches several studies; add a study_date, accession_number or study_instance_uid"
        )


def _key(identifier: str) -> str:
    """A spreadsheet drops a number's leading zeros, and people type in either case."""
    return identifier.lstrip("0") if identifier.isdigit() else identifier.casefold()
