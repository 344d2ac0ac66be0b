"""Groups, and which of their members said or was asked something."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    op.add_column(
        "users", sa.Column("is_group", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("accounts", sa.Column("former_id", sa.String))
    op.add_column("accounts", sa.Column("brought_by", sa.String))
    op.add_column("inbox", sa.Column("member_name", sa.String))
    for table in ("inbox", "history", "questions"):
        op.add_column(table, sa.Column("member", sa.String))
