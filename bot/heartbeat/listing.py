"""Each line of HEARTBEAT.md in plain words: what it does, and what it lacks."""

from collections.abc import Collection
from datetime import timedelta
from zoneinfo import ZoneInfo

from bot.heartbeat import task_list
from bot.heartbeat.checks import expectations
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import NOTICE_MINUTES, Task
from bot.heartbeat.tasks.wording import ABOUT_MY_DAY
from bot.schedule import pause
from bot.schedule.schedule import Once, Schedule, describe_length, describe_moment, load
from bot.schedule.vocabulary import fold
from bot.settings.schema import Models
from bot.sources.mail.threads import knows_sender
from bot.text.markdown import escape, excerpt
from storage.stores.task_states import TaskState
from storage.stores.users import User
from storage.transaction import Transaction

ASKING = "I am asking the model what this means, and will tell you"


class Listing:
    def __init__(self, tx: Transaction, user: User, tasks: Tasks, models: Models) -> None:
        self._tx, self._user, self._tasks, self._models = tx, user, tasks, models
        self._source_kinds = task_list.source_kinds(tx, user)

    def how(self, task: Task) -> str:
        return understood(task, self._user.zone, self._tasks.states.get(task.key))

    def lacking(self, task: Task) -> list[str]:
        return lacking(task, self._models, self._source_kinds)

    def warnings(self, task: Task) -> list[str]:
        found = self._tasks.warnings_about(task)
        state = self._tasks.states.get(task.key)
        if task.kind == "expectation" and task.rule and not (state and state.finished):
            senders = [term.value for term in task.rule.only("from").terms()]
            asked = expectations.asked_mail(self._tx, self._user.id, task.rule)
            if asked and not asked.awaited and isinstance(task.schedule, Once):
                found.append("Your last mail to them has an answer, so this waits for another.")
            unknown = [one for one in senders if not knows_sender(self._tx, self._user.id, one)]
            if "email" in self._source_kinds and unknown and "@" not in unknown[0]:
                found.append(f"No recent mail is from or to “{unknown[0]}”. An address is safer.")
        return found

    def plain(self, task: Task, *, is_new: bool = False) -> str:
        """A new line that the model is about to read says so, and has no warning yet."""
        if is_new and self._tasks.is_unread(task) and self._models.reader:
            return ASKING
        how = self.how(task)
        if missing := self.lacking(task):
            how += f"; needs {' and '.join(missing)}"
        return "\nWarning: ".join([how, *self.warnings(task)])

    def entry(self, task: Task, *, is_new: bool = False) -> str:
        return f"{excerpt(task.text, 300)}\n↳ {escape(self.plain(task, is_new=is_new))}"


def unread_notice(cause: str) -> str:
    promise = "Until it does, they are only watches or guidance: see /tasks. I will keep trying."
    return f"The model has not read some of your tasks. {escape(cause)} {promise}"


def understood(task: Task, zone: ZoneInfo, state: TaskState | None = None) -> str:
    if not task.active:
        return "paused or done"
    if state and state.finished:
        return f"done: {state.outcome}" if state.outcome else "done"
    about = task.rule.describe() if task.rule else ""
    only = f", if it fits: {about}" if about else ""
    length = describe_length(task.length or timedelta())
    match task.kind:
        case "scheduled" | "brief" | "expectation" if task.schedule:
            schedule = load(state.schedule) if state and state.schedule else task.schedule
            return _timed(task, schedule, zone, state)
        case "pause":
            held = (state.pause and pause.load(state.pause)) if state else task.pause
            if not held:
                return "a pause that is not in force"
            return f"a pause: alerts wait {held.describe(zone)}, and then come in one digest"
        case "lead":
            guests = " or has a guest from outside your domain" * task.with_outsiders
            which = f" that {about}{guests}" if about else guests.replace(" or", " that", 1)
            what = "prep note" if task.with_prep else "notice"
            return f"a free {what} {length} before each event{which}"
        case "owed":
            return f"a free reminder of each mail that you have not answered in {length}{only}"
        case "awaited":
            return f"a free notice of each mail of yours with no answer in {length}{only}"
        case "guidance":
            return _guiding(task)
        case "watch" if task.due_dates:
            when = "the day after" if task.due_dates == "after" else "before"
            return f"the triage model judges new and sent items; you hear {when} a due date"
    return {
        "rule": f"a rule, free and instant: {about}",
        "health": "a free check of your sources and tools",
        "events": f"a free notice {NOTICE_MINUTES} minutes before each event",
        "clashes": "a free notice as soon as two events overlap",
    }.get(task.kind, "the triage model judges each new item")


def lacking(task: Task, models: Models, source_kinds: Collection[str]) -> list[str]:
    """What the task needs and does not have."""
    if not task.active:
        return []
    missing = []
    if task.kind == "watch" and models.triage is None:
        missing.append("a triage model")
    if task.kind == "scheduled" and not (models.escalation or ABOUT_MY_DAY.search(fold(task.text))):
        missing.append("a model")
    return missing + [f"a source of {kind} items" for kind in sorted(task.needs - {*source_kinds})]


def _timed(task: Task, schedule: Schedule, zone: ZoneInfo, state: TaskState | None) -> str:
    when, is_once = schedule.describe(zone), isinstance(schedule, Once)
    if state and state.due_at and not is_once:
        when += f", next {describe_moment(state.due_at, zone)}"
    if task.kind == "expectation" and task.rule:
        deadline = f"by {when}" if is_once else f"in time, {when}"
        return (
            f"a free expectation: you hear unless an item ({task.rule.describe()}) comes {deadline}"
        )
    if task.kind == "brief":
        return f"your day's brief, free, {when}"
    return f"scheduled once, {when}" if is_once else f"scheduled {when}; each run calls the model"


def _guiding(note: Task) -> str:
    if note.quiet_hours:
        return f"quiet hours, {note.quiet_hours}, unless /quiet has set others"
    if note.rule:
        words = " ".join("” or “".join(term.value for term in group) for group in note.rule.groups)
        return (
            f"guidance for the models, and filters pass over items about “{words}”, as do notices"
        )
    return "guidance for the models"
