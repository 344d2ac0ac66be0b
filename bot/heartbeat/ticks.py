"""A tick: rules first, then scheduled tasks, then the triage model, batch by batch."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from bot.agent.hooks import Stopped
from bot.agent.work import Work
from bot.dispatch import Dispatcher
from bot.documents.shelf import Shelf
from bot.heartbeat import conditions, routines, rules, sightings, task_list
from bot.heartbeat.batches import next_report
from bot.heartbeat.finding import Finding
from bot.heartbeat.gate import Gate, Pass
from bot.heartbeat.judges import Escalation, Triage
from bot.heartbeat.record import Erased, Record
from bot.heartbeat.report import Report
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.verdict import BadVerdict, Verdict
from bot.models.protocol import ContextOverflow, ModelError
from storage import evidence, heartbeats, history, users
from storage.database import Database, DatabaseOutage, Transaction
from storage.locks import Locks

log = logging.getLogger(__name__)

RULED_AT_A_TIME = 200
RULES_EVERY_SECONDS = 2
GIVE_UP_AFTER = 3


@dataclass(frozen=True)
class Judges:
    triage: Triage | None
    escalation: Escalation


class Ticks:
    def __init__(
        self,
        db: Database,
        locks: Locks,
        shelf: Shelf,
        gate: Gate,
        judges: Judges,
        look_for_news: Callable[[int], Awaitable[None]],
    ) -> None:
        self._db = db
        self._locks = locks
        self._shelf = shelf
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
            await self._db.write(self._gate.count_idle, idle)
        self.queue.start(dict.fromkeys(busy))

    async def trigger(self, user_id: int) -> None:
        """A manual tick, after any that is under way."""
        async with self._locks.hold(f"tick-{user_id}"):
            await self._db.write(request, user_id)
            await self._tick(user_id)

    def _find(self, tx: Transaction) -> dict[int, None]:
        return dict.fromkeys(self._gate.survey(tx)[0])

    async def _tick_if_needed(self, user_id: int, _: None) -> None:
        async with self._locks.hold(f"tick-{user_id}"):
            await self._tick(user_id)

    async def _tick(self, user_id: int) -> None:
        if (await self._db.read(heartbeats.of_user, user_id)).requested:
            await self._look_for_news(user_id)
        opened = await self._db.write(self._open, user_id)
        if opened is None:
            return
        record, allowed = opened
        meanwhile = asyncio.create_task(self._keep_running_rules(record))
        try:
            with suppress(Erased):
                tasks = await self._run_rules(record)
                await self._run_due_tasks(record, tasks)
                if self._triage and allowed.triage_fresh:
                    await self._run_triage(self._triage, record, allowed, tasks)
        finally:
            meanwhile.cancel()
            await asyncio.wait([meanwhile])
        await self._db.write(record.close)
        log.info("tick user=%d decision=%s %s", user_id, record.decision, record.work.tally)

    def _open(self, tx: Transaction, user_id: int) -> tuple[Record, Pass] | None:
        if not self._gate.needs_tick(tx, user_id):
            return None  # Another process got there first.
        user = users.get(tx, user_id)
        allowed = self._gate.admit(heartbeats.of_user(tx, user_id), tx.now)
        if allowed.manual:
            failing = conditions.failing_sources(tx, asked_by=user_id)
            conditions.note(tx, (conditions.SOURCE,), failing)
        record = Record(Work(user), tx.now, history.conversation(tx, user_id).erasures)
        if self._triage is None:  # Whatever is left from when there was a model.
            evidence.drop_ruled(tx, user_id)
            record.triage_worked(tx)
        return record, allowed

    async def _keep_running_rules(self, record: Record) -> None:
        """So that a slow or hung model holds up no rule and no coming event."""
        with suppress(Erased):
            while True:
                await asyncio.sleep(RULES_EVERY_SECONDS)
                with suppress(DatabaseOutage):  # The evidence is still there next time.
                    await self._run_rules(record)

    async def _run_rules(self, record: Record) -> Tasks:
        tasks = await self._db.write(self._announce, record)
        while await self._db.write(self._apply_rules, record, tasks):
            pass
        return tasks

    def _announce(self, tx: Transaction, record: Record) -> Tasks:
        user = record.work.user
        tasks = task_list.current(tx, self._shelf, user)
        if findings := [*rules.health(tx, user, tasks), *rules.coming_events(tx, user, tasks)]:
            record.commit(tx, findings)
        return tasks

    def _apply_rules(self, tx: Transaction, record: Record, tasks: Tasks) -> bool:
        """Says whether there may be more."""
        rows = evidence.ready(tx, record.work.user.id, tx.now, ruled=False, limit=RULED_AT_A_TIME)
        findings: dict[tuple[int, str], Finding] = {}
        for sighting in sightings.load(tx, rows):
            version = sighting.item_id, sighting.text
            if version not in findings and (finding := rules.match(sighting, tasks.active("rule"))):
                findings[version] = finding
        watched = {None, *(task.key for task in tasks.active("watch"))}
        for_the_model = self._triage is not None and len(watched) > 1
        done = [row.id for row in rows if not for_the_model or row.only_task not in watched]
        evidence.mark_ruled(tx, [row.id for row in rows])
        if findings:
            record.commit(tx, list(findings.values()))
        evidence.remove(tx, done)
        return len(rows) == RULED_AT_A_TIME

    async def _run_due_tasks(self, record: Record, tasks: Tasks) -> None:
        for task in tasks.active("scheduled"):
            due_at = tasks.states[task.key].due_at
            if due_at and due_at <= record.tick_at:
                guidance, now = tasks.listed.guidance, self._db.clock()
                said = await self._db.read(routines.said_lately, record.work.user.id, task)
                finding = await self._escalation.carry_out(record.work, task, guidance, now, said)
                await self._db.write(self._finish_task, record, task, finding)

    def _finish_task(
        self, tx: Transaction, record: Record, task: Task, finding: Finding | None
    ) -> None:
        user = record.work.user
        still_wanted = task_list.current(tx, self._shelf, user).states[task.key].active
        task_list.mark_done(tx, user, task)
        if finding and not finding.worked_out and routines.failure_is_known(tx, user.id, task):
            record.task_failed_again(tx)
        else:
            record.commit(tx, [finding] if finding and still_wanted else [])

    async def _run_triage(
        self, triage: Triage, record: Record, allowed: Pass, tasks: Tasks
    ) -> None:
        """Later news is left to the gate, which batches it and limits paid calls."""
        ready_by, worked = self._db.clock(), False
        while True:
            budget = await triage.budget()
            batch = await self._db.write(self._next_batch, record, allowed, budget, ready_by)
            if batch is None:
                return
            report, rows = batch
            try:
                verdict = await triage.judge(record.work, report)
            except (ModelError, BadVerdict, Stopped) as error:
                if isinstance(error, ContextOverflow) and await triage.budget() < budget:
                    continue
                log.warning(
                    "triage.failed user=%d cause=%s", record.work.user.id, type(error).__name__
                )
                await self._db.write(_failed, record, report, rows, error, worked)
                return
            findings = [await self._worked_out(record, one, tasks) for one in verdict.findings]
            await self._db.write(self._settle, record, Verdict(verdict.reason, findings), rows)
            # The model is up, so this is the time to see whether what failed was the item's fault.
            worked, allowed = True, replace(allowed, triage_failed=True)

    def _next_batch(
        self, tx: Transaction, record: Record, allowed: Pass, budget: int, ready_by: datetime
    ) -> tuple[Report, list[int]] | None:
        user = record.work.user
        tasks = task_list.current(tx, self._shelf, user)
        batch = next_report(
            tx, user, tasks, budget, ready_by=ready_by, with_failed=allowed.triage_failed
        )
        if batch is None and not evidence.any_failed(tx, user.id):
            record.triage_worked(tx)  # Nothing is waiting any more, so nothing is failing.
        elif batch and not (allowed.manual or allowed.scheduled):
            heartbeats.of_user(tx, user.id).early_triage_at = tx.now
        return batch

    async def _worked_out(self, record: Record, finding: Finding, tasks: Tasks) -> Finding:
        if finding.type != "escalate_to_agent":
            return finding
        guidance, now = tasks.listed.guidance, self._db.clock()
        return await self._escalation.work_out(record.work, finding, guidance, now)

    def _settle(self, tx: Transaction, record: Record, verdict: Verdict, rows: list[int]) -> None:
        tasks = task_list.current(tx, self._shelf, record.work.user)
        still_wanted = {task.text for task in tasks.active("watch")}
        unspent = {row.id for row in evidence.with_ids(tx, rows)}  # A rule may have been quicker.
        findings = [
            finding
            for finding in verdict.findings
            if finding.task in still_wanted
            and any(sighting.evidence_id in unspent for sighting in finding.sightings)
        ]
        record.commit(tx, findings, rows, verdict.reason)
        record.triage_worked(tx)


def request(tx: Transaction, user_id: int) -> None:
    heartbeats.of_user(tx, user_id).requested = True


def _failed(
    tx: Transaction, record: Record, report: Report, rows: list[int], error: Exception, worked: bool
) -> None:
    first, *others = report.evidence.values()
    if isinstance(error, Stopped):
        record.triage_failed(tx, (), str(error))  # No fault of the evidence.
    elif worked and not others and first.failures >= GIVE_UP_AFTER:
        record.give_up(tx, first, rows)
    else:
        record.triage_failed(tx, rows, str(error))
