"""Comparing versions of a document in order, and joining two edits of one version."""

from dataclasses import dataclass
from difflib import Match, SequenceMatcher
from itertools import accumulate, takewhile
from typing import Literal, NamedTuple

from bot.memory.documents.lines import filled

MOST_STEPS = 250_000
"""For one comparison. What has not been matched by then counts as replaced."""


@dataclass(frozen=True)
class Row:
    kind: Literal["added", "removed", "heading"]
    line: str


class Edit(NamedTuple):
    """The old lines from `start` to `end` became the new ones from `new_start` to `new_end`."""

    start: int
    end: int
    new_start: int
    new_end: int


class _BoundedMatcher(SequenceMatcher[str]):
    """Repeated lines would make difflib's time cubic."""

    b2j: dict[str, list[int]]

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._steps_to = [0, *accumulate(1 + len(self.b2j.get(line, ())) for line in old)]
        self._steps_left = MOST_STEPS

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> Match:
        self._steps_left -= self._steps_to[-1 if ahi is None else ahi] - self._steps_to[alo]
        if self._steps_left < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def compare(old: str, new: str) -> list[Row]:
    """The lines that went and came, each below its heading. One that moved did both."""
    before, after = filled(old), filled(new)
    headings = {line for line in {*before} & {*after} if line.startswith("#")}
    above, below = _headings_over(before, headings), _headings_over(after, headings)
    rows, shown = [], ""
    for edit in _edits(_keys(above, before), _keys(below, after)):
        went = [(above[n], Row("removed", before[n])) for n in range(edit.start, edit.end)]
        came = [(below[n], Row("added", after[n])) for n in range(edit.new_start, edit.new_end)]
        for heading, row in went + came:
            if heading not in (shown, row.line, ""):
                rows.append(Row("heading", heading))
            rows.append(row)
            shown = heading
    return rows


def merge(base: str, ours: str, theirs: str) -> str | None:
    """Both edits of `base` in one text, or None if they changed the same line differently."""
    lines = _whole_lines(base)
    changes = dict.fromkeys(
        (edit.start, edit.end, "".join(side[edit.new_start : edit.new_end]))
        for side in map(_whole_lines, (ours, theirs))
        for edit in _edits(lines, side)
    )
    pieces, done = [], 0
    for start, end, written in sorted(changes, key=lambda change: change[:2]):
        if start < done:
            return None
        pieces += [*lines[done:start], written]
        done = end
    return "".join([*pieces, *lines[done:]])


def _edits(old: list[str], new: list[str]) -> list[Edit]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    steps = _BoundedMatcher(old, new).get_opcodes()
    return [Edit(*(head + n for n in bounds)) for step, *bounds in steps if step != "equal"]


def _common_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, old, new)))


def _headings_over(lines: list[str], headings: set[str]) -> list[str]:
    over, current = [], ""
    for line in lines:
        current = line if line in headings else current
        over.append(current)
    return over


def _keys(headings: list[str], lines: list[str]) -> list[str]:
    """A line under another heading says something else, so it is another line."""
    return [f"{heading}\n{line}" for heading, line in zip(headings, lines, strict=True)]


def _whole_lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
