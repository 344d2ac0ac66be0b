"""`tidings heartbeat eval`, from the cases to the figures."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bot.agent.work import Work
from bot.heartbeat.task_list import TaskFile
from bot.service.app import App
from bot.service.evaluation import cases, scoring
from bot.service.evaluation.cases import BUNDLED, BadCases, Case
from bot.service.evaluation.metering import RememberingMeter
from bot.service.evaluation.playing import CountingTriage, Outcome, play
from storage.stores.users import User

__all__ = ["BUNDLED", "evaluate"]


async def evaluate(
    app: App, user: User, path: Path | None, replay: int, progress: Callable[[int], None]
) -> dict[str, Any]:
    """Without a path, on the user's own feedback. Raises `BadCases`, `ModelError` or `Stopped`."""
    people = cases.read(path) if path else [await _own_case(app, user)]
    # Answers about the user's own mail are not kept, since /forget would not reach them.
    payer, folder = Work(user), app.settings.home / "evaluations" if path else None
    meter = RememberingMeter(app.meter, payer, folder)
    triage, judged = CountingTriage(meter, *app.triage_models), 0

    def count(items: int) -> None:
        nonlocal judged
        progress(judged := judged + items)

    # One run at a time, so that what a killed one left of the user's mail can be cleared away.
    async with app.locks.hold("evaluation"):
        shutil.rmtree(scratch := app.settings.home / "evaluations" / "scratch", ignore_errors=True)
        scratch.mkdir(parents=True)
        plain = [await play(case, triage, scratch, count) for case in people]
        score: dict[str, Any] = {
            "model": " and ".join(str(one.model.spec) for one in app.triage_models)
        }
        score |= {"invalid_verdicts": triage.invalid_verdicts} | scoring.effort(meter.spent, judged)
        score |= scoring.quality([outcome for outcomes in plain for outcome in outcomes])
        if replay:
            taught = [await play(case, triage, scratch, count, replay) for case in people]
            score["replay"] = _compared(plain, taught, replay)
    return score | {"usd": payer.tally.usd}


async def _own_case(app: App, user: User) -> Case:
    tasks = await TaskFile(app.db, app.documents, user).load()
    case = await app.db.read(cases.from_feedback, user, tasks)
    if not (case.items and case.tasks):
        raise BadCases("That needs a watch, and feedback: press Done or Not useful on some alerts.")
    return case


def _compared(
    plain: Sequence[Sequence[Outcome]], taught: Sequence[Sequence[Outcome]], feedback: int
) -> dict[str, Any]:
    """On the items that came after all of the feedback."""
    pairs = [pair for both in zip(plain, taught, strict=True) for pair in zip(*both, strict=True)]
    later = [(before, after) for before, after in pairs if after.feedback_before >= feedback]
    return {
        "without_feedback": scoring.quality([before for before, _ in later]),
        "with_feedback": scoring.quality([after for _, after in later]),
    }
