"""Telling apart the sources that have had one name."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "sources", sa.Column("generation", sa.Integer, nullable=False, server_default="1")
    )
    op.add_column("memory_sources", sa.Column("account", sa.String))
