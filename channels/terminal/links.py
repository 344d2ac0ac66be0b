"""Laying out a message that holds an address, which must stay in one piece to be copied.

Rich's Markdown cuts or crops any word that is wider than its place.
"""

import re
from itertools import groupby

from rich.cells import cell_len
from rich.style import Style
from rich.text import Text

from channels.markup.spans import Span, Spans, visible

_WORD = re.compile(r"[^ \n]+")


def with_whole_links(spans: Spans, width: int) -> Text:
    """Lines end only at spaces. The terminal folds a longer word itself, and copies it whole."""
    shown = _with_addresses(spans)
    text = Text.assemble(*((span.text, _style(span)) for span in shown))
    # Code keeps its lines.
    breakable = "".join(
        span.text.replace(" ", "_") if span.style.preformatted else span.text for span in shown
    )
    characters, line_start = list(visible(shown)), 0
    for word in _WORD.finditer(breakable):
        line_start = max(line_start, breakable.rfind("\n", line_start, word.start()) + 1)
        line = breakable[line_start : word.end()]
        if cell_len(line) > width and line.lstrip() != word[0]:
            characters[word.start() - 1], line_start = "\n", word.start()
    text.plain = "".join(characters)
    return text


def _with_addresses(spans: Spans) -> list[Span]:
    shown: list[Span] = []
    for url, run in groupby(spans, key=lambda span: span.style.url):
        label = list(run)
        shown += label if url in (None, visible(label)) else [*label, Span(f" ({url})")]
    return shown


def _style(span: Span) -> Style:
    style = span.style
    return Style(
        bold=style.bold,
        italic=style.italic or style.quoted,
        strike=style.strike,
        underline=style.url is not None,
        color="cyan" if style.code or style.preformatted else None,
    )
