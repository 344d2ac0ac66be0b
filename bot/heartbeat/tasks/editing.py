"""Adding and removing a task, leaving the rest of the user's file as it is."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks.lines import BOM, LITERAL, front_matter_length, split_lines, within_limit
from bot.heartbeat.tasks.parser import read
from bot.heartbeat.tasks.task import Task, TaskList

# Which lines are tasks, and their keys, do not depend on the moment.
ANY_MOMENT = datetime(2001, 1, 1, tzinfo=UTC)
PLACES_TRIED = 3


def add_task(text: str, task_text: str) -> str:
    """Add one line. A task that is already active is not added again.

    Raises ValueError if `task_text` is blank.
    """
    words = " ".join(task_text.split())
    if not words:
        raise ValueError("Say what to watch for.")
    (wanted,) = _read(LITERAL + words).tasks
    before = _read(text)
    if any(task.active and task.key == wanted.key for task in before.tasks):
        return text
    lines = split_lines(text)
    # The parser is the judge of whether a line means, in its place, just what it means alone.
    for place in _places(lines, before):
        for marker in ("- ", LITERAL):
            edited = _inserted(text, place, marker + words)
            if _adds_only(wanted, before, _read(edited)):
                return edited
    # No heading, fence or comment can reach the very top.
    return _inserted(text, front_matter_length(lines), LITERAL + words)


def has_room(text: str, task_text: str) -> bool:
    """Whether the whole file would still be read with the task's line in it."""
    longer = f"{LITERAL}{' '.join(task_text.split())}\r\n{text}"
    return within_limit(longer) == longer


def remove_task(text: str, task: Task) -> str:
    """Remove the task's lines, found by its key in case the file has changed since it was read."""
    copies = [each for each in _read(text).tasks if each.key == task.key]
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
    added = [task for task in after.tasks if task.key == wanted.key and task.active]
    others = [task for task in after.tasks if task not in added]
    return (
        [_unplaced(task) for task in added] == [_unplaced(wanted)]
        and added[0].first_line == added[0].last_line
        and list(map(_unplaced, others)) == list(map(_unplaced, before.tasks))
        and after.guidance == before.guidance
    )


def _unplaced(task: Task) -> dict[str, object]:
    return vars(task) | {"first_line": 0, "last_line": 0}


def _read(text: str) -> TaskList:
    return read(text, ANY_MOMENT, ZoneInfo("UTC"))


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _bom(text: str) -> str:
    return BOM if text.startswith(BOM) else ""
