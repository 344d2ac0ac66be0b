"""Recall's second step: a cross-encoder reads the best hits beside the question."""

import math
from collections.abc import Mapping, Sequence

from bot.memory import indexing, terms
from bot.memory.embeddings import Reranker
from bot.memory.variety import Hit
from bot.text.size import cut
from storage.stores.memory.browsing import Chunk

CANDIDATES = 36
MOST_TOKENS = 3400
"""It stops once it has read this many for one query, which takes one core most of a second."""

LONGEST_QUERY, PASSAGE_TOKENS, LEAD_IN = 200, 200, 200
TRUST = 0.06
"""The power of the cross-encoder's odds in a score. Alone, it ranks worse than the first step."""

OTHER_AUTHORS = 0.87
"""What is left of the score of a chunk whose author the query does not name."""


async def reranked(
    reranker: Reranker, query: str, hits: Sequence[Hit], lead_ins: Mapping[Chunk, Chunk]
) -> list[Hit]:
    """The best hits come first. Those that there is no time to read count as the worst fit."""
    query, left, odds = query[:LONGEST_QUERY], MOST_TOKENS, list[float]()
    for chunk, _ in hits[:CANDIDATES]:
        scored = await reranker.run([(query, _passage(chunk, lead_ins.get(chunk)))])
        if not scored:
            break
        [(fit, read)] = scored
        odds.append(fit)
        if (left := left - read) <= 0:
            break
    if not odds:
        return list(hits)
    odds += [min(odds)] * (len(hits) - len(odds))
    asked, best = set(terms.of_query(query)), max(odds)
    return [
        (chunk, score * math.exp(TRUST * (fit - best)) * _by_author(chunk, asked))
        for (chunk, score), fit in zip(hits, odds, strict=True)
    ]


def _by_author(chunk: Chunk, asked: set[str]) -> float:
    name = chunk.author.partition("<")[0]
    return OTHER_AUTHORS if asked.isdisjoint(terms.of_text(name)) else 1


def _passage(chunk: Chunk, previous: Chunk | None) -> str:
    """A remark with no title makes sense only after the one that it answers."""
    text = f"{indexing.heading(chunk.title, chunk.author)}: {cut(chunk.content, PASSAGE_TOKENS)}"
    if previous is None or chunk.title:
        return text
    return f"{previous.author}: {previous.content}"[-LEAD_IN:] + f"\n{text}"
