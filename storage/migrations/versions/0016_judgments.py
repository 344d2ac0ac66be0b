"""What triage made of each item, and whether the user agreed."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    item = sa.ForeignKey("memory_items.id", ondelete="CASCADE")
    owner = sa.ForeignKey("users.id", ondelete="CASCADE")
    op.create_table(
        "judgments",
        sa.Column("item_id", sa.Integer, item, primary_key=True),
        sa.Column("user_id", sa.Integer, owner, nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("tick_id", sa.Integer),
        sa.Column("reason", sa.String, nullable=False),
        sa.Column("wanted", sa.Boolean),
        sa.Column("is_explicit", sa.Boolean, nullable=False),
    )
    op.create_index("ix_judgments_user", "judgments", ["user_id", "at"])
    op.execute(
        """
        INSERT INTO judgments (item_id, user_id, at, reason, wanted, is_explicit)
        SELECT c.item_id, i.user_id, max(a.created_at), '', false, true
        FROM alerts a
        JOIN alert_citations c ON c.alert_id = a.id
        JOIN memory_items i ON i.id = c.item_id AND i.user_id = a.user_id
        WHERE a.feedback = 'not-useful' AND NOT c.is_quote AND a.condition IS NULL
        AND NOT EXISTS (SELECT 1 FROM alerts b WHERE b.message = a.message AND b.id <> a.id)
        GROUP BY c.item_id, i.user_id
        """
    )
