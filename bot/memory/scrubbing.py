"""Keeping forgotten phrases out of an item, without storing the phrases themselves."""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

from bot.memory.item import Item
from bot.text.phrase import Phrase
from bot.text.storable import storable
from storage.stores.memory.tombstones import Tombstone

CHECKSUM_MODULUS = 251
SAME_LETTERS = str.maketrans("İıſςµ", "iisσμ")
"""Letters that match whatever the case, though `str.lower` keeps them apart or makes two of one."""


def edited(item: Item, edit: Callable[[str], str]) -> Item:
    """Apply `edit` to all that the item says. Which source it is from stays as it is."""
    return replace(
        item,
        id=edit(item.id),
        text=edit(item.text),
        title=edit(item.title),
        author=edit(item.author),
        recipients=tuple(map(edit, item.recipients)),
        thread=item.thread and edit(item.thread),
    )


def tombstone_for(phrase: Phrase, user_id: int, last_item_id: int) -> Tombstone:
    folded = _fold(storable(phrase.text))
    salt = secrets.token_bytes(16)
    return Tombstone(
        user_id=user_id,
        salt=salt,
        digest=_digest(salt, folded),
        length=len(folded),
        checksum=sum(map(ord, folded)) % CHECKSUM_MODULUS,
        last_item_id=last_item_id,
    )


def without_forgotten(text: str, tombstones: Sequence[Tombstone]) -> str:
    """Repeat the erasures in their first order, so that the same text comes out the same."""
    for tombstone in tombstones:
        if phrase := _recognise(text, tombstone):
            text = phrase.erase(text)
    return text


def _recognise(text: str, tombstone: Tombstone) -> Phrase | None:
    """Slide a window of the phrase's length along the text until its hash is the phrase's."""
    spaced = " ".join(text.split())
    folded = _fold(spaced)
    length, checksum = tombstone.length, tombstone.checksum
    sums = list(accumulate(map(ord, folded), initial=0))
    for start, (before, after) in enumerate(zip(sums, sums[length:], strict=False)):
        if (after - before) % CHECKSUM_MODULUS == checksum:
            window = slice(start, start + length)
            if _digest(tombstone.salt, folded[window]) == tombstone.digest:
                return Phrase(spaced[window])
    return None


def _fold(text: str) -> str:
    return text.translate(SAME_LETTERS).lower().translate(SAME_LETTERS)


def _digest(salt: bytes, folded: str) -> bytes:
    return hashlib.sha256(salt + folded.encode()).digest()
