"""The lines of a file, less its comments, with code and front matter marked."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from bot.text.i18n import N_

BOM = "\ufeff"
LITERAL = "- [task] "  # The rest of such a line is a task as it stands, with no markup.

MOST_LINES = 2000
MOST_CHARACTERS = 100_000
LIMIT = N_(
    "HEARTBEAT.md can have {most_lines:,} lines and {most_characters:,} characters at most.",
    most_lines=MOST_LINES,
    most_characters=MOST_CHARACTERS,
)

LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
FENCE = re.compile(r"\s*+(?:[-*+] )?(`{3,}+(?!.*`)|~{3,}+)")
COMMENT_OR_CODE = re.compile(r"<!--|`[^`]{1,200}`")
YAML_START = re.compile(r"[\w-]+:(?:\s|$)|#")


@dataclass(frozen=True)
class Line:
    """A comment that runs over several lines joins them into one."""

    text: str
    first: int
    last: int
    kind: Literal["text", "code", "front matter"] = "text"


def on_line(number: int, warning: str) -> str:
    return N_("Line {count}: {cause}", count=number, cause=warning)


def split_warning(warning: str) -> tuple[int, str]:
    """What `on_line` was given."""
    line, _, cause = warning.partition(": ")
    return int(line.removeprefix("Line ")), cause


def split_lines(text: str) -> list[str]:
    """With their endings, and only where an editor would break them."""
    return LINE.findall(text.removeprefix(BOM))


def within_limit(text: str) -> str:
    """The lines that are read. They are whole, since half a filter would match too much."""
    lines = islice(LINE.finditer(text, 0, MOST_CHARACTERS + 1), MOST_LINES)
    return "".join(line[0] for line in lines if line.end() <= MOST_CHARACTERS)


def front_matter_length(lines: list[str]) -> int:
    if len(lines) < 2 or lines[0].strip() != "---" or not YAML_START.match(lines[1]):
        return 0
    for index in range(1, len(lines)):
        if lines[index].strip() in ("---", "..."):
            # A heading between two horizontal rules looks much the same, but has no keys.
            has_keys = any(line[0] != "#" and YAML_START.match(line) for line in lines[1:index])
            return index + 1 if has_keys else 0
    return 0


def read_lines(text: str, warnings: list[str]) -> list[Line]:
    raw = [line.rstrip("\r\n").expandtabs(4) for line in split_lines(text)]
    index = front_matter_length(raw)
    lines = [Line(raw[at], at + 1, at + 1, "front matter") for at in range(1, index - 1)]
    last_closer = max((at for at, line in enumerate(raw) if "-->" in line), default=-1)
    while index < len(raw):
        if fence := FENCE.match(raw[index]):
            line = _code(raw, index, fence[1], warnings)
        elif raw[index].startswith(LITERAL):
            line = Line(raw[index], index + 1, index + 1)
        elif raw[index].lstrip().startswith("<!--") and index > last_closer:
            warnings.append(
                on_line(index + 1, N_("this comment never closes, so it hides the rest."))
            )
            break
        else:
            line = _without_comments(raw, index, last_closer)
        lines.append(line)
        index = line.last
    return lines


def _code(raw: list[str], start: int, fence: str, warnings: list[str]) -> Line:
    for end in range(start + 1, len(raw)):
        line = raw[end].strip()
        if line.startswith(fence) and not line.strip(fence[0]):
            break
        if line == "tasks:":
            warnings.append(on_line(end + 1, N_("tasks inside a code block are not read.")))
    else:
        end = len(raw) - 1
        warnings.append(
            on_line(start + 1, N_("this code block never closes, so it hides the rest."))
        )
    return Line(raw[start], start + 1, end + 1, "code")


def _without_comments(raw: list[str], start: int, last_closer: int) -> Line:
    kept = []
    index, position = start, 0
    while index <= last_closer and (found := COMMENT_OR_CODE.search(raw[index], position)):
        if found[0] != "<!--":
            kept.append(raw[index][position : found.end()])
            position = found.end()
            continue
        end, closer = index, raw[index].find("-->", found.start() + 2)
        while closer < 0 and end < last_closer:
            end += 1
            closer = raw[end].find("-->")
        if closer < 0:
            break
        kept.append(raw[index][position : found.start()])
        index, position = end, closer + 3
    return Line("".join(kept) + raw[index][position:], start + 1, index + 1)
