"""Going through all that a user said or was told, besides their documents."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import class_mapper
from sqlmodel import col

from storage.stores.alerts import Alert
from storage.stores.compactions import Summary
from storage.stores.events import Event
from storage.stores.evidence import Evidence
from storage.stores.heartbeats import Tick
from storage.stores.history import HistoryRow, JournalRow
from storage.stores.memory.chunks import StoredChunk
from storage.stores.memory.items import StoredItem
from storage.stores.outbox import OutboxRow
from storage.stores.reminders import Reminder
from storage.transaction import Transaction

ROWS_AT_A_TIME = 20
"""Few, so that a scan often lets go of the interpreter, and other people's replies get it."""

TEXT_COLUMNS: dict[Any, tuple[str, ...]] = {
    HistoryRow: ("text", "rounds", "photo"),
    JournalRow: ("round",),
    Summary: ("text",),
    OutboxRow: ("text", "file"),
    Reminder: ("text",),
    Evidence: ("text", "baseline", "recheck"),
    Event: ("title", "location"),
    Alert: ("text", "origin", "task", "evidence"),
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
        select(*(getattr(StoredItem, name) for name in names), col(StoredChunk.content))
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


def _rows(tx: Transaction, table: Any, user_id: int) -> Iterator[tuple[tuple[Any, ...], list[Any]]]:
    """Each row's key and values. Row objects would take ten times as long to build."""
    key = class_mapper(table).primary_key
    columns = (getattr(table, name) for name in TEXT_COLUMNS[table])
    mine = select(*key, *columns).where(table.user_id == user_id)
    for row in tx.run(mine.execution_options(yield_per=ROWS_AT_A_TIME)):
        yield tuple(row[: len(key)]), list(row[len(key) :])
