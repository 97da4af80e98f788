"""One flat record a study, as CSV or JSON Lines. The API serves the same records."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict
from sqlalchemy.orm import Session

from senometry.results import Band, Category, Impression, band_of
from senonode.domain.review import BiRads
from senonode.domain.text import printable
from senonode.programme import remarks
from senonode.records import audit
from senonode.records.database import Database
from senonode.records.selection import AGE, CATEGORY, DENSE, LISTED, Condition, Selection
from senonode.records.tables import MammogramKind, Study, StudyState

Format = Literal["csv", "jsonl"]
BYTE_ORDER_MARK = "\ufeff"
"""Without it at the start of a file, Excel garbles accented names."""

# A spreadsheet that splits on semicolons starts a new cell after one, even inside quotes.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


class Record(BaseModel):
    """One study with its newest results."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    patient_id: str
    issuer: str
    """Of the patient id."""
    patient_name: str
    birth_date: date | None
    age: int | None
    """In whole years, on the day of the study."""
    sex: str
    """F, M or O; empty if the images do not say."""
    accession_number: str
    study_date: date | None
    study_time: str
    """As DICOM writes it: HHMMSS, or a leading part of that."""
    scanner: str
    """Maker and model."""
    unit: str
    """The scanner's station name or serial number."""
    state: StudyState
    category: Category | None
    """BI-RADS density: the reader's if there is one, else the software's."""
    dense: bool | None
    """Whether the category is c or d."""
    machine_category: Category | None
    reader_category: Category | None
    density_score: float | None
    """The software's, from 1 (a) to 4 (d)."""
    borderline: str | None
    """b/c when it is in doubt whether she is dense, c/d when it is in doubt whether she is d."""
    mammogram_kind: MammogramKind | None
    """Whether the views that were read are conventional, synthetic 2D, or both."""
    newer_without_result: str | None
    """A sentence, when the woman's newest study is another, and has no density."""
    probability: float | None
    """The software's probability of cancer for its most suspicious lesion, from 0 to 1."""
    band: Band | None
    """The BI-RADS likelihood band of that probability. Empty does not mean benign."""
    right_probability: float | None
    right_band: Band | None
    left_probability: float | None
    left_band: Band | None
    unknown_side_probability: float | None
    unknown_side_band: Band | None
    reader_bi_rads: BiRads | None
    """The more pressing of the BI-RADS categories that a reader gave the breasts."""
    reader_right: BiRads | None
    reader_left: BiRads | None
    reader_unknown_side: BiRads | None
    reader_impression: Impression | None
    """A decision of benign or malignant, as readers signed it up to release 0.2.0."""
    reviewed: bool
    """A reader's signature covers all of the study."""
    review_outdated: bool
    """It was signed, and a new finding or a correction wants review."""
    skipped_images: int
    failed_images: int
    reason_code: str | None
    """Why the study was skipped, failed or withdrawn."""
    reason: str | None
    delivery_state: remarks.DeliveryOutcome | None
    """At the destination where the result has got least far. Empty if there is nothing to send."""
    delivery_reason: str | None
    """For each destination that lacks the result, why."""
    delivered_at: datetime | None
    """When a destination last acknowledged a report or message."""
    turnaround_seconds: int | None
    """From a live study's first image to its first delivered report."""
    model: str | None
    """The density model."""
    calibration: str | None
    raw_score: float | None
    """The density model's output before calibration."""
    lesion_model: str | None
    lesion_calibration: str | None
    lesion_raw_score: float | None
    """The lesion model's output before calibration."""
    backfilled: bool
    received_at: datetime
    assessed_at: datetime | None
    study_instance_uid: str
    study: int
    """The node's own number for the study."""


_NAMES = list(Record.model_fields)
_SIDES = ("right", "left", "unknown_side")
_DERIVED: dict[str, Any] = {
    "age": AGE,
    "category": CATEGORY,
    "dense": CATEGORY.in_(DENSE),
    "machine_category": Study.category,
    "model": Study.density_model,
    "calibration": Study.density_calibration,
    "raw_score": Study.density_raw_score,
    "study_instance_uid": Study.uid,
    "study": Study.id,
}
_ADDED = (
    *(f"{side}_band" for side in _SIDES),
    *("newer_without_result", "delivery_state", "delivery_reason", "delivered_at"),
)
_COLUMNS = {
    name: _DERIVED[name] if name in _DERIVED else getattr(Study, name)
    for name in _NAMES
    if name not in _ADDED
}
_ROWS = sa.select(
    *(column.label(name) for name, column in _COLUMNS.items()), Study.id, Study.withheld
).order_by(Study.id)


def records(session: Session, *chosen: Condition, limit: int) -> list[Record]:
    """The first ``limit`` records, in the order in which their studies came."""
    rows = session.execute(_ROWS.where(LISTED, *chosen).limit(limit)).all()
    return [Record.model_validate(values) for values in _completed(session, rows)]


def export(database: Database, selection: Selection, form: Format, *, actor: str) -> Iterator[str]:
    """The text of an export, piece by piece, in constant memory.

    Whose records a piece holds is in the audit trail before the piece is given.
    """
    event = audit.record_access(database, actor, "exported", detail=selection.describe())
    if form == "csv":
        yield ",".join(_NAMES) + "\r\n"
    with database.read() as session:
        query = _ROWS.where(*selection.conditions(session)).execution_options(yield_per=1000)
        for rows in session.connection().execute(query).partitions():
            text = io.StringIO()
            if form == "csv":
                completed = _completed(session, rows)
                csv.writer(text).writerows(map(_cell, each.values()) for each in completed)
            else:
                for values in _completed(session, rows):
                    print(Record.model_validate(values).model_dump_json(), file=text)
            audit.extend_access(database, event, (row.id for row in rows))
            yield text.getvalue()


def _completed(session: Session, rows: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Each row's values in the order of a record's fields, with those that no column holds."""
    sent = remarks.delivery_states(session, rows)
    newer = remarks.newer_without_result(session, [row.id for row in rows])
    blank: dict[str, Any] = dict.fromkeys(_NAMES)
    for row in rows:
        values = blank.copy()
        values.update(zip(_COLUMNS, row, strict=False))
        values["newer_without_result"] = newer.get(values["study"])
        if standing := sent.get(values["study"]):
            values["delivery_state"], values["delivery_reason"], values["delivered_at"] = standing
        if values["band"]:
            for side in _SIDES:
                if (probability := values[f"{side}_probability"]) is not None:
                    values[f"{side}_band"] = band_of(probability)
        yield values


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers stay numbers."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value if value.isalnum() else _FORMULA.sub(r"\1'", printable(value))
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
