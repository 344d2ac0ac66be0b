"""/watch and /tasks."""

from bot.chat.commands.invocation import Invocation
from bot.heartbeat import task_list
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.wording import lacking, understood
from bot.text.markdown import escape, excerpt

LONGEST_TASK = 1000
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
    task, _ = task_list.add(call.tx, call.desk.shelf, call.user, call.argument)
    if task is None:
        return "That is on your list already: see /tasks."
    tasks = task_list.current(call.tx, call.desk.shelf, call.user)
    off = (
        ""
        if call.desk.gate.interval
        else "\nThe heartbeat is off, so nothing is checked by itself."
    )
    return f"Watching: {_entry(call, task, tasks)}{off}"


def tasks(call: Invocation) -> str:
    current = task_list.current(call.tx, call.desk.shelf, call.user)
    numbered = dict(enumerate(current.listed.tasks, start=1))
    if call.argument:
        verb, number = call.verb_and_number()
        if verb != "remove" or number is None or number not in numbered:
            return "Say `/tasks remove` and a number from /tasks."
        task_list.remove(call.tx, call.desk.shelf, call.user, numbered[number])
        return f"Removed: {excerpt(numbered[number].text)}"
    entries = [f"**{number}.** {_entry(call, task, current)}" for number, task in numbered.items()]
    entries += [f"Guidance: {excerpt(line)}" for line in current.listed.guidance]
    entries += [
        f"Warning, in `HEARTBEAT.md`: {escape(w)}" for w in current.warnings_about_no_task()
    ]
    closing = "Add one with /watch, or remove one with `/tasks remove 1`."
    return (
        "\n".join([*entries, "", closing]) if entries else "You have no tasks. Add one with /watch."
    )


def _entry(call: Invocation, task: Task, tasks: task_list.Tasks) -> str:
    how = understood(task, call.user.zone, tasks.states.get(task.key))
    if missing := lacking(
        task, call.desk.settings.models, task_list.source_kinds(call.tx, call.user)
    ):
        how += f"; needs {' and '.join(missing)}"
    warnings = "".join(f"\nWarning: {escape(line)}" for line in tasks.warnings_about(task))
    return f"{excerpt(task.text, 300)}\n↳ {escape(how)}{warnings}"
