"""Comparing two versions of a text: what is new, where it stands, and what it replaced.

A text is read as an outline. A line belongs to the Markdown heading above it, or to the line that
it is indented under. This runs inside a write, so nothing here is quadratic in the text's length.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from os.path import commonprefix
from typing import TypeVar

from bot.text import noise

T = TypeVar("T")

MOST_CHANGES_SHOWN = 8
LONGEST_LINE = 160
LONGEST_PLACE = 60
SHORT_SECTION = 4
"""Lines. In a longer one, the heading alone does not say where a change is."""

LONGEST_BADGE = 30
"""A longer line that only moves between cards is a headline or the like, and not a state."""

HEADING = re.compile(r"(#{1,6}) ")
BULLET = re.compile(r"^(?:#{1,6}|[-*+•]) ")
LABEL = re.compile(r"([^:]{1,40}): (?=\S)")
BELOW_HEADINGS = 7


@dataclass(frozen=True)
class Difference:
    added: str
    """Only the new lines, since filters match on this. Empty if nothing is news."""

    description: str
    """For a reader: the place of each change, with the old line and the new."""


@dataclass(eq=False)
class Line:
    number: int
    text: str
    gist: str
    above: "Line | None" = None
    """The line before it in its section."""


@dataclass(eq=False)
class Section:
    path: tuple[Line, ...]
    """The lines that name it and the sections around it, its own last."""

    is_card: bool = False
    """Its lines are indented under its name, so it is certain where it ends."""

    lines: list[Line] = field(default_factory=list)


@dataclass(frozen=True)
class Change:
    section: Section
    old: Line | None
    new: Line | None


def compare(before: str, after: str, *, is_page: bool = False) -> Difference:
    """On a page, an indented block is a card, whose lines hold only for what the card names."""
    old, new = _outline(before), _outline(after)
    changes = _without_moves(list(_changes(old, new)), is_page)
    come = sorted((one.new for one in changes if one.new), key=lambda line: line.number)
    if not come:
        return Difference("", "")
    return Difference("\n".join(line.text for line in come), _describe(changes, new, is_page))


def _outline(text: str) -> list[Section]:
    rows = [(n, row, gist) for n, row in enumerate(text.splitlines()) if (gist := noise.gist(row))]
    sections = [Section(())]
    opened = [((-1, 0), sections[0])]
    for (number, row, gist), (_, following, _) in pairwise([*rows, (0, "", "")]):
        line, indent = Line(number, row.strip(), gist), _indent(row)
        heading = HEADING.match(line.text)
        level = len(heading[1]) if heading else BELOW_HEADINGS
        while opened[-1][0] >= (indent, level):
            opened.pop()
        parent, is_card = opened[-1][1], _indent(following) > indent
        if heading or is_card:
            sections.append(Section((*parent.path[-5:], line), is_card))
            opened.append(((indent, BELOW_HEADINGS if is_card else level), sections[-1]))
        else:
            line.above = parent.lines[-1] if parent.lines else None
            parent.lines.append(line)
    return sections


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())


def _pair(
    old: Sequence[T], new: Sequence[T], *keys: Callable[[T], Hashable]
) -> tuple[list[tuple[T, T]], list[T], list[T]]:
    """Pairs by each key in turn, and gives what is left on each side. None pairs with nothing."""
    pairs: list[tuple[T, T]] = []
    for key in keys:
        waiting: dict[Hashable, deque[T]] = defaultdict(deque)
        for one in old:
            waiting[key(one)].append(one)
        waiting.pop(None, None)
        pairs += [(twins.popleft(), one) for one in new if (twins := waiting.get(key(one)))]
        taken = {id(one) for pair in pairs for one in pair}
        old, new = ([one for one in side if id(one) not in taken] for side in (old, new))
    return pairs, list(old), list(new)


def _changes(old: list[Section], new: list[Section]) -> Iterator[Change]:
    def names(section: Section, last: int = 0) -> tuple[str, ...]:
        return tuple(line.gist for line in section.path[-last:])

    def content(section: Section) -> frozenset[str]:
        return frozenset(line.gist for line in section.lines)

    pairs, gone, come = _pair(
        old,
        new,
        lambda section: (names(section), content(section)),
        # Of several cards with one name, the next line often gives the colour or the size.
        lambda section: (names(section), *(line.gist for line in section.lines[:1])),
        names,
        # A heading further up may have changed, as "12 results" does.
        lambda section: names(section, 2),
        lambda section: (names(section, 1), content(section)),
        lambda section: names(section, 1),
    )
    for before, after in pairs:
        yield from _changes_within(before, after)
    for section in gone:
        yield from (Change(section, line, None) for line in (section.path[-1], *section.lines))
    for section in come:
        yield from (Change(section, None, line) for line in (section.path[-1], *section.lines))


def _changes_within(before: Section, after: Section) -> Iterator[Change]:
    kept, gone, come = _pair(
        before.lines,
        after.lines,
        lambda line: (line.above and line.above.gist, line.gist),
        lambda line: line.gist,
    )
    # Where a line stands: below which of the lines that stayed, and how far below.
    anchors = {line: number for number, pair in enumerate(kept) for line in pair}
    spots: dict[Line, tuple[int, int]] = {}
    for section in (before, after):
        spot = (-1, 0)
        for line in section.lines:
            spots[line] = spot = (anchors[line], 0) if line in anchors else (spot[0], spot[1] + 1)

    def label(line: Line) -> str | None:
        return found[1] if (found := LABEL.match(line.gist)) else None

    def opening(line: Line) -> tuple[str, ...] | None:
        """A table's row starts with its name, wherever the row has moved."""
        return tuple(words[:2]) if len(words := line.gist.split()) > 2 else None

    replaced, gone, come = _pair(
        gone, come, label, opening, lambda line: None if label(line) else spots[line]
    )
    yield from (Change(after, old, new) for old, new in replaced)
    yield from (Change(after, line, None) for line in gone)
    yield from (Change(after, None, line) for line in come)


def _without_moves(changes: list[Change], is_page: bool) -> list[Change]:
    """A line that left one section and entered another is no news, unless it gives a state."""
    left = Counter(one.old.gist for one in changes if one.old)
    entered = Counter(one.new.gist for one in changes if one.new)
    arrivals, departures = left & entered, left & entered
    # These were there before, but were not known for the name of a section.
    relaid = {one.section for one in changes if _is_name(one) and one.new and left[one.new.gist]}
    whole = {one.section for one in changes if _is_name(one)}
    inserted = {it.new.gist for it in changes if it.new and not it.old and it.section not in whole}
    names = {section.path[-1].gist for section in whole}
    real = []
    for one in changes:
        if line := one.new:
            is_on_card = is_page and one.section.is_card and one.section not in relaid
            # Not if the old line has itself only moved, or has become the name of a section.
            replaces = one.old and one.old.gist not in inserted and one.old.gist not in names
            is_state = replaces or (is_on_card and len(line.gist) <= LONGEST_BADGE)
            if not is_state and arrivals[line.gist]:
                arrivals[line.gist] -= 1
                continue
        elif one.old and departures[one.old.gist]:
            departures[one.old.gist] -= 1
            continue
        real.append(one)
    return real


def _is_name(change: Change) -> bool:
    return (change.new or change.old) in change.section.path[-1:]


def _describe(changes: list[Change], sections: list[Section], is_page: bool) -> str:
    names = Counter(section.path[-1].gist for section in sections[1:])
    # What is merely gone comes last, since it is not news.
    ordered = sorted(changes, key=lambda one: (0, one.new.number) if one.new else (1, 0))
    whole = {one.section for one in changes if _is_name(one)}
    told: dict[object, list[Change]] = defaultdict(list)
    for one in ordered:
        told[(one.section, bool(one.new)) if one.section in whole else one].append(one)
    groups = list(told.values())
    lines = [_sentence(group, names, is_page) for group in groups[:MOST_CHANGES_SHOWN]]
    if more := groups[MOST_CHANGES_SHOWN:]:
        lines.append(f"and {len(more):,} more")
    return "\n".join(lines)


def _sentence(group: list[Change], names: Counter[str], is_page: bool) -> str:
    """For one line, or for the lines of a section that has come or gone."""
    first = group[0]
    path = first.section.path[: -1 if _is_name(first) else None]
    shown = path[-2:] if path and names[path[-1].gist] > 1 else path[-1:]
    place = [_cut(_plain(line), LONGEST_PLACE) for line in shown]
    old = " · ".join(_plain(one.old) for one in group if one.old)
    new = " · ".join(_plain(one.new) for one in group if one.new)
    is_vague = not path or (len(first.section.lines) > SHORT_SECTION and not first.section.is_card)
    if (label := LABEL.match(old)) and new.startswith(label[0]):
        place.append(label[1])
        old, new = old[label.end() :], new[label.end() :]
    elif is_page and is_vague and first.new and first.new.above:
        place.append(f"below “{_cut(_plain(first.new.above), LONGEST_PLACE)}”")
    if old and new:
        what = " → ".join(f"“{side}”" for side in _around_the_difference(old, new))
    else:
        what = f"{'added' if new else 'removed'} “{_cut(new or old, LONGEST_LINE)}”"
    return f"{', '.join(place)}: {what}" if place else what


def _around_the_difference(old: str, new: str) -> tuple[str, str]:
    """Shorten both lines around where they differ, since their starts may look the same."""
    same = len(commonprefix([old, new]))  # noqa: RUF071
    if max(len(old), len(new)) > LONGEST_LINE and same > LONGEST_LINE // 2:
        start = same - LONGEST_LINE // 3
        old, new = f"…{old[start:]}", f"…{new[start:]}"
    return _cut(old, LONGEST_LINE), _cut(new, LONGEST_LINE)


def _plain(line: Line) -> str:
    return " ".join(BULLET.sub("", line.text).split())


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
