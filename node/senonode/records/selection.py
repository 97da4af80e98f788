"""Choosing studies. The worklist, the export, the API and reassessment share these filters."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any, Literal, NamedTuple, Self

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
from senonode.domain.searching import search_words
from senonode.errors import SetupError
from senonode.records.tables import Delivery, Study

ListName = Literal[
    "all",
    "review",
    "dense",
    "borderline",
    "suspicious",
    "changed",
    "skipped",
    "failed",
    "withdrawn",
    "withheld",
    "undelivered",
]
Sex = Literal["F", "M", "O", "unknown"]
Condition = sa.ColumnElement[bool]
# An empty filter is a script's unset variable, which must not choose every patient.
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Years = Annotated[int, Field(ge=0, le=150)]

DENSE: tuple[Category, ...] = ("c", "d")
_RECALLED = ("0", "4", "4A", "4B", "4C", "5")
_SEXES: dict[str, Sex] = {
    **dict.fromkeys(("f", "female"), "F"),
    **dict.fromkeys(("m", "male"), "M"),
    **dict.fromkeys(("o", "other"), "O"),
    **dict.fromkeys(("u", "unknown"), "unknown"),
}


class Unit(NamedTuple):
    """One machine: its maker and model, and the station name or serial number if it gives one."""

    scanner: str
    unit: str

    def __str__(self) -> str:
        scanner = self.scanner or "Unnamed"
        return f"{scanner} ({self.unit})" if self.unit else scanner


def _category(study: type[Study]) -> sa.ColumnElement[Category | None]:
    return sa.func.coalesce(study.reader_category, study.category)


def _word(text: str) -> sa.ColumnElement[str]:
    """A constant written into the SQL, because a partial index does not match a parameter."""
    return sa.literal_column(f"'{text}'")


def _state_is(state: str) -> Condition:
    # As a plain equality, SQLite would take the index on the state and sort all that it finds.
    return Study.state.concat(_word("")) == _word(state)


def _as_number(day: sa.SQLColumnExpression[date | None]) -> sa.ColumnElement[int]:
    """A date as the number YYYYMMDD."""
    year, month, day_of_month = (sa.extract(part, day) for part in ("year", "month", "day"))
    return sa.cast(year * 10_000 + month * 100 + day_of_month, sa.Integer)


DAY = sa.func.coalesce(Study.study_date, sa.func.date(Study.received_at))
"""Where a study stands in the worklist: its date, or the day it came if it has none."""
CATEGORY = _category(Study)
"""The reader's density category if there is one, else the software's."""
AGE = sa.case(
    (
        Study.birth_date <= Study.study_date,
        (_as_number(Study.study_date) - _as_number(Study.birth_date)) // 10_000,
    )
)
"""The patient's age at the study, in whole years."""
LISTED = Study.state != _word("erased")
DECIDED = Study.reader_category.is_not(None)
"""A reader's decision on density stands."""
DECIDED_ON_LESIONS = Study.reader_bi_rads.is_not(None) | Study.reader_impression.is_not(None)
UNDELIVERED = Delivery.state.in_(["pending", "failed"])
_OUTDATED = Study.review_outdated == sa.true()
_SUSPICIOUS = sa.or_(
    Study.reader_bi_rads.in_(map(_word, _RECALLED)),
    Study.reader_impression == _word("malignant"),
    # A decision does not hide a finding on images that the reader has not seen.
    (Study.band != _word("3")) & (~DECIDED_ON_LESIONS | _OUTDATED),
)

_INDEXED: dict[ListName, Condition] = {
    "all": LISTED,
    "review": sa.and_(
        Study.signable == sa.true(), Study.reviewed == sa.false(), Study.state != _word("waiting")
    ),
    "dense": CATEGORY.in_(map(_word, DENSE)),
    "borderline": Study.borderline.is_not(None),
    "suspicious": _SUSPICIOUS,
    "changed": _OUTDATED,
    "skipped": _state_is("skipped"),
    "failed": (Study.state == _word("failed")) | (Study.failed_images > sa.literal_column("0")),
    "withdrawn": _state_is("withdrawn"),
    "withheld": Study.withheld.is_not(None),
}
VIEWS: dict[ListName, Condition] = {
    **_INDEXED,
    "undelivered": Study.id.in_(sa.select(Delivery.study_id).where(UNDELIVERED)),
}
"""The worklist's views. An erased study has no result and no delivery, so it is in none."""


def _partial_index(name: str, where: Condition, *columns: Any, **options: Any) -> None:
    sa.Index(f"ix_studies_{name}", *columns, sqlite_where=where, postgresql_where=where, **options)


# A view is counted, paged and searched from its index alone. For that, PostgreSQL needs the
# columns behind DAY too.
for _view, _where in _INDEXED.items():
    _partial_index(
        _view,
        _where,
        DAY,
        Study.id,
        Study.search_text,
        postgresql_include=["study_date", "received_at"],
    )
# The quality page reads these alone, and in the order in which it groups them.
_UNIT_AND_DATE = (Study.scanner, Study.unit, Study.study_date)
sa.Index(
    "ix_studies_figures",
    *_UNIT_AND_DATE,
    Study.category,
    Study.reader_category,
    Study.state,
    Study.failed_images,
)
_partial_index(
    "density_decisions",
    DECIDED,
    Study.scanner,
    Study.unit,
    Study.reader_category,
    Study.category,
    Study.study_date,
    Study.review_outdated,
    Study.density_model,
    Study.density_calibration,
)
_partial_index(
    "turnaround", Study.turnaround_seconds.is_not(None), Study.turnaround_seconds, *_UNIT_AND_DATE
)
_partial_index(
    "reasons",
    Study.reason_code.is_not(None),
    Study.state,
    Study.reason_code,
    Study.reason,
    *_UNIT_AND_DATE,
)
_partial_index("lesion_decisions", DECIDED_ON_LESIONS, *_UNIT_AND_DATE)
_partial_index(
    "drift",
    Study.category.is_not(None),
    Study.scanner,
    Study.unit,
    Study.mammogram_kind,
    Study.study_date,
    Study.id,
    Study.category,
    Study.density_model,
    Study.density_calibration,
)


def _typed(parse: Callable[[str], date]) -> BeforeValidator:
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _some_of(known: Mapping[str, str], advice: str) -> BeforeValidator:
    """Reads a list of words in any case, given one by one or with commas between them."""

    def read(value: object) -> list[str]:
        texts = value if isinstance(value, list | tuple) else [value]
        words = re.findall(r"[^\s,]+", " ".join(map(str, texts)).lower())
        if (texts and not words) or not set(words) <= set(known):
            raise ValueError(advice)
        return [known[word] for word in words]

    return BeforeValidator(read)


_Categories = Annotated[
    list[Category],
    _some_of({each: each for each in CATEGORIES}, "Give a, b, c or d, or several such as c,d."),
]
_Sexes = Annotated[
    list[Sex], _some_of(_SEXES, "Give F, M, O or unknown, or several such as F,unknown.")
]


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
    category: _Categories = Field(
        [], description="Density categories; a reader's counts before the software's."
    )
    min_age: _Years | None = Field(None, description="The lowest age at the study, in years.")
    max_age: _Years | None = Field(None, description="The highest age at the study, in years.")
    sex: _Sexes = Field([], description="F, M, O or unknown, or several of them.")
    scanner: _Text | None = Field(None, description="A scanner's maker and model, or a part.")
    unit: _Text | None = Field(None, description="A scanner's station name or serial number.")
    reviewed: bool | None = Field(None, description="Whether a reader has signed all of it.")
    latest: bool = Field(False, description="Only each patient's newest study with a density.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"The first date, {self.start}, is after the last, {self.end}.")
        if self.min_age is not None and self.max_age is not None and self.min_age > self.max_age:
            raise ValueError(
                f"The lowest age, {self.min_age}, is above the highest, {self.max_age}."
            )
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
        """What a row of ``Study`` must meet to be chosen."""
        found = [VIEWS[self.view], *_search(session, self.search)]
        if self.patient_id:
            found.append(Study.patient_id == self.patient_id)
        if self.accession_number:
            found.append(Study.accession_number == self.accession_number)
        if self.start or self.end:
            span = DAY.between(self.start or date.min, self.end or date.max)
            found += [span, Study.study_date.is_not(None)]
        if self.category:
            found.append(CATEGORY.in_(self.category))
        found += self.on_age_and_sex()
        if self.scanner or self.unit:
            found.append(made_by(self.units(session)))
        if self.reviewed is not None:
            found.append(Study.reviewed == self.reviewed)
        if self.latest:
            found += [CATEGORY.is_not(None), ~_overtaken()]
        return found

    def on_age_and_sex(self) -> list[Condition]:
        """Those of the conditions. Each is NULL for a study whose images do not say."""
        found: list[Condition] = []
        if self.min_age is not None:
            found.append(self.min_age <= AGE)
        if self.max_age is not None:
            found.append(self.max_age >= AGE)
        if self.sex:
            unstated = "unknown" if "unknown" in self.sex else sa.null()
            sex = sa.case((Study.sex.in_(["F", "M", "O"]), Study.sex), else_=unstated)
            found.append(sex.in_(self.sex))
        return found

    def units(self, session: Session) -> list[Unit]:
        """The machines that ``scanner`` and ``unit`` choose: all, if neither is given."""
        known = units(session)
        like = _names_like([each.scanner for each in known], self.scanner or "")
        return [
            each
            for each in known
            if each.scanner in like and (self.unit or each.unit).casefold() == each.unit.casefold()
        ]


def made_by(machines: Sequence[Unit]) -> Condition:
    """Chooses the studies of some machines."""
    # The concatenation keeps SQLite on the index that gives a list's order.
    name = Study.scanner.concat(_word("\\")).concat(Study.unit)
    return name.in_(["\\".join(each) for each in machines])


def same_patient(other: type[Study], study: type[Study] | Study) -> Condition:
    """The same id from the same issuer. Studies without an id belong to nobody in common."""
    return sa.and_(
        other.patient_id == study.patient_id, other.issuer == study.issuer, other.patient_id != ""
    )


def when(study: type[Study]) -> tuple[sa.ColumnElement[Any], ...]:
    """Orders a patient's studies by date and time. One without a date comes before all others."""
    digits = sa.func.substr(study.study_time.concat("000000"), 1, 6)
    return sa.func.coalesce(study.study_date, date.min), digits


def _overtaken() -> Condition:
    """She has a newer study with a density. Of two at one time the denser counts, never arrival."""
    later = aliased(Study)
    ranks = [sa.tuple_(*when(each), _category(each), each.uid) for each in (later, Study)]
    return sa.exists().where(
        same_patient(later, Study), _category(later).is_not(None), ranks[0] > ranks[1]
    )


def distinct_values(
    session: Session, column: sa.SQLColumnExpression[Any], *chosen: Condition
) -> list[str]:
    """A text column's values in order, where an index has it right after those of ``chosen``."""
    # Hopping from value to value along the index costs the same however many studies there are.
    least = sa.select(sa.func.min(column).label("value")).where(*chosen)
    hops = least.cte(recursive=True)
    following = least.where(column > hops.c.value).scalar_subquery()
    hops = hops.union_all(sa.select(following).where(hops.c.value.is_not(None)))
    return [value for value in session.scalars(sa.select(hops.c.value)) if value is not None]


def scanners(session: Session, like: str = "") -> list[str]:
    """The scanners' names: the one that is ``like`` exactly, or else all that contain it."""
    return _names_like(distinct_values(session, Study.scanner, LISTED), like)


def units(session: Session) -> list[Unit]:
    """Every machine that a study has come from."""
    return [
        Unit(scanner, unit)
        for scanner in scanners(session)
        for unit in distinct_values(session, Study.unit, LISTED, Study.scanner == scanner)
    ]


def _names_like(names: Sequence[str], like: str) -> list[str]:
    wanted = like.strip().casefold()
    exact = [name for name in names if wanted and name.casefold() == wanted]
    return exact or [name for name in names if wanted in name.casefold()]


def exactly(typed: str) -> sa.Select[int]:
    """The ids of the studies whose patient id or accession number is just what was typed."""
    text = typed.strip()
    forms = sorted({text, text.upper(), text.lower()})
    named = aliased(Study)
    return sa.select(named.id).where(
        named.patient_id.in_(forms) | named.accession_number.in_(forms)
    )


def _search(session: Session, typed: str) -> list[Condition]:
    if not typed.strip():
        return []
    words = [
        sa.or_(*(Study.search_text.like(f"%{spelling}%") for spelling in word))
        for word in search_words(typed)
    ]
    if not words:
        return [Study.id.in_(exactly(typed))]
    if by_uid := session.scalar(sa.select(Study.id).where(Study.uid == typed.strip())):
        return [(Study.id == by_uid) | Study.id.in_(exactly(typed))]
    return words
