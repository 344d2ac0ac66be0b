"""What is decided in code: free, at once, and whatever state the models are in."""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from bot.heartbeat import conditions, quoting
from bot.heartbeat.checks import lead_times
from bot.heartbeat.finding import Finding
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.rule import Rule, searchable
from bot.heartbeat.tasks.task import NOTICE, Task
from bot.sources.digest import digest
from bot.sources.wording import with_local_times
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from storage.stores import alerts, events
from storage.stores.alerts import Announced, Condition
from storage.stores.events import DECLINED, Event
from storage.stores.users import User
from storage.transaction import Transaction

SHOWN = 300
OWN_TASK = N_("Keep the heartbeat working")


def match(
    news_item: NewsItem, filters: Sequence[Task], tasks: Tasks, zone: ZoneInfo
) -> Finding | None:
    if not filters:
        return None
    source = f"{news_item.source_kind} {news_item.source_id} {news_item.source_name}"
    fields = searchable(
        author=news_item.author, title=news_item.title, source=source, text=news_item.text
    )
    for task in filters:
        if (
            task.rule
            and task.rule.matches(fields)
            and not tasks.mutes(_shown(news_item, task.rule))
        ):
            told = news_item.change.replace("\n", "; ") or news_item.text
            shown = shorten(with_local_times(told, zone), SHOWN)
            description = _("New item ({filter}): {text}", filter=task.rule.describe(), text=shown)
            if news_item.changed:
                description = _(
                    "Changed item ({filter}): {text}", filter=task.rule.describe(), text=shown
                )
            priority = task.priority or "medium"
            passage = quoting.passage(news_item.text, task.rule.terms())
            return Finding(
                "notify",
                description,
                priority,
                task.text,
                [news_item],
                passage=passage,
                by_rule=True,
            )
    return None


def _shown(news_item: NewsItem, rule: Rule) -> str:
    """What its alert would show. A name in a mail's signature does not make it about that."""
    terms = [term.value for group in rule.groups if len(group) == 1 for term in group]
    words = news_item.author, news_item.title, news_item.source_name, news_item.text[:SHOWN]
    return "\n".join([*words, *terms])


def health(tx: Transaction, user: User, tasks: Tasks) -> Iterator[Finding]:
    for condition in alerts.conditions(tx, user.id):
        if not conditions.is_due(condition, tx.now):
            continue
        if condition.key in conditions.OWN:
            yield heartbeat_problem(tx, condition)
            continue
        condition.raised_at = tx.now

        for task in tasks.active("health")[:1]:
            yield Finding(
                "notify",
                _not_working(condition),
                task.priority or "medium",
                task.text,
                origin=_("health check"),
                by_rule=True,
                condition=condition.key,
            )


def _not_working(condition: Condition) -> str:
    name, cause = condition.name, translated(condition.problem)
    if condition.key.startswith(conditions.SOURCE):
        return _("The source “{name}” is not working. {cause}", name=name, cause=cause)
    return _("The tool server “{name}” is not working. {cause}", name=name, cause=cause)


def heartbeat_problem(tx: Transaction, condition: Condition) -> Finding:
    """The notice that triage or the task file fails. It needs no task, and is said once."""
    condition.raised_at, condition.acknowledged = tx.now, True
    text = translated(condition.problem or "")
    if condition.key != conditions.TASKS:
        text = _(
            "I cannot check your news at the moment. {cause} Nothing is lost: I will keep trying, "
            "and rules still work.",
            cause=text,
        )
    return Finding(
        "notify",
        text,
        "medium",
        _(OWN_TASK),
        origin=_("heartbeat"),
        by_rule=True,
        condition=condition.key,
    )


def unannounced_events(tx: Transaction) -> list[Event]:
    """Every user's events that start soon and have not been announced."""
    coming = events.starting(tx, tx.now, tx.now + NOTICE)
    on = (event for event in coming if not event.all_day and event.answer != DECLINED)
    return [
        e for e in on if not any(alerts.is_announced(tx, e.user_id, k) for k in (e.key, _name(e)))
    ]


def coming_events(
    tx: Transaction, user: User, tasks: Tasks, unannounced: Sequence[Event]
) -> Iterator[Finding]:
    paused = not tasks.active("events") and any(t.kind == "events" for t in tasks.listed.tasks)
    instead = [
        t for t in tasks.active("lead") if t.length and t.length <= lead_times.REPLACES_NOTICE
    ]
    for event in unannounced:
        if event.user_id == user.id:
            for key in (event.key, _name(event)):
                tx.merge(Announced(user_id=user.id, key=key, starts_at=event.starts_at))
            if (
                paused
                or tasks.mutes(event.title)
                or any(lead_times.is_about(tx, task, event) for task in instead)
            ):
                continue
            place = f", {shorten(event.location, 120)}" if event.location else ""
            start = event.starts_at.astimezone(user.zone)
            title = f"{shorten(event.title, 200)}{place}"
            description = _("Coming up at {time}: {event}", time=f"{start:%H:%M %Z}", event=title)
            task = _("Announce coming events")
            yield Finding(
                "notify",
                description,
                "medium",
                task,
                origin=_("calendar"),
                timely=True,
                stale_at=event.starts_at,
            )


def _name(event: Event) -> str:
    """The same in a calendar that has given the event another UID, and another once it moves."""
    return digest(event.title, event.location, event.starts_at.isoformat())
