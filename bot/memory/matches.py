"""Where a text holds the words of a query, by the same terms that the index finds it by."""

import re
from collections.abc import Collection, Iterator
from functools import cache

from bot.memory import terms
from bot.text.markdown import shorten
from bot.text.snippet import LENGTH

WORD = re.compile(rf"(?:{terms.WORD.pattern}|{terms.ACCENT.pattern})+|(?P<run>{terms.RUN.pattern})")


def spans(text: str, wanted: Collection[str]) -> Iterator[tuple[int, int]]:
    """In order, and none overlaps another."""
    is_wanted = cache(lambda word: any(term in wanted for term in terms.of_text(word)))
    for word in WORD.finditer(text) if wanted else ():
        if word["run"]:
            yield from _in_run(text, word.start(), word.end(), wanted)
        elif is_wanted(word[0]):
            yield word.span()


def pieces(text: str, wanted: Collection[str]) -> list[tuple[str, bool]]:
    """The whole text, cut up so that each piece is a match or is not."""
    found, done = [], 0
    for start, end in spans(text, wanted):
        found += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [*found, (text[done:], False)]


def around_first(text: str, wanted: Collection[str]) -> str:
    """A few lines' worth that show the first match, or else the start."""
    start, end = next(spans(text, wanted), (0, 0))
    if end < LENGTH // 2:
        return shorten(text, LENGTH)
    before = text[max(0, start - LENGTH // 3) : start]
    return "…" + shorten(before.split(" ", 1)[-1] + text[start:], LENGTH)


def _in_run(text: str, start: int, end: int, wanted: Collection[str]) -> Iterator[tuple[int, int]]:
    """An unspaced script is indexed by single characters and pairs."""
    done = start
    for place in range(start, end):
        for stop in (min(place + 2, end), place + 1):
            if stop > done and terms.fold(text[place:stop]) in wanted:
                yield max(place, done), stop
                done = stop
