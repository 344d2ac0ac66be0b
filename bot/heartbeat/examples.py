"""The user's feedback as examples, and finding those that are most like an item."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from bot.conversation.restating import telling_words
from bot.heartbeat.news_items import NewsItem
from bot.text.addresses import address_of
from bot.text.markdown import shorten
from storage.stores import judgments
from storage.stores.memory import browsing
from storage.transaction import Transaction

MOST_KEPT = 200
COMPARED_CHARACTERS = 600
SAME_SENDER = 0.2
"""What a shared sender adds to the likeness of two items. Their words give up to 1."""


@dataclass(frozen=True)
class Example:
    item_id: int
    author: str
    title: str
    text: str
    wanted: bool
    is_explicit: bool

    @property
    def words(self) -> frozenset[str]:
        return _words(self.title, self.text)

    def likeness(self, news_item: NewsItem) -> float:
        ours, theirs = (
            self.words,
            _words(news_item.title, news_item.text[:COMPARED_CHARACTERS]),
        )
        shared = len(ours & theirs) / math.sqrt(len(ours) * len(theirs) or 1)
        return shared + SAME_SENDER * (
            bool(self.author) and sender(self.author) == sender(news_item.author)
        )

    def __str__(self) -> str:
        said = f"{shorten(self.author, 60)}, “{shorten(self.title, 60)}”: {shorten(self.text, 140)}"
        return f"{'Wanted' if self.wanted else 'Not useful'}: {said}"


def load(tx: Transaction, user_id: int) -> list[Example]:
    rows = judgments.examples(tx, user_id, MOST_KEPT)
    starts = browsing.openings(tx, user_id, [row.item_id for row in rows]) if rows else {}
    return [
        Example(
            row.item_id,
            start.author,
            start.title,
            start.content[:COMPARED_CHARACTERS],
            bool(row.wanted),
            row.is_explicit,
        )
        for row in rows
        if (start := starts.get(row.item_id))
    ]


def most_alike(examples: Sequence[Example], batch: Sequence[NewsItem], most: int) -> list[Example]:
    """Of two that are equally like, the one that came first in `examples`."""
    return sorted(examples, key=lambda one: -max(map(one.likeness, batch)))[:most]


def sender(author: str) -> str:
    return address_of(author) or author.casefold()


@lru_cache(4 * MOST_KEPT)
def _words(title: str, text: str) -> frozenset[str]:
    """Without numbers, which are what differs from one routine mail to the next."""
    return frozenset(word for word in telling_words(f"{title} {text}") if not word.isdigit())
