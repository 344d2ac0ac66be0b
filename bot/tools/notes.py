"""Tools that change what the assistant keeps for a user: facts, tasks and reminders.

Each change shows the user a receipt with Undo.
"""

from typing import Any

from pydantic import Field

from bot.agent.tool import Approval, Arguments, OwnText, Tool, ToolContext, ToolError
from bot.agent.work import Work
from bot.conversation.memory_edits import MEMORY_BUDGET
from bot.delivery.post import post, undo
from bot.documents import lines
from bot.documents.receipts import post_receipt
from bot.documents.shelf import HEARTBEAT, MEMORY, Shelf
from bot.heartbeat import task_list
from bot.heartbeat.wording import understood
from bot.reminders import book
from bot.schedule.words import UnclearTime, parse_when
from storage import questions
from storage.database import Database, Transaction


class Fact(Arguments):
    fact: str = Field(pattern=r"\w", max_length=1000)


class Watch(Arguments):
    task: str = Field(pattern=r"\w", max_length=1000)
    remove: bool = False


class Remind(Arguments):
    when: str
    text: str = Field(pattern=r"\S", max_length=2000)


def note_tools(db: Database, shelf: Shelf) -> list[Tool[Any]]:
    def tool(name: str, description: str, arguments: type[Arguments], change: Any) -> Tool[Any]:
        async def run(given: Arguments, context: ToolContext) -> str:
            return OwnText(await db.write(change, shelf, context.work, given))

        return Tool(name, description, arguments, run, approval=Approval.AFTER_READING)

    return [
        tool("remember", "Save one lasting fact to MEMORY.md.", Fact, _remember),
        tool("forget", "Remove one line from MEMORY.md.", Fact, _forget),
        tool(
            "remind",
            'Send the user `text` later. Give `when` in their words, such as "in 20 min", '
            '"tomorrow 9am" or "every weekday at 8", and do no arithmetic.',
            Remind,
            _remind,
        ),
        tool(
            "watch",
            "Add or remove a heartbeat task: news to watch for, or a scheduled job such as "
            '"every morning at 8, brief me".',
            Watch,
            _watch,
        ),
    ]


def _remember(tx: Transaction, shelf: Shelf, work: Work, given: Fact) -> str:
    change = shelf.change(
        tx, work.user, MEMORY, lambda text: lines.with_fact(text, given.fact), "remember"
    )
    if not change:
        return "MEMORY.md has that already."
    post_receipt(tx, work.user.id, work.chat, MEMORY, change)
    over_budget = len(shelf.read(tx, work.user, MEMORY)) > MEMORY_BUDGET
    return "Saved. MEMORY.md is over its size budget." if over_budget else "Saved."


def _forget(tx: Transaction, shelf: Shelf, work: Work, given: Fact) -> str:
    line = _the_one(given.fact, lines.filled(shelf.read(tx, work.user, MEMORY)), "line")
    change = shelf.change(tx, work.user, MEMORY, lambda text: lines.without(text, [line]), "forget")
    post_receipt(tx, work.user.id, work.chat, MEMORY, change)
    return "Removed from MEMORY.md. The user can erase it everywhere else with /forget."


def _watch(tx: Transaction, shelf: Shelf, work: Work, given: Watch) -> str:
    if given.remove:
        tasks = {task.text: task for task in task_list.current(tx, shelf, work.user).listed.tasks}
        change = task_list.remove(
            tx, shelf, work.user, tasks[_the_one(given.task, [*tasks], "task")]
        )
        result = "Removed."
    else:
        task, change = task_list.add(tx, shelf, work.user, given.task)
        if task is None:
            return "That is a task already."
        warnings = task_list.current(tx, shelf, work.user).warnings_about(task)
        result = " ".join([f"Added: {understood(task, work.user.zone)}.", *warnings])
    if change:
        post_receipt(tx, work.user.id, work.chat, HEARTBEAT, change)
    return result


def _remind(tx: Transaction, _: Shelf, work: Work, given: Remind) -> str:
    try:
        schedule = parse_when(given.when, tx.now, work.user.zone)
    except UnclearTime as error:
        raise ToolError(str(error)) from None
    if work.chat is None:
        raise ToolError("reminders can only be set in a chat.")
    if twin := book.twin(tx, work.user, schedule, given.text):
        return f"That is set already, for {book.when(twin, work.user)}."
    reminder = book.add(tx, work.user, work.chat, schedule, given.text)
    buttons = undo(tx, work.user.id, questions.Kind.UNDO_REMINDER, {"id": reminder.id})
    post(tx, work.user.id, book.confirmation(reminder, work.user), work.chat, buttons)
    return f"Set for {book.when(reminder, work.user)}."


def _the_one(wanted: str, candidates: list[str], noun: str) -> str:
    same = [text for text in candidates if lines.gist(text) == lines.gist(wanted)]
    holding = [text for text in candidates if lines.gist(wanted) in lines.gist(text)]
    if not same and len(holding) != 1:
        listing = "\n".join(holding or candidates)[:4000]
        raise ToolError(f"that is not exactly one {noun}. Choose from:\n{listing}")
    return (same or holding)[0]
