"""Users' roles, and an audit trail that says whose records each list and export held."""

import re

import sqlalchemy as sa
from alembic import op

from senonode.records.audit import runs_of

revision = "4"
down_revision = "3"

_OTHER_STUDIES = re.compile(r"(?:^with|:) studies ([\d ]+)$")


def upgrade() -> None:
    op.add_column("users", sa.Column("role", sa.Text(), nullable=False, server_default="viewer"))
    op.execute("UPDATE users SET role = 'reader' WHERE may_review")
    op.drop_column("users", "may_review")
    op.add_column("audit", sa.Column("full_name", sa.Text()))
    op.add_column("audit", sa.Column("role", sa.Text()))
    disclosures = op.create_table(
        "disclosures",
        sa.Column("event_id", sa.Integer(), sa.ForeignKey("audit.id"), primary_key=True),
        sa.Column("first", sa.Integer(), primary_key=True),
        sa.Column("last", sa.Integer(), nullable=False),
    )
    # Worklists and study pages used to name the studies that they showed in words.
    shown = op.get_bind().execute(
        sa.text("SELECT id, detail FROM audit WHERE action IN ('listed', 'viewed')")
    )
    for events in shown.partitions(1000):
        runs = [
            {"event_id": event_id, "first": first, "last": last}
            for event_id, detail in events
            if (named := _OTHER_STUDIES.search(detail))
            for first, last in runs_of(map(int, named[1].split()))
        ]
        if runs:
            op.get_bind().execute(disclosures.insert(), runs)
