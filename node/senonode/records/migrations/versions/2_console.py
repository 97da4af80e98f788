"""Users, sessions and API tokens, and the indexes of the worklist and the drift test."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("full_name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=False),
        sa.Column("may_review", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "logins",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column(
            "user_name", sa.Text(), sa.ForeignKey("users.name", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "login_attempts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("name_digest", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "api_tokens",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("digest", sa.Text(), nullable=False, unique=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
    )
    day = sa.text("coalesce(study_date, date(received_at))")
    op.create_index(
        "ix_studies_day", "studies", [day, "id", "patient_name", "patient_id", "accession_number"]
    )
    op.create_index(
        "ix_studies_scanner",
        "studies",
        ["scanner", "study_date", "id", "category", "density_model", "density_calibration"],
    )
    views = {
        "dense": sa.text("coalesce(reader_category, category) IN ('c', 'd')"),
        "borderline": sa.text("borderline IS NOT NULL"),
        "suspicious": sa.text("'malignant' = coalesce(reader_impression, impression)"),
        "changed": sa.column("review_outdated") == sa.true(),
        "skipped": sa.text("state || '' = 'skipped'"),
        "failed": sa.text("state = 'failed' OR failed_images > 0"),
    }
    for view, where in views.items():
        op.create_index(
            f"ix_studies_{view}", "studies", [day, "id"], sqlite_where=where, postgresql_where=where
        )
