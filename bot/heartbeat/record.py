"""Committing what a tick decides: its actions, the evidence that they settle and the outbox."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.heartbeat import conditions, news_items, rules
from bot.heartbeat.alerting import raise_alert, release
from bot.heartbeat.checks import deadlines
from bot.heartbeat.context import TickContext
from bot.heartbeat.finding import Finding
from bot.heartbeat.task_list import Tasks
from bot.memory.ingest import remember
from bot.memory.item import Item
from bot.text.i18n import N_ngettext
from storage.stores import alerts, evidence, heartbeats, judgments, sources, task_states
from storage.stores.evidence import Evidence
from storage.stores.heartbeats import Tick
from storage.transaction import Transaction

DECISIONS = ("noop", "failed", "act", "escalate")
"""A tick that decides several things is logged with the last of these that applies."""

MOST_ITEMS_LOGGED = 20
LONGEST_REASONS = 4000
SOONEST_RECHECK, LATEST_RECHECK = timedelta(minutes=1), timedelta(days=90)


def settle(
    tx: Transaction,
    tick: TickContext,
    tasks: Tasks,
    findings: Sequence[Finding],
    rows: Sequence[int],
    reason: str = "",
    is_screened: bool = False,
) -> None:
    """Commit what a model found, unless its task has gone meanwhile or a rule was quicker."""
    watches = {task.text: task for task in tasks.active("watch")}
    wanted = []
    for finding in findings:
        task = watches.get(finding.task)
        state = task and task_states.get(tx, tick.user.id, task.key)
        ids = [one.evidence_id for one in finding.news_items]
        if task and state and state.active and evidence.still_there(tx, ids):
            finding = replace(finding, task_id=state.id)
            again_at = deadlines.keep(tx, tick.user, task, state.id, finding)
            wanted.append(deadlines.with_promise(finding, again_at, tick.user.zone))
    read = [row.item_id for row in evidence.with_ids(tx, rows)]
    commit(tx, tick, wanted, rows, reason)
    own = _own_row(tx, tick)
    for judged in judgments.of_items(tx, tick.user.id, read):
        judged.tick_id, judged.reason = own.id if own else None, reason if is_screened else ""


def commit(
    tx: Transaction,
    tick: TickContext,
    findings: Sequence[Finding],
    settled: Sequence[int] = (),
    reason: str = "",
) -> None:
    """Act on the findings, remove the `settled` evidence, send what is due, and log it all."""
    for finding in findings:
        act(tx, tick, finding)
    read = [row.item_id for row in evidence.with_ids(tx, settled)]
    evidence.remove(tx, settled)
    release(tx, tick.user)
    log(tx, tick, findings, read, reason)


def act(tx: Transaction, tick: TickContext, finding: Finding) -> None:
    """The caller must also call `log`, in the same write."""
    if finding.type == "store_memory":
        _store(tx, tick.user.id, finding)
        return
    raise_alert(tx, tick.user, finding, tick.started_at)
    for news_item in finding.news_items:
        news_items.spend(tx, tick.user.id, news_item)


def log(
    tx: Transaction,
    tick: TickContext,
    findings: Sequence[Finding],
    read: Sequence[int] = (),
    reason: str = "",
) -> None:
    tick.check_nothing_erased(tx)
    escalated = any(finding.type == "escalate_to_agent" for finding in findings)
    row = log_decision(tx, tick, "escalate" if escalated else "act" if findings else "noop", reason)
    row.actions = [*row.actions, *(finding.as_action() for finding in findings)]
    cited = [news_item.item_id for finding in findings for news_item in finding.news_items]
    row.cited = _some([*row.cited, *cited])
    row.passed_over = _some([i for i in (*row.passed_over, *read) if i not in cited])


def log_decision(tx: Transaction, tick: TickContext, decision: str, reason: str) -> Tick:
    row = _own_row(tx, tick) or tx.insert(Tick(user_id=tick.user.id, tick_at=tick.started_at))
    row.decision = max(row.decision, decision, key=DECISIONS.index)
    if reason not in row.reason and len(row.reason) < LONGEST_REASONS:
        row.reason = f"{row.reason} {reason}".strip()
    row.usd = tick.work.tally.usd
    return row


def triage_worked(tx: Transaction, user_id: int) -> None:
    """Triage has judged everything that was waiting, so any past failure is over."""
    heartbeats.of_user(tx, user_id).failures = 0
    for key in (conditions.TRIAGE, conditions.BUDGET):
        conditions.clear(tx, user_id, key)


def triage_failed(
    tx: Transaction, tick: TickContext, key: str, cause: str, began: datetime, usd: float
) -> None:
    """The evidence stays, to be tried again."""
    user = tick.user
    heartbeat = heartbeats.of_user(tx, user.id)
    heartbeat.failures += 1
    heartbeat.failed_at, heartbeat.failed_usd = began, usd
    count = evidence.unread_items(tx, user.id)
    unread = N_ngettext(
        "That leaves {count} item unread.", "That leaves {count} items unread.", count
    )
    problem = f"{cause.replace('`', '')} {unread}"  # It is shown as text.
    condition = conditions.stand(tx, user.id, key, key, problem)
    if conditions.is_due(condition, tx.now):
        raise_alert(tx, user, rules.heartbeat_problem(tx, condition), tick.started_at)
        release(tx, user)
    log_decision(tx, tick, "failed", cause)


def close(tx: Transaction, tick: TickContext) -> str:
    """Count the tick in the user's status, and return its decision."""
    decision = row.decision if (row := _own_row(tx, tick)) else "noop"
    heartbeat = heartbeats.of_user(tx, tick.user.id)
    unchecked = any(s.problem for s in sources.of_user(tx, heartbeat.user_id))
    unchecked |= any(c.problem for c in alerts.conditions(tx, heartbeat.user_id))
    heartbeat.last_tick_at = tick.started_at
    heartbeat.last_decision = "failed" if unchecked and decision == "noop" else decision
    heartbeat.total_ticks += 1
    heartbeat.total_escalations += decision == "escalate"
    return decision


def _own_row(tx: Transaction, tick: TickContext) -> Tick | None:
    """A user's ticks never overlap, so this one's row is the newest, once it has made one."""
    row = heartbeats.latest_tick(tx, tick.user.id)
    is_own = row and row.tick_at == tick.started_at and row.id != tick.previous_row_id
    return row if is_own else None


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
        same = row.model_dump(
            include={"user_id", "item_id", "text", "baseline", "change", "created_at"}
        )
        tx.add(Evidence(**same, ready_at=ready_at, ruled=True, recheck=finding.description))
