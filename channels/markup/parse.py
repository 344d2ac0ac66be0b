"""The dialect: CommonMark with tables and strikethrough, no HTML, and every newline kept."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token

MOST_NESTING = 40

# Control characters, right-to-left overrides, and surrogates, which cannot be encoded.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNSAFE.sub("\ufffd", text)


def parse(markdown: str) -> list[Token]:
    source = printable(re.sub(r"\r\n?", "\n", markdown))
    tokens = _parser().parse(source)
    if any(token.level >= MOST_NESTING - 1 for token in tokens):
        # The parser drops whatever lies deeper.
        return [_verbatim(source)]
    tokens = _keep_what_would_vanish(tokens, source.split("\n"))
    for token in tokens:
        _tidy(token)
    return tokens


@cache
def _parser() -> MarkdownIt:
    options = {"html": False, "maxNesting": MOST_NESTING, "inline_definitions": True}
    parser = MarkdownIt("commonmark", options).enable(["table", "strikethrough"])
    parser.parse("a")  # It sorts its rules at first use, which two threads must not do at once.
    return parser


def _keep_what_would_vanish(tokens: list[Token], lines: list[str]) -> list[Token]:
    """Show as written a link definition that nothing uses, and a table with surplus cells."""
    children = [child for token in tokens for child in token.children or ()]
    used = {child.attrGet("href") or child.attrGet("src") for child in children}
    kept: list[Token] = []
    stream = iter(tokens)
    for token in stream:
        if token.type not in ("definition", "table_open") or token.map is None:
            kept.append(token)
            continue
        source = lines[token.map[0] : token.map[1]]
        if token.type == "definition":
            if token.meta["url"] not in used:
                kept += _paragraph("\n".join(source))
        elif max(map(_count_cells, source)) > _count_cells(source[1]):
            kept.append(_verbatim("\n".join(source)))
            next(later for later in stream if later.type == "table_close")
        else:
            kept.append(token)
    return kept


def _count_cells(line: str) -> int:
    row = line.lstrip("> \t").rstrip().removeprefix("|").removesuffix("|")
    return len(re.split(r"(?<!\\)\|", row))


def _tidy(token: Token) -> None:
    # Entities and percent escapes can spell a control character that the source did not hold.
    token.content = printable(token.content)
    if token.type == "softbreak":
        token.type = "hardbreak"
    for child in token.children or ():
        _tidy(child)


def _verbatim(text: str) -> Token:
    return Token("code_block", "code", 0, content=text)


def _paragraph(text: str) -> list[Token]:
    inline = Token("inline", "", 0, children=[Token("text", "", 0, content=text)])
    return [Token("paragraph_open", "p", 1), inline, Token("paragraph_close", "p", -1)]
