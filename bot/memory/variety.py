"""Keeping talk about a matter from crowding out the matter itself."""

from collections.abc import Iterable

from bot.memory import terms
from bot.memory.item import CONVERSATION, NOT_FROM_SOURCES, is_bots_message
from storage.stores.memory.browsing import Chunk

Hit = tuple[Chunk, float]

RETOLD, ASKED_BEFORE = 0.6, 0.3
"""What is left of the score of the bot's own words, and of a message that repeats the query."""

AFTER_THE_BOT, AFTER_THE_USER = 0.7, 0.85
"""What a hit from the chat leaves of the scores of all later ones from there."""


def varied(hits: Iterable[Hit], query: str) -> list[Hit]:
    """The best first. The chat still fills the list if nothing else fits."""
    asked, said, left = set(terms.of_query(query)), set[str](), 1.0
    kept: list[Hit] = []
    for chunk, score in _best_first((one, score * _weight(one, asked)) for one, score in hits):
        if chunk.source_kind not in NOT_FROM_SOURCES:
            kept.append((chunk, score))
        elif (words := " ".join(chunk.content.split())) not in said:
            kept.append((chunk, score * left))
            said.add(words)
            left *= AFTER_THE_BOT if _is_the_bots(chunk) else AFTER_THE_USER
    return _best_first(kept)


def only_repeats(chunk: Chunk, asked: set[str]) -> bool:
    return chunk.source_kind == CONVERSATION and asked.issuperset(terms.of_query(chunk.content))


def _weight(chunk: Chunk, asked: set[str]) -> float:
    if only_repeats(chunk, asked):
        return ASKED_BEFORE
    return RETOLD if _is_the_bots(chunk) else 1


def _is_the_bots(chunk: Chunk) -> bool:
    """Its replies and alerts, and the heartbeat's notes."""
    if chunk.source_kind == CONVERSATION:
        return is_bots_message(chunk.source_kind, chunk.author)
    return chunk.source_kind in NOT_FROM_SOURCES


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit[1])
