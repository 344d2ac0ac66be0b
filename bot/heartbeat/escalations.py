"""A tick's slow work, done beside triage so that no alert waits for another item's escalation."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from typing import Any

from bot.heartbeat import routines, task_list
from bot.heartbeat.context import TickContext
from bot.heartbeat.finding import Finding
from bot.heartbeat.judges import Escalation
from bot.heartbeat.tasks.task import Task
from storage.stores import evidence
from storage.transaction import Transaction

MOST_HIGH_AT_ONCE = 3
"""Calls that run together can pass a budget together. A further high alert goes plain, at once."""

LONGEST_TICK = timedelta(minutes=10)
"""After this long a tick takes on no more slow work, so that it ends."""


class Escalations:
    def __init__(self, tick: TickContext, escalation: Escalation) -> None:
        self.items: set[int] = set()
        """Those being worked out. Their evidence stays until then, so a kill loses nothing."""

        self._tick = tick
        self._escalation = escalation
        self._jobs: set[asyncio.Task[None]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._high = 0

    def start_due_tasks(self) -> None:
        tasks, now = self._tick.tasks, self._tick.record.tick_at
        due = [
            task
            for task in tasks.active("scheduled")
            if (due_at := tasks.states[task.key].due_at) and due_at <= now
        ]
        if due:
            self._start(self._carry_out(sorted(due, key=lambda task: task.priority != "high")))

    def take(self, findings: Sequence[Finding]) -> list[Finding]:
        """Start on those that are to be worked out, and give back the others."""
        others = []
        for finding in findings:
            if finding.type == "store_memory":
                others.append(finding)
            # An item belongs to one alert, which spends its evidence.
            elif own := [one for one in finding.news_items if one.item_id not in self.items]:
                if self._has_room_for(finding):
                    self.items |= {one.item_id for one in own}
                    self._high += finding.priority == "high"
                    self._start(self._work_out(replace(finding, news_items=own)))
                else:
                    others.append(replace(finding, news_items=own))
        return others

    async def still_running(self, seconds: float) -> bool:
        """Waits this long at most, and raises what a job has raised."""
        if self._jobs:
            done, _ = await asyncio.wait(self._jobs, timeout=seconds)
            for job in done:
                job.result()
            self._jobs -= done
        return bool(self._jobs)

    async def cancel(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)

    def _has_room_for(self, finding: Finding) -> bool:
        in_time = self._tick.db.clock() - self._tick.record.tick_at < LONGEST_TICK
        crowded = finding.priority == "high" and self._high >= MOST_HIGH_AT_ONCE
        return finding.type == "escalate_to_agent" and in_time and not crowded

    def _start(self, job: Coroutine[Any, Any, None]) -> None:
        self._jobs.add(asyncio.create_task(job))

    async def _work_out(self, finding: Finding) -> None:
        tick, high = self._tick, finding.priority == "high"
        async with nullcontext() if high else self._one_at_a_time:
            guidance, now = tick.tasks.listed.guidance, tick.db.clock()
            finding = await self._escalation.work_out(tick.record.work, finding, guidance, now)
        self._high -= high
        rows = [one.evidence_id for one in finding.news_items]
        await tick.db.write(tick.user.id, settle, tick, [finding], rows)
        self.items -= {one.item_id for one in finding.news_items}

    async def _carry_out(self, due: Sequence[Task]) -> None:
        tick = self._tick
        for task in due:
            guidance, now = tick.tasks.listed.guidance, tick.db.clock()
            said = await tick.db.read(routines.said_lately, tick.user.id, task)
            finding = await self._escalation.carry_out(tick.record.work, task, guidance, now, said)
            await tick.db.write(tick.user.id, _finish_task, tick, task, finding)


def settle(
    tx: Transaction,
    tick: TickContext,
    findings: Sequence[Finding],
    rows: Sequence[int],
    reason: str = "",
) -> None:
    """Commit what a model found, unless its task has gone meanwhile or a rule was quicker."""
    watches = {task.text for task in tick.tasks_now(tx).active("watch")}
    wanted = [
        finding
        for finding in findings
        if finding.task in watches
        and evidence.still_there(tx, [one.evidence_id for one in finding.news_items])
    ]
    tick.record.commit(tx, wanted, rows, reason)


def _finish_task(tx: Transaction, tick: TickContext, task: Task, finding: Finding | None) -> None:
    tick.tasks_now(tx)
    still_wanted = task_list.mark_done(tx, tick.user, task)
    if finding and not finding.worked_out and routines.failure_is_known(tx, tick.user.id, task):
        tick.record.task_failed_again(tx)
    else:
        tick.record.commit(tx, [finding] if finding and still_wanted else [])
