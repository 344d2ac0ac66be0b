"""Who needs a tick. A few queries answer that for everyone, and no model is involved."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from bot.delivery.dispatcher import back_off
from bot.heartbeat import conditions, rules
from storage.stores import alerts, deadlines, evidence, heartbeats, sources, task_states
from storage.stores.evidence import Backlog
from storage.stores.heartbeats import Heartbeat
from storage.transaction import Transaction

LULL = timedelta(seconds=1.5)
LONGEST_BATCHING = timedelta(seconds=5)
PAID_EARLY_GAP = timedelta(minutes=5)
FLOOD_ITEMS, FLOOD_LEAD = 40, timedelta(minutes=1)
"""This many items, counted from a little before the oldest that waits, are worth a paid call."""

LONGEST_FLOOD_BATCHING = timedelta(seconds=30)
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 30, 240
FRESH_RETRY = timedelta(seconds=15)
QUICK_PAID_RETRIES = 2
FAILING_USD_PER_HOUR = 0.02
CHEAP_FAILURE_USD = FAILING_USD_PER_HOUR * LONGEST_RETRY_SECONDS / 3600
"""A failed call that costs no more than this is retried as soon as a free one."""

LONGEST_PAID_RETRY_HOURS = 6
DOWNTIME = timedelta(minutes=2)
CATCH_UP = timedelta(seconds=30)
"""How long the sources get to report what arrived while we were down."""

Cause = Literal["manual", "scheduled", "early"]


@dataclass(frozen=True)
class Gate:
    interval: timedelta | None
    paid_triage: bool
    has_left: Callable[[Transaction, int], bool]
    reads_lines: bool = False
    """There is a model to ask about the lines that the parser does not understand."""

    def survey(self, tx: Transaction, only: int | None = None) -> tuple[list[int], list[Heartbeat]]:
        """The users who have something to decide, and the heartbeats that are due but idle."""
        if self.interval is None:
            return [heartbeat.user_id for heartbeat in heartbeats.wanted(tx, None, ())], []
        backlogs = defaultdict(list)
        for backlog in evidence.backlogs(tx, only):
            backlogs[backlog.user_id].append(backlog)
        due = {
            *task_states.users_with_due(tx),
            *deadlines.users_with_due(tx),
            *(heartbeats.users_with_tasks_to_read(tx) if self.reads_lines else ()),
            *(c.user_id for c in alerts.standing_conditions(tx) if conditions.is_due(c, tx.now)),
            *(event.user_id for event in rules.unannounced_events(tx)),
        }
        candidates = (
            heartbeats.wanted(tx, tx.now - self.interval, {*backlogs, *due})
            if only is None
            else [heartbeats.of_user(tx, only)]
        )
        busy, idle = [], []
        for heartbeat in candidates:
            cause, user_id = self._cause(heartbeat, tx.now), heartbeat.user_id
            has_work = user_id in due or self._has_news(tx, heartbeat, backlogs[user_id], cause)
            if cause == "manual" or has_work:
                if cause == "manual" or not self.has_left(tx, user_id):
                    busy.append(user_id)
            elif cause == "scheduled":
                idle.append(heartbeat)
        return busy, idle

    def needs_tick(self, tx: Transaction, user_id: int) -> bool:
        return user_id in self.survey(tx, only=user_id)[0]

    def count_idle(self, tx: Transaction, idle: Sequence[Heartbeat]) -> None:
        """Record an idle tick for each: as failed if something of theirs is broken."""
        failing = {source.user_id for source in sources.failing(tx)}
        failing |= {condition.user_id for condition in alerts.standing_conditions(tx)}
        ids = {heartbeat.user_id for heartbeat in idle}
        for heartbeat in idle:
            if self._was_down(heartbeat, tx.now):
                heartbeats.of_user(tx, heartbeat.user_id).catching_up_until = tx.now + CATCH_UP
        heartbeats.count_idle_ticks(tx, ids - failing, "noop")
        heartbeats.count_idle_ticks(tx, ids & failing, "failed")

    def admit(self, heartbeat: Heartbeat, now: datetime) -> Cause:
        """Begin a tick."""
        cause = self._cause(heartbeat, now)
        if self._was_down(heartbeat, now) and cause != "manual":
            heartbeat.catching_up_until = now + CATCH_UP
        if cause != "early":
            heartbeat.scheduled_from = now
        heartbeat.requested = False
        return cause

    def may_triage(self, tx: Transaction, user_id: int, cause: Cause) -> bool:
        backlogs = evidence.backlogs(tx, user_id)
        heartbeat = heartbeats.of_user(tx, user_id)
        # With nothing waiting, a run calls no model, and only puts an end to a past failure.
        return not backlogs or self._triage_is_due(tx, heartbeat, backlogs, cause)

    def next_tick(self, heartbeat: Heartbeat) -> datetime | None:
        return heartbeat.scheduled_from + self.interval if self.interval else None

    def _was_down(self, heartbeat: Heartbeat, now: datetime) -> bool:
        return (next_tick := self.next_tick(heartbeat)) is not None and now - next_tick > DOWNTIME

    def _cause(self, heartbeat: Heartbeat, now: datetime) -> Cause:
        if heartbeat.requested:
            return "manual"
        next_tick = self.next_tick(heartbeat)
        return "scheduled" if next_tick and next_tick <= now else "early"

    def _has_news(
        self, tx: Transaction, heartbeat: Heartbeat, backlogs: Sequence[Backlog], cause: Cause
    ) -> bool:
        return any(
            self._triage_is_due(tx, heartbeat, backlogs, cause)
            if backlog.ruled
            else cause != "early" or _has_gathered([backlog], tx.now, LONGEST_BATCHING)
            for backlog in backlogs
        )

    def _triage_is_due(
        self, tx: Transaction, heartbeat: Heartbeat, backlogs: Sequence[Backlog], cause: Cause
    ) -> bool:
        if cause == "manual":
            return True
        if heartbeat.failures and heartbeat.failed_at:
            waited = tx.now - heartbeat.failed_at
            if waited >= _retry_wait(heartbeat):
                return True
            # New evidence is tried sooner, since an old item may be at fault and not the model.
            untried = any(b.newest >= heartbeat.failed_at - LONGEST_BATCHING for b in backlogs)
            if not untried or waited < FRESH_RETRY:
                return False
        if not self.paid_triage or cause == "scheduled":
            return True
        since = min(backlog.oldest for backlog in backlogs) - FLOOD_LEAD
        if evidence.count_news(tx, heartbeat.user_id, since) >= FLOOD_ITEMS:
            # Ranking all of a flood together keeps its start from using up the budget.
            return _has_gathered(backlogs, tx.now, LONGEST_FLOOD_BATCHING)
        last_early = heartbeat.early_triage_at
        return last_early is None or tx.now - last_early >= PAID_EARLY_GAP


def _has_gathered(backlogs: Sequence[Backlog], now: datetime, longest: timedelta) -> bool:
    in_lull = all(now - backlog.newest >= LULL for backlog in backlogs)
    return in_lull or any(now - backlog.oldest >= longest for backlog in backlogs)


def _retry_wait(heartbeat: Heartbeat) -> timedelta:
    """Under five minutes, unless the failures are paid for and would then cost too much."""
    wait = back_off(heartbeat.failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
    if heartbeat.failures <= QUICK_PAID_RETRIES:
        return wait
    hours = min(heartbeat.failed_usd / FAILING_USD_PER_HOUR, LONGEST_PAID_RETRY_HOURS)
    return max(wait, timedelta(hours=hours))
