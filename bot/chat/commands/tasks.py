"""/watch, /tasks, /expect and /pause, which all edit HEARTBEAT.md."""

import math
from collections.abc import Callable
from functools import wraps

from bot.chat.commands.invocation import Invocation
from bot.heartbeat.holds import Holds
from bot.heartbeat.listing import Listing
from bot.heartbeat.task_changes import NotChanged, TaskEditor
from bot.heartbeat.tasks.forms import read_deadline
from bot.heartbeat.tasks.sentences import split_expectation
from bot.heartbeat.tasks.task import Task
from bot.schedule.pause import Stretch, load, read_pause
from bot.schedule.schedule import Once, describe_moment
from bot.schedule.when import UnclearTime
from bot.text.deferred import translated
from bot.text.i18n import ENGLISH, N_, _, speaking
from bot.text.markdown import escape, excerpt

ENTRIES_ON_A_PAGE = 50
HOW_TO_WATCH = N_(
    "What shall I watch for? For instance:\n"
    '`/watch "invoice"` or `/watch from:ada subject:lease` (free rules)\n'
    "`/watch anything about my flights` (the triage model judges)\n"
    "`/watch every morning at 8, brief me on my day` (scheduled)\n"
    "`/watch 30 minutes before each client meeting, send me a prep note`"
)
HOW_TO_EXPECT = N_(
    "Give a filter and a deadline, as in `/expect from:dana by Thursday` or `/expect "
    "subject:backup by 7am each day`."
)
HOW_TO_PAUSE = N_(
    "Hold all alerts with `/pause until Monday`, `/pause for 2 hours` or `/pause on weekends`."
)
VERBS = {
    "remove": N_("Removed: {text}"),
    "pause": N_("Paused: {text}"),
    "resume": N_("Resumed: {text}"),
}


def editing(handler: Callable[[Invocation, TaskEditor], str]) -> Callable[[Invocation], str]:
    @wraps(handler)
    def run(call: Invocation) -> str:
        try:
            return handler(call, TaskEditor(call.tx, call.services.documents, call.user))
        except (NotChanged, UnclearTime) as error:
            return call.refuse(escape(translated(error)))

    return run


@editing
def watch(call: Invocation, editor: TaskEditor) -> str:
    return add(call, editor, call.argument) if call.argument else _(HOW_TO_WATCH)


@editing
def expect(call: Invocation, editor: TaskEditor) -> str:
    if (form := split_expectation(" ".join(call.argument.split()))) is None:
        return call.refuse(_(HOW_TO_EXPECT))
    return add_expectation(call, editor, form.filter, form.when)


def add_expectation(call: Invocation, editor: TaskEditor, wanted: str, when: str) -> str:
    deadline = read_deadline(when, call.tx.now, call.user.zone)
    if isinstance(deadline, Once):
        if deadline.at <= call.tx.now:
            raise UnclearTime(
                N_("{when} has passed. Give a later time.", when=deadline.describe(call.user.zone))
            )
        when = f"by {editor.written(deadline.at)}"
    editor.remove_finished("expectation")
    return add(call, editor, f"Expect {wanted} {when}")


@editing
def pause(call: Invocation, editor: TaskEditor) -> str:
    tx, zone, words = call.tx, call.user.zone, call.argument
    if not words:
        until = Holds(tx, call.user).paused_until(tx.now)
        if until is None:
            return f"{_('Alerts are not paused.')} {_(HOW_TO_PAUSE)}"
        return _(
            "Alerts wait until {when}. `/pause off` ends that.",
            when=escape(describe_moment(until, zone)),
        )
    states = editor.tasks.states
    if words.lower() in ("off", "stop", "end"):
        coming = [one for one in editor.tasks.active("pause") if not states[one.key].finished]
        ended = [one for one in coming if _is_on(call, states[one.key].pause)] or coming
        editor.remove(*ended)
        removed = "; ".join(excerpt(one.text) for one in ended)
        return (
            _("Removed from your tasks: {tasks}", tasks=removed)
            if ended
            else _("Alerts are not paused.")
        )
    wanted = read_pause(words, tx.now, zone)
    if isinstance(wanted, Stretch):
        if wanted.end <= tx.now:
            raise UnclearTime(
                N_("{when} has passed. Give a later time.", when=describe_moment(wanted.end, zone))
            )
        start = f"from {editor.written(wanted.start)} " if wanted.start > tx.now else ""
        words = f"{start}until {editor.written(wanted.end)}"
        if not start:  # It takes the place of the pause that is on, which may be longer.
            on = [one for one in editor.tasks.active("pause") if isinstance(one.pause, Stretch)]
            editor.remove(*(one for one in on if _is_on(call, states[one.key].pause)))
    else:
        with speaking(ENGLISH):  # It goes into HEARTBEAT.md, and must be read back.
            words = wanted.describe(zone)
    editor.remove_finished("pause")
    added = add(call, editor, f"No alerts {words}")
    return f"{added}\n" + _("Reminders still come. `/pause off` ends it.")


@editing
def tasks(call: Invocation, editor: TaskEditor) -> str:
    numbered = dict(enumerate(editor.tasks.listed.lines, start=1))
    verb, number = call.verb_and_number()
    if verb in VERBS and (task := numbered.get(number or 0)):
        if verb == "remove":
            editor.remove(task)
        else:
            editor.set_paused(task, verb == "pause")
        return _(VERBS[verb], text=excerpt(task.text))
    if call.argument and verb != "page":
        return _("Say `/tasks remove` and a number from /tasks. `pause` and `resume` work too.")
    return _page(call, editor, number or 1)


def add(call: Invocation, editor: TaskEditor, words: str) -> str:
    if (task := editor.add(words)) is None:
        return _("That is on your list already: see /tasks.")
    entry = _listing(call, editor).entry(task, is_new=bool(call.services.gate.interval))
    if not call.services.gate.interval and task.kind not in ("guidance", "pause"):
        entry += "\n" + _("The heartbeat is off, so nothing is checked by itself.")
    if task.kind in ("guidance", "pause") or not task.active:
        return _("Noted: {task}", task=entry)
    return _("Watching: {task}", task=entry)


def _is_on(call: Invocation, stored: str | None) -> bool:
    return bool(stored and load(stored).ends_after(call.tx.now, call.user.zone))


def _page(call: Invocation, editor: TaskEditor, page: int) -> str:
    listed, listing = editor.tasks.listed, _listing(call, editor)
    warnings = [
        _("Warning, in `HEARTBEAT.md`: {warning}", warning=escape(w))
        for w in editor.tasks.warnings_about_no_line()
    ]
    entries: list[Task | str] = [*listed.lines, *warnings]
    if not entries:
        return _("You have no tasks. Add one with /watch.")
    pages = math.ceil(len(entries) / ENTRIES_ON_A_PAGE)
    page = min(page, pages)
    start = (page - 1) * ENTRIES_ON_A_PAGE
    lines = [
        entry if isinstance(entry, str) else f"**{number}.** {_entry(listing, entry)}"
        for number, entry in enumerate(entries[start : start + ENTRIES_ON_A_PAGE], start + 1)
    ]
    closing = _("Add one with /watch, or remove one with `/tasks remove 1`.")
    if page < pages:
        if listed.unread_from and warnings[0] not in lines:
            lines.append(warnings[0])
        more = _(
            "Page {page} of {pages}: `/tasks page {next}` shows more.",
            page=page,
            pages=pages,
            next=page + 1,
        )
        closing = f"{more} {closing}"
    return "\n".join([*lines, "", closing])


def _entry(listing: Listing, task: Task) -> str:
    entry = listing.entry(task)
    return _("Guidance: {task}", task=entry) if task.kind == "guidance" else entry


def _listing(call: Invocation, editor: TaskEditor) -> Listing:
    return Listing(call.tx, call.user, editor.tasks, call.services.settings.models)
