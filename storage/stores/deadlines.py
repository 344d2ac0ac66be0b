"""Due dates that triage has found in items."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlmodel import Field, SQLModel, col, delete, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction


class Deadline(SQLModel, table=True):
    __tablename__ = "deadlines"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", index=True)
    task_id: int
    thread: str
    text: str
    ends_at: datetime
    all_day: bool
    """Only a day was named, and `ends_at` is its last minute."""

    due_at: datetime | None = Field(default=None, index=True)
    """When the user is to hear of it. None once they have."""


def of_user(tx: Transaction, user_id: int) -> Sequence[Deadline]:
    mine = select(Deadline).where(Deadline.user_id == user_id)
    return tx.exec(mine.order_by(col(Deadline.ends_at), col(Deadline.id))).all()


def users_with_due(tx: Transaction) -> Sequence[int]:
    return tx.exec(select(Deadline.user_id).where(col(Deadline.due_at) <= tx.now)).all()


def drop_about(tx: Transaction, user_id: int, item_ids: Collection[int]) -> None:
    about = col(Deadline.user_id) == user_id, col(Deadline.item_id).in_(item_ids)
    tx.exec(delete(Deadline).where(*about))


def drop_of_tasks(tx: Transaction, user_id: int, task_ids: Collection[int]) -> None:
    theirs = col(Deadline.user_id) == user_id, col(Deadline.task_id).in_(task_ids)
    tx.exec(delete(Deadline).where(*theirs))


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(Deadline).where(col(Deadline.ends_at) < before, col(Deadline.due_at).is_(None)))
