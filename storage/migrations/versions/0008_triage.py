"""What triage needs to rank a backlog and to pace its retries, and the tasks that look back."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    for table, name in (("evidence", "bulk"), ("task_states", "looks_back")):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column(
        "heartbeats", sa.Column("failed_usd", sa.Float, nullable=False, server_default="0")
    )
