"""Each line of HEARTBEAT.md in plain words: what it does, and what it lacks."""

from collections.abc import Collection
from datetime import timedelta
from zoneinfo import ZoneInfo

from bot.heartbeat import task_list
from bot.heartbeat.checks import expectations
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import NOTICE, Task, TaskList
from bot.heartbeat.tasks.wording import ABOUT_MY_DAY
from bot.schedule import pause
from bot.schedule.schedule import Once, Schedule, describe_length, describe_moment, load
from bot.schedule.vocabulary import fold
from bot.settings.schema import Models
from bot.sources.mail.threads import knows_sender
from bot.text.deferred import translated
from bot.text.i18n import N_, _, all_of
from bot.text.markdown import escape, excerpt
from storage.stores import heartbeats
from storage.stores.task_states import TaskState
from storage.stores.users import User
from storage.transaction import Transaction

ASKING = N_("I am asking the model what this means, and will tell you")


SOURCES_NEEDED = {
    "email": N_("a source of email items"),
    "calendar": N_("a source of calendar items"),
    "feed": N_("a source of feed items"),
}


class Listing:
    def __init__(self, tx: Transaction, user: User, tasks: Tasks, models: Models) -> None:
        self._tx, self._user, self._tasks, self._models = tx, user, tasks, models
        self._source_kinds = task_list.source_kinds(tx, user)

    def how(self, task: Task) -> str:
        state = self._tasks.states.get(task.key)
        return in_its_file(task, self._tasks.listed, self._user.zone, state)

    def lacking(self, task: Task) -> list[str]:
        return lacking(task, self._models, self._source_kinds)

    def warnings(self, task: Task) -> list[str]:
        found = self._tasks.warnings_about(task)
        state = self._tasks.states.get(task.key)
        chosen = task.quiet_hours and heartbeats.of_user(self._tx, self._user.id).quiet
        if chosen and chosen != str(task.quiet_hours):
            found.append(_("Not in force: /quiet is set to {hours}.", hours=chosen))
        if task.kind == "expectation" and task.rule and not (state and state.finished):
            senders = [term.value for term in task.rule.only("from").terms()]
            asked = expectations.asked_mail(self._tx, self._user.id, task.rule)
            if asked and not asked.awaited and isinstance(task.schedule, Once):
                found.append("Your last mail to them has an answer, so this waits for another.")
            unknown = [one for one in senders if not knows_sender(self._tx, self._user.id, one)]
            if "email" in self._source_kinds and unknown and "@" not in unknown[0]:
                found.append(
                    _(
                        "No recent mail is from or to “{name}”. An address is safer.",
                        name=unknown[0],
                    )
                )
        return found

    def plain(self, task: Task, *, is_new: bool = False) -> str:
        """A new line that the model is about to read says so, and has no warning yet."""
        if is_new and self._tasks.is_unread(task) and self._models.reader:
            return _(ASKING)
        how = self.how(task)
        if missing := self.lacking(task):
            how = _("{meaning}; needs {missing}", meaning=how, missing=all_of(missing))
        warnings = (_("Warning: {warning}", warning=one) for one in self.warnings(task))
        return "\n".join([how, *warnings])

    def entry(self, task: Task, *, is_new: bool = False) -> str:
        return f"{excerpt(task.text, 300)}\n↳ {escape(self.plain(task, is_new=is_new))}"


def unread_notice(cause: str) -> str:
    return _(
        "The model has not read some of your tasks. {cause} Until it does, they are only watches "
        "or guidance: see /tasks. I will keep trying.",
        cause=escape(translated(cause)),
    )


def in_its_file(
    task: Task, listed: TaskList, zone: ZoneInfo, state: TaskState | None = None
) -> str:
    """As `understood`, with what the file's other lines make of it."""
    meaning = understood(task, zone, state)
    hours = task.quiet_hours if task.active and task.quiet_hours == listed.quiet_hours else None
    if task.kind != "guidance":
        return f"{meaning}; {_guiding(task)}" if hours else meaning
    if task.quiet_hours:
        return meaning if hours else _("guidance for the models")
    if listed.has_filters and not task.rule:
        return _("guidance for the models only: your filters alert whatever it says")
    return meaning


def understood(task: Task, zone: ZoneInfo, state: TaskState | None = None) -> str:
    if not task.active:
        return _("paused or done")
    if state and state.finished:
        return (
            _("done: {outcome}", outcome=translated(state.outcome)) if state.outcome else _("done")
        )
    about = task.rule.describe() if task.rule else ""

    length = describe_length(task.length or timedelta())
    match task.kind:
        case "scheduled" | "brief" | "expectation" if task.schedule:
            schedule = load(state.schedule) if state and state.schedule else task.schedule
            return _timed(task, schedule, zone, state)
        case "pause":
            held = (state.pause and pause.load(state.pause)) if state else task.pause
            if not held:
                return _("a pause that is not in force")
            return _(
                "a pause: alerts wait {when}, and then come in one digest", when=held.describe(zone)
            )
        case "lead":
            events = _events(about, with_outsiders=task.with_outsiders)
            if task.with_prep:
                return _("a free prep note {length} before {events}", length=length, events=events)
            return _("a free notice {length} before {events}", length=length, events=events)
        case "owed":
            meaning = _(
                "a free reminder of each mail that you have not answered in {length}", length=length
            )
            return _only(meaning, about)
        case "awaited":
            meaning = _(
                "a free notice of each mail of yours with no answer in {length}", length=length
            )
            return _only(meaning, about)
        case "guidance":
            return _guiding(task)
        case "watch" if task.due_dates == "after":
            return _(
                "the triage model judges new and sent items; you hear the day after a due date"
            )
        case "watch" if task.due_dates:
            return _("the triage model judges new and sent items; you hear before a due date")
    return {
        "rule": _("a rule, free and instant: {filter}", filter=about),
        "health": _("a free check of your sources and tools"),
        "events": _(
            "a free notice {length} before {events}",
            length=describe_length(NOTICE),
            events=_("each event"),
        ),
        "clashes": _("a free notice as soon as two events overlap"),
    }.get(task.kind, _("the triage model judges each new item"))


def lacking(task: Task, models: Models, source_kinds: Collection[str]) -> list[str]:
    """What the task needs and does not have."""
    if not task.active:
        return []
    missing = []
    if task.kind == "watch" and models.triage is None:
        missing.append(_("a triage model"))
    if task.kind == "scheduled" and not (models.escalation or ABOUT_MY_DAY.search(fold(task.text))):
        missing.append(_("a model"))
    return missing + [_(SOURCES_NEEDED[kind]) for kind in sorted(task.needs - {*source_kinds})]


def _events(about: str, *, with_outsiders: bool) -> str:
    if about and with_outsiders:
        return _("each event that {filter} or has a guest from outside your domain", filter=about)
    if with_outsiders:
        return _("each event that has a guest from outside your domain")
    return _("each event that {filter}", filter=about) if about else _("each event")


def _only(meaning: str, about: str) -> str:
    return _("{meaning}, if it fits: {filter}", meaning=meaning, filter=about) if about else meaning


def _timed(task: Task, schedule: Schedule, zone: ZoneInfo, state: TaskState | None) -> str:
    when, is_once = schedule.describe(zone), isinstance(schedule, Once)
    if state and state.due_at and not is_once:
        when = _("{schedule}, next {when}", schedule=when, when=describe_moment(state.due_at, zone))
    if task.kind == "expectation" and task.rule:
        about = task.rule.describe()
        if is_once:
            return _(
                "a free expectation: you hear unless an item ({filter}) comes by {when}",
                filter=about,
                when=when,
            )
        return _(
            "a free expectation: you hear unless an item ({filter}) comes in time, {when}",
            filter=about,
            when=when,
        )
    if task.kind == "brief":
        return _("your day's brief, free, {when}", when=when)
    return (
        _("scheduled once, {when}", when=when)
        if is_once
        else _("scheduled {when}; each run calls the model", when=when)
    )


def _guiding(note: Task) -> str:
    if note.quiet_hours:
        return _("quiet hours, {hours}, unless /quiet has set others", hours=note.quiet_hours)
    if note.rule:
        words = " ".join(
            _("” or “").join(term.value for term in group) for group in note.rule.groups
        )
        return _(
            "guidance for the models, and filters pass over items about “{words}”, as do notices",
            words=words,
        )
    return _("guidance for the models")
