"""/watch and /tasks."""

import math

from bot.chat.commands.invocation import Invocation
from bot.heartbeat import task_list
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.wording import lacking, understood
from bot.text.markdown import escape, excerpt

LONGEST_TASK = 1000
ENTRIES_ON_A_PAGE = 50
HOW_TO_WATCH = """\
What shall I watch for? For instance:
`/watch "invoice"` or `/watch from:ada subject:lease` (free rules)
`/watch anything about my flights` (the triage model judges)
`/watch every morning at 8, brief me on my day` (scheduled)"""


def watch(call: Invocation) -> str:
    if not call.argument:
        return HOW_TO_WATCH
    if len(call.argument) > LONGEST_TASK:
        return f"A task can have {LONGEST_TASK:,} characters at most."
    try:
        task, _ = task_list.add(call.tx, call.services.documents, call.user, call.argument)
    except task_list.ListFull as full:
        return escape(str(full))
    if task is None:
        return "That is on your list already: see /tasks."
    tasks = task_list.current(call.tx, call.services.documents, call.user)
    entry = _entry(call, task, tasks, task_list.source_kinds(call.tx, call.user))
    if not call.services.gate.interval:
        entry += "\nThe heartbeat is off, so nothing is checked by itself."
    return f"Watching: {entry}"


def tasks(call: Invocation) -> str:
    current = task_list.current(call.tx, call.services.documents, call.user)
    numbered = dict(enumerate(current.listed.tasks, start=1))
    verb, number = call.verb_and_number()
    if verb == "remove" and number is not None and number in numbered:
        task_list.remove(call.tx, call.services.documents, call.user, numbered[number])
        return f"Removed: {excerpt(numbered[number].text)}"
    if call.argument and verb != "page":
        return "Say `/tasks remove` and a number from /tasks."
    return _page(call, current, number or 1)


def _page(call: Invocation, tasks: task_list.Tasks, page: int) -> str:
    listed = tasks.listed
    warnings = [f"Warning, in `HEARTBEAT.md`: {escape(w)}" for w in tasks.warnings_about_no_task()]
    guidance = [f"Guidance: {excerpt(line)}" for line in listed.guidance]
    entries: list[Task | str] = [*listed.tasks, *guidance, *warnings]
    if not entries:
        return "You have no tasks. Add one with /watch."
    pages = math.ceil(len(entries) / ENTRIES_ON_A_PAGE)
    page = min(page, pages)
    start = (page - 1) * ENTRIES_ON_A_PAGE
    kinds = task_list.source_kinds(call.tx, call.user)
    lines = [
        entry if isinstance(entry, str) else f"**{number}.** {_entry(call, entry, tasks, kinds)}"
        for number, entry in enumerate(entries[start : start + ENTRIES_ON_A_PAGE], start + 1)
    ]
    closing = "Add one with /watch, or remove one with `/tasks remove 1`."
    if page < pages:
        if listed.unread_from and warnings[0] not in lines:
            lines.append(warnings[0])
        closing = f"Page {page} of {pages}: `/tasks page {page + 1}` shows more. {closing}"
    return "\n".join([*lines, "", closing])


def _entry(call: Invocation, task: Task, tasks: task_list.Tasks, source_kinds: set[str]) -> str:
    how = understood(task, call.user.zone, tasks.states.get(task.key))
    if missing := lacking(task, call.services.settings.models, source_kinds):
        how += f"; needs {' and '.join(missing)}"
    warnings = "".join(f"\nWarning: {escape(line)}" for line in tasks.warnings_about(task))
    return f"{excerpt(task.text, 300)}\n↳ {escape(how)}{warnings}"
