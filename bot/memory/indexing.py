"""Writing one version of an item into the tree: its chunks, terms, entities and points."""

import hashlib
import json
from collections import Counter
from datetime import UTC, datetime, timedelta

from bot.memory import chunking, entities, terms
from bot.memory.item import CONVERSATION, Item
from storage.stores.memory import chunks, mentions, points
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# Every chunk carries these, so they must not be able to outweigh it.
MOST_HEADING_CHARACTERS = 300
MOST_RECIPIENTS = 20
MOST_RECIPIENT_CHARACTERS = 2000


def fingerprint(*parts: str | int) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def heading(title: str, author: str) -> str:
    """What each of an item's chunks is also found by."""
    return "\n".join(part[:MOST_HEADING_CHARACTERS] for part in (title, author) if part)


def as_item(stored: StoredItem, text: str) -> Item:
    return Item(
        id=stored.ref,
        source_kind=stored.source_kind,
        source_id=stored.source_id,
        text=text,
        timestamp=stored.timestamp,
        title=stored.title,
        author=stored.author,
        recipients=tuple(stored.recipients),
        thread=stored.thread,
    )


def add(tx: Transaction, stored: StoredItem, item: Item) -> None:
    """Fill in a row that is not yet in the database, and index it."""
    _describe(stored, item)
    stored.id = tx.put_one(stored)
    _index(tx, stored, item.text, {})


def rewrite(tx: Transaction, stored: StoredItem, item: Item) -> None:
    """Replace the item's chunks. One that reads as before keeps its id and its vector."""
    same_heading = (stored.title, stored.author) == (item.title, item.author)
    vectors = points.vectors_of(tx, stored.id) if same_heading else {}
    chunks.remove_of(tx, stored.id)
    _describe(stored, item)
    _index(tx, stored, item.text, vectors)


def _describe(stored: StoredItem, item: Item) -> None:
    stored.ref, stored.title, stored.thread = item.id, item.title, item.thread
    stored.author, stored.recipients = item.author, list(item.recipients)
    stored.timestamp = item.timestamp or stored.timestamp


def _index(
    tx: Transaction, item: StoredItem, text: str, vectors: dict[str, tuple[str, bytes]]
) -> None:
    user_id, item_id = item.user_id, item.id
    when = (item.timestamp - EPOCH) // timedelta(milliseconds=1)
    its_strand = strand(item.source_row, item.thread or item.title)
    shared_terms = terms.of_text(heading(item.title, item.author))
    # Only the first chunk is found by the recipients, so that a search for one gives many items.
    addressed_terms = terms.of_text(" ".join(item.recipients)[:MOST_RECIPIENT_CHARACTERS])
    headers = [item.author, *item.recipients[:MOST_RECIPIENTS]]
    if item.source_kind == CONVERSATION:
        headers = []  # "user" and "assistant" are roles, and would top every list of people.
    shared_entities = [entity for header in headers for entity in entities.in_header(header)]
    shared_entities += entities.in_text(item.title[:MOST_HEADING_CHARACTERS])

    repeats: Counter[str] = Counter()
    new_points, new_mentions = [], []
    for content in chunking.split(text):
        shown = content.strip()
        chunk_id = fingerprint(item.key, shown, repeats[shown])[:16]
        repeats[shown] += 1
        indexed = " ".join(shared_terms + addressed_terms + terms.of_text(content))
        addressed_terms = []
        row = chunks.add(
            tx, chunks.NewChunk(chunk_id, user_id, item_id, item.source_row, when, indexed, content)
        )
        model, vector = vectors.get(chunk_id, ("", b""))
        new_points.append(points.NewPoint(row, user_id, item_id, its_strand, when, model, vector))
        # The headers come last to win, since only they join a name to an address.
        named = {entity.id: entity for entity in entities.in_text(content) + shared_entities[::-1]}
        new_mentions += [
            mentions.NewMention(row, entity.id, user_id, item_id, entity.surface, entity.person_id)
            for entity in named.values()
        ]
    points.add(tx, new_points)
    mentions.add(tx, new_mentions)


def strand(source_row: int, subject: str = "") -> int:
    """A thread reads on from item to item, and so do a source's untitled remarks."""
    return int(fingerprint(source_row, subject)[:15], 16)
