"""Taking the next batch of evidence for the triage model, with the situation around it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from bot.conversation.rebuild import local_time
from bot.heartbeat import background, backlog, examples, news_items, person, report
from bot.heartbeat.conditions import OWN, SOURCE
from bot.heartbeat.context import TickContext
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.report import Report, Situation
from bot.heartbeat.task_list import Tasks
from bot.text.markdown import shorten
from bot.text.size import BYTES_PER_TOKEN, pieces, tokens
from storage.stores import alerts, deadlines, events, evidence
from storage.stores.alerts import Condition
from storage.stores.evidence import Evidence, Waiting
from storage.stores.users import User
from storage.transaction import Transaction

MOST_ROWS = 200
MOST_EXAMPLES = 20
RECENT, MOST_RECENT = timedelta(hours=3), 5
MOST_DEADLINES = 30
SMALLEST_PIECE_TOKENS = 100
REST_UNREAD = "\n[only the start is shown]"


@dataclass(frozen=True)
class Batch:
    reports: Sequence[Report]
    """The same evidence, for each group of tasks."""

    rows: Sequence[NewsItem]
    """The evidence rows that the verdicts on these reports settle."""

    cut: int
    """How many items are shown only in part."""


@dataclass(frozen=True)
class Oversize:
    """An item that no report can hold. It becomes several rows, so that all of it is read."""

    evidence_id: int
    pieces: Sequence[str]

    def split(self, tx: Transaction, tick: TickContext) -> None:
        tick.check_nothing_erased(tx)
        for row in evidence.with_ids(tx, [self.evidence_id]):
            same = row.model_dump(exclude={"id", "text"})
            row.text, *rest = self.pieces
            tx.put(*(Evidence(**same, text=piece) for piece in rest))


def take(
    tx: Transaction,
    user: User,
    tasks: Tasks,
    rows: Sequence[Waiting],
    budget: int,
    tokens_for_each: float,
) -> Batch | Oversize | None:
    """As many of the first rows as fit in a report. None if they or their tasks have gone."""
    watches = tasks.by_audience("watch")
    # A second look is only for the new tasks, so it shares no report with news.
    alike = [row for row in rows if _audience(row) == _audience(rows[0])]
    loaded = news_items.load(tx, backlog.loadable([r for r in alike if r.only_task in watches]))
    if not loaded:
        return None
    seen = [_start_of(news_item, tokens_for_each) for news_item in loaded]
    wanted = {task.key for only_task in {s.only_task for s in seen} for task in watches[only_task]}
    groups = report.task_groups([task for task in watches[None] if task.key in wanted], budget)
    seen = _with_background(tx, user, seen, budget)
    situation = _situation(tx, user, tasks, seen)
    situations = [replace(situation, tasks=group) for group in groups]
    situations.sort(key=lambda one: report.evidence_space(one, budget))
    frame = tokens(report.entry(situation, "e000", replace(seen[0], text="")))
    space = max(SMALLEST_PIECE_TOKENS, report.evidence_space(situations[0], budget) - frame)
    if tokens(seen[0].text) > space:
        return Oversize(seen[0].evidence_id, pieces(seen[0].text, space))
    return _batch(situations, seen, budget)


def _audience(row: Waiting) -> str | None:
    return row.only_task if row.only_task in (None, evidence.SENT) else evidence.NEW_TASKS


def _with_background(
    tx: Transaction, user: User, seen: Sequence[NewsItem], budget: int
) -> list[NewsItem]:
    """Those that could fit in a report, and one more. Each takes some queries."""
    found: list[NewsItem] = []
    for one in seen:
        found.append(
            replace(one, background=background.of_item(tx, user, one.item_id, one.source_kind))
        )
        if (budget := budget - tokens(one.text)) < 0 and len(found) > 1:
            break
    return found


def _start_of(news_item: NewsItem, most_tokens: float) -> NewsItem:
    if tokens(news_item.text) <= most_tokens:
        return news_item
    start = news_item.text[: int(most_tokens * BYTES_PER_TOKEN)]
    text = pieces(start, int(most_tokens) - tokens(REST_UNREAD))[0]
    return replace(news_item, text=text + REST_UNREAD)


def _batch(situations: Sequence[Situation], seen: Sequence[NewsItem], budget: int) -> Batch:
    """The first situation must be the one with the least space for evidence."""
    # An item can wait in several rows with the same text, and is shown once.
    unique: dict[tuple[int, str], NewsItem] = {}
    for news_item in seen:
        unique.setdefault((news_item.item_id, news_item.text), news_item)
    chosen = report.fitting(situations[0], list(unique.values()), budget)
    chosen.sort(key=lambda news_item: news_item.evidence_id)  # A reply after what it answers.
    shown = {(news_item.item_id, news_item.text) for news_item in chosen}
    alike = examples.most_alike(situations[0].examples, chosen, MOST_EXAMPLES)
    return Batch(
        [report.build(replace(one, examples=alike), chosen, budget) for one in situations],
        [news_item for news_item in seen if (news_item.item_id, news_item.text) in shown],
        cut=sum(news_item.text.endswith(REST_UNREAD) for news_item in chosen),
    )


def _situation(tx: Transaction, user: User, tasks: Tasks, seen: Sequence[NewsItem]) -> Situation:
    day = timedelta(days=1)
    last_alerts = alerts.last_on_threads(tx, user.id, {news_item.thread for news_item in seen})
    return Situation(
        now=tx.now,
        zone=user.zone,
        language=user.language,
        tasks=(),
        guidance=tasks.listed.guidance,
        person=person.of_user(tx, user),
        examples=examples.load(tx, user.id),
        recent_alerts=[
            shorten(alert.text, 160)
            for alert in alerts.on_news_since(tx, user.id, tx.now - RECENT, MOST_RECENT)
            if alert not in last_alerts.values()
        ],
        health=[
            _health(condition)
            for condition in alerts.conditions(tx, user.id)
            if tx.now - condition.changed_at < day and condition.key not in OWN
        ],
        events=[
            f"{local_time(event.starts_at, user.zone)}: {shorten(event.title, 100)}"
            for event in events.between(tx, user.id, tx.now, tx.now + 2 * day)
            if event.answer != events.DECLINED
        ],
        deadlines={
            one.id: f"{local_time(one.ends_at, user.zone)}: {shorten(one.text, 160)}"
            for one in deadlines.of_user(tx, user.id)[:MOST_DEADLINES]
        },
        last_alerts={thread: alert.text for thread, alert in last_alerts.items()},
    )


def _health(condition: Condition) -> str:
    """Without the cause, which may name a host or a path."""
    kind = "Source" if condition.key.startswith(SOURCE) else "Tool server"
    return f"{kind} {condition.name}: {'not working' if condition.problem else 'working again'}"
