"""Tasks that have ids and run on the clock, the model's readings of lines, and due dates."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    def owner() -> sa.ForeignKey:
        return sa.ForeignKey("users.id", ondelete="CASCADE")

    op.create_table(
        "task_forms",
        sa.Column("user_id", sa.Integer, owner(), primary_key=True),
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("line", sa.String, nullable=False),
        sa.Column("form", sa.JSON, nullable=False),
        sa.Column("unused_since", TIME),
    )
    item = sa.ForeignKey("memory_items.id", ondelete="CASCADE")
    op.create_table(
        "deadlines",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user_id", sa.Integer, owner(), nullable=False, index=True),
        sa.Column("item_id", sa.Integer, item, nullable=False, index=True),
        sa.Column("task_id", sa.Integer, nullable=False),
        sa.Column("thread", sa.String, nullable=False),
        sa.Column("text", sa.String, nullable=False),
        sa.Column("ends_at", TIME, nullable=False),
        sa.Column("all_day", sa.Boolean, nullable=False),
        sa.Column("due_at", TIME, index=True),
        sqlite_autoincrement=True,
    )
    for name in ("last_task_id", "forms_revision", "reading_failures"):
        op.add_column("heartbeats", sa.Column(name, sa.Integer, nullable=False, server_default="0"))
    op.add_column("heartbeats", sa.Column("read_tasks_at", TIME))
    for name in ("kind", "text", "plan", "outcome"):
        op.add_column("task_states", sa.Column(name, sa.String, nullable=False, server_default=""))
    for name in ("id", "wakes"):
        op.add_column(
            "task_states", sa.Column(name, sa.Integer, nullable=False, server_default="0")
        )
    op.create_index("ix_task_states_wakes", "task_states", ["wakes"])
    op.add_column("task_states", sa.Column("pause", sa.String))
    op.add_column("task_states", sa.Column("since", TIME))
    op.add_column("task_states", sa.Column("checked_at", TIME))
    switches = {"task_states": "reads_sent", "alert_citations": "is_quote", "reminders": "paused"}
    for table, name in switches.items():
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("alerts", sa.Column("task_id", sa.Integer))
    op.add_column("alerts", sa.Column("stale_at", TIME))
    op.add_column("alerts", sa.Column("buttons", sa.JSON, nullable=False, server_default="[]"))
