"""Committing what a tick decides: its actions, the evidence that they settle and the outbox."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from bot.agent.work import Work
from bot.heartbeat import conditions, news_items, rules
from bot.heartbeat.alerting import raise_alert, release
from bot.heartbeat.finding import Finding
from bot.heartbeat.news_items import NewsItem
from bot.memory.ingest import remember
from bot.memory.item import Item
from bot.text.markdown import plural
from storage.stores import alerts, evidence, heartbeats, history, sources
from storage.stores.evidence import Evidence
from storage.stores.heartbeats import Tick
from storage.transaction import Transaction

DECISIONS = ("noop", "failed", "act", "escalate")
"""A tick of several batches is known by the last of these that applies."""

MOST_ITEMS_LOGGED = 20
SOONEST_RECHECK, LATEST_RECHECK = timedelta(minutes=1), timedelta(days=90)


class Erased(Exception):
    """The user had something forgotten during the tick, so what it read must be read again."""


@dataclass
class Record:
    work: Work
    tick_at: datetime
    erasures: int
    decision: str = "noop"
    tick_id: int | None = None

    def commit(
        self,
        tx: Transaction,
        findings: Sequence[Finding],
        settled: Sequence[int] = (),
        reason: str = "",
    ) -> None:
        for finding in findings:
            self.act(tx, finding)
        read = [row.item_id for row in evidence.with_ids(tx, settled)]
        evidence.remove(tx, settled)
        release(tx, self.work.user)
        self.log(tx, findings, read, reason)

    def act(self, tx: Transaction, finding: Finding) -> None:
        """To be followed by `log`, in the same write."""
        user = self.work.user
        if finding.type == "store_memory":
            _store(tx, user.id, finding)
            return
        raise_alert(tx, user, finding, self.tick_at)
        for news_item in finding.news_items:
            news_items.spend(tx, user.id, news_item)

    def log(
        self,
        tx: Transaction,
        findings: Sequence[Finding],
        read: Sequence[int] = (),
        reason: str = "",
    ) -> None:
        self.check_nothing_erased(tx)
        escalated = any(finding.type == "escalate_to_agent" for finding in findings)
        tick = self._row(tx, "escalate" if escalated else "act" if findings else "noop", reason)
        tick.actions = [*tick.actions, *(finding.as_action() for finding in findings)]
        cited = [news_item.item_id for finding in findings for news_item in finding.news_items]
        tick.cited = _some([*tick.cited, *cited])
        tick.passed_over = _some([i for i in (*tick.passed_over, *read) if i not in cited])

    def check_nothing_erased(self, tx: Transaction) -> None:
        if history.conversation(tx, self.work.user.id).erasures != self.erasures:
            raise Erased

    def triage_worked(self, tx: Transaction) -> None:
        """On everything that was waiting."""
        user_id = self.work.user.id
        heartbeats.of_user(tx, user_id).failures = 0
        for key in (conditions.TRIAGE, conditions.BUDGET):
            conditions.clear(tx, user_id, key)

    def triage_failed(
        self, tx: Transaction, key: str, cause: str, began: datetime, usd: float = 0
    ) -> None:
        """The evidence stays, to be tried again."""
        user = self.work.user
        heartbeat = heartbeats.of_user(tx, user.id)
        heartbeat.failures += 1
        heartbeat.failed_at, heartbeat.failed_usd = began, usd
        unread = plural(evidence.unread_items(tx, user.id), "item")
        problem = f"{cause.replace('`', '')} That leaves {unread} unread."  # It is shown as text.
        condition = conditions.stand(tx, user.id, key, key, problem)
        if conditions.is_due(condition, tx.now):
            raise_alert(tx, user, rules.own_trouble(tx, condition), self.tick_at)
            release(tx, user)
        self._row(tx, "failed", cause)

    def task_failed_again(self, tx: Transaction) -> None:
        self._row(tx, "failed", "A scheduled task could not be done.")

    def give_up(self, tx: Transaction, news_item: NewsItem, settled: Sequence[int]) -> None:
        """The model works, but never on this item. The user is told, so that it is not lost."""
        text = "The triage model keeps failing on this item, so have a look yourself."
        notice = Finding("notify", text, "medium", rules.OWN_TASK, [news_item], by_rule=True)
        self.commit(tx, [notice], settled)

    def close(self, tx: Transaction) -> None:
        heartbeat = heartbeats.of_user(tx, self.work.user.id)
        unchecked = any(s.problem for s in sources.of_user(tx, heartbeat.user_id))
        unchecked |= any(c.problem for c in alerts.conditions(tx, heartbeat.user_id))
        heartbeat.last_tick_at = self.tick_at
        heartbeat.last_decision = (
            "failed" if unchecked and self.decision == "noop" else self.decision
        )
        heartbeat.total_ticks += 1
        heartbeat.total_escalations += self.decision == "escalate"

    def _row(self, tx: Transaction, decision: str, reason: str) -> Tick:
        user_id = self.work.user.id
        # If the write that made the row was rolled back, its id may be someone else's by now.
        tick = heartbeats.get_tick(tx, user_id, self.tick_id) if self.tick_id else None
        tick = tick or tx.insert(Tick(user_id=user_id, tick_at=self.tick_at))
        self.tick_id = tick.id
        tick.decision = self.decision = max(self.decision, decision, key=DECISIONS.index)
        if reason not in tick.reason:
            tick.reason = f"{tick.reason} {reason}".strip()
        tick.usd = self.work.tally.usd
        return tick


def _some(item_ids: Sequence[int]) -> list[int]:
    return list(dict.fromkeys(item_ids))[:MOST_ITEMS_LOGGED]


def _store(tx: Transaction, user_id: int, finding: Finding) -> None:
    """Into the memory tree, where it counts as outside text. A tick never writes MEMORY.md."""
    ref = hashlib.sha256(finding.description.encode()).hexdigest()[:16]
    remember(tx, user_id, Item(ref, "heartbeat", "notes", finding.description))
    if finding.recheck_at is None:
        return
    ready_at = min(max(finding.recheck_at, tx.now + SOONEST_RECHECK), tx.now + LATEST_RECHECK)
    # A recheck cannot ask for another, or one item could keep the model busy for ever.
    for row in evidence.with_ids(tx, [s.evidence_id for s in finding.news_items if not s.recheck]):
        evidence.drop_rechecks(tx, user_id, row.item_id)
        same = row.model_dump(include={"user_id", "item_id", "text", "baseline", "created_at"})
        tx.add(Evidence(**same, ready_at=ready_at, ruled=True, recheck=finding.description))
