"""Erasing a phrase from a user's memory, for good."""

from bot.memory import indexing, scrubbing
from bot.text.phrase import Phrase
from storage.stores import erasure
from storage.stores.memory import index, items
from storage.transaction import Transaction


def erase(tx: Transaction, user_id: int, phrase: Phrase) -> int:
    """Returns how many sentences went."""
    if not phrase.text:
        return 0
    # The index would miss part of a word, and a phrase that is cut between two chunks.
    texts = erasure.item_texts(tx, user_id)
    holding = [(item_id, parts) for item_id, parts in texts if any(map(phrase.found_in, parts))]
    erased = 0
    for item_id, parts in holding:
        if stored := items.get(tx, user_id, item_id):
            erased += sum(len(phrase.sentences_in(part)) for part in parts)
            item = indexing.as_item(stored, items.text_of(tx, stored))
            indexing.rewrite(tx, stored, scrubbing.edited(item, phrase.erase))
    tx.insert(scrubbing.tombstone_for(phrase, user_id, items.last_id(tx)))
    # Even if nothing matched: the index may still hold the words of an item's older version.
    index.purge(tx)
    tx.shred = True
    return erased
