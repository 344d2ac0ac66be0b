"""Messages on their way out. A row is deleted once its last part is delivered."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Index, bindparam
from sqlmodel import Field, SQLModel, case, col, delete, func, select, update

from storage.columns import NEVER_REUSE_IDS, json_list, row_id
from storage.transaction import Transaction

TOPIC = "outbox"


class OutboxRow(SQLModel, table=True):
    __tablename__ = "outbox"
    __table_args__ = (Index("ix_outbox_chat", "channel", "chat_id"), NEVER_REUSE_IDS)

    id: int = row_id()
    user_id: int | None = Field(default=None, foreign_key="users.id", ondelete="CASCADE")
    """None for a stranger."""

    channel: str | None = None
    """None until it is known where the user can be reached."""

    chat_id: str | None = None
    thread: str | None = None
    text: str
    buttons: list[list[str]] = json_list()
    file: str | None = None
    """The path of a file that goes in place of the text, where the channel takes files."""

    parts_sent: int = 0
    in_doubt: bool = False
    """The next part may already have arrived."""

    failures: int = 0
    refusal: str | None = None
    """Why the platform will never take it. Such a row stays a while, and holds up no other."""

    created_at: datetime
    ready_at: datetime


def add(tx: Transaction, row: OutboxRow) -> None:
    tx.put(row)
    tx.announce(TOPIC)


_UNROUTED_FOR = case((col(OutboxRow.channel).is_(None), col(OutboxRow.user_id)))
_FIRSTS = (
    select(func.min(OutboxRow.id))
    .where(col(OutboxRow.refusal).is_(None))
    .group_by(col(OutboxRow.channel), col(OutboxRow.chat_id), _UNROUTED_FOR)
)
_READY = (
    select(OutboxRow)
    .where(col(OutboxRow.id).in_(_FIRSTS), OutboxRow.ready_at <= bindparam("now"))
    .order_by(col(OutboxRow.id))
)


def ready(tx: Transaction) -> Sequence[OutboxRow]:
    """The first row of each chat, and of each user's unrouted rows, if its time has come."""
    return tx.exec(_READY, params={"now": tx.now}).all()


def get(tx: Transaction, row_id: int) -> OutboxRow | None:
    return tx.by_key(OutboxRow, row_id)


def of_user(tx: Transaction, user_id: int) -> Sequence[OutboxRow]:
    return tx.exec(select(OutboxRow).where(OutboxRow.user_id == user_id)).all()


def undelivered(tx: Transaction, late: datetime, limit: int, offset: int) -> Sequence[OutboxRow]:
    newest = select(OutboxRow).where(_is_stuck(late)).order_by(col(OutboxRow.id).desc())
    return tx.exec(newest.limit(limit).offset(offset)).all()


def count_undelivered(tx: Transaction, late: datetime) -> int:
    return tx.exec(select(func.count()).where(_is_stuck(late))).one()


def _is_stuck(late: datetime) -> ColumnElement[bool]:
    """It has failed, or was written before `late`."""
    return (col(OutboxRow.failures) > 0) | (col(OutboxRow.created_at) < late)


def retry(tx: Transaction, row: OutboxRow) -> None:
    row.refusal, row.ready_at = None, tx.now
    tx.announce(TOPIC)


def route(tx: Transaction, user_id: int, channel: str, chat_id: str) -> None:
    unrouted = col(OutboxRow.user_id) == user_id, col(OutboxRow.channel).is_(None)
    tx.exec(update(OutboxRow).where(*unrouted).values(channel=channel, chat_id=chat_id))
    tx.announce(TOPIC)


def unroute(tx: Transaction, channel: str, chat_id: str) -> None:
    """Send this chat's messages, whole, wherever else their user can be reached."""
    here = col(OutboxRow.channel) == channel, col(OutboxRow.chat_id) == chat_id
    tx.exec(delete(OutboxRow).where(*here, col(OutboxRow.user_id).is_(None)))
    afresh = update(OutboxRow).values(channel=None, chat_id=None, thread=None, parts_sent=0)
    tx.exec(afresh.where(*here))
    tx.announce(TOPIC)


def move(tx: Transaction, channel: str, old_id: str, new_id: str) -> None:
    here = col(OutboxRow.channel) == channel, col(OutboxRow.chat_id) == old_id
    tx.exec(update(OutboxRow).where(*here).values(chat_id=new_id))
    tx.announce(TOPIC)


_REMOVE = delete(OutboxRow).where(col(OutboxRow.id) == bindparam("row"))


def remove(tx: Transaction, row_id: int) -> None:
    tx.run(_REMOVE, row=row_id)


def withdraw(tx: Transaction, user_id: int, command: str) -> bool:
    """Take back the user's waiting messages with a button for this command. Says if any were."""
    found = [row for row in of_user(tx, user_id) if command in (sends for _, sends in row.buttons)]
    for row in found:
        remove(tx, row.id)
    return bool(found)


def prune(tx: Transaction, before: datetime) -> None:
    refused = col(OutboxRow.refusal).is_not(None)
    tx.exec(delete(OutboxRow).where(refused, col(OutboxRow.ready_at) < before))
