"""Folded search, turnaround, the indexes of the lists, and requests to the archive that lapse."""

import math

import sqlalchemy as sa
from alembic import op

from senonode.domain.searching import search_text

revision = "5"
down_revision = "4"

_STUDIES_AT_ONCE = 5000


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


def _upgrade_requests() -> None:
    for column in (
        sa.Column("expected_until", sa.DateTime()),
        sa.Column("arrivals", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("whole_as", sa.Text()),
        sa.Column("failures", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("failed_at", sa.DateTime()),
    ):
        op.add_column("archive_studies", column)
    op.create_index("ix_archive_studies_failures", "archive_studies", ["failures"])
    op.create_table("erased_studies", sa.Column("digest", sa.Text(), primary_key=True))
