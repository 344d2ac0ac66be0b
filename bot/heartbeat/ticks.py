"""Running ticks. `Ticks._tick` is the whole of one, from top to bottom."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.agent.work import Work
from bot.delivery.audience import speaking_to
from bot.delivery.dispatcher import Dispatcher
from bot.heartbeat import conditions, record
from bot.heartbeat.checking import run_checks
from bot.heartbeat.context import BackgroundTasks, Erased, TickContext
from bot.heartbeat.escalations import Escalations
from bot.heartbeat.filtering import run_rules
from bot.heartbeat.gate import Cause, Gate
from bot.heartbeat.judges import Escalation, Triage
from bot.heartbeat.task_list import TaskFile
from bot.heartbeat.triaging import Outcome, run_triage
from bot.heartbeat.understanding import Understanding
from bot.memory.documents.store import DocumentStore
from storage.database import Database
from storage.errors import DatabaseOutage
from storage.locks import Locks
from storage.stores import evidence, heartbeats, history, users
from storage.transaction import Transaction

log = logging.getLogger(__name__)

LOOK_AGAIN_SECONDS = 2
"""How often a tick that is waiting for a model looks for news."""


@dataclass(eq=False)
class Ticks:
    db: Database
    locks: Locks
    documents: DocumentStore
    gate: Gate
    triage: Triage | None
    escalation: Escalation
    understanding: Understanding | None
    poll_sources: Callable[[int], Awaitable[None]]

    def __post_init__(self) -> None:
        self.queue = Dispatcher(self.db, evidence.TOPIC, self._find, self._job, gives_way=True)

    async def beat(self) -> None:
        """Start the ticks of those who need one, and count the others' as idle."""
        db, count = self.db, self.gate.count_idle
        busy, idle = await db.read(self.gate.survey)
        self.queue.start(dict.fromkeys(busy))
        if db.shared:  # A global write would make every user wait for the slowest.
            await asyncio.gather(*(db.write(one.user_id, count, [one]) for one in idle))
        elif idle:
            await db.write_global(count, idle)

    async def trigger(self, user_id: int) -> None:
        """Run a manual tick, after any that is under way."""
        with self.db.traffic.giving_way():
            await self._job(user_id, manual=True)

    def _find(self, tx: Transaction) -> dict[int, None]:
        return dict.fromkeys(self.gate.survey(tx)[0])

    async def _job(self, user_id: int, _: None = None, *, manual: bool = False) -> None:
        with await self.db.read(speaking_to, user_id):
            await self._tick(user_id, manual=manual)

    async def _tick(self, user_id: int, *, manual: bool) -> None:
        db, gate, model = self.db, self.gate, self.triage
        async with self.locks.hold(f"tick-{user_id}"):
            if manual:
                await db.write(user_id, request, user_id)
            if (await db.read(heartbeats.of_user, user_id)).requested:
                await self.poll_sources(user_id)
            if not await db.read(gate.needs_tick, user_id):
                return  # Another process got there first.

            task_file = TaskFile(db, self.documents, await db.read(users.get, user_id))
            await task_file.load()
            tick, cause = await db.write(user_id, self._begin, user_id, task_file)

            with suppress(Erased):
                await run_rules(tick, has_triage=model is not None)
                # All else works in the background, so that no alert waits for a slow call.
                async with BackgroundTasks() as background:
                    escalations = Escalations(tick, self.escalation, background)
                    escalations.start_due_tasks(await task_file.load())
                    checks = background.start(run_checks(tick, self.poll_sources, with_news=True))
                    triage = background.start(self._judge(tick, checks, escalations, cause))
                    while await background.still_running_after(LOOK_AGAIN_SECONDS):
                        with suppress(DatabaseOutage):  # The evidence is still there next time.
                            await run_rules(tick, has_triage=model is not None)
                        if checks.done():
                            checks = background.start(self._check_again(tick))
                        if triage.done() and triage.result() == "budget left":
                            again = run_triage(tick, gate, model, escalations, "early")
                            triage = background.start(again)

            decision = await db.write(user_id, record.close, tick)
        log.info("tick user=%d decision=%s %s", user_id, decision, tick.work.tally)

    async def _judge(
        self, tick: TickContext, checks: Awaitable[None], escalations: Escalations, cause: Cause
    ) -> Outcome:
        """Triage comes last: a new line may be no watch, and a check may have told of the news."""
        if self.understanding and await self.understanding.run(tick, at_once=cause == "manual"):
            await run_rules(tick, has_triage=self.triage is not None)
        await checks
        return await run_triage(tick, self.gate, self.triage, escalations, cause)

    async def _check_again(self, tick: TickContext) -> None:
        with suppress(DatabaseOutage):
            await run_checks(tick, self.poll_sources, with_news=False)

    def _begin(
        self, tx: Transaction, user_id: int, task_file: TaskFile
    ) -> tuple[TickContext, Cause]:
        cause = self.gate.admit(heartbeats.of_user(tx, user_id), tx.now)
        if cause == "manual":
            conditions.note_every_failing_source(tx, user_id)
        if self.triage is None:  # It may have been failing when there was a model.
            record.triage_worked(tx, user_id)
        previous = heartbeats.latest_tick(tx, user_id)
        tick = TickContext(
            self.db,
            Work(users.get(tx, user_id)),
            task_file,
            started_at=tx.now,
            erasures=history.conversation(tx, user_id).erasures,
            previous_row_id=previous.id if previous else None,
        )
        return tick, cause


def request(tx: Transaction, user_id: int) -> None:
    heartbeats.of_user(tx, user_id).requested = True
