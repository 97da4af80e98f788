"""One flat record a study, as CSV or JSON Lines. The API serves the same records."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict
from sqlalchemy.orm import Session

from senometry.results import Band, Category, Impression
from senonode.records.audit import AuditEvent
from senonode.records.database import Database
from senonode.records.selection import CATEGORY, DENSE, Condition, Selection
from senonode.records.tables import Study, StudyState

Format = Literal["csv", "jsonl"]
BYTE_ORDER_MARK = "\ufeff"
"""Without it at the start of a file, Excel garbles accented names."""

# A spreadsheet that splits on semicolons starts a new cell after one, even inside quotes.
_FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Record(BaseModel):
    """One study with its newest results."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    patient_id: str
    issuer: str
    """Of the patient id."""
    patient_name: str
    accession_number: str
    study_date: date | None
    scanner: str
    state: StudyState
    category: Category | None
    """BI-RADS density: the reader's if there is one, else the machine's."""
    dense: bool | None
    """Whether the category is c or d."""
    machine_category: Category | None
    reader_category: Category | None
    density_score: float | None
    """The machine's, from 1 (a) to 4 (d)."""
    borderline: str | None
    """b/c or c/d when the machine's reading lies close to that boundary."""
    band: Band | None
    reader_impression: Impression | None
    probability: float | None
    """The machine's probability of cancer for its most suspicious lesion, from 0 to 1."""
    review_outdated: bool
    """The machine's reading changed after the reader's decision, which stands."""
    skipped_images: int
    failed_images: int
    reason_code: str | None
    """Why the study was skipped or failed."""
    reason: str | None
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


_DERIVED: dict[str, Any] = {
    "category": CATEGORY,
    "dense": CATEGORY.in_(DENSE),
    "machine_category": Study.category,
    "model": Study.density_model,
    "calibration": Study.density_calibration,
    "raw_score": Study.density_raw_score,
    "study_instance_uid": Study.uid,
    "study": Study.id,
}
_RECORDS = sa.select(
    *(
        (_DERIVED[name] if name in _DERIVED else getattr(Study, name)).label(name)
        for name in Record.model_fields
    )
).order_by(Study.id)


def records(session: Session, *chosen: Condition, limit: int) -> list[Record]:
    """The first ``limit`` records, in the order in which their studies came."""
    rows = session.execute(_RECORDS.where(*chosen).limit(limit))
    return [Record(**row._asdict()) for row in rows]


def export(database: Database, selection: Selection, form: Format, *, actor: str) -> Iterator[str]:
    """The text of an export, piece by piece, in constant memory. The access is audited."""
    with database.write() as session:
        session.add(AuditEvent(actor=actor, action="exported", detail=selection.describe()))
    names = list(Record.model_fields)
    if form == "csv":
        yield ",".join(names) + "\r\n"
    with database.read() as session:
        query = _RECORDS.where(*selection.conditions(session)).execution_options(yield_per=1000)
        for rows in session.connection().execute(query).partitions():
            text = io.StringIO()
            if form == "csv":
                csv.writer(text).writerows(map(_cell, row) for row in rows)
            else:
                for row in rows:
                    record = Record.model_validate(dict(zip(names, row, strict=True)))
                    print(record.model_dump_json(), file=text)
            yield text.getvalue()


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers stay numbers."""
    if isinstance(value, str):
        return value if value.isalnum() else _FORMULA.sub(r"\1'", _CONTROL.sub(" ", value))
    if isinstance(value, bool):
        return "true" if value else "false"
    return value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
