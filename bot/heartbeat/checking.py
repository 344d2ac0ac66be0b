"""A tick's step: run the checks that are due, and commit what they find. It calls no model."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from bot.delivery.audience import speaking_to
from bot.delivery.open_alerts import close
from bot.heartbeat import record
from bot.heartbeat.checks import brief, clashes, deadlines, expectations, lead_times, open_loops
from bot.heartbeat.checks.result import Check, Result
from bot.heartbeat.context import TickContext
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import Task
from bot.sources.kinds import yields
from storage.database import Database
from storage.stores import alerts, evidence, sources, task_states
from storage.stores.alerts import Announced
from storage.stores.mails import EMAIL
from storage.stores.sources import Source
from storage.stores.users import User
from storage.transaction import Transaction

POLL_SECONDS = 30
"""How long an alert waits for the sources to be read once more."""

MOST_ALONE = 2
"""More alerts than this from one check come as a digest."""

Poll = Callable[[int], Awaitable[None]]


def _pause_ends(_: Transaction, __: Check) -> Result:
    return Result(None, finished=True)


CHECKS: dict[str, Callable[[Transaction, Check], Result]] = {
    "expectation": expectations.check,
    "lead": lead_times.check,
    "owed": open_loops.check,
    "awaited": open_loops.check,
    "brief": brief.check,
    "pause": _pause_ends,
}


async def run_checks(tick: TickContext, poll: Poll, *, with_news: bool) -> None:
    """`with_news` also has the expectations look at what has come since their last look."""
    db, tasks = tick.db, await tick.task_file.load()
    due = await db.read(_due, tick.user, tasks, with_news)
    has_deadlines = bool(await db.read(deadlines.due, tick.user.id))
    results = [await _result(db, check) for check in due]
    if has_deadlines or await db.read(_rests_on_old_polls, due, results):
        # The answer may have come, or the meeting have moved, since the last poll.
        with suppress(TimeoutError):
            await asyncio.wait_for(poll(tick.user.id), POLL_SECONDS)
        due = await db.read(_due, tick.user, tasks, with_news)
        results = [await _result(db, check) for check in due]
    for check, result in zip(due, results, strict=True):
        await tick.write(_commit, tick, check, result)
    if has_deadlines:
        await tick.write(
            lambda tx: record.commit(tx, tick, deadlines.take_due(tx, tick.user, tasks))
        )


def _due(tx: Transaction, user: User, tasks: Tasks, with_news: bool) -> list[Check]:
    if not (checked := tasks.active(*CHECKS, "clashes")):
        return []
    states, connected = task_states.of_user(tx, user.id), sources.of_user(tx, user.id)
    checks = (
        Check(user, task, state, _relied_on(task, connected), tx.now, tasks)
        for task in sorted(checked, key=lambda task: not task.with_prep)
        if (state := states.get(task.key)) and state.active and not state.finished
    )
    return [
        check
        for check in checks
        if check.is_due(tx.now)
        or check.state.wakes
        or (with_news and check.task.kind == "expectation" and check.state.due_at)
    ]


def _relied_on(task: Task, connected: Sequence[Source]) -> list[Source]:
    if task.kind != "expectation" or not task.rule:
        needs = (EMAIL, "calendar") if task.kind == "brief" else task.needs
        return [one for one in connected if any(yields(one, kind) for kind in needs)]
    if named := [term.value.lower() for term in task.rule.terms() if term.field == "source"]:
        words = {one.id: f"{one.source_kind} {one.source_id}".lower() for one in connected}
        return [one for one in connected if any(name in words[one.id] for name in named)]
    mail = [one for one in connected if yields(one, EMAIL)]
    return mail or [one for one in connected if one.source_kind != "calendar"]


async def _result(db: Database, check: Check) -> Result:
    if check.task.kind == "clashes":  # Repeats that are far off are worked out in another process.
        return await clashes.check(db, check)
    return await db.read(_run, check)


def _run(tx: Transaction, check: Check) -> Result:
    with speaking_to(tx, check.user.id):
        return CHECKS[check.task.kind](tx, check)


def _rests_on_old_polls(tx: Transaction, due: Sequence[Check], results: Sequence[Result]) -> bool:
    """The inbox folder keeps no time of its last scan, and can meet an expectation."""
    return any(
        check.is_due(tx.now)
        and (check.unchecked() or check.task.kind == "expectation")
        and (keys := {matter.key for matter in result.matters})
        and keys - alerts.announced(tx, check.user.id, keys)
        for check, result in zip(due, results, strict=True)
    )


def _commit(tx: Transaction, tick: TickContext, check: Check, result: Result) -> None:
    user_id, read = tick.user.id, check.state
    state = task_states.get(tx, user_id, read.key)
    if not (state and state.active and (state.plan, state.since) == (read.plan, read.since)):
        return  # The user has changed the task meanwhile.
    state.due_at, state.wakes = result.next_at, max(0, state.wakes - read.wakes)
    state.outcome, state.finished = result.outcome, result.finished
    state.since, state.checked_at = result.since or state.since, check.began_at
    if result.finished:
        state.wakes = 0
    may_be_muted = check.task.kind not in ("expectation", "brief")
    matters = {
        matter.key: matter
        for matter in result.matters
        if not (may_be_muted and check.tasks.mutes(matter.finding.description))
    }
    told = alerts.announced(tx, user_id, matters)
    if check.task.kind in ("clashes", "lead"):
        _close_those_that_ended(tx, user_id, state.id, set(matters))
    for key in matters:
        tx.merge(Announced(user_id=user_id, key=key, starts_at=tx.now))
    if new := [matter for key, matter in matters.items() if key not in told]:
        evidence.drop_about(tx, user_id, [one for matter in new for one in matter.explains])
        gathers = len(new) > MOST_ALONE
        record.commit(tx, tick, [replace(matter.finding, gathers=gathers) for matter in new])


def _close_those_that_ended(
    tx: Transaction, user_id: int, task_id: int, standing: set[str]
) -> None:
    """The event has moved or is over. If it moves back, that is news again."""
    ended = [
        one for one in alerts.open_of_task(tx, user_id, task_id) if one.condition not in standing
    ]
    close(tx, ended)
    for alert in ended:
        if told := tx.get(Announced, (user_id, alert.condition)):
            tx.delete(told)
