"""Joining two versions of a document, so that all of both is kept and nothing comes twice."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks.editing import remove_task
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.task import TaskList
from bot.memory.documents.lines import gist

# A fenced block, a table, or a line with those that are indented under it.
BLOCK = re.compile(
    r"(?:(`{3,}|~{3,}).*\n(?:.*\n)*?\1.*\n|(?:\|.*\n)+|.*\n(?:[ \t]+\S.*\n)*)(?:[ \t]*\n)*"
)
HEADING = re.compile(r"#{1,6} ")
ANY_MOMENT = datetime(2001, 1, 1, tzinfo=UTC)


def with_new_lines(ours: str, theirs: str) -> str:
    """A line is known only under the same heading: "- vegan" says one thing of each person."""
    if not ours.strip():
        return theirs
    text, theirs = _fences_closed(ours), _fences_closed(theirs)
    known = {(gist(heading), gist(block)) for heading, block in _blocks(text)}
    last_heading = next((heading for heading, _ in reversed(_blocks(text))), "")
    added = ""
    for heading, block in _blocks(theirs):
        places = {gist(heading)} if heading else {"", "# imported"}
        if not block.strip() or any((place, gist(block)) in known for place in places):
            continue
        if gist(heading) != gist(last_heading) and block != heading:
            added += heading or "# Imported\n\n"
        added, last_heading = added + block, heading
    gap = "\n" if text.rstrip().rpartition("\n")[2][:2] == added[:2] == "- " else "\n\n"
    return f"{text.rstrip()}{gap}{added.rstrip()}\n" if added else ours


def with_new_tasks(ours: str, theirs: str) -> str | None:
    """None if the two cannot share a file without one changing what the other means."""
    have, incoming = _parsed(ours), _parsed(theirs)
    known, fresh = {task.key for task in have.tasks}, theirs
    for task in incoming.tasks:
        if task.key in known:
            fresh = remove_task(fresh, task)
    wanted = {task.key: task.active for task in (*incoming.tasks, *have.tasks)}
    guidance = {*have.guidance, *incoming.guidance}
    # A heading reaches down over what follows it, so the parser judges each way of joining them.
    candidates = [ours]
    for first, second in ((ours, fresh), (fresh, ours), (ours, theirs), (theirs, ours)):
        candidates += [
            f"{first.rstrip()}{gap}{second.strip()}\n"
            for gap in ("\n\n", "\n\n# Tasks\n\n", "\n\n# Heartbeat\n\n")
        ]
    for candidate in candidates:
        found = _parsed(candidate)
        tasks = {task.key: task.active for task in found.tasks}
        if tasks == wanted and guidance <= set(found.guidance):
            return candidate
    return None


def _fences_closed(text: str) -> str:
    """An open one would turn all that is added after it into code."""
    for _, block in _blocks(text):
        fence = re.match(r"`{3,}|~{3,}", block)
        if fence and f"\n{fence[0]}" not in block:
            return f"{text.rstrip()}\n{fence[0]}\n"
    return text


def _blocks(text: str) -> list[tuple[str, str]]:
    """Each with the heading that it stands under."""
    heading, found = "", []
    for match in BLOCK.finditer(text.rstrip() + "\n"):
        heading = match[0] if HEADING.match(match[0]) else heading
        found.append((heading, match[0]))
    return found


def _parsed(text: str) -> TaskList:
    return parse(text, ANY_MOMENT, ZoneInfo("UTC"))
