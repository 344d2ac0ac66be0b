"""Which stored item a feed's entry is. Feeds reuse and change their guids, so a guid is a hint."""

from dataclasses import replace
from datetime import timedelta

from bot.memory.ingest import lookup
from bot.memory.item import Item
from bot.sources.digest import digest
from bot.sources.readers.feeds import FeedEntry
from bot.text.noise import without_tracking
from bot.text.phrase import ERASED
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


def identified(tx: Transaction, user_id: int, entry: FeedEntry, *, news: bool) -> Item:
    """The entry under the id of the stored item that it is, or else under an id that is free."""
    item = entry.as_item()
    if entry.source_id.startswith("folder:"):
        return item  # A folder removes its files' items by the ids that their reader gave.
    held = {name: lookup(tx, user_id, "feed", entry.source_id, name) for name in entry.names}
    named = [(name, stored, _text(tx, stored)) for name, stored in held.items() if stored]
    for name, stored, text in named:
        if (text == entry.text and name == entry.id) or _is_same(entry, stored, text):
            return _unchanged(item, name, text)
    namesakes = items.with_title(tx, user_id, entry.source_id, entry.title) if news else ()
    for stored in namesakes:
        text = _text(tx, stored)
        if _is_same(entry, stored, text):
            return _unchanged(item, stored.ref, text)
        if _has_its_link(entry, text) and entry.is_dated and _same_date(entry, stored):
            return replace(item, id=stored.ref)
    for name, stored, text in named:
        # Under a new guid and a new date, even the same link is a new entry, as on a status page.
        is_linked = _has_its_link(entry, text) and (name == entry.guid or _same_date(entry, stored))
        if is_linked or (name == entry.id and _is_edit(entry, stored, text)):
            return replace(item, id=name)
    free = (name for name, stored in held.items() if stored is None)
    return replace(item, id=next(free, digest(entry.text, str(entry.timestamp))))


def _text(tx: Transaction, stored: StoredItem) -> str:
    return without_tracking(items.text_of(tx, stored))


def _unchanged(item: Item, stored_id: str, stored_text: str) -> Item:
    """The stored link stays, so that a new query in it is no news."""
    return replace(item, id=stored_id, text=stored_text)


def _is_same(entry: FeedEntry, stored: StoredItem, text: str) -> bool:
    """Under a new guid and a new date, the same words are a new event, like a nightly failure."""
    has_its_guid = stored.ref == entry.id == entry.guid
    if not (has_its_guid or _same_date(entry, stored)):
        return False
    if text == entry.text:
        return True
    # A query that does not tell entries apart is tracking, even if we do not know it by name.
    words, _, link = text.rpartition("\n")
    same_path = bool(entry.link) and link.partition("?")[0] == entry.link.partition("?")[0]
    is_telling = has_its_guid or (entry.has_own_path and (entry.is_dated or bool(entry.body)))
    return same_path and is_telling and words == entry.text.rpartition("\n")[0]


def _has_its_link(entry: FeedEntry, text: str) -> bool:
    return entry.has_own_link and text.rpartition("\n")[2] == entry.link


def _same_date(entry: FeedEntry, stored: StoredItem) -> bool:
    if not (entry.is_dated and entry.timestamp):
        return True
    # Release 0.1.0 stored whole seconds.
    return abs(entry.timestamp - stored.timestamp) < timedelta(seconds=1)


def _is_edit(entry: FeedEntry, stored: StoredItem, text: str) -> bool:
    """Whether this is the stored entry edited, and not another one with the same guid."""
    if ERASED in text:
        return True  # What the user had erased cannot be compared.
    link = text.rpartition("\n")[2]
    same_date = _same_date(entry, stored)
    if not (entry.link and link.startswith(("http", "/"))):
        return same_date or entry.title == stored.title
    # A link may be made from the title, and so change with it.
    words, old_words = set(entry.title.casefold().split()), set(stored.title.casefold().split())
    same_title = len(words & old_words) > len(words | old_words) / 2
    same_body = bool(entry.body) and f"\n{entry.body}\n" in f"\n{text}\n"
    return link == entry.link or same_date + same_title + same_body >= 2
