"""Putting items into a user's memory and taking them out, inside the caller's transaction."""

from dataclasses import dataclass, replace
from datetime import MAXYEAR, MINYEAR
from typing import Literal

from bot.memory import indexing
from bot.memory.item import CONVERSATION, Item
from bot.memory.scrubbing import edited, without_forgotten
from bot.text.storable import storable
from storage.stores.memory import index, items, sources, tombstones
from storage.stores.memory.items import StoredItem
from storage.stores.memory.sources import MemorySource
from storage.transaction import Transaction


@dataclass(frozen=True)
class Remembered:
    item_id: int
    status: Literal["new", "changed", "unchanged"]
    """Only a new text or title is a change. A new date or author is stored quietly."""

    text: str
    """As stored: without whatever the user asked to forget."""

    previous_text: str


def remember(tx: Transaction, user_id: int, item: Item) -> Remembered:
    key = _key(item.source_kind, item.source_id, item.id)
    stored = items.with_key(tx, user_id, key)
    item = _scrubbed(tx, user_id, item, stored)
    if item.timestamp and item.timestamp.year in (MINYEAR, MAXYEAR):
        # Other systems write these for "no date", and they overflow in most time zones.
        item = replace(item, timestamp=None)
    if stored is None:
        stored = StoredItem(
            user_id=user_id,
            source_row=sources.row_of(tx, user_id, item.source_kind, item.source_id),
            key=key,
            source_kind=item.source_kind,
            source_id=item.source_id,
            ref=item.id,
            timestamp=tx.now,
            stored_at=tx.now,
        )
        indexing.add(tx, stored, item)
        return Remembered(stored.id, "new", item.text, "")

    before = indexing.as_item(stored, items.text_of(tx, stored))
    dated = replace(item, timestamp=item.timestamp or before.timestamp, bulk=False)
    if not vars(before).items() <= vars(dated).items():  # A reader's item may have more fields.
        indexing.rewrite(tx, stored, item)
    if (item.text, item.title) == (before.text, before.title):
        return Remembered(stored.id, "unchanged", item.text, before.text)
    stored.stored_at = tx.now
    return Remembered(stored.id, "changed", item.text, before.text)


def lookup(
    tx: Transaction, user_id: int, source_kind: str, source_id: str, ref: str
) -> StoredItem | None:
    return items.with_key(tx, user_id, _key(source_kind, source_id, ref))


def adopt(tx: Transaction, user_id: int, item: Item, old_source_id: str) -> None:
    """Move the item here from another source, if that has it word for word."""
    twin = lookup(tx, user_id, item.source_kind, old_source_id, item.id)
    key = _key(item.source_kind, item.source_id, item.id)
    if twin is None or items.with_key(tx, user_id, key):
        return
    item = _scrubbed(tx, user_id, item, twin)
    if (twin.title, items.text_of(tx, twin)) == (item.title, item.text):
        twin.source_row = sources.row_of(tx, user_id, item.source_kind, item.source_id)
        twin.source_id, twin.key = item.source_id, key
        indexing.rewrite(tx, twin, item)


def rename(stored: StoredItem, ref: str) -> None:
    """Give an item the new id that its source uses for it, and keep all else."""
    stored.ref, stored.key = ref, _key(stored.source_kind, stored.source_id, ref)
    stored.thread = stored.thread and ref


def remove_source(tx: Transaction, user_id: int, source_id: str) -> None:
    """Remove a source together with its items of every kind."""
    for source in sources.with_id(tx, user_id, storable(source_id)):
        tx.delete(source)
    tx.flush()
    index.purge(tx)


def name_source(
    tx: Transaction, user_id: int, source_kind: str, source_id: str, display_name: str
) -> MemorySource:
    source = sources.ensure(tx, user_id, storable(source_kind), storable(source_id))
    source.display_name = storable(display_name)
    return source


def _key(source_kind: str, source_id: str, ref: str) -> str:
    return indexing.fingerprint(storable(source_kind), storable(source_id), ref)[:32]


def _scrubbed(tx: Transaction, user_id: int, item: Item, stored: StoredItem | None) -> Item:
    item = replace(item, source_kind=storable(item.source_kind), source_id=storable(item.source_id))
    forgotten = tombstones.of_user(tx, user_id)
    if item.source_kind == CONVERSATION:
        # The user is free to say it again.
        forgotten = [stone for stone in forgotten if stored and stored.id <= stone.last_item_id]
    return edited(item, lambda text: without_forgotten(storable(text), forgotten))
