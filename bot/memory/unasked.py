"""Finding the few passages that bear on a message, quickly enough to do so for every turn.

Recall's scores compare only within one answer. These are absolute, so that most messages get none.
"""

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from stop_words import safe_get_stop_words  # type: ignore[import-untyped]

from bot.memory import terms
from bot.text.i18n import ENGLISH
from storage.stores.memory import chunks, index
from storage.transaction import Transaction

if TYPE_CHECKING:
    from bot.memory.space import VectorSpace

LONGEST_MESSAGE = 500
MOST_TERMS, MOST_POSTINGS, SHORTLIST = 12, 1000, 40
FEWEST_WORDS = 3
"""Fewer are a greeting or an answer, unless they are a question."""

CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z]\w+")
COMMON_WORD, NAME = 0.4, 2
"""What an everyday word and a name weigh, beside another that is as rare in this memory."""

WORDS_ALONE = 0.5
"""The share of the message's words that a passage must hold, where there are no embeddings."""

WORDS, GOOD_ENOUGH = 0.4, 0.55
"""Otherwise, what that share adds to the cosine, and what the sum must reach."""


def telling_terms(message: str, language: str) -> dict[str, float]:
    """With their weights. Empty for small talk."""
    wanted, common = terms.of_query(message), _common_terms(language)
    is_short = len(terms.of_text(message)) < FEWEST_WORDS and not message.endswith(("?", "？"))
    if is_short or common.issuperset(wanted):
        return {}
    first = sorted(wanted, key=common.__contains__)[:MOST_TERMS]
    names = terms.of_text(" ".join(CAPITALISED.findall(message)))
    return {term: COMMON_WORD if term in common else NAME if term in names else 1 for term in first}


def coverage(tx: Transaction, user_id: int, wanted: Mapping[str, float]) -> dict[int, float]:
    """By chunk row, the share of the terms that it holds, in which the rare ones count for more."""
    weights, rough = {}, dict[int, float]()
    postings = index.last_rows(tx, user_id, list(wanted), MOST_POSTINGS)
    for (term, weight), rows in zip(wanted.items(), postings, strict=True):
        weights[term] = weight * math.log(1 + MOST_POSTINGS / max(len(rows), 1))
        for row in rows:
            rough[row] = rough.get(row, 0) + weights[term]
    shortlist = sorted(rough, key=lambda row: (rough[row], row))[-SHORTLIST:]
    return {
        row: sum(weights[term] for term in weights.keys() & text.split()) / sum(weights.values())
        for row, text in (chunks.terms_of(tx, shortlist) if shortlist else {}).items()
    }


def good_enough(
    covered: Mapping[int, float], space: "VectorSpace | None", query: bytes | None
) -> dict[int, float]:
    """Scores by chunk row. A chunk that has no vector yet goes by its words."""
    cosines = space.nearest(query, SHORTLIST, also=covered) if space and query else {}
    scores = {row: cosine + WORDS * covered.get(row, 0) for row, cosine in cosines.items()}
    for row in covered.keys() - cosines.keys():
        scores[row] = GOOD_ENOUGH + WORDS * (covered[row] - WORDS_ALONE)
    return {row: score for row, score in scores.items() if score >= GOOD_ENOUGH}


@cache
def _common_terms(language: str) -> frozenset[str]:
    words = (word for one in {ENGLISH, language} for word in safe_get_stop_words(one))
    return frozenset(terms.of_text(" ".join(words)))
