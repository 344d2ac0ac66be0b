"""A tick's first step: running the rules, in writes that are short however much is waiting."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from zoneinfo import ZoneInfo

from bot.heartbeat import backlog, news_items, record, rules
from bot.heartbeat.alerting import release
from bot.heartbeat.context import TickContext
from bot.heartbeat.finding import Finding
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.task_list import Tasks, is_current
from bot.text.addresses import address_of
from storage.stores import evidence
from storage.stores.events import Event
from storage.stores.mails import EMAIL
from storage.transaction import Transaction

ROWS_AT_A_TIME = 50

Match = tuple[NewsItem, Finding | None]


async def run_rules(tick: TickContext, *, has_triage: bool) -> None:
    db, user_id = tick.db, tick.user.id
    tasks = await tick.task_file.load()
    await tick.write(_announce, tick, tasks, await db.read(rules.unannounced_events))
    while unruled := await db.read(_unruled, user_id):
        await _filter(tick, tasks, iter(unruled))
        tasks = await tick.task_file.load()
    await tick.write(_finish, tick, tasks, has_triage)


def _announce(tx: Transaction, tick: TickContext, tasks: Tasks, events: Sequence[Event]) -> None:
    user = tick.user
    if findings := [*rules.health(tx, user, tasks), *rules.coming_events(tx, user, tasks, events)]:
        record.commit(tx, tick, findings)


def _unruled(tx: Transaction, user_id: int) -> list[NewsItem]:
    rows = evidence.waiting(tx, user_id, tx.now, ruled=False, limit=ROWS_AT_A_TIME)
    return news_items.load(tx, backlog.loadable(rows))


async def _filter(tick: TickContext, tasks: Tasks, unruled: Iterator[NewsItem]) -> None:
    """Both matching and writing stop for a reply's write, and go on where they were."""
    traffic, zone = tick.db.traffic, tick.user.zone
    while matches := await asyncio.to_thread(_match, traffic.while_free(unruled), tasks, zone):
        while matches:
            if not (written := await tick.write(_write_some, tick, tasks, matches)):
                return  # The tasks have changed, so the caller loads them and matches again.
            del matches[:written]


def _match(unruled: Iterable[NewsItem], tasks: Tasks, zone: ZoneInfo) -> list[Match]:
    filters = tasks.by_audience("rule")
    return [(one, rules.match(one, filters.get(one.only_task, ()), tasks, zone)) for one in unruled]


def _write_some(tx: Transaction, tick: TickContext, tasks: Tasks, matches: list[Match]) -> int:
    """Returns how many of the matches were dealt with, which is none if the tasks have changed."""
    if not is_current(tx, tick.user.id, tasks):
        return 0
    done, findings = [], []
    muted = tasks.muted_addresses()
    for news_item, finding in tick.db.traffic.while_free(matches):
        done.append(evidence_id := news_item.evidence_id)
        if not finding and news_item.source_kind == EMAIL and address_of(news_item.author) in muted:
            evidence.remove(tx, [evidence_id])  # So triage does not read it.
        # An alert on another row of the item may have spent this one.
        if finding and evidence.still_there(tx, [evidence_id]):
            record.act(tx, tick, finding)
            findings.append(finding)
    evidence.mark_ruled(tx, done)
    if findings:
        record.log(tx, tick, findings)
    return len(done)


def _finish(tx: Transaction, tick: TickContext, tasks: Tasks, has_triage: bool) -> None:
    """Alerts are released only now, so that many matches can share a digest."""
    if is_current(tx, tick.user.id, tasks):  # Otherwise a new task may want this evidence.
        watches = tasks.by_audience("watch") if has_triage else {}
        evidence.drop_unwanted(tx, tick.user.id, [*filter(None, watches)])
    release(tx, tick.user)
