"""A tick's first step: running the rules, in writes that are short however much is waiting."""

import asyncio
from collections.abc import Iterable, Iterator

from bot.heartbeat import backlog, news_items, rules
from bot.heartbeat.alerting import release
from bot.heartbeat.context import TickContext
from bot.heartbeat.finding import Finding
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.task_list import Tasks
from storage.stores import evidence
from storage.transaction import Transaction

ROWS_AT_A_TIME = 50

Match = tuple[int, Finding | None]
"""An evidence row's id, and what the filters found in it."""


async def run_rules(tick: TickContext, *, has_triage: bool) -> None:
    db = tick.db
    tick.tasks = await db.write(tick.user.id, _announce, tick)
    while unruled := await db.read(_unruled, tick.user.id):
        await _filter(tick, iter(unruled))
    await db.write(tick.user.id, _finish, tick, has_triage)


def _announce(tx: Transaction, tick: TickContext) -> Tasks:
    user, tasks = tick.user, tick.tasks_now(tx)
    if findings := [*rules.health(tx, user, tasks), *rules.coming_events(tx, user, tasks)]:
        tick.record.commit(tx, findings)
    return tasks


def _unruled(tx: Transaction, user_id: int) -> list[NewsItem]:
    rows = evidence.waiting(tx, user_id, tx.now, ruled=False, limit=ROWS_AT_A_TIME)
    return news_items.load(tx, backlog.loadable(rows))


async def _filter(tick: TickContext, unruled: Iterator[NewsItem]) -> None:
    """Both matching and writing stop for a reply's write, and go on where they were."""
    db, tasks = tick.db, tick.tasks
    while matches := await asyncio.to_thread(_match, db.traffic.while_free(unruled), tasks):
        while matches:
            tick.tasks, written = await db.write(tick.user.id, _write_some, tick, tasks, matches)
            if not written:
                return  # A new filter must see this evidence too, and a removed one must not.
            del matches[:written]


def _match(unruled: Iterable[NewsItem], tasks: Tasks) -> list[Match]:
    filters = tasks.by_audience("rule")
    return [(one.evidence_id, rules.match(one, filters.get(one.only_task, ()))) for one in unruled]


def _write_some(
    tx: Transaction, tick: TickContext, matched_with: Tasks, matches: list[Match]
) -> tuple[Tasks, int]:
    """Gives the tasks, and how many of the matches were dealt with: none if those have changed."""
    if (tasks := tick.tasks_now(tx)).stamp != matched_with.stamp:
        return tasks, 0
    done, findings = [], []
    for evidence_id, finding in tick.db.traffic.while_free(matches):
        done.append(evidence_id)
        # An alert on another row of the item may have spent this one.
        if finding and evidence.still_there(tx, [evidence_id]):
            tick.record.act(tx, finding)
            findings.append(finding)
    evidence.mark_ruled(tx, done)
    if findings:
        tick.record.log(tx, findings)
    return tasks, len(done)


def _finish(tx: Transaction, tick: TickContext, has_triage: bool) -> None:
    """Alerts are released only now, so that many matches can share a digest."""
    watches = tick.tasks_now(tx).by_audience("watch") if has_triage else {}
    evidence.drop_unwanted(tx, tick.user.id, [*filter(None, watches)])
    release(tx, tick.user)
