"""A tick's slow work, done beside triage so that no alert waits for another item's escalation."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta

from bot.agent.links import Links
from bot.heartbeat import person, record, task_states
from bot.heartbeat.checks import brief
from bot.heartbeat.context import BackgroundTasks, TickContext
from bot.heartbeat.finding import Finding
from bot.heartbeat.judges import Escalation, reports_failure
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.tasks.wording import ABOUT_MY_DAY, REMINDS
from bot.memory.documents import marks
from bot.memory.documents.store import HEARTBEAT
from bot.schedule.vocabulary import fold
from bot.text.deferred import translated
from bot.text.markdown import escape
from storage.stores import heartbeats, sites, versions
from storage.stores import task_states as stored
from storage.transaction import Transaction

MOST_HIGH_AT_ONCE = 3
"""Parallel calls can overspend a budget, so further high alerts are sent without escalation."""

LONGEST_TICK = timedelta(minutes=10)
"""After this long a tick takes on no more slow work, so that it ends."""

REMEMBERED_FOR = timedelta(hours=24)
FACTS_TOKENS = 1000
TICKS_READ = 500
MESSAGES_SHOWN = 3


class Escalations:
    def __init__(self, tick: TickContext, model: Escalation, background: BackgroundTasks) -> None:
        self.items: set[int] = set()
        """The items being escalated. Their evidence stays meanwhile, so a kill loses nothing."""

        self._tick = tick
        self._model = model
        self._background = background
        self._one_at_a_time = asyncio.Lock()
        self._high = 0

    def start_due_tasks(self, tasks: Tasks) -> None:
        due = [
            task
            for task in tasks.active("scheduled")
            if (due_at := tasks.states[task.key].due_at) and due_at <= self._tick.started_at
        ]
        if due:
            due.sort(key=lambda task: task.priority != "high")
            self._background.start(self._carry_out(due))

    def take(self, findings: Sequence[Finding]) -> list[Finding]:
        """Start escalating the findings that ask for it, and return the others."""
        others = []
        for finding in findings:
            if finding.type == "store_memory":
                others.append(finding)
            # An item belongs to one alert, which spends its evidence.
            elif own := [one for one in finding.news_items if one.item_id not in self.items]:
                if self._has_room_for(finding):
                    self.items |= {one.item_id for one in own}
                    self._high += finding.priority == "high"
                    self._background.start(self._work_out(replace(finding, news_items=own)))
                else:
                    others.append(replace(finding, news_items=own))
        return others

    def _has_room_for(self, finding: Finding) -> bool:
        in_time = self._tick.db.clock() - self._tick.started_at < LONGEST_TICK
        crowded = finding.priority == "high" and self._high >= MOST_HIGH_AT_ONCE
        return finding.type == "escalate_to_agent" and in_time and not crowded

    async def _work_out(self, finding: Finding) -> None:
        tick, high = self._tick, finding.priority == "high"
        async with nullcontext() if high else self._one_at_a_time:
            about = await _about_them(tick)
            finding = await self._model.work_out(tick.work, finding, about, tick.db.clock())
        self._high -= high
        rows = [one.evidence_id for one in finding.news_items]
        await tick.write(record.settle, tick, await tick.task_file.load(), [finding], rows)
        self.items -= {one.item_id for one in finding.news_items}

    async def _carry_out(self, due: Sequence[Task]) -> None:
        tick, db = self._tick, self._tick.db
        for task in due:
            about = await _about_them(tick)
            said, failed_lately = await db.read(_recent_runs, tick.user.id, task)
            links = await db.read(_links, tick.user.id, task)
            tick.work.taint.links, tick.work.taint.typed = links, links.typed
            finding = await self._model.carry_out(tick.work, task, about, db.clock(), said)
            await tick.task_file.load()  # The user may have removed the task meanwhile.
            await tick.write(_finish_task, tick, task, finding, failed_lately)


async def _about_them(tick: TickContext) -> list[str]:
    known = (await tick.db.read(person.of_user, tick.user)).shown(FACTS_TOKENS)
    guidance = (await tick.task_file.load()).listed.guidance
    return [*filter(None, [known]), *(f"Their guidance: {line}" for line in guidance)]


def _links(tx: Transaction, user_id: int, task: Task) -> Links:
    """A URL in the task counts as typed, unless outside text may have had a say in the task."""
    document = versions.latest(tx, user_id, HEARTBEAT)
    written = (document.text if document else "").split("\n")[task.first_line - 1 : task.last_line]
    is_own = not marks.is_marked(tx, user_id, "\n".join(written))
    return Links(typed=[task.text] if is_own else [], allowed_sites=sites.of_user(tx, user_id))


def _recent_runs(tx: Transaction, user_id: int, task: Task) -> tuple[list[str], bool]:
    """What the task said in the last day, newest first, and whether it reported a failure.

    They keep a task that comes round every so often from saying the same thing each time.
    A reminder or a task with a stated time is meant to repeat itself, so its runs do not count.
    """
    if (task.schedule and task.schedule.has_time_of_day) or REMINDS.search(fold(task.text)):
        return [], False
    state = stored.get(tx, user_id, task.key)
    texts = [
        action["description"]
        for tick in heartbeats.recent_ticks(tx, user_id, TICKS_READ, ("escalate",))
        if tx.now - tick.tick_at < REMEMBERED_FOR
        for action in tick.actions
        if action["task"] == task.text or (state and action.get("task_id") == state.id)
    ]
    said = [text for text in texts if not reports_failure(text)]
    return said[:MESSAGES_SHOWN], len(said) < len(texts)


def _finish_task(
    tx: Transaction, tick: TickContext, task: Task, finding: Finding | None, failed_lately: bool
) -> None:
    still_wanted = task_states.mark_done(tx, tick.user, task)
    if finding and (state := stored.get(tx, tick.user.id, task.key)):
        # Of the runs that a pause holds back, only the last is worth reading.
        finding = replace(
            finding, task_id=state.id, stale_at=state.due_at if finding.timely else None
        )
    if finding and not finding.worked_out and ABOUT_MY_DAY.search(fold(task.text)):
        page = brief.today(tx, tick.user)
        finding = replace(finding, worked_out=page.text, quoted=page.item_ids, buttons=page.buttons)
    if finding and not finding.worked_out and failed_lately:
        record.log_decision(tx, tick, "failed", "A scheduled task could not be done.")
        return
    if finding and not finding.worked_out:
        finding = replace(finding, worked_out=escape(translated(finding.description)))
    record.commit(tx, tick, [finding] if finding and still_wanted else [])
