"""Every message received. Open rows are the queue; closed ones remain to spot a redelivery."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Index, String, UniqueConstraint, bindparam
from sqlmodel import Field, SQLModel, col, delete, func, select, update

from storage.columns import NEVER_REUSE_IDS, json_list, owner_id, row_id
from storage.transaction import Transaction

TOPIC = "inbox"


class Kind(StrEnum):
    TEXT = "text"
    APPROVAL = "approval"
    """Run an approved tool call, which the text holds as JSON."""

    NEW = "new"
    FORGET_PREVIEW = "forget_preview"
    FORGET = "forget"
    HANDLED = "handled"
    """Dealt with on arrival."""

    IGNORED = "ignored"
    """Said in a group without leave. It must not be answered once that is given."""


class InboxRow(SQLModel, table=True):
    __tablename__ = "inbox"
    __table_args__ = (
        UniqueConstraint("channel", "key"),
        Index("ix_inbox_open", "is_open", "user_id"),
        Index("ix_inbox_recent", "user_id", "received_at"),
        NEVER_REUSE_IDS,
    )

    id: int = row_id()
    user_id: int = owner_id()
    channel: str
    key: str
    chat_id: str
    thread: str | None = None
    member: str | None = None
    """In a group, the sender's id."""

    member_name: str | None = None
    kind: Kind = Field(default=Kind.HANDLED, sa_type=String)
    text: str = ""
    enclosures: list[dict[str, Any]] = json_list()
    """The quotes and files that came with the text."""

    is_open: bool = False
    received_at: datetime
    ready_at: datetime


_SEEN = select(InboxRow.id).where(
    InboxRow.channel == bindparam("channel"), InboxRow.key == bindparam("key")
)


def seen(tx: Transaction, channel: str, key: str) -> bool:
    return tx.run(_SEEN, channel=channel, key=key).first() is not None


def enqueue(tx: Transaction, row: InboxRow, kind: Kind, text: str = "") -> None:
    row.kind, row.text, row.is_open = kind, text, True
    tx.add(row)
    tx.announce(TOPIC)


_COUNTS_SINCE = (
    select(InboxRow.kind, func.count())
    .where(InboxRow.user_id == bindparam("user"), InboxRow.received_at > bindparam("since"))
    .where(InboxRow.received_at <= bindparam("now"))  # The clock may have been set back.
    .where(InboxRow.kind != Kind.IGNORED)
    .group_by(InboxRow.kind)
)


def counts_since(tx: Transaction, user_id: int, since: datetime) -> Counter[str]:
    """How many rows of each kind the user has sent since then."""
    return Counter(dict(tx.run(_COUNTS_SINCE, user=user_id, since=since, now=tx.now).all()))


_HEADS = (
    select(InboxRow.user_id, func.min(InboxRow.id))
    .where(col(InboxRow.is_open))
    .group_by(col(InboxRow.user_id))
    .having(func.min(InboxRow.ready_at) <= bindparam("now"))
)


def heads(tx: Transaction) -> dict[int, int]:
    """For each user with something ready, the id of their oldest open row."""
    return dict(tx.run(_HEADS, now=tx.now).all())


_WAITING = (
    select(InboxRow)
    .where(col(InboxRow.is_open), InboxRow.user_id == bindparam("user"))
    .order_by(col(InboxRow.id))
)


def waiting(tx: Transaction, user_id: int) -> Sequence[InboxRow]:
    return tx.exec(_WAITING, params={"user": user_id}).all()


def waiting_in_groups(tx: Transaction, channel: str, member: str) -> Sequence[InboxRow]:
    theirs = select(InboxRow).where(InboxRow.channel == channel, InboxRow.member == member)
    return tx.exec(theirs.where(col(InboxRow.is_open))).all()


def get_open(tx: Transaction, row_id: int) -> InboxRow | None:
    return tx.exec(select(InboxRow).where(InboxRow.id == row_id, col(InboxRow.is_open))).first()


_CLOSE = (
    update(InboxRow)
    .where(col(InboxRow.id) == bindparam("row"), col(InboxRow.is_open))
    .values(is_open=False, text="", enclosures=[], member_name=None)
)


def close(tx: Transaction, rows: Sequence[InboxRow]) -> bool:
    """Close the rows and drop their text. False if someone else closed them first."""
    tx.announce(TOPIC)
    return sum(tx.run(_CLOSE, row=row.id).rowcount for row in rows) > 0


def prune(tx: Transaction, before: datetime) -> None:
    tx.exec(delete(InboxRow).where(~col(InboxRow.is_open), col(InboxRow.received_at) < before))
