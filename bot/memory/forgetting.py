"""Erasing a phrase from a user's memory, for good."""

from collections.abc import Iterator

from bot.memory import indexing, scrubbing
from bot.memory.item import Item
from bot.text.phrase import Phrase
from storage.stores import erasure
from storage.stores.memory import index, items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


def erase(tx: Transaction, user_id: int, phrase: Phrase) -> int:
    """Returns how many sentences went."""
    if not phrase.text:
        return 0
    erased = 0
    for stored, item in list(_holding(tx, user_id, phrase)):
        erased += sum(len(phrase.sentences_in(part)) for part in _parts(item))
        indexing.rewrite(tx, stored, scrubbing.edited(item, phrase.erase))
    tx.insert(scrubbing.tombstone_for(phrase, user_id, items.last_id(tx)))
    # Even if nothing matched: the index may still hold the words of an item's older version.
    index.purge(tx)
    tx.shred = True
    return erased


def _holding(tx: Transaction, user_id: int, phrase: Phrase) -> Iterator[tuple[StoredItem, Item]]:
    # The index would miss part of a word, and a phrase that is cut between two chunks.
    for item_id, parts in erasure.item_texts(tx, user_id) if phrase.text else ():
        if any(map(phrase.found_in, parts)) and (stored := items.get(tx, user_id, item_id)):
            yield stored, indexing.as_item(stored, items.text_of(tx, stored))


def _parts(item: Item) -> list[str]:
    return [item.title, item.text, item.author, *item.recipients, item.id, item.thread or ""]
