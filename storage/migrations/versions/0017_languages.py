"""Each user's language. Those who are already stored stay in English."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("users", sa.Column("language", sa.String))
    op.execute("UPDATE users SET language = 'en'")
