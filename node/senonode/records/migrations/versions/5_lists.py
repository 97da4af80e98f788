"""Folded search, turnaround, the indexes of the lists, and requests to the archive that lapse."""

import math
from typing import Any

import sqlalchemy as sa
from alembic import op

from senonode.domain.searching import search_text

revision = "5"
down_revision = "4"

_STUDIES_AT_ONCE = 5000
_DECIDED_ON_LESIONS = "reader_bi_rads IS NOT NULL OR reader_impression IS NOT NULL"


def upgrade() -> None:
    op.add_column("studies", sa.Column("search_text", sa.Text(), nullable=False, server_default=""))
    op.add_column("studies", sa.Column("turnaround_seconds", sa.Integer()))
    _fill_studies(op.get_bind())
    op.execute(
        "UPDATE deliveries SET state = 'superseded' WHERE state = 'failed' AND EXISTS "
        "(SELECT 1 FROM deliveries AS later WHERE later.study_id = deliveries.study_id "
        "AND later.destination = deliveries.destination AND later.topic = deliveries.topic "
        "AND later.kind = deliveries.kind AND later.id > deliveries.id "
        "AND later.delivered_at IS NOT NULL)"
    )
    _index_lists()
    _index_figures()
    _upgrade_requests()


def _fill_studies(connection: sa.Connection) -> None:
    found = sa.text(
        "SELECT id, patient_id, accession_number, patient_name, received_at, "
        "(SELECT min(delivered_at) FROM deliveries WHERE study_id = studies.id "
        "AND NOT studies.backfilled) AS delivered_at "
        "FROM studies WHERE id > :after ORDER BY id LIMIT :limit"
    ).columns(received_at=sa.DateTime, delivered_at=sa.DateTime)
    fill = sa.text(
        "UPDATE studies SET search_text = :text, turnaround_seconds = :seconds WHERE id = :id"
    )
    after = 0
    while rows := connection.execute(found, {"after": after, "limit": _STUDIES_AT_ONCE}).all():
        values = []
        for number, patient_id, accession_number, name, received_at, delivered_at in rows:
            seconds = None
            if delivered_at:
                seconds = max(0, math.ceil((delivered_at - received_at).total_seconds()))
            text = search_text(patient_id, accession_number, name)[:600]
            values.append({"id": number, "text": text, "seconds": seconds})
        connection.execute(fill, values)
        after = rows[-1].id


def _index(name: str, where: str, columns: list[Any], **options: Any) -> None:
    # SQLite uses a partial index only for the very words that SQLAlchemy writes in a query.
    for_sqlite = sa.text(where.replace("true", "1").replace("false", "0"))
    options |= {"sqlite_where": for_sqlite, "postgresql_where": sa.text(where)}
    op.create_index(f"ix_studies_{name}", "studies", columns, **options)


def _index_lists() -> None:
    for name in ("day", "dense", "borderline", "changed", "skipped", "failed"):
        op.drop_index(f"ix_studies_{name}")
    views = {
        "all": "state != 'erased'",
        "review": "signable = true AND reviewed = false AND state != 'waiting'",
        "dense": "coalesce(reader_category, category) IN ('c', 'd')",
        "borderline": "borderline IS NOT NULL",
        "suspicious": (
            "reader_bi_rads IN ('0', '4', '4A', '4B', '4C', '5') "
            "OR reader_impression = 'malignant' "
            f"OR band != '3' AND (NOT ({_DECIDED_ON_LESIONS}) OR review_outdated = true)"
        ),
        "changed": "review_outdated = true",
        "skipped": "state || '' = 'skipped'",
        "failed": "state = 'failed' OR failed_images > 0",
        "withdrawn": "state || '' = 'withdrawn'",
        "withheld": "withheld IS NOT NULL",
    }
    columns = [sa.text("coalesce(study_date, date(received_at))"), "id", "search_text"]
    for view, where in views.items():
        _index(view, where, columns, postgresql_include=["study_date", "received_at"])


def _index_figures() -> None:
    op.drop_index("ix_studies_scanner")
    tallied = "scanner unit study_date category reader_category state failed_images"
    op.create_index("ix_studies_figures", "studies", tallied.split())
    indexes = {
        "density_decisions": (
            "reader_category IS NOT NULL",
            "scanner unit reader_category category study_date review_outdated "
            "density_model density_calibration",
        ),
        "lesion_decisions": (_DECIDED_ON_LESIONS, "scanner unit study_date"),
        "turnaround": (
            "turnaround_seconds IS NOT NULL",
            "turnaround_seconds scanner unit study_date",
        ),
        "reasons": ("reason_code IS NOT NULL", "state reason_code reason scanner unit study_date"),
        "drift": (
            "category IS NOT NULL",
            "scanner unit mammogram_kind study_date id category density_model density_calibration",
        ),
    }
    for name, (where, columns) in indexes.items():
        _index(name, where, [*columns.split()])


def _upgrade_requests() -> None:
    for column in (
        sa.Column("lock_file", sa.Text()),
        sa.Column("arrivals", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("whole_as", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("failed_at", sa.DateTime()),
    ):
        op.add_column("archive_studies", column)
    op.create_index("ix_archive_studies_failures", "archive_studies", ["failures"])
    op.create_table("erased_studies", sa.Column("digest", sa.Text(), primary_key=True))
