"""What removed sources have left in memory, and what it means for a source that takes their name.

Each source of one name and kind files its items under a generation of its own, so that erasing
one leaves the others' alone.
"""

import re
from collections.abc import Collection, Mapping

from bot.memory.ingest import adopt
from bot.memory.item import Item
from bot.sources.digest import digest
from storage.stores import sources
from storage.stores.memory import sources as memory_sources
from storage.stores.memory.sources import MemorySource
from storage.stores.sources import Source, filed_under
from storage.transaction import Transaction

SECRET = re.compile("password|token|secret|key", re.IGNORECASE)
INCIDENTAL = ("smtp", "scopes", "addresses")
"""Settings that can change while the account stays the same."""


def account_of(settings: Mapping[str, str]) -> str:
    """The same after a change of password. A digest, since an address may be a secret."""
    names = (
        name for name in sorted(settings) if not SECRET.search(name) and name not in INCIDENTAL
    )
    return digest(*(f"{name}={settings[name]}" for name in names))


def generations(
    tx: Transaction, user_id: int, kind: str, name: str
) -> dict[int, list[MemorySource]]:
    """Those that hold items. A folder's has a row for each kind of item."""
    found: dict[int, list[MemorySource]] = {}
    for row in memory_sources.with_items(tx, user_id):
        base, _, number = row.source_id.partition("#")
        if base == filed_under(kind, name, 1) and (not number or number.isdecimal()):
            found.setdefault(int(number or 1), []).append(row)
    return found


def names_left(tx: Transaction, user_id: int, kinds: Collection[str]) -> list[str]:
    """Of the removed sources whose items are still in memory."""
    live = {source.source_id for source in sources.of_user(tx, user_id)}
    left = {row.source_id for row in memory_sources.with_items(tx, user_id)} - live
    parts = (re.fullmatch(r"([^:]+):([^#]+)(?:#\d+)?", source_id) for source_id in left)
    return sorted({found[2] for found in parts if found and found[1] in kinds})


def generation_for(tx: Transaction, source: Source, account: str) -> int:
    """The same account carries on where it was. Any other starts apart."""
    earlier = generations(tx, source.user_id, source.kind, source.name)
    for number in earlier:
        source_id = filed_under(source.kind, source.name, number)
        row = memory_sources.find(tx, source.user_id, source.source_kind, source_id)
        if row and row.account == account:
            return number
    return max(earlier, default=0) + 1


def adopt_twins(tx: Transaction, source: Source, item: Item) -> None:
    """A source whose address has changed brings the same items again. They move over to it."""
    for number in range(1, source.generation):
        adopt(tx, source.user_id, item, filed_under(source.kind, source.name, number))
