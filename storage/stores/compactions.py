"""Ranges of history that left the prompt, and the summaries that stand for them."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Index, bindparam
from sqlalchemy.orm import aliased
from sqlmodel import SQLModel, col, select

from storage.columns import owner_id, row_id
from storage.transaction import Transaction

TOPIC = "compactions"
PATIENCE = 5
"""Failures after which a compaction no longer holds up the later ones."""


class Compaction(SQLModel, table=True):
    __tablename__ = "compactions"
    __table_args__ = (Index("ix_compactions_pending", "finished_at", "user_id"),)

    id: int = row_id()
    user_id: int = owner_id()
    first_seq: int
    last_seq: int
    failures: int = 0
    ready_at: datetime
    finished_at: datetime | None = None
    memory_lines_added: int = 0
    memory_lines_removed: int = 0


class Summary(SQLModel, table=True):
    __tablename__ = "summaries"

    user_id: int = owner_id(primary_key=True)
    first_seq: int = row_id()
    first_at: datetime
    last_at: datetime
    text: str
    stand_in: bool
    """Built in code, until the compaction succeeds."""

    tainted: bool = True
    """It may retell outside text."""


def add(tx: Transaction, compaction: Compaction, stand_in: Summary) -> None:
    tx.add(compaction)
    tx.merge(stand_in)
    tx.announce(TOPIC)


def of_user(tx: Transaction, user_id: int) -> Sequence[Compaction]:
    mine = select(Compaction).where(Compaction.user_id == user_id)
    return tx.exec(mine.order_by(col(Compaction.first_seq))).all()


def _ready() -> ColumnElement[bool]:
    """Each waits for the older ones, so that a newer fact replaces an older one."""
    older = aliased(Compaction)
    ahead = select(older.id).where(
        col(older.finished_at).is_(None),
        older.user_id == Compaction.user_id,
        older.first_seq < Compaction.first_seq,
        older.failures < PATIENCE,
    )
    due = col(Compaction.ready_at) <= bindparam("now")
    return col(Compaction.finished_at).is_(None) & due & ~ahead.exists()


_USERS_READY = select(Compaction.user_id).where(_ready()).distinct()


def users_ready(tx: Transaction) -> Sequence[int]:
    return tx.exec(_USERS_READY, params={"now": tx.now}).all()


def next_ready(tx: Transaction, user_id: int) -> Compaction | None:
    mine = select(Compaction).where(Compaction.user_id == user_id, _ready())
    return tx.exec(mine.order_by(col(Compaction.first_seq)), params={"now": tx.now}).first()


_SUMMARIES = (
    select(Summary).where(Summary.user_id == bindparam("user")).order_by(col(Summary.first_seq))
)


def summaries(tx: Transaction, user_id: int) -> Sequence[Summary]:
    return tx.exec(_SUMMARIES, params={"user": user_id}).all()


def summary(tx: Transaction, user_id: int, first_seq: int) -> Summary:
    return tx.get_one(Summary, (user_id, first_seq))
