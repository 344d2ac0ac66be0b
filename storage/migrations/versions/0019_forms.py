"""The forms that each dashboard session has sent lately, so that none is carried out twice."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column("sign_ins", sa.Column("forms", sa.JSON, nullable=False, server_default="[]"))
