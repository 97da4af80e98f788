"""Choosing studies. The worklist, the export and the API share these filters."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, Self

import sqlalchemy as sa
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from sqlalchemy.orm import Session, aliased

from senometry.results import CATEGORIES, Category
from senonode.domain.dates import first_day, last_day
from senonode.errors import SetupError
from senonode.records.tables import Delivery, Study

ListName = Literal[
    "all", "dense", "borderline", "suspicious", "changed", "skipped", "failed", "undelivered"
]
Condition = sa.ColumnElement[bool]
# An empty filter is a script's unset variable, which must not choose every patient.
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
DENSE: tuple[Category, ...] = ("c", "d")


def _day(study: type[Study]) -> sa.ColumnElement[date]:
    return sa.func.coalesce(study.study_date, sa.func.date(study.received_at))


def _category(study: type[Study]) -> sa.ColumnElement[Category | None]:
    return sa.func.coalesce(study.reader_category, study.category)


def _word(text: str) -> sa.ColumnElement[str]:
    """A constant written into the SQL, because a partial index does not match a parameter."""
    return sa.literal_column(f"'{text}'")


DAY = _day(Study)
"""Where a study stands in time: its date, or the day it came if it has none."""
CATEGORY = _category(Study)
REVIEWED = Study.reviewed == sa.true()
UNDELIVERED = Delivery.state.in_(["pending", "failed"])

_INDEXED: dict[ListName, Condition] = {
    "dense": CATEGORY.in_(map(_word, DENSE)),
    "borderline": Study.borderline.is_not(None),
    "changed": Study.review_outdated == sa.true(),
    # As a plain equality, SQLite would take the index on the state and sort all that it finds.
    "skipped": Study.state.concat(_word("")) == _word("skipped"),
    "failed": (Study.state == _word("failed")) | (Study.failed_images > sa.literal_column("0")),
}
VIEWS: dict[ListName, Condition] = {
    "all": sa.true(),
    **_INDEXED,
    "suspicious": Study.band != "3",
    "undelivered": Study.id.in_(sa.select(Delivery.study_id).where(UNDELIVERED)),
}

# A search reads the texts from this index and never touches the rows that do not match.
sa.Index(
    "ix_studies_day", DAY, Study.id, Study.patient_name, Study.patient_id, Study.accession_number
)
sa.Index(
    "ix_studies_scanner",
    Study.scanner,
    Study.study_date,
    Study.id,
    Study.category,
    Study.density_model,
    Study.density_calibration,
)
for _view, _where in _INDEXED.items():
    sa.Index(f"ix_studies_{_view}", DAY, Study.id, sqlite_where=_where, postgresql_where=_where)


def _typed(parse: Callable[[str], date]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _letters(value: object) -> list[str]:
    texts = value if isinstance(value, list | tuple) else [value]
    letters = re.findall(r"[^\s,]+", " ".join(map(str, texts)).lower())
    if (texts and not letters) or not set(letters) <= set(CATEGORIES):
        raise ValueError("Give a, b, c or d, or several of them such as c,d.")
    return letters


class Selection(BaseModel):
    """Which studies. The descriptions are those of the API's parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    view: ListName = Field("all", description="One of the worklist's views.")
    search: str = Field(
        "", max_length=200, description="Words of a name, patient id or accession number."
    )
    patient_id: _Text | None = Field(None, description="Exactly this patient id.")
    accession_number: _Text | None = Field(None, description="Exactly this accession number.")
    start: Annotated[date | None, _typed(first_day)] = Field(
        None, alias="from", description="The first study date, month or year."
    )
    end: Annotated[date | None, _typed(last_day)] = Field(
        None, alias="to", description="The last study date, month or year."
    )
    category: Annotated[list[Category], BeforeValidator(_letters)] = Field(
        [], description="Density categories; a reader's counts before the machine's."
    )
    scanner: _Text | None = Field(None, description="A scanner's name, or a part of it.")
    reviewed: bool | None = Field(None, description="Whether a reader has decided on it.")
    latest: bool = Field(False, description="Only each patient's newest study with a density.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"The first date, {self.start}, is after the last, {self.end}.")
        return self

    @classmethod
    def parse(cls, typed: dict[str, Any]) -> Self:
        """From a form or flags, in which ``None`` means no filter. Raises SetupError."""
        try:
            return cls.model_validate({k: v for k, v in typed.items() if v is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            words = [*map(str, problem["loc"][:1]), problem["msg"].removeprefix("Value error, ")]
            raise SetupError(": ".join(words)) from None

    def describe(self) -> str:
        """For the audit trail, which says that a patient was looked for but not who."""
        private = ("search", "patient_id", "accession_number")
        given = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return " ".join(key if key in private else f"{key}={given[key]}" for key in given) or "all"

    def conditions(self, session: Session) -> list[Condition]:
        found = [VIEWS[self.view], *_search(self.search)]
        if self.patient_id:
            found.append(Study.patient_id == self.patient_id)
        if self.accession_number:
            found.append(Study.accession_number == self.accession_number)
        if self.start or self.end:
            span = DAY.between(self.start or date.min, self.end or date.max)
            found += [span, Study.study_date.is_not(None)]
        if self.category:
            found.append(CATEGORY.in_(self.category))
        if self.scanner:
            found.append(Study.scanner.in_(scanners(session, like=self.scanner)))
        if self.reviewed is not None:
            found.append(REVIEWED if self.reviewed else ~REVIEWED)
        if self.latest:
            later = aliased(Study)
            overtaken = sa.exists().where(
                same_patient(later, Study),
                _category(later).is_not(None),
                sa.tuple_(_day(later), later.id) > sa.tuple_(DAY, Study.id),
            )
            found += [CATEGORY.is_not(None), (Study.patient_id == "") | ~overtaken]
        return found


def same_patient(other: type[Study], study: type[Study] | Study) -> Condition:
    """The same id from the same issuer. Studies without an id belong to nobody in common."""
    return sa.and_(
        other.patient_id == study.patient_id, other.issuer == study.issuer, other.patient_id != ""
    )


def scanners(session: Session, like: str = "") -> list[str]:
    """The scanners' names: the one that is ``like`` exactly, or else all that contain it."""
    # Hopping from name to name along the index costs the same however many studies there are.
    hops = sa.select(sa.func.min(Study.scanner).label("name")).cte(recursive=True)
    following = sa.select(sa.func.min(Study.scanner)).where(Study.scanner > hops.c.name)
    hops = hops.union_all(sa.select(following.scalar_subquery()).where(hops.c.name.is_not(None)))
    names = [name for name in session.scalars(sa.select(hops.c.name)) if name is not None]
    wanted = like.strip().casefold()
    exact = [name for name in names if wanted and name.casefold() == wanted]
    return exact or [name for name in names if wanted in name.casefold()]


def _search(text: str) -> list[Condition]:
    text = unicodedata.normalize("NFC", text).strip()
    if re.fullmatch(r"\d+(\.\d+){4,}", text):
        return [Study.uid == text]
    columns = (Study.patient_name, Study.patient_id, Study.accession_number)
    return [
        sa.or_(*(c.icontains(form, autoescape=True) for form in _forms(word) for c in columns))
        for word in re.findall(r"[^\s,^]+", text)
    ]


def _forms(word: str) -> set[str]:
    """SQLite folds the case of ASCII letters only."""
    return {word} if word.isascii() else {word, word.lower(), word.upper(), word.title()}
