"""Cuts a rendered message into parts that fit a platform, at the most natural places."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from channels.markup.render import render
from channels.markup.spans import Span, Spans, cut, merged, trimmed, visible

_LONGEST_PART = 4096
_MOST_SPANS = 800
"""Past this, typefaces are dropped: a message takes only so many, so they would make dozens."""

_JOINER = "\u200d"
_BRAILLE_BLANK = "\u2800"


def split(markdown: str, fits: Callable[[Spans], bool]) -> list[Spans]:
    """Never gives a blank part, which the platforms refuse, and never gives none."""
    parts: list[Spans] = []
    rest = trimmed(render(markdown))
    if len(rest) > _MOST_SPANS:
        rest = merged(map(_in_one_typeface, rest))
    while rest:
        part, rest = cut(rest, _end_of_part(rest, fits))
        if not _is_blank(visible(part)):
            parts.append(trimmed(part))
    return parts or [(Span("…"),)]


def _in_one_typeface(span: Span) -> Span:
    return Span(span.text, replace(span.style, bold=False, italic=False, code=False))


def _end_of_part(spans: Spans, fits: Callable[[Spans], bool]) -> int:
    window, beyond = cut(spans, _LONGEST_PART)
    text = visible(window)
    if not beyond and fits(window):
        return len(text)
    room = bisect_left(range(1, len(text)), True, key=lambda end: not fits(cut(window, end)[0]))
    # Blank lines inside code are not gaps between paragraphs.
    prose = "".join("x" * len(s.text) if s.style.preformatted else s.text for s in window)
    for haystack, gap in ((prose, "\n\n"), (text, "\n"), (text, " ")):
        if (found := haystack.rfind(gap, room // 2, room)) > 0:
            return found + len(gap)
    return _between_characters(text, max(room, 1))


def _between_characters(text: str, end: int) -> int:
    """Step back so that an accent stays with its letter, and a joined emoji stays whole."""
    for position in range(end, end // 2, -1):
        pair = text[position - 1 : position + 1]
        if _JOINER not in pair and unicodedata.category(pair[-1]) not in ("Mn", "Mc", "Me", "Sk"):
            return position
    return end


def _is_blank(text: str) -> bool:
    marks = text.replace(_BRAILLE_BLANK, "")
    return all(char.isspace() or unicodedata.category(char) == "Cf" for char in marks)
