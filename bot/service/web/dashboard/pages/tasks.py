"""Each line of HEARTBEAT.md as it was understood, and the file to edit."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from starlette.responses import Response

from bot.heartbeat.listing import Listing
from bot.heartbeat.task_changes import LONGEST_TASK, NotChanged, TaskEditor
from bot.heartbeat.task_list import TaskFile, Tasks
from bot.heartbeat.tasks.editing import add_task
from bot.heartbeat.tasks.lines import split_lines, split_warning, within_limit
from bot.heartbeat.tasks.sections import read_file
from bot.memory.documents.store import HEARTBEAT
from bot.service.web.dashboard.editor import Draft, Editor, stamp
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.visit import Visit
from storage.transaction import Transaction

LINES_SHOWN = 50
PAUSED = "It is paused or done, so it does nothing."
EMPTY = "It asks for nothing, so it does nothing."


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    warnings: list[str]
    understood: str = ""
    lacking: list[str] = field(default_factory=list)
    priority: str | None = None


async def add(visit: Visit) -> Response:
    documents, user, draft = visit.app.documents, visit.user, Draft.posted(visit)
    words = " ".join(visit.text("task").split())

    def write(tx: Transaction) -> tuple[bool, str, str]:
        before = documents.read(tx, user, HEARTBEAT)
        task = TaskEditor(tx, documents, user).add(words)
        return task is not None, before, documents.read(tx, user, HEARTBEAT)

    if not 0 < len(words) <= LONGEST_TASK:
        advice = f"Write a task of 1 to {LONGEST_TASK:,} characters."
        return await EDITOR.show(visit, Refusal(422, advice))
    try:
        is_added, before, after = await visit.app.db.write(user.id, write)
    except NotChanged as error:
        return await EDITOR.show(visit, Refusal(422, f"Not added. {error}"))
    except OSError as error:
        return await EDITOR.show(visit, EDITOR.disk_trouble(error))
    if draft and draft.base == stamp(before):  # So that saving the draft keeps the new task.
        draft = Draft(await asyncio.to_thread(add_task, draft.text, words), stamp(after))
    return await EDITOR.done(
        visit, "Added." if is_added else "That is on your list already.", draft
    )


async def _overview(visit: Visit, text: str) -> dict[str, Any]:
    app = visit.app
    tasks = await TaskFile(app.db, app.documents, visit.user).load()
    lines = await app.db.read(_lines, visit, tasks, text)
    paging = visit.paging(len(lines), size=LINES_SHOWN)
    return {"lines": paging.of(lines), "paging": paging, "unread_from": tasks.listed.unread_from}


def _lines(tx: Transaction, visit: Visit, tasks: Tasks, text: str) -> list[Line]:
    """In the file's order: tasks, guidance, lines with only a warning, and those that are idle."""
    listing = Listing(tx, visit.user, tasks, visit.app.settings.models)
    lines = [
        Line(
            task.first_line,
            task.text,
            listing.warnings(task),
            listing.how(task),
            listing.lacking(task),
            task.priority,
        )
        for task in tasks.listed.lines
    ]
    written = dict(enumerate(split_lines(text), start=1))
    for number, warning in map(split_warning, tasks.warnings_about_no_line()):
        lines.append(Line(number, written.get(number, ""), [warning]))
    shown = {line.number for line in lines}
    for number, is_active in read_file(within_limit(text)).leaves.items():
        if number not in shown:
            lines.append(Line(number, written[number], [EMPTY if is_active else PAUSED]))
    return sorted(lines, key=lambda line: line.number)


EDITOR = Editor(HEARTBEAT, "/tasks", "tasks", _overview)
PAGES = (*EDITOR.pages(), EDITOR.button("add", add))
