"""The part of an item that an alert gives as its evidence."""

import re
from collections.abc import Sequence

from bot.heartbeat.tasks.rule import Term, searchable
from bot.text.markdown import shorten
from bot.text.snippet import snippet

LENGTH = 400
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n")
MOST_WORDS = 20
MOST_COMPARED = 20_000
"""Characters of an item that are compared with a model's words, inside the alert's write."""


def passage(text: str, terms: Sequence[Term]) -> str:
    """From the first sentence that has the most terms, unless the item's opening shows that."""
    if len(text) <= LENGTH:
        return shorten(text, LENGTH)
    whole = searchable(text=text)
    terms = [term for term in terms if term.field is None and term.found_in(whole)]
    sentences, best, found = SENTENCE_END.split(text) if terms else [], 0, list[Term]()
    for place, sentence in enumerate(sentences):
        fields = searchable(text=sentence)
        if len(here := [term for term in terms if term.found_in(fields)]) > len(found):
            best, found = place, here
        if len(found) == len(terms):
            break
    if not found or len(" ".join(sentences[: best + 1])) < LENGTH:
        return shorten(text, LENGTH)
    if len(sentences[best]) >= LENGTH:
        return snippet(sentences[best], " ".join(term.value for term in found))
    return "…" + shorten(" ".join(sentences[best : best + 3]), LENGTH)


def passage_like(text: str, description: str) -> str:
    """For an alert that a model has worded."""
    words = dict.fromkeys(re.findall(r"\w{4,}", searchable(text=description)[None]))
    return passage(text[:MOST_COMPARED], [Term(None, word) for word in words][:MOST_WORDS])
