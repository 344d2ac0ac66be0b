"""Recall's ranking: keywords and meaning, fused, then spread to the chunks around each hit.

An answer seldom repeats the words of its question, but it is usually next to something that does.
"""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from bot.memory.periods import Period
from bot.memory.space import Scores, VectorSpace, highest

MEANING = 0.5
"""The share of a chunk's own score that comes from its embedding. The rest is from keywords."""

LIFTS = ((1, 0, 0.1), (2, 2, 0.3), (10, 10, 0.3))
"""How far to look back and ahead, and the share of the score that the best hit there gives."""

OTHER_TIMES = 0.7
"""What is left of a score outside the period that the query names. People misremember dates."""


def best(
    space: VectorSpace,
    keywords: Mapping[int, float],
    query: bytes | None,
    periods: Collection[Period],
    k: int,
    chat_strands: Collection[int],
) -> dict[int, float]:
    """Scores up to 1 by chunk row, the highest first: the `k` best of the chat, and of the rest."""
    if not len(space.points):
        return {}
    order = space.reading_order
    scores = _lifted(_own_scores(space, keywords, query)[order], space.stretches)
    if periods:
        scores[~_within(space.points["time"][order], periods)] *= OTHER_TIMES
    rows = space.rows[order]
    is_chat = np.isin(space.points["strand"][order], list(chat_strands))
    top = np.concatenate([highest(scores * part, k) for part in (is_chat, ~is_chat)])
    top = top[np.lexsort((rows[top], scores[top]))][::-1]
    return {int(rows[place]): float(scores[place]) for place in top}


def _own_scores(space: VectorSpace, keywords: Mapping[int, float], query: bytes | None) -> Scores:
    by_words = np.zeros(len(space.points), np.float32)
    hits = np.isin(space.rows, list(keywords))
    by_words[hits] = [keywords[row] for row in space.rows[hits].tolist()]
    by_words = _scaled(by_words)
    if query is None or not space.embedded.any():
        return by_words
    by_meaning = _scaled(space.similarities(query))
    # A chunk that is still waiting for its vector must not lose by it.
    by_meaning = np.where(space.embedded, by_meaning, by_words)
    return ((1 - MEANING) * by_words + MEANING * by_meaning).astype(np.float32)


def _scaled(scores: Scores) -> Scores:
    return (np.maximum(scores, 0) / max(float(scores.max()), 1e-9)).astype(np.float32)


def _within(times_ms: NDArray[np.int64], periods: Collection[Period]) -> NDArray[np.bool_]:
    months = times_ms.astype("datetime64[ms]").astype("datetime64[M]").astype(np.int64)
    years, months = months // 12 + 1970, months % 12 + 1
    inside = np.zeros(len(times_ms), np.bool_)
    for year, month in periods:
        inside |= (year is None or years == year) & (month is None or months == month)
    return inside


def _lifted(own: Scores, stretches: NDArray[np.intp]) -> Scores:
    """No chunk is lifted above the hit that lifts it, and one that stands alone loses nothing."""
    scores = own.copy()
    for back, ahead, share in LIFTS:
        nearby = own.copy()
        for step in range(1, max(back, ahead) + 1):
            joined = stretches[step:] == stretches[:-step]
            if step <= back:
                np.maximum(nearby[step:], own[:-step] * joined, out=nearby[step:])
            if step <= ahead:
                np.maximum(nearby[:-step], own[step:] * joined, out=nearby[:-step])
        scores += share * (nearby - own)
    return scores
