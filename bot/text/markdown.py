"""Putting people's text into our Markdown so that it stays text."""

import re

# An underscore inside a word means nothing, and escaping it would spoil a pasted name or address.
MARKUP = re.compile(r"[\\`*\[\]<>|~]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)")
BLOCK_START = re.compile(r"^(\s*)([#+=-]|\d+(?=[.)](?:\s|$)))", re.MULTILINE)
# It would open a code block, in which the backslashes show.
DEEP_INDENT = re.compile(r"^(?: {4}| {0,3}\t)[ \t]*", re.MULTILINE)


def escape(text: str) -> str:
    def defuse(start: re.Match[str]) -> str:
        indent, mark = start.groups()
        return f"{indent}{mark}\\" if mark.isdigit() else f"{indent}\\{mark}"

    text = re.sub(r"\r\n?", "\n", text)
    text = DEEP_INDENT.sub(lambda indent: "\xa0" * len(indent[0].expandtabs(4)), text)
    return BLOCK_START.sub(defuse, MARKUP.sub(r"\\\g<0>", text))


def unescape(markdown: str) -> str:
    return re.sub(r"\\(.)", r"\1", markdown)


def excerpt(text: str, length: int = 200) -> str:
    """The start of a text, on one line, escaped."""
    return escape(shorten(text, length))


def shorten(text: str, length: int) -> str:
    line = " ".join(text[: length * 20].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def code_block(text: str) -> str:
    longest = max((len(run) for run in re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}\n{text.rstrip()}\n{fence}"


def reveal(text: str) -> str:
    """Spell out the characters that would hide or reorder what a person is asked to approve."""
    return "".join(
        char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text
    )


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
