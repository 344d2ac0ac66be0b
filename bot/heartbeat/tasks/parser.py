"""Reading HEARTBEAT.md: each line as our parser reads it, or as its stored form says."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks.doubts import is_familiar, time_hint
from bot.heartbeat.tasks.forms import Form
from bot.heartbeat.tasks.lines import LIMIT, on_line, split_lines, within_limit
from bot.heartbeat.tasks.meaning import Meaning, key_of
from bot.heartbeat.tasks.sections import read_file
from bot.heartbeat.tasks.task import Question, Task, TaskList
from bot.schedule.pause import Stretch, TooLong
from bot.schedule.vocabulary import fold
from bot.schedule.when import UnclearTime
from bot.text.i18n import N_

Forms = Mapping[str, Form | None]
"""The model's answers, by their questions' keys. None stands for one that was not valid."""

LONGEST_QUESTION = 1000
UNREAD = N_("No model has read it.")
HOW_TO_SAY = N_("Say it as in “every Friday at 16:00, …”, or use /remind, /expect or /pause.")


def parse(text: str, now: datetime, zone: ZoneInfo, forms: Forms | None = None) -> TaskList:
    found = read(text, now, zone, forms)
    kept: dict[str, Task] = {}
    warnings = list(found.warnings)
    for task in found.tasks:
        earlier = kept.get(task.key)
        if earlier is None or (task.active and not earlier.active):
            kept[task.key] = task
        elif task.active:
            warnings.append(
                on_line(task.first_line, N_("this repeats line {count}.", count=earlier.first_line))
            )
    tasks = sorted(kept.values(), key=lambda task: task.first_line)
    warnings += _unused_quiet_hours(found)
    return replace(found, tasks=tuple(tasks), warnings=tuple(warnings))


def read(text: str, now: datetime, zone: ZoneInfo, forms: Forms | None = None) -> TaskList:
    """Like `parse`, but a task that is written twice is listed twice."""
    start = within_limit(text)
    file = read_file(start)
    lines, warnings, questions = [], list(file.warnings), dict[str, Question]()
    for meaning, heading in file.lines:
        task, its_warnings, question = _read_line(meaning, heading, now, zone, forms or {})
        lines.append(task)
        if task.active:
            warnings += [on_line(task.first_line, warning) for warning in its_warnings]
            questions |= {question.key: question} if question else {}
    unread_from = len(split_lines(start)) + 1 if text[len(start) :].strip() else None
    if unread_from:
        warnings.insert(
            0, on_line(unread_from, N_("nothing is read from here on. {cause}", cause=LIMIT))
        )
    notes = [line for line in lines if line.kind == "guidance" and line.active]
    return TaskList(
        tuple(line for line in lines if line.kind != "guidance"),
        tuple(notes),
        tuple(warnings),
        next((line.quiet_hours for line in lines if line.active and line.quiet_hours), None),
        unread_from,
        tuple(questions.values()),
        tuple(question for key, question in questions.items() if key not in (forms or {})),
    )


def _unused_quiet_hours(found: TaskList) -> list[str]:
    """Only the file's first count."""
    cause = N_("An earlier line sets {hours}.", hours=found.quiet_hours)
    return [
        on_line(line.first_line, N_("these quiet hours are not used. {cause}", cause=cause))
        for line in found.lines
        if line.active and line.quiet_hours not in (None, found.quiet_hours)
    ]


def _read_line(
    meaning: Meaning, heading: str, now: datetime, zone: ZoneInfo, forms: Forms
) -> tuple[Task, tuple[str, ...], Question | None]:
    task, warnings = meaning.at(now, zone)
    hint = meaning.hint
    if meaning.form:
        try:
            return *_by_form(meaning.form, meaning.task, now, zone), None
        except UnclearTime as error:
            task = replace(meaning.task, kind="guidance") if meaning.form.kind == "pause" else task
            hint, warnings = (
                meaning.form.when,
                (N_("this is only {what}. {cause}", what=_name(task), cause=error),),
            )
    if not (hint or meaning.is_foreign):
        return task, warnings, None

    question = Question(key_of(task.text, heading), task.key, task.text, heading)
    why = N_("The model could not make it out.") if question.key in forms else UNREAD
    if form := forms.get(question.key):
        try:
            found, remarks = _by_form(form, meaning.task, now, zone)
        except UnclearTime as error:
            why = N_(
                "The model took the time as “{words}”. {cause}",
                words=form.when,
                cause=f"{str(error).rstrip('.')}.",
            )
        else:
            hint = hint or time_hint(form.english)
            if hint and found.kind in ("watch", "guidance") and not found.quiet_hours:
                remarks = (
                    N_(
                        "this is {what}, so nothing is timed by “{words}”.",
                        what=_name(found),
                        words=hint,
                    ),
                )
            return found, remarks, question
    doubt = N_(
        "this may not be English, and the line is only {what}. {cause}", what=_name(task), cause=why
    )
    if hint:
        doubt = N_(
            "“{words}” seems to need a clock, and the line is only {what}. {cause}",
            words=hint,
            what=_name(task),
            cause=why,
        )
    if hint or question.key in forms or not is_familiar(task.text):
        warnings = warnings or (f"{doubt} {HOW_TO_SAY}" if hint else doubt,)
    return task, warnings, question if len(task.text) <= LONGEST_QUESTION else None


def _by_form(form: Form, line: Task, now: datetime, zone: ZoneInfo) -> tuple[Task, tuple[str, ...]]:
    try:
        task = form.applied_to(line, now, zone)
    except TooLong as error:
        # It stays a pause, so that one whose date has gone keeps its state, and is not begun again.
        return replace(line, kind="pause", time_words=fold(form.when)), (
            N_("nothing is paused. {cause}", cause=error),
        )
    if task.schedule and task.schedule.next_after(now, zone) is None:
        return task, (N_("{when} has passed.", when=task.schedule.describe(zone)),)
    if isinstance(task.pause, Stretch) and task.pause.end <= now:
        return task, (N_("this pause has passed."),)
    return task, ()


def _name(task: Task) -> str:
    names = {
        "guidance": N_("guidance"),
        "scheduled": N_("a scheduled task"),
        "events": N_("the usual notice"),
    }
    return names.get(task.kind, N_("a watch on new items"))
