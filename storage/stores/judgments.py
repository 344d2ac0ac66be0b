"""What triage made of each item, and whether the user wanted to hear of it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Index
from sqlmodel import Field, SQLModel, col, delete, select

from storage.columns import owner_id
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


class Judgment(SQLModel, table=True):
    __tablename__ = "judgments"
    __table_args__ = (Index("ix_judgments_user", "user_id", "at"),)

    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", primary_key=True)
    user_id: int = owner_id()
    at: datetime
    tick_id: int | None = None
    """A model's reason speaks of a whole batch, so it stays with the tick, and is erased there."""

    reason: str = ""
    """In our own words, if code had the last one."""

    wanted: bool | None = None
    """Once this is known, the row is an example for later decisions."""

    is_explicit: bool = False
    """The user said so. Otherwise they only closed the alert, or acted on it."""


def get(tx: Transaction, user_id: int, item_id: int) -> Judgment | None:
    found = tx.by_key(Judgment, item_id)
    return found if found and found.user_id == user_id else None


def of_items(tx: Transaction, user_id: int, item_ids: Collection[int]) -> list[Judgment]:
    """One for each of the items that is still there. Those that are new are added."""
    mine = select(StoredItem.id, Judgment).join(Judgment, isouter=True)
    found = tx.exec(mine.where(StoredItem.user_id == user_id, col(StoredItem.id).in_(item_ids)))
    rows = [row or Judgment(item_id=item_id, user_id=user_id, at=tx.now) for item_id, row in found]
    tx.add_all(rows)
    return rows


def note_feedback(
    tx: Transaction, user_id: int, item_ids: Collection[int], *, wanted: bool, is_explicit: bool
) -> None:
    for row in of_items(tx, user_id, item_ids) if item_ids else ():
        if is_explicit or row.wanted != wanted:
            row.wanted, row.is_explicit, row.at = wanted, is_explicit, tx.now


def examples(tx: Transaction, user_id: int, limit: int) -> Sequence[Judgment]:
    """What the user has said outright comes first, and then the latest."""
    mine = select(Judgment).where(Judgment.user_id == user_id, col(Judgment.wanted).is_not(None))
    order = col(Judgment.is_explicit).desc(), col(Judgment.at).desc(), col(Judgment.item_id).desc()
    return tx.exec(mine.order_by(*order).limit(limit)).all()


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(Judgment).where(col(Judgment.at) < before, ~col(Judgment.is_explicit)))
