"""Reminders, with when each is next due."""

from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Field, SQLModel, col, delete, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction


class Reminder(SQLModel, table=True):
    __tablename__ = "reminders"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    text: str
    schedule: str
    due_at: datetime | None = Field(default=None, index=True)
    """None once it is over. The row stays a while for its Snooze button."""

    paused: bool = False
    fired_at: datetime | None = None
    channel: str
    chat_id: str
    thread: str | None = None


def get(tx: Transaction, user_id: int, reminder_id: int) -> Reminder | None:
    found = tx.get(Reminder, reminder_id)
    return found if found and found.user_id == user_id else None


def coming(tx: Transaction, user_id: int) -> Sequence[Reminder]:
    mine = select(Reminder).where(Reminder.user_id == user_id, col(Reminder.due_at).is_not(None))
    return tx.exec(mine.order_by(col(Reminder.due_at))).all()


def due(tx: Transaction, user_id: int | None = None) -> Sequence[Reminder]:
    overdue = select(Reminder).where(col(Reminder.due_at) <= tx.now, ~col(Reminder.paused))
    if user_id is not None:
        overdue = overdue.where(Reminder.user_id == user_id)
    return tx.exec(overdue.order_by(col(Reminder.due_at), col(Reminder.id))).all()


def prune(tx: Transaction, before: datetime) -> None:
    over = col(Reminder.due_at).is_(None), col(Reminder.fired_at) < before
    tx.exec(delete(Reminder).where(*over))
