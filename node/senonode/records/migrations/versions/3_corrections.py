"""Kept readings, corrections and sending rules, and BI-RADS bands in the place of impressions."""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic_core import from_json

from senometry.results import band_of

revision = "3"
down_revision = "2"

_SIDES = {"R": "right_probability", "L": "left_probability", None: "unknown_side_probability"}
_STUDIES_AT_ONCE = 1000


def upgrade() -> None:
    op.drop_index("ix_studies_suspicious")
    op.alter_column("studies", "impression", new_column_name="band")
    op.alter_column("results", "announced", new_column_name="signed")
    _add("studies", sa.Text(), "sex", "study_time", "unit", default="")
    _add("studies", sa.Date(), "birth_date")
    _add("studies", sa.DateTime(), "waiting_since")
    _add("studies", sa.Integer(), "alarmed_by")
    _add("studies", sa.Integer(), "analyses", default="0")
    _add("studies", sa.Double(), *_SIDES.values())
    _add("studies", sa.Text(), "mammogram_kind", "withheld", "reader_bi_rads")
    _add("studies", sa.Text(), "reader_right", "reader_left", "reader_unknown_side")
    flags = ("in_doubt", "reassess", "release", "reviewed", "signable")
    _add("studies", sa.Boolean(), *flags, default=sa.false())
    _add("images", sa.Text(), "called", "institution", "station", default="")
    _add("images", sa.Text(), "copy_json")
    _add("results", sa.Text(), "patient_id", default="")
    _add("results", sa.Text(), "circumstances_json", default="{}")
    _add("results", sa.JSON(), "withheld", default="{}")
    _add("deliveries", sa.Boolean(), "offered", default=sa.false())

    op.execute("UPDATE results SET signed = (review_json IS NOT NULL)")
    op.execute("UPDATE deliveries SET offered = (state = 'delivered' OR attempts > 0)")
    op.execute("UPDATE studies SET mammogram_kind = 'conventional' WHERE category IS NOT NULL")
    op.execute(
        "UPDATE studies SET alarmed_by = (SELECT max(id) FROM images WHERE study_id = studies.id) "
        "WHERE reason_code = 'mixed-patients'"
    )
    op.execute(
        "UPDATE studies SET signable = true WHERE kept_since IS NOT NULL "
        "AND (SELECT min(CASE WHEN file IS NULL THEN 0 ELSE 1 END) FROM images "
        "WHERE study_id = studies.id AND status = 'analysed') = 1"
    )
    # The node sets such a decision beside the newer reading, and sends nothing for it.
    op.execute("UPDATE studies SET due_at = last_received_at WHERE review_outdated")
    _copy_out_of_results(op.get_bind())
    op.create_index("ix_results_patient_id", "results", ["patient_id"])
    op.create_index("ix_images_patient_id", "images", ["patient_id"])


def _add(table: str, kind: sa.types.TypeEngine[Any], *names: str, default: Any = None) -> None:
    for name in names:
        column = sa.Column(name, kind, nullable=default is None, server_default=default)
        op.add_column(table, column)


def _copy_out_of_results(connection: sa.Connection) -> None:
    """Fill the new columns from the assessments, which have always held their values."""
    names = ("sex", "band", "reviewed", *_SIDES.values())
    studies = sa.table("studies", *map(sa.column, ("id", *names)), sa.column("birth_date", sa.Date))
    results = sa.table("results", sa.column("id"), sa.column("patient_id"))
    for rows in _results_by_studies(connection):
        about = [{"key": row.id, "patient_id": _text(found, "patient_id")} for row, found in rows]
        connection.execute(results.update().where(results.c.id == sa.bindparam("key")), about)
        values = [
            {"key": study_id, **_study_values(list(history))}
            for study_id, history in groupby(rows, lambda pair: pair[0].study_id)
        ]
        connection.execute(studies.update().where(studies.c.id == sa.bindparam("key")), values)


def _results_by_studies(connection: sa.Connection) -> Iterator[list[tuple[Any, Any]]]:
    """Rows of results with their parsed assessments, for a few whole studies at a time."""
    query = sa.text(
        "SELECT id, study_id, topic, signed, assessment_json FROM results "
        "WHERE study_id >= :first AND study_id < :end ORDER BY study_id, id"
    )
    last = connection.scalar(sa.text("SELECT max(study_id) FROM results")) or 0
    for first in range(0, last + 1, _STUDIES_AT_ONCE):
        rows = connection.execute(query, {"first": first, "end": first + _STUDIES_AT_ONCE}).all()
        if rows:
            yield [(row, from_json(row.assessment_json)) for row in rows]


def _study_values(history: list[tuple[Any, Any]]) -> dict[str, object]:
    newest = {row.topic: found for row, found in history}
    signed = {
        topic for topic, last in {row.topic: row for row, _ in history}.items() if last.signed
    }
    read = {
        topic
        for topic, found in newest.items()
        if any(i["topic"] == topic and i["status"] == "analysed" for i in found["images"])
    }
    lesions = [
        (image["laterality"], lesion["probability"])
        for image in newest.get("lesion", {"images": []})["images"]
        if image["scan"]
        for lesion in image["scan"]["lesions"]
    ]
    born = history[-1][1]["subject"]["birth_date"]
    return {
        "birth_date": date.fromisoformat(born) if born else None,
        "sex": _text(history[-1][1], "sex"),
        "reviewed": bool(signed) and read <= signed,
        "band": band_of(max(probability for _, probability in lesions)) if lesions else None,
        **{
            column: max((probability for on, probability in lesions if on == side), default=None)
            for side, column in _SIDES.items()
        },
    }


def _text(assessment: Any, key: str) -> str:
    return str(assessment["subject"][key])[:600]
