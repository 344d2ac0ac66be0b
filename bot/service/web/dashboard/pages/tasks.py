"""The tasks as they were understood, and HEARTBEAT.md to edit."""

import asyncio
import hashlib
from typing import Any

from starlette.responses import Response

from bot.heartbeat import task_list
from bot.heartbeat.listing import Listing
from bot.heartbeat.task_changes import LONGEST_TASK, NotChanged, TaskEditor
from bot.heartbeat.task_list import TaskFile, Tasks
from bot.heartbeat.tasks.parser import parse
from bot.memory.documents import lines
from bot.memory.documents.store import HEARTBEAT, LARGEST_BYTES
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.visit import Page, Visit
from bot.settings.schema import Models
from storage.stores.users import User
from storage.transaction import Transaction

CLASH = (
    "Not saved: HEARTBEAT.md changed while you were editing. Your text is still below. "
    "Copy in what you want to keep, and save again."
)


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    app, user = visit.app, visit.user
    tasks = await TaskFile(app.db, app.documents, user).load()
    entries = await app.db.read(_entries, user, tasks, app.settings.models)
    file = (await app.documents.sync(app.db, user, HEARTBEAT)).text
    draft = _typed(visit) if refusal and "file" in visit.fields else None
    clashed = refusal is not None and refusal.status == 409
    return visit.page(
        "tasks",
        refusal,
        entries=entries,
        warnings=tasks.warnings(),
        file=file if draft is None else draft,
        # A draft may overwrite only a file that its writer has been shown.
        base=_stamp(file) if draft is None or clashed else visit.text("base"),
        clash=lines.diff(file, draft or "") if clashed else None,
    )


async def add(visit: Visit) -> Response:
    text = " ".join(visit.text("task").split())
    if not 0 < len(text) <= LONGEST_TASK:
        return await show(visit, Refusal(422, f"Write a task of 1 to {LONGEST_TASK:,} characters."))
    try:
        task = await visit.app.db.write(
            visit.user.id, lambda tx: TaskEditor(tx, visit.app.documents, visit.user).add(text)
        )
    except NotChanged as error:
        return await show(visit, Refusal(422, f"Not added. {error}"))
    return await visit.done("/tasks", "Added." if task else "That is on your list already.")


async def save(visit: Visit) -> Response:
    typed = _typed(visit)

    def edit(current: str) -> str:
        if "file" not in visit.fields or len(typed.encode()) > LARGEST_BYTES:
            raise Refusal(422, "Not saved: HEARTBEAT.md must be a text of 1 MB at most.")
        if _stamp(current) != visit.text("base") and current != typed:
            raise Refusal(409, CLASH)
        return typed

    def change(tx: Transaction) -> None:
        visit.app.documents.change(tx, visit.user, HEARTBEAT, edit, "dashboard")
        task_list.current(tx, visit.app.documents, visit.user)

    # This fills the parser's caches, so that the write is short.
    await asyncio.to_thread(parse, typed, visit.app.db.clock(), visit.user.zone)
    try:
        await visit.app.db.write(visit.user.id, change)
    except Refusal as refusal:
        return await show(visit, refusal)
    return await visit.done("/tasks", "Saved. This is how your tasks are understood now.")


def _entries(tx: Transaction, user: User, tasks: Tasks, models: Models) -> list[dict[str, Any]]:
    listing = Listing(tx, user, tasks, models)
    return [
        {"task": task, "understood": listing.how(task), "lacking": listing.lacking(task)}
        for task in tasks.listed.lines
    ]


def _typed(visit: Visit) -> str:
    return visit.fields.get("file", "").replace("\r\n", "\n")


def _stamp(text: str) -> str:
    """A hash of the text. A version's id would not do, since /forget edits versions in place."""
    return hashlib.sha256(text.encode()).hexdigest()


PAGES = (
    Page("GET", "/tasks", show),
    Page("POST", "/tasks/add", add),
    # A form's encoding takes up to three bytes for one, and six for a line break.
    Page("POST", "/tasks/save", save, largest_form=4 * LARGEST_BYTES),
)
