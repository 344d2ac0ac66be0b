"""`tidings heartbeat`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, pass_app, report

if TYPE_CHECKING:
    from bot.heartbeat.tasks.task import Task, TaskList
    from bot.service.app import App
    from storage.stores.users import User

app = typer.Typer(help="See what the heartbeat is doing, or make it tick.", no_args_is_help=True)


@app.command()
@pass_app
async def status(app: "App", user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Show the schedule, the last decision and any problem."""
    await _show_status(app, await find_user(app, user), as_json)


@app.command()
@pass_app
async def trigger(app: "App", user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Check the sources and tick now, and return when that is done."""
    whose = await find_user(app, user)
    await app.ticks.trigger(whose.id)
    await _show_status(app, whose, as_json)


@app.command()
@pass_app
async def actions(
    app: "App",
    user: UserOption = OWNER,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 20,
    as_json: JsonOption = False,
) -> None:
    """List what the heartbeat did, newest first."""
    from bot.heartbeat import status, wording

    whose = await find_user(app, user)
    found = await app.db.read(status.actions, whose.id, limit)
    report(found, wording.action_lines(found, whose.zone), as_json)


@app.command()
@pass_app
async def check(
    app: "App", file: Path, user: UserOption = OWNER, as_json: JsonOption = False
) -> None:
    """Show how a HEARTBEAT.md would be understood. Your own tasks are not changed."""
    from bot.heartbeat import listing, task_list

    whose = await find_user(app, user)
    listed = await _understood(app, whose, _read(file))
    kinds, now = await app.db.read(task_list.source_kinds, whose), app.db.clock()
    tasks, lines = [], []
    for number, task in enumerate(listed.tasks, start=1):
        how = listing.in_its_file(task, listed, whose.zone)
        needs = listing.lacking(task, app.settings.models, kinds)
        schedule = task.schedule.describe(whose.zone) if task.schedule else None
        basics = {"text": task.text, "active": task.active, "schedule": schedule}
        times = {"deadline": _deadline(task, now, whose), "lead_minutes": _lead_minutes(task)}
        tasks.append(basics | {"kind": task.kind, "understood": how, "needs": needs} | times)
        lines += [f"{number}. {task.text}", f"   {'; needs '.join([how, *needs])}"]
    notes = []
    for note in listed.notes:
        how = listing.in_its_file(note, listed, whose.zone)
        notes.append({"text": note.text, "understood": how})
        lines += [f"Guidance: {note.text}", f"   {how}"]
    lines += [f"Warning: {line}" for line in listed.warnings]
    found = {
        "tasks": tasks,
        "guidance": listed.guidance,
        "notes": notes,
        "warnings": listed.warnings,
    }
    report(found, lines or ["It holds no tasks."], as_json)


@app.command("eval")
@pass_app
async def evaluate(
    app: "App",
    cases: Annotated[
        Path | None, typer.Option(help="A file of cases, or a folder of them.")
    ] = None,
    mine: Annotated[bool, typer.Option("--mine", help="Score on the user's own feedback.")] = False,
    replay: Annotated[int, typer.Option(min=0, help="Also see what so much feedback changes.")] = 0,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Score the triage model on model-labelled cases, at the user's expense. It resumes."""
    from bot.agent.hooks import Stopped
    from bot.agent.models.protocol import ModelError
    from bot.service.evaluation import running, scoring
    from bot.service.evaluation.cases import BadCases

    def progress(items: int) -> None:
        print(f"{items} items judged", file=sys.stderr)

    if app.triage is None:
        raise Refusal("There is no triage model: set TIDINGS_TRIAGE_MODEL or TIDINGS_MODEL.")
    if cases and mine:
        raise Refusal("Give --cases or --mine, not both.")
    try:
        whose = await find_user(app, user)
        score = await running.evaluate(
            app, whose, None if mine else cases or running.BUNDLED, replay, progress
        )
    except (BadCases, ModelError, Stopped) as error:
        raise Refusal(error) from None
    report(score, scoring.lines(score), as_json)


async def _understood(app: "App", whose: "User", text: str) -> "TaskList":
    """The model's valid answers are kept, so that the service does not ask again."""
    from bot.agent.hooks import Stopped
    from bot.agent.models.protocol import ModelError
    from bot.agent.work import Work
    from bot.heartbeat import task_list, understanding
    from bot.heartbeat.tasks.parser import parse

    forms, work = dict(await app.db.read(task_list.forms, whose.id)), Work(whose)
    unanswered = parse(text, app.db.clock(), whose.zone, forms).unanswered
    if unanswered and (reader := app.line_reader):
        try:
            for batch in await reader.batches(unanswered):
                forms |= (found := await reader.read(work, batch))
                valid = [question for question in batch if found[question.key]]
                await app.db.write(whose.id, understanding.store, whose.id, valid, found)
        except (ModelError, Stopped) as error:
            print(f"The model did not read every line. {error}", file=sys.stderr)
    return parse(text, app.db.clock(), whose.zone, forms)


def _deadline(task: "Task", now: datetime, whose: "User") -> str | None:
    if task.kind != "expectation" or task.schedule is None:
        return None
    at = task.schedule.next_after(now, whose.zone) or getattr(task.schedule, "at", None)
    return at.astimezone(whose.zone).isoformat(timespec="seconds") if at else None


def _lead_minutes(task: "Task") -> int | None:
    from bot.heartbeat.tasks.task import NOTICE

    lead = {"lead": task.length, "events": NOTICE}.get(task.kind)
    return round(lead.total_seconds() / 60) if lead else None


async def _show_status(app: "App", whose: "User", as_json: bool) -> None:
    from bot.heartbeat import status, wording

    found = await app.db.read(status.status, app.gate, whose.id)
    report(found, wording.status_lines(found, whose.zone), as_json)


def _read(file: Path) -> str:
    from bot.memory.documents.store import read_document
    from bot.text.decode import NotText

    try:
        return read_document(file)
    except OSError as error:
        raise Refusal(f"Cannot read {file}: {error.strerror}.") from None
    except NotText as error:
        raise Refusal(f"Cannot read {file}: {error}.") from None
