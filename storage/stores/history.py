"""Each user's one conversation, and the journal of the turn that is running."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, String, bindparam
from sqlmodel import Field, SQLModel, col, delete, select

from storage.columns import json_list, owner_id
from storage.transaction import Transaction

NO_END = 2**62


class Kind(StrEnum):
    USER = "user"
    REPLY = "reply"
    ALERT = "alert"
    FORWARD = "forward"
    """Someone else's words, passed on by the user."""

    QUOTE = "quote"
    """Someone else's words that the user replies to, ours included."""

    FILE = "file"
    """What was read from a file that the user sent."""

    PREVIEW = "preview"
    """An action that a command or a button has put before the user."""

    NOTE = "note"
    """Something that the model should know happened, such as a reminder going out."""


class Conversation(SQLModel, table=True):
    __tablename__ = "conversations"

    user_id: int = owner_id(primary_key=True)
    last_seq: int = 0
    watermark: int = 0
    """Rows up to this seq are out of the prompt, and inside some compaction's range."""

    indexed_seq: int = 0
    reported_tokens: int = 0
    """The provider's count for the last prompt."""

    estimated_tokens: int = 0
    """Our estimate for that same prompt."""

    erasures: int = 0
    """Background work that began before an erasure must not store what it read."""


class HistoryRow(SQLModel, table=True):
    __tablename__ = "history"

    user_id: int = owner_id(primary_key=True)
    seq: int = Field(default=0, primary_key=True)
    turn: int = 0
    """The seq of the first row of this row's turn."""

    kind: Kind = Field(sa_type=String)
    text: str
    member: str | None = None
    """In a group, the id of whoever wrote these words. The text's first line then names them."""

    rounds: list[dict[str, Any]] = json_list()
    """A reply's tool calls with their results."""

    photo: str | None = None
    """Where it can be fetched again: a channel's name, a colon, and the file's id there."""

    tainted: bool = False
    """It was written with outside text in view, and may repeat some."""

    created_at: datetime


class JournalRow(SQLModel, table=True):
    __tablename__ = "journal"

    user_id: int = owner_id(primary_key=True)
    position: int = Field(primary_key=True)
    last_inbox_id: int
    """So that the turn resumes with the messages it began with."""

    round: dict[str, Any] = Field(sa_type=JSON)


def conversation(tx: Transaction, user_id: int) -> Conversation:
    """Needs a writing transaction, since the first call creates the row."""
    return tx.by_key(Conversation, user_id) or tx.insert(Conversation(user_id=user_id))


def state_of(tx: Transaction, user_id: int) -> Conversation:
    """As `conversation`, for a caller that changes nothing."""
    return tx.by_key(Conversation, user_id) or Conversation(user_id=user_id)


def append_turn(tx: Transaction, rows: Sequence[HistoryRow]) -> Conversation:
    state = conversation(tx, rows[0].user_id)
    turn = state.last_seq + 1
    for seq, row in enumerate(rows, start=turn):
        row.seq, row.turn = seq, turn
    tx.put(*rows)
    state.last_seq += len(rows)
    return state


def append(tx: Transaction, user_id: int, kind: Kind, text: str) -> None:
    """Add a row that is a turn of its own."""
    append_turn(tx, [HistoryRow(user_id=user_id, kind=kind, text=text, created_at=tx.now)])


_ROWS = (
    select(HistoryRow)
    .where(HistoryRow.user_id == bindparam("user"))
    .where(HistoryRow.seq > bindparam("after"), HistoryRow.seq <= bindparam("through"))
    .order_by(col(HistoryRow.seq))
)


def rows(
    tx: Transaction, user_id: int, *, after: int = 0, through: int = NO_END
) -> Sequence[HistoryRow]:
    return tx.exec(_ROWS, params={"user": user_id, "after": after, "through": through}).all()


def unindexed(tx: Transaction, limit: int) -> Sequence[Conversation]:
    behind = select(Conversation).where(Conversation.indexed_seq < Conversation.last_seq)
    return tx.exec(behind.limit(limit)).all()


_JOURNAL = (
    select(JournalRow)
    .where(JournalRow.user_id == bindparam("user"))
    .order_by(col(JournalRow.position))
)


def journal(tx: Transaction, user_id: int) -> Sequence[JournalRow]:
    return tx.exec(_JOURNAL, params={"user": user_id}).all()


def clear_journal(tx: Transaction, user_id: int) -> None:
    tx.exec(delete(JournalRow).where(col(JournalRow.user_id) == user_id))
