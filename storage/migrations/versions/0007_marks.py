"""Marks of outside text, the sites that users allow, and what it takes to know a repeated alert."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    # Nobody knows what the stored summaries retell, so they count as marked.
    op.add_column(
        "summaries", sa.Column("tainted", sa.Boolean, nullable=False, server_default=sa.true())
    )
    for table, key in (("marked_lines", "digest"), ("allowed_sites", "site")):
        owner = sa.ForeignKey("users.id", ondelete="CASCADE")
        op.create_table(
            table,
            sa.Column("user_id", sa.Integer, owner, primary_key=True),
            sa.Column(key, sa.String, primary_key=True),
        )
    op.add_column("alerts", sa.Column("damps_until", sa.DateTime(timezone=True)))
    op.add_column("alert_citations", sa.Column("digest", sa.String))
    op.create_index("ix_alert_citations_digest", "alert_citations", ["digest"])
