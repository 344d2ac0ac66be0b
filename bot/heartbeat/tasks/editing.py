"""Adding, changing and removing a line, leaving the rest of the user's file as it is."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks.lines import BOM, LITERAL, front_matter_length, split_lines, within_limit
from bot.heartbeat.tasks.parser import read
from bot.heartbeat.tasks.task import Task, TaskList
from bot.text.i18n import N_

# Which lines are tasks, and their keys, do not depend on the moment.
ANY_MOMENT = datetime(2001, 1, 1, tzinfo=UTC)
PLACES_TRIED = 3
BULLET = re.compile(r"\s*(?:[-*+•] |\d{1,3}[.)] )?")
MARKUP_THAT_HIDES = re.compile(r"<!--|```|~~~")


def line_for(words: str) -> tuple[str, Task]:
    """A bullet, and what it means in a file. Words that a bullet would lose are kept as they are.

    Raises ValueError if they are blank.
    """
    if not (words := " ".join(words.split())):
        raise ValueError(N_("Say what to watch for."))
    found = () if MARKUP_THAT_HIDES.search(words) else _read(f"- {words}").lines
    if len(found) == 1:
        return f"- {words}", found[0]
    return LITERAL + words, _read(LITERAL + words).lines[0]


def add_task(text: str, task_text: str) -> str:
    """Add one line, unless the file has it already. Raises ValueError if `task_text` is blank."""
    line, wanted = line_for(task_text)
    before = _read(text)
    if any(one.key == wanted.key and one.active >= wanted.active for one in before.lines):
        return text
    lines = split_lines(text)
    # The parser is the judge of whether a line means, in its place, just what it means alone.
    for place in _places(lines, before):
        for written in (line, LITERAL + " ".join(task_text.split())):
            edited = _inserted(text, place, written)
            if _adds_only(wanted, before, _read(edited)):
                return edited
    # No heading, fence or comment can reach the very top.
    return _inserted(text, front_matter_length(lines), line)


def replace_task(text: str, task: Task, words: str) -> str:
    """In its place if it means the same there as alone, and otherwise as a line that is added."""
    line, wanted = line_for(words)
    rest = remove_task(text, task)
    place = next((one.first_line for one in _read(text).lines if one.key == task.key), 1) - 1
    in_place = _inserted(rest, min(place, len(split_lines(rest))), line)
    return in_place if _adds_only(wanted, _read(rest), _read(in_place)) else add_task(rest, words)


def with_task_paused(text: str, task: Task, paused: bool) -> str | None:
    """None if a tag cannot do it, as in a table or under a heading of finished tasks."""
    lines = split_lines(text)
    for copy in (one for one in _read(text).lines if one.key == task.key):
        line = lines[copy.first_line - 1]
        start = bullet.end() if (bullet := BULLET.match(line)) else 0
        rest = re.sub(r"(?i)^\[(?:paused|x| )\] ", "", line[start:])
        lines[copy.first_line - 1] = line[:start] + "[paused] " * paused + rest
    edited = _bom(text) + "".join(lines)
    wanted = [
        (one.key, not paused if one.key == task.key else one.active) for one in _read(text).tasks
    ]
    return edited if [(one.key, one.active) for one in _read(edited).tasks] == wanted else None


def has_room(text: str, task_text: str) -> bool:
    """Whether the whole file would still be read with the task's line in it."""
    longer = f"{LITERAL}{' '.join(task_text.split())}\r\n{text}"
    return within_limit(longer) == longer


def remove_task(text: str, task: Task) -> str:
    """Remove the task's lines, found by its key in case the file has changed since it was read."""
    copies = [each for each in _read(text).lines if each.key == task.key]
    copies = [each for each in copies if each.active == task.active] or copies
    gone = {number for each in copies for number in range(each.first_line, each.last_line + 1)}
    lines = split_lines(text)
    kept = [line for number, line in enumerate(lines, 1) if number not in gone]
    if kept and len(lines) in gone and not _ending(lines[-1]):
        kept[-1] = kept[-1].rstrip("\r\n")  # The file did not end in a line break before, either.
    return _bom(text) + "".join(kept)


def _places(lines: list[str], found: TaskList) -> list[int]:
    """Where a new line would look at home, best first, as the number of lines above it."""
    watches = [task.last_line for task in found.tasks if task.active and not task.schedule]
    headings = [number for number, line in enumerate(lines, 1) if line.startswith("#")]
    for_tasks = [number for number in headings if "task" in lines[number - 1].lower()]
    places = [*watches[::-1][:PLACES_TRIED], *for_tasks[::-1][:PLACES_TRIED], len(lines)]
    return list(dict.fromkeys([*places, *headings[:1], front_matter_length(lines)]))


def _inserted(text: str, place: int, line: str) -> str:
    lines = split_lines(text)
    neighbours = lines[max(0, place - 1) : place] + lines[:1]
    ending = next(filter(None, map(_ending, neighbours)), "\n")
    if place and not _ending(lines[place - 1]):
        return text + ending + line
    return _bom(text) + "".join([*lines[:place], line + ending, *lines[place:]])


def _adds_only(wanted: Task, before: TaskList, after: TaskList) -> bool:
    def is_added(task: Task) -> bool:
        return (task.key, task.active) == (wanted.key, wanted.active)

    added = [task for task in after.lines if is_added(task)]
    others = [task for task in after.lines if not is_added(task)]
    return (
        [_unplaced(task) for task in added] == [_unplaced(wanted)]
        and added[0].first_line == added[0].last_line
        and list(map(_unplaced, others)) == list(map(_unplaced, before.lines))
    )


def _unplaced(task: Task) -> dict[str, object]:
    return vars(task) | {"first_line": 0, "last_line": 0}


def _read(text: str) -> TaskList:
    return read(text, ANY_MOMENT, ZoneInfo("UTC"))


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _bom(text: str) -> str:
    return BOM if text.startswith(BOM) else ""
