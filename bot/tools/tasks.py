"""The tool with which the agent does what the commands about tasks, reminders and alerts do."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field

from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError
from bot.agent.work import Work
from bot.conversation.restating import REQUEST_WORDS, asks_to_remove, restates, telling_words
from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.heartbeat import alerting, feedback, holds, reminding, time_zone
from bot.heartbeat.listing import Listing
from bot.heartbeat.task_changes import NotChanged, TaskEditor
from bot.heartbeat.tasks.forms import is_deadline
from bot.heartbeat.tasks.task import Task
from bot.memory.documents import marks
from bot.memory.documents.receipts import post_receipt
from bot.memory.documents.store import HEARTBEAT, DocumentStore
from bot.schedule.schedule import describe_moment
from bot.schedule.words import parse_moment
from bot.schedule.zones import find_zone
from bot.settings.schema import Models
from bot.text.i18n import _
from bot.text.markdown import escape, shorten
from storage.database import Database
from storage.stores import alerts, heartbeats, reminders, users
from storage.stores.reminders import Reminder
from storage.transaction import Transaction

MOST_LISTED = 100
ASKS_TO = {
    "cancel": re.compile(r"\b(?:stop|remove|delete|drop|cancel|unwatch)\b"),
    "pause": re.compile(r"\bpause\b"),
    "resume": re.compile(r"\b(?:resume|unpause)\b"),
    "change": re.compile(r"\b(?:change|move|reword|rename|reschedule|instead)\b"),
    "snooze": re.compile(r"\bsnooze\b"),
    "missed": re.compile(r"\bshould(?:'ve| have)\b|\bmissed\b"),
    "quiet": re.compile(r"\bquiet\b"),
    "timezone": re.compile(r"time ?zone|\bi(?:['’]m| am) (?:now )?in\b|\b(?:moved to|landed in)\b"),
}


class Manage(Arguments):
    action: Literal[
        "list", "change", "pause", "resume", "cancel", "snooze", "timezone", "quiet", "missed"
    ]
    which: str = Field("", max_length=1000)
    to: str = Field("", max_length=1000)


def manage_tool(db: Database, documents: DocumentStore, models: Models) -> Tool[Manage]:
    def change(tx: Transaction, work: Work, given: Manage) -> str:
        try:
            return _Change(tx, documents, models, work, given).run()
        except (NotChanged, ValueError) as error:
            raise ToolError(str(error)) from None

    async def run(given: Manage, context: ToolContext) -> str:
        return OwnText(await db.write(context.work.user.id, change, context.work, given))

    description = (
        "Cancel or change a reminder or task, or set the time zone. "
        "`which`: its words or id; to snooze, an alert's number "
        "(default: the last). `to`: new words, time, zone or hours. missed: they wanted an "
        "alert on the item with `which` in its sender or title."
    )
    return Tool("manage", description, Manage, run, approval=_approval)


def _approval(given: Manage, context: ToolContext) -> Approval:
    """With outside text in the prompt, a change must be one that the user has just asked for."""
    typed, name = context.work.taint.typed, context.work.user.name
    is_named = bool(telling_words(given.which) - REQUEST_WORDS)
    match given.action:
        case "list":
            was_asked = True
        case "cancel" | "pause" | "resume":
            line = f"{given.which} reminder task"
            was_asked = is_named and asks_to_remove(line, typed, ASKS_TO[given.action])
        case _:
            to = (
                given.to.rpartition("/")[2].replace("_", " ")
                if given.action == "timezone"
                else given.to
            )
            asking = [one for one in typed if ASKS_TO[given.action].search(one.lower())]
            which = given.which if given.action in ("change", "missed") else ""
            was_asked = (is_named or not which) and restates(f"{which}\n{to}", asking, name)
    return Approval.NEVER if was_asked else Approval.WHEN_TAINTED


@dataclass
class _Change:
    tx: Transaction
    documents: DocumentStore
    models: Models
    work: Work
    given: Manage

    def __post_init__(self) -> None:
        self._user = users.get(self.tx, self.work.user.id)
        self._editor = TaskEditor(self.tx, self.documents, self._user)

    def run(self) -> str:
        tx, user, given = self.tx, self._user, self.given
        # Any answer may name a task, which may have been written from outside text.
        self.work.taint.in_prompt |= marks.is_marked(
            tx, user.id, self.documents.read(tx, user, HEARTBEAT)
        )
        match given.action:
            case "list":
                return self._list(self._everything())
            case "snooze":
                until = self._snooze()
                return self._tell(
                    lambda: _("Snoozed until {when}.", when=describe_moment(until, user.zone))
                )
            case "missed":
                return self._missed()
            case "timezone":
                if (zone := find_zone(given.to)) is None:
                    raise NotChanged("that is no known zone. Give one such as Europe/Berlin.")
                time_zone.change(tx, self.documents, user, zone)
                self.work.user.timezone = zone
                return self._tell(
                    lambda: _(
                        "Your time zone is {zone}, where it is {when}.",
                        zone=zone,
                        when=describe_moment(tx.now, user.zone),
                    )
                )
            case "quiet":
                holds.set_quiet_hours(tx, user, given.to)
                hours = holds.quiet_hours(user, heartbeats.of_user(tx, user.id))
                return self._tell(
                    lambda: (
                        _("Alerts wait during {hours}.", hours=hours)
                        if hours
                        else _("Quiet hours are off.")
                    )
                )
        if given.action == "pause" and (given.to or not given.which):
            raise NotChanged(
                'a task is paused until resumed. To hold all alerts, watch "No alerts until …".'
            )
        chosen = self._chosen()
        return self._of_reminder(chosen) if isinstance(chosen, Reminder) else self._of_task(chosen)

    def _everything(self) -> dict[str, Task | Reminder]:
        tasks = self._editor.tasks
        return {
            **{f"r{one.id}": one for one in reminders.coming(self.tx, self._user.id)},
            **{f"t{tasks.id_of(task)}": task for task in tasks.listed.tasks},
            **{f"g{note.key[:4]}": note for note in tasks.listed.notes},
        }

    def _list(self, entries: dict[str, Task | Reminder]) -> str:
        listing = Listing(self.tx, self._user, self._editor.tasks, self.models)
        lines = [
            f"{name} {shorten(one.text, 200)} ↳ "
            + (
                f"reminder, {reminding.when(one, self._user)}"
                if isinstance(one, Reminder)
                else listing.plain(one)
            )
            for name, one in list(entries.items())[:MOST_LISTED]
        ]
        rest = [f"…and {len(entries) - MOST_LISTED} more."] if len(entries) > MOST_LISTED else []
        return "\n".join([*lines, *rest]) or "There are no tasks or reminders."

    def _chosen(self) -> Task | Reminder:
        everything, which = self._everything(), self.given.which.strip()
        if which in everything:
            return everything[which]
        words = telling_words(which) - telling_words("reminder task")
        holding = {
            name: one
            for name, one in everything.items()
            if words and words <= telling_words(one.text)
        }
        same = [one for one in holding.values() if one.text.casefold() == which.casefold()]
        if len(same) != 1 and len(holding) != 1:
            raise NotChanged(
                f"that is not exactly one. Give an id from:\n{self._list(holding or everything)}"
            )
        return (same or [*holding.values()])[0]

    def _of_task(self, task: Task) -> str:
        editor, action = self._editor, self.given.action
        answer = "Done."
        if action == "cancel":
            editor.remove(task)
        elif action == "change":
            if is_deadline(self.given.to) or not self.given.to.strip():
                raise NotChanged(
                    f"give the whole new line, not only its time. It is now: {task.text}"
                )
            changed = editor.replace(task, self.given.to)
            listing = Listing(self.tx, self._user, editor.tasks, self.models)
            answer = f"Changed: {listing.plain(changed, is_new=True)}."
        elif task.kind == "guidance":
            raise NotChanged("guidance can only be changed or cancelled.")
        else:
            editor.set_paused(task, action == "pause")
        if self.work.taint.in_prompt:
            marks.mark(self.tx, self._user.id, editor.change.added)
        if editor.change:
            post_receipt(self.tx, self._user.id, self.work.chat, HEARTBEAT, editor.change)
        return answer

    def _of_reminder(self, reminder: Reminder) -> str:
        tx, user, action = self.tx, self._user, self.given.action
        if action == "cancel":
            with speaking_to(tx, user.id, self.work.chat):
                reminding.cancel_with_undo(tx, user, reminder, self.work.chat)
            return "Cancelled."
        if action == "change":
            reminding.change(tx, user, reminder, self.given.to)
        else:
            reminding.set_paused(tx, user, reminder, action == "pause")
        return self._tell(
            lambda: _(
                "Reminder “{text}”: {when}.",
                text=shorten(reminder.text, 200),
                when=reminding.when(reminder, user),
            )
        )

    def _missed(self) -> str:
        tx, user = self.tx, self._user
        which = self.given.which
        found = (
            feedback.recent_items(tx, user.id, which, 20) if feedback.names_something(which) else []
        )
        if len(passed_over := [one for one in found if not feedback.alerted(tx, one)]) != 1:
            raise NotChanged(
                f"{len(passed_over)} recent items without an alert have those words. Give more "
                "words, or have the user pick one with /heartbeat why."
            )
        [item] = passed_over
        with speaking_to(tx, user.id, self.work.chat):
            why = feedback.why_not(tx, user, self._editor.tasks, item)
            answer = feedback.missed(tx, user, self._editor.tasks, item)
        self._tell(
            lambda: f"{shorten(item.author, 60)} · {shorten(item.title, 80)}\n{why}\n{answer}"
        )
        return "Stored as an example. The user has been shown which item, and why it gave no alert."

    def _snooze(self) -> datetime:
        tx, user, which = self.tx, self._user, self.given.which.strip("#\\ ")
        number = int(which) if which.isdecimal() and len(which) < 10 else None
        if not which:
            number = alerts.last_message(tx, user.id)
        if not (group := alerts.in_message(tx, user.id, number or 0)):
            raise NotChanged("there is no such alert. For a reminder, set a new one.")
        until = parse_moment(self.given.to, tx.now, user.zone) if self.given.to else None
        return alerting.snooze(tx, user, group, until)

    def _tell(self, words: Callable[[], str]) -> str:
        """The user sees each change in their language, and the model is told it in English."""
        with speaking_to(self.tx, self._user.id, self.work.chat):
            post(self.tx, self._user.id, escape(words()), self.work.chat)
        return words()
