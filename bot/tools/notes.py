"""Tools that change what the assistant keeps for a user: facts, tasks and reminders.

Each change shows the user a receipt with Undo. While outside text is in the prompt, it also needs
their tap, unless it restates what they have just typed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from pydantic import Field

from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError
from bot.agent.work import Work
from bot.conversation.memory_edits import MEMORY_BUDGET
from bot.conversation.restating import FACT_REMOVAL, TASK_REMOVAL, asks_to_remove, restates
from bot.delivery.audience import speaking_in
from bot.delivery.post import post
from bot.delivery.questions import undo
from bot.heartbeat import reminding
from bot.heartbeat.listing import Listing
from bot.heartbeat.task_changes import NotChanged, TaskEditor
from bot.memory.documents import lines, marks
from bot.memory.documents.lines import LineChange
from bot.memory.documents.receipts import post_receipt
from bot.memory.documents.store import HEARTBEAT, MEMORY, DocumentStore
from bot.schedule.words import UnclearTime, parse_when
from bot.settings.schema import Models
from storage.database import Database
from storage.stores import questions
from storage.transaction import Transaction

A = TypeVar("A", bound=Arguments)


class Fact(Arguments):
    fact: str = Field(pattern=r"\w", max_length=1000)


class Watch(Arguments):
    task: str = Field(pattern=r"\w", max_length=1000)
    remove: bool = False


class Remind(Arguments):
    when: str
    text: str = Field(pattern=r"\S", max_length=2000)


def note_tools(db: Database, documents: DocumentStore, models: Models) -> list[Tool[Any]]:
    def tool(
        name: str,
        description: str,
        arguments: type[A],
        change: Callable[[Transaction, DocumentStore, Work, A], str],
        was_asked_for: Callable[[A, Work], bool],
    ) -> Tool[A]:
        async def run(given: A, context: ToolContext) -> str:
            return OwnText(
                await db.write(context.work.user.id, change, documents, context.work, given)
            )

        def approval(given: A, context: ToolContext) -> Approval:
            return Approval.NEVER if was_asked_for(given, context.work) else Approval.WHEN_TAINTED

        return Tool(name, description, arguments, run, approval=approval)

    return [
        tool(
            "remember",
            "Save one lasting fact to MEMORY.md, in the user's words.",
            Fact,
            _remember,
            lambda given, work: _restates(given.fact, work),
        ),
        tool(
            "forget",
            "Remove one line from MEMORY.md.",
            Fact,
            _forget,
            lambda given, work: asks_to_remove(given.fact, work.taint.typed, FACT_REMOVAL),
        ),
        tool(
            "remind",
            "Send the user `text`, in their words, later. Give `when` as they said it but in "
            'English, such as "in 20 min" or "every weekday at 8", and do no arithmetic.',
            Remind,
            _remind,
            lambda given, work: _restates(f"{given.when}\n{given.text}", work),
        ),
        tool(
            "watch",
            "Add or remove a task, in the user's words: 'tell me when X', a job on a schedule or "
            "before events, an expected reply, a pause, or 'stop telling me about X'.",
            Watch,
            partial(_watch, models),
            _watch_was_asked_for,
        ),
    ]


def _restates(change: str, work: Work) -> bool:
    return restates(change, work.taint.typed, work.user.name)


def _watch_was_asked_for(given: Watch, work: Work) -> bool:
    if given.remove:
        return asks_to_remove(given.task, work.taint.typed, TASK_REMOVAL)
    return _restates(given.task, work)


def _record(tx: Transaction, work: Work, name: str, change: LineChange) -> None:
    if work.taint.in_prompt:
        marks.mark(tx, work.user.id, change.added)
    post_receipt(tx, work.user.id, work.chat, name, change)


def _remember(tx: Transaction, documents: DocumentStore, work: Work, given: Fact) -> str:
    change = documents.change(
        tx, work.user, MEMORY, lambda text: lines.with_fact(text, given.fact), "remember"
    )
    if not change:
        return "MEMORY.md has that already."
    _record(tx, work, MEMORY, change)
    over_budget = len(documents.read(tx, work.user, MEMORY)) > MEMORY_BUDGET
    return "Saved. MEMORY.md is over its size budget." if over_budget else "Saved."


def _forget(tx: Transaction, documents: DocumentStore, work: Work, given: Fact) -> str:
    line = _the_one(given.fact, lines.filled(documents.read(tx, work.user, MEMORY)), "line")
    change = documents.change(
        tx, work.user, MEMORY, lambda text: lines.without(text, [line]), "forget"
    )
    _record(tx, work, MEMORY, change)
    return "Removed from MEMORY.md. The user can erase it everywhere else with /forget."


def _watch(
    models: Models, tx: Transaction, documents: DocumentStore, work: Work, given: Watch
) -> str:
    editor = TaskEditor(tx, documents, work.user)
    if given.remove:
        # The answer may list the tasks.
        text = documents.read(tx, work.user, HEARTBEAT)
        work.taint.in_prompt |= marks.is_marked(tx, work.user.id, text)
        tasks = {task.text: task for task in editor.tasks.listed.lines}
        editor.remove(tasks[_the_one(given.task, [*tasks], "task")])
        result = "Removed."
    else:
        try:
            task = editor.add(given.task)
        except NotChanged as error:
            raise ToolError(str(error)) from None
        if task is None:
            return "That is a task already."
        result = f"Added: {Listing(tx, work.user, editor.tasks, models).plain(task, is_new=True)}."
    if editor.change:
        _record(tx, work, HEARTBEAT, editor.change)
    return result


def _remind(tx: Transaction, _documents: DocumentStore, work: Work, given: Remind) -> str:
    try:
        schedule = parse_when(given.when, tx.now, work.user.zone)
    except UnclearTime as error:
        raise ToolError(str(error)) from None
    if work.chat is None:
        raise ToolError("reminders can only be set in a chat.")
    if twin := reminding.twin(tx, work.user, schedule, given.text):
        return f"That is set already, for {reminding.when(twin, work.user)}."
    reminder = reminding.add(tx, work.user, work.chat, schedule, given.text)
    with speaking_in(work.chat, work.user):
        buttons = undo(tx, work.user.id, questions.Kind.UNDO_REMINDER, {"id": reminder.id})
        post(tx, work.user.id, reminding.confirmation(reminder, work.user), work.chat, buttons)
    return f"Set for {reminding.when(reminder, work.user)}."


def _the_one(wanted: str, candidates: list[str], noun: str) -> str:
    same = [text for text in candidates if lines.gist(text) == lines.gist(wanted)]
    holding = [text for text in candidates if lines.gist(wanted) in lines.gist(text)]
    if not same and len(holding) != 1:
        listing = "\n".join(holding or candidates)[:4000]
        raise ToolError(f"that is not exactly one {noun}. Choose from:\n{listing}")
    return (same or holding)[0]
