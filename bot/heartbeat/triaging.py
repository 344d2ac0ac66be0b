"""Putting a user's waiting news to the triage model, batch by batch, until all of it is judged.

A failure may be the model's fault or one item's. So after any failure the next batch is a single
item, and each verdict lets the batches grow again. That corners a bad item while its neighbours
are judged, and finds an outage with two small calls.
"""

import logging
import math
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from bot.agent.hooks import Stop, Stopped
from bot.agent.models.protocol import ContextOverflow, ModelError, TimedOut
from bot.heartbeat import backlog, batches, conditions, record
from bot.heartbeat.batches import MOST_ROWS, Batch, Oversize
from bot.heartbeat.context import TickContext
from bot.heartbeat.escalations import Escalations
from bot.heartbeat.finding import Finding
from bot.heartbeat.gate import CHEAP_FAILURE_USD, FLOOD_ITEMS, Cause, Gate
from bot.heartbeat.judges import Triage
from bot.heartbeat.rules import OWN_TASK
from bot.heartbeat.screening import ITEM_TOKENS, MOST_PIECES
from bot.heartbeat.verdict import BadVerdict, Verdict, joined
from bot.text.i18n import N_, _
from bot.text.markdown import plural
from storage.stores import evidence, heartbeats
from storage.stores.evidence import Waiting
from storage.transaction import Transaction

log = logging.getLogger(__name__)

GROWTH = 4
TRIES, TRIES_AFTER_A_VERDICT = 2, 4
"""When this many single items fail in a row, the model is taken to be down."""

FLOODS_SHARE = 0.75
"""A flood's share of each budget. The rest keeps an urgent mail from waiting until the next day."""

SMALLEST_REPORT_TOKENS = 2000
GIVE_UP_AFTER = 3
GIVEN_UP = N_("The triage model keeps failing on this item, so have a look yourself.")
LATER_NEWS_JOINS_FOR = timedelta(minutes=10)
"""News that arrives during a run may go ahead of the backlog, but must not keep the tick going."""

Outcome = Literal["budget left", "budget spent"]
"""Whether the tick's own budget allows another run."""


@dataclass(frozen=True)
class Failure:
    problem: str
    usd: float


async def run_triage(
    tick: TickContext, gate: Gate, model: Triage | None, escalations: Escalations, cause: Cause
) -> Outcome:
    """Judge the news that is waiting, if there is a model and the gate allows a call."""
    if model is None or not await tick.db.read(gate.may_triage, tick.user.id, cause):
        return "budget left"
    return await TriageRun(tick, model, escalations, early=cause == "early").run()


@dataclass(eq=False)
class TriageRun:
    tick: TickContext
    triage: Triage
    escalations: Escalations
    early: bool

    def __post_init__(self) -> None:
        self._began = self.tick.db.clock()
        self._size = MOST_ROWS
        self._tries_left = TRIES
        self._tokens_for_each = math.inf
        self._failed_alone: dict[int, Failure] = {}
        """The items that failed in a batch of their own, by id. They wait for a later run."""
        self._failure: Failure | None = None
        """Why the last call failed, if it did."""
        self._worked = False
        self._spent_before = self.tick.work.tally.usd

    async def run(self) -> Outcome:
        heartbeat = await self.tick.db.read(heartbeats.of_user, self.tick.user.id)
        if heartbeat.failures and heartbeat.failed_usd:  # These failures are paid for.
            self._size = self._tries_left = 1
        try:
            while self._tries_left and (rows := await self._waiting()):
                await self._judge_next(rows)
        except Stopped as stopped:
            await self.tick.write(self._stop, stopped)
            return "budget spent" if stopped.stop.hook == "turn_budget" else "budget left"
        await self.tick.write(self._end)
        return "budget left"

    async def _waiting(self) -> list[Waiting]:
        """Empty if all that is left came after this run began. The gate decides about that."""
        tick = self.tick
        ready_by = min(tick.db.clock(), self._began + LATER_NEWS_JOINS_FOR)
        watches = (await tick.task_file.load()).by_audience("watch")
        set_aside = self.escalations.items | self._failed_alone.keys()
        ranked = await tick.db.read(backlog.likeliest_first, tick.user.id, ready_by)
        rows = [row for row in ranked if row.only_task in watches and row.item_id not in set_aside]
        return rows if any(row.ready_at <= self._began for row in rows) else []

    async def _judge_next(self, rows: list[Waiting]) -> None:
        tick, triage, work = self.tick, self.triage, self.tick.work
        budget = whole_budget = await triage.budget()
        if len(rows) >= FLOOD_ITEMS:
            rows, budget = await self._within_floods_share(rows, budget)
        affordable = await triage.affordable_tokens(work, tick.db.clock())
        # It never grows, or the least likely items, which come last, would get the most.
        self._tokens_for_each = min(
            self._tokens_for_each, backlog.tokens_for_each(rows, affordable)
        )
        size = self._size
        if await triage.is_small():
            size, self._tokens_for_each = 1, MOST_PIECES * ITEM_TOKENS
        rows = [min(rows, key=lambda row: row.failures)] if size == 1 else rows[:size]
        if self.early:
            await tick.write(_note_early_call, tick.user.id)
        tasks = await tick.task_file.load()
        batch = await tick.db.read(
            batches.take, tick.user, tasks, rows, budget, self._tokens_for_each
        )
        if isinstance(batch, Oversize):
            await tick.write(batch.split, tick)
        if not isinstance(batch, Batch):
            return
        spent_before = work.tally.usd
        try:
            verdicts = [await triage.judge(work, report) for report in batch.reports]
        except (ModelError, BadVerdict) as error:
            if not (isinstance(error, ContextOverflow) and await triage.budget() < whole_budget):
                log.warning("triage.failed user=%d cause=%s", work.user.id, type(error).__name__)
                usd = work.tally.usd - spent_before
                if isinstance(error, TimedOut):  # An outage, whose end must be noticed soon.
                    usd = min(usd, CHEAP_FAILURE_USD)
                await self._narrow(batch, Failure(str(error), usd))
        else:
            await self._accept(batch, joined(verdicts))

    async def _within_floods_share(
        self, rows: list[Waiting], budget: int
    ) -> tuple[list[Waiting], int]:
        """The rows to go on with, and the size of their report. Raises `Stopped`."""
        work, now = self.tick.work, self.tick.db.clock()
        spare = await self.triage.affordable_tokens(work, now, share=FLOODS_SHARE)
        if spare > 0:
            return rows, int(min(budget, max(spare, SMALLEST_REPORT_TOKENS)))
        if others := backlog.outside_floods(rows, FLOOD_ITEMS):
            return others, budget
        message = N_("A flood has used up its share of the budget, and the rest is for other news.")
        raise Stopped(Stop("floods_share", FLOODS_SHARE, message))

    async def _accept(self, batch: Batch, verdict: Verdict) -> None:
        self._size = min(MOST_ROWS, self._size * GROWTH)
        self._tries_left, self._failure = TRIES_AFTER_A_VERDICT, None
        # That the screen works says nothing of the model behind it.
        self._worked |= not (verdict.is_screened and await self.triage.second_opinion())
        tasks = await self.tick.task_file.load()
        findings = self.escalations.take(verdict.findings)
        rows = [one.evidence_id for one in batch.rows if one.item_id not in self.escalations.items]
        reason = verdict.reason
        if batch.cut and await self.triage.is_small():
            reason += " " + N_("It read only the start.")
        elif batch.cut:
            items = plural(batch.cut, "item")
            reason += f" The budget is short, so I read only the start of {items}."

        def commit(tx: Transaction) -> None:
            record.settle(tx, self.tick, tasks, findings, rows, reason, verdict.is_screened)
            heartbeats.of_user(tx, self.tick.user.id).failures = 0

        await self.tick.write(commit)

    async def _narrow(self, batch: Batch, failure: Failure) -> None:
        self._size, self._failure = 1, failure
        first, *others = batch.reports[0].evidence.values()
        if others:
            return
        rows = [one.evidence_id for one in batch.rows]
        self._tries_left -= 1
        if self._worked and first.failures >= GIVE_UP_AFTER:
            # The model works, but never on this item. The user is told, so that it is not lost.
            notice = Finding("notify", _(GIVEN_UP), "medium", _(OWN_TASK), [first], by_rule=True)
            await self.tick.write(record.commit, self.tick, [notice], rows)
            self._failure = None if self._tries_left else failure
        else:
            await self.tick.write(evidence.count_failure, rows)
            self._failed_alone[first.item_id] = failure

    def _end(self, tx: Transaction) -> None:
        tick, key = self.tick, conditions.TRIAGE
        if failure := self._failure or next(iter(self._failed_alone.values()), None):
            record.triage_failed(tx, tick, key, failure.problem, self._began, failure.usd)
        else:
            record.triage_worked(tx, tick.user.id)

    def _stop(self, tx: Transaction, stopped: Stopped) -> None:
        tick, user_id = self.tick, self.tick.user.id
        by_this_tick = stopped.stop.hook == "turn_budget"
        if self._failure:
            self._end(tx)
        elif by_this_tick and (self._worked or self._spent_before):
            heartbeats.of_user(tx, user_id).early_triage_at = None  # The next goes on at once.
        else:
            if self._worked:
                conditions.clear(tx, user_id, conditions.TRIAGE)
            wasted = tick.work.tally.usd if by_this_tick else 0
            record.triage_failed(tx, tick, conditions.BUDGET, str(stopped), self._began, wasted)


def _note_early_call(tx: Transaction, user_id: int) -> None:
    heartbeats.of_user(tx, user_id).early_triage_at = tx.now
