"""A tick: rules first, then the triage model, with scheduled tasks and escalations beside it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from bot.agent.work import Work
from bot.delivery.dispatcher import Dispatcher
from bot.heartbeat import conditions, task_list
from bot.heartbeat.context import TickContext
from bot.heartbeat.escalations import Escalations
from bot.heartbeat.filtering import run_rules
from bot.heartbeat.gate import Cause, Gate
from bot.heartbeat.judges import Escalation, Triage
from bot.heartbeat.record import Erased, Record
from bot.heartbeat.triaging import TriageRun
from bot.memory.documents.store import DocumentStore
from storage.database import Database
from storage.errors import DatabaseOutage
from storage.locks import Locks
from storage.stores import evidence, heartbeats, history, users
from storage.transaction import Transaction

log = logging.getLogger(__name__)

LOOK_AGAIN_SECONDS = 2
"""How often a tick that is waiting for a model looks for news."""


@dataclass(frozen=True)
class Judges:
    triage: Triage | None
    escalation: Escalation


class Ticks:
    def __init__(
        self,
        db: Database,
        locks: Locks,
        documents: DocumentStore,
        gate: Gate,
        judges: Judges,
        look_for_news: Callable[[int], Awaitable[None]],
    ) -> None:
        self._db = db
        self._locks = locks
        self._documents = documents
        self._gate = gate
        self._triage, self._escalation = judges.triage, judges.escalation
        self._look_for_news = look_for_news
        self.queue = Dispatcher(
            db, evidence.TOPIC, self._find, self._tick_if_needed, gives_way=True
        )

    async def beat(self) -> None:
        """Count the idle users' ticks in one write, and start the others'."""
        busy, idle = await self._db.read(self._gate.survey)
        if idle:
            await self._db.write_global(self._gate.count_idle, idle)
        self.queue.start(dict.fromkeys(busy))

    async def trigger(self, user_id: int) -> None:
        """A manual tick, after any that is under way."""
        async with self._locks.hold(f"tick-{user_id}"):
            with self._db.traffic.giving_way():
                await self._db.write(user_id, request, user_id)
                await self._tick(user_id)

    def _find(self, tx: Transaction) -> dict[int, None]:
        return dict.fromkeys(self._gate.survey(tx)[0])

    async def _tick_if_needed(self, user_id: int, _: None) -> None:
        async with self._locks.hold(f"tick-{user_id}"):
            await self._tick(user_id)

    async def _tick(self, user_id: int) -> None:
        db = self._db
        if (await db.read(heartbeats.of_user, user_id)).requested:
            await self._look_for_news(user_id)
        await task_list.read_ahead(db, self._documents, await db.read(users.get, user_id))
        opened = await db.write(user_id, self._open, user_id)
        if opened is None:
            return
        tick, cause = opened
        with suppress(Erased):
            await run_rules(tick, has_triage=self._triage is not None)
            await self._run_models(tick, cause)
        record = tick.record
        await db.write(user_id, record.close)
        log.info("tick user=%d decision=%s %s", user_id, record.decision, record.work.tally)

    def _open(self, tx: Transaction, user_id: int) -> tuple[TickContext, Cause] | None:
        if not self._gate.needs_tick(tx, user_id):
            return None  # Another process got there first.
        user = users.get(tx, user_id)
        cause = self._gate.admit(heartbeats.of_user(tx, user_id), tx.now)
        if cause == "manual":
            failing = conditions.failing_sources(tx, asked_by=user_id)
            conditions.note(tx, (conditions.SOURCE,), failing)
        record = Record(Work(user), tx.now, history.conversation(tx, user_id).erasures)
        if self._triage is None:  # It may have been failing when there was a model.
            record.triage_worked(tx)
        tasks = task_list.current(tx, self._documents, user)
        return TickContext(self._db, self._documents, record, tasks), cause

    async def _run_models(self, tick: TickContext, cause: Cause) -> None:
        """Rules go on however slow a model is, and so does triage while escalations run."""
        escalations = Escalations(tick, self._escalation)
        rules = asyncio.create_task(self._keep_running_rules(tick))
        try:
            escalations.start_due_tasks()
            has_budget = await self._run_triage(tick, escalations, cause)
            while await escalations.still_running(LOOK_AGAIN_SECONDS):
                has_budget = has_budget and await self._run_triage(tick, escalations, "early")
        finally:
            rules.cancel()
            await escalations.cancel()
            await asyncio.wait([rules])

    async def _keep_running_rules(self, tick: TickContext) -> None:
        with suppress(Erased):
            while True:
                await asyncio.sleep(LOOK_AGAIN_SECONDS)
                with suppress(DatabaseOutage):  # The evidence is still there next time.
                    await run_rules(tick, has_triage=self._triage is not None)

    async def _run_triage(self, tick: TickContext, escalations: Escalations, cause: Cause) -> bool:
        allowed = await self._db.read(self._gate.may_triage, tick.user.id, cause)
        if self._triage and allowed:
            return await TriageRun(tick, self._triage, escalations, early=cause == "early").run()
        return True


def request(tx: Transaction, user_id: int) -> None:
    heartbeats.of_user(tx, user_id).requested = True
