"""Ranking chunks by the words of a query, with BM25 over one user's memory alone."""

import math
from heapq import nlargest
from operator import itemgetter

from bot.memory import terms
from storage.stores.memory import browsing, chunks, index
from storage.stores.memory.browsing import Chunk
from storage.transaction import Transaction

SHORTLIST = 400
"""How many chunks are scored in full, out of those that hold the rarest words of the query."""

MOST_POSTINGS = 25_000
"""How many index entries one query reads to draw up that list."""

SATURATION = 1.2
LENGTH_PENALTY = 0.4
"""Less than the usual 0.75: chunks have a size limit, and the shortest tend to say the least."""


def search(tx: Transaction, user_id: int, query: str, k: int) -> list[Chunk]:
    best = nlargest(k, scores(tx, user_id, query).items(), key=itemgetter(1, 0))
    return list(browsing.at_rows(tx, user_id, [row for row, _ in best]).values())


def scores(tx: Transaction, user_id: int, query: str) -> dict[int, float]:
    """By chunk row, for the best matches only."""
    total = chunks.count(tx, user_id)
    counts = {term: index.count(tx, user_id, term) for term in terms.of_query(query)}
    rarities = {
        term: math.log(1 + (total - count + 0.5) / (count + 0.5))
        for term, count in counts.items()
        if count
    }
    shortlist = _shortlist(tx, user_id, rarities)
    texts = {row: text.split() for row, text in chunks.terms_of(tx, shortlist).items()}
    if not texts:
        return {}
    usual_length = sum(map(len, texts.values())) / len(texts)
    return {row: _bm25(text, rarities, usual_length) for row, text in texts.items()}


def _shortlist(tx: Transaction, user_id: int, rarities: dict[str, float]) -> list[int]:
    """Rare words first, so that when the budget runs out only common ones are cut short."""
    rough: dict[int, float] = {}
    budget = MOST_POSTINGS
    for done, (term, rarity) in enumerate(sorted(rarities.items(), key=lambda pair: -pair[1])):
        [rows] = index.last_rows(tx, user_id, [term], budget // (len(rarities) - done))
        budget -= len(rows)
        for row in rows:
            rough[row] = rough.get(row, 0) + rarity
    return sorted(rough, key=rough.__getitem__, reverse=True)[:SHORTLIST]


def _bm25(text: list[str], rarities: dict[str, float], usual_length: float) -> float:
    damping = SATURATION * (1 - LENGTH_PENALTY + LENGTH_PENALTY * len(text) / usual_length)
    counts = {term: text.count(term) for term in rarities.keys() & text}
    return math.fsum(rarities[term] * count / (count + damping) for term, count in counts.items())
