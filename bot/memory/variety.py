"""Keeping talk about a matter from crowding out the matter itself."""

from collections.abc import Iterable

from bot.memory import terms
from bot.memory.item import CONVERSATION, NOT_FROM_SOURCES
from storage.stores.memory.browsing import Chunk

Hit = tuple[Chunk, float]

RETELLING = 0.75
"""What is left of the score of the bot's own words, and of a question that was asked before."""

EACH_FURTHER = 0.85
"""What each hit from the chat leaves of the score of the next one from there."""


def varied(hits: Iterable[Hit], query: str) -> list[Hit]:
    """The best first. The chat still fills the list if nothing else fits."""
    asked = set(terms.of_query(query))
    weighed = [(chunk, score * RETELLING if _retells(chunk, asked) else score) for chunk, score in hits]
    kept: list[Hit] = []
    said: set[tuple[str, ...]] = set()
    for chunk, score in _best_first(weighed):
        if chunk.source_kind not in NOT_FROM_SOURCES:
            kept.append((chunk, score))
        elif (words := tuple(chunk.content.split())) not in said:
            kept.append((chunk, score * EACH_FURTHER ** len(said)))
            said.add(words)
    return _best_first(kept)


def only_repeats(chunk: Chunk, asked: set[str]) -> bool:
    return chunk.source_kind == CONVERSATION and asked.issuperset(terms.of_query(chunk.content))


def _retells(chunk: Chunk, asked: set[str]) -> bool:
    is_ours = chunk.source_kind in NOT_FROM_SOURCES and chunk.author in ("assistant", "")
    return is_ours or only_repeats(chunk, asked)


def _best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit[1])
