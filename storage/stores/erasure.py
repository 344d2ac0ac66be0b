"""Finding all that a user said or was told, and its copies, besides their documents."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import sqlalchemy
from sqlalchemy import String, cast
from sqlalchemy.orm import class_mapper
from sqlmodel import col, delete, or_, select

from storage.stores.actions import NOT_BEGUN, Action, State
from storage.stores.alerts import Alert, Citation
from storage.stores.compactions import Summary
from storage.stores.deadlines import Deadline
from storage.stores.events import Event
from storage.stores.evidence import Evidence, PastNews
from storage.stores.heartbeats import Tick
from storage.stores.history import HistoryRow, JournalRow, Kind
from storage.stores.judgments import Judgment
from storage.stores.mails import Mail
from storage.stores.memory.chunks import StoredChunk
from storage.stores.memory.items import StoredItem
from storage.stores.outbox import OutboxRow
from storage.stores.own_addresses import OwnAddress
from storage.stores.reminders import Reminder
from storage.stores.task_states import TaskForm, TaskState
from storage.transaction import Transaction

ROWS_AT_A_TIME = 20
"""Few, so that a scan often lets go of the interpreter, and other people's replies get it."""

TEXT_COLUMNS: dict[Any, tuple[str, ...]] = {
    HistoryRow: ("text", "rounds", "photo"),
    JournalRow: ("round",),
    Summary: ("text",),
    OutboxRow: ("text", "file"),
    Reminder: ("text",),
    Evidence: ("text", "baseline", "change", "recheck"),
    Mail: ("quoted", "folder"),
    OwnAddress: ("address",),
    Event: ("title", "location"),
    Alert: ("text", "origin", "task", "evidence"),
    Action: ("content", "summary", "outcome", "undo"),
    Judgment: ("reason",),
    Deadline: ("text",),
    TaskState: ("text", "outcome"),
    TaskForm: ("form",),
    Tick: ("reason", "actions"),
}


def values(tx: Transaction, user_id: int) -> Iterator[Any]:
    """Each stored text or JSON value, streamed."""
    for table in TEXT_COLUMNS:
        for _, stored in _rows(tx, table, user_id):
            yield from stored


def rewrite(tx: Transaction, user_id: int, change: Callable[[Any], Any]) -> None:
    """Pass each stored text or JSON value through `change`, and keep what comes back."""
    for table, columns in TEXT_COLUMNS.items():
        changes = ((key, old, [*map(change, old)]) for key, old in _rows(tx, table, user_id))
        for key, new in [(key, new) for key, old, new in changes if new != old]:
            row = tx.get_one(table, key)
            for column, value in zip(columns, new, strict=True):
                setattr(row, column, value)


def item_texts(tx: Transaction, user_id: int) -> Iterator[tuple[int, list[str]]]:
    """Each remembered item's id, and its title, text and other words, streamed."""
    names = "id", "title", "author", "ref", "thread", "recipients"
    pieces = (
        sqlalchemy.select(*(getattr(StoredItem, name) for name in names), col(StoredChunk.content))
        .join(StoredChunk)
        .where(col(StoredItem.user_id) == user_id)
        .order_by(col(StoredItem.id), col(StoredChunk.row))
    )
    rows = tx.run(pieces.execution_options(yield_per=ROWS_AT_A_TIME))
    for item_id, same_item in groupby(rows, key=lambda row: row.id):
        chunks = list(same_item)
        item, text = chunks[0], "".join(chunk.content for chunk in chunks)
        yield (
            item_id,
            [item.title, text, item.author, *item.recipients, item.ref, item.thread or ""],
        )


def alerts_citing(tx: Transaction, user_id: int) -> list[tuple[Alert, set[int]]]:
    """Each of the user's alerts, with those of its items that are still in memory."""
    cited = defaultdict(set)
    pairs = select(Citation.alert_id, Citation.item_id).where(Citation.item_id == StoredItem.id)
    for alert_id, item_id in tx.exec(pairs.where(StoredItem.user_id == user_id)):
        cited[alert_id].add(item_id)
    return [(one, cited[one.id]) for one in tx.exec(select(Alert).where(Alert.user_id == user_id))]


def event_titles(tx: Transaction, user_id: int) -> Sequence[tuple[int, str]]:
    """With the id of each one's item."""
    return tx.exec(
        select(Event.item_id, Event.title).where(Event.user_id == user_id).distinct()
    ).all()


def history_rows(tx: Transaction, user_id: int) -> Sequence[HistoryRow]:
    """Alerts, quotes, previews, and replies that called a tool."""
    kinds = col(HistoryRow.kind).in_([Kind.ALERT, Kind.QUOTE, Kind.PREVIEW])
    may_repeat = or_(kinds, cast(HistoryRow.rounds, String) != "[]")
    return tx.exec(select(HistoryRow).where(HistoryRow.user_id == user_id, may_repeat)).all()


def withdraw_action(tx: Transaction, action: Action) -> bool:
    """Before its words are erased: it runs as it was shown, or not at all. True if it was due."""
    was_approved, action.undo = action.state == State.APPROVED, {}
    if action.state in NOT_BEGUN:
        action.state, action.ended_at = State.CANCELLED, tx.now
    action.content = {}
    return was_approved


def drop_news_of_the_gone(tx: Transaction, user_id: int) -> None:
    for table in (Evidence, PastNews):
        is_there = select(StoredItem).where(StoredItem.id == table.item_id).exists()
        tx.exec(delete(table).where(col(table.user_id) == user_id, ~is_there))


def _rows(tx: Transaction, table: Any, user_id: int) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
    """Each row's key and values. Row objects would take ten times as long to build."""
    key = class_mapper(table).primary_key
    columns = (getattr(table, name) for name in TEXT_COLUMNS[table])
    mine = sqlalchemy.select(*key, *columns).where(table.user_id == user_id)
    for row in tx.run(mine.execution_options(yield_per=ROWS_AT_A_TIME)):
        yield tuple(row[: len(key)]), list(row[len(key) :])
