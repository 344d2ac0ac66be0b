"""Due dates that triage finds in items: keeping them, and saying so once when the time comes."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.heartbeat import news_items
from bot.heartbeat.finding import DueDate, Finding
from bot.heartbeat.task_list import Tasks
from bot.heartbeat.tasks.task import Task
from bot.schedule.schedule import describe_day, describe_moment
from bot.text.i18n import _
from bot.text.markdown import escape
from storage.stores import alerts, deadlines
from storage.stores.deadlines import Deadline
from storage.stores.users import User
from storage.transaction import Transaction

MORNING = time(9)
LAST_CALL = timedelta(hours=2)
SOONEST = timedelta(hours=3)
"""A second word sooner than this after the first would be nagging."""

OVERDUE_FOR = timedelta(days=30)
"""A watch for what is overdue also hears of a date that had passed when it was found."""

FURTHEST = timedelta(days=2 * 366)
WHILE_PAUSED = timedelta(hours=1)
DAY = timedelta(days=1)


def keep(
    tx: Transaction, user: User, task: Task, task_id: int, finding: Finding
) -> datetime | None:
    """Store or end the deadlines that a finding names. Gives when the user will hear of its own."""
    known = deadlines.of_user(tx, user.id)
    due, news_item = finding.due, finding.news_items[-1]
    since = (
        tx.now - OVERDUE_FOR
        if task.due_dates == "after" and finding.type == "store_memory"
        else tx.now
    )
    is_coming = due is not None and since < due.ends_at < tx.now + FURTHEST
    for deadline in known:
        # A later mail in the thread has moved the date. One mail may well name two.
        is_moved = (
            is_coming
            and deadline.thread == news_item.thread
            and (news_item.changed or deadline.item_id != news_item.item_id)
        )
        if due and (deadline.thread, deadline.ends_at) == (news_item.thread, due.ends_at):
            is_coming = False
        elif is_moved:
            tx.delete(deadline)
        if deadline.id in finding.settles and not is_moved:
            alerts.settle(tx, user.id, deadline.item_id)
            tx.delete(deadline)
    if not (due and is_coming):
        return None
    earliest = tx.now if finding.type == "store_memory" else tx.now + SOONEST
    due_at = _when_to_tell(due, task, earliest, user.zone)
    if due_at is None and finding.type == "store_memory":
        due_at = tx.now
    deadline = Deadline(
        user_id=user.id,
        item_id=news_item.item_id,
        task_id=task_id,
        thread=news_item.thread,
        text=finding.description,
        ends_at=due.ends_at,
        all_day=due.all_day,
        due_at=due_at,
    )
    return tx.insert(deadline).due_at


def with_promise(finding: Finding, again_at: datetime | None, zone: ZoneInfo) -> Finding:
    if again_at is None or finding.type == "store_memory":
        return finding
    promise = _(
        "I will remind you {when}, unless you answer or press Done.",
        when=describe_moment(again_at, zone),
    )
    return replace(
        finding, worked_out=f"{finding.worked_out or escape(finding.description)}\n{promise}"
    )


def due(tx: Transaction, user_id: int) -> list[Deadline]:
    return [one for one in deadlines.of_user(tx, user_id) if one.due_at and one.due_at <= tx.now]


def take_due(tx: Transaction, user: User, tasks: Tasks) -> list[Finding]:
    findings = []
    for deadline in due(tx, user.id):
        deadline.due_at, task = None, tasks.with_id(deadline.task_id)
        if task is None or not task.active:
            is_worth_keeping = task and tx.now < deadline.ends_at + OVERDUE_FOR
            deadline.due_at = tx.now + WHILE_PAUSED if is_worth_keeping else None
            continue
        when, about = in_words(deadline, user.zone), deadline.text
        text = _("Due {when}: {text}", when=when, text=about)
        if deadline.ends_at <= tx.now:
            text = _("Overdue since {when}, as far as I have seen: {text}", when=when, text=about)
        cited = news_items.of_items(tx, [deadline.item_id])
        priority = task.priority or "medium"
        findings.append(
            Finding(
                "notify", text, priority, task.text, cited, by_rule=True, task_id=deadline.task_id
            )
        )
    return findings


def follow_timezone(tx: Transaction, user: User, old: ZoneInfo) -> None:
    """A due date with no time of day keeps its date in the new zone."""
    for one in (one for one in deadlines.of_user(tx, user.id) if one.all_day):
        one.ends_at = one.ends_at.astimezone(old).replace(tzinfo=user.zone)
        one.due_at = one.due_at and one.due_at.astimezone(old).replace(tzinfo=user.zone)


def in_words(deadline: Deadline, zone: ZoneInfo) -> str:
    return (describe_day if deadline.all_day else describe_moment)(deadline.ends_at, zone)


def _when_to_tell(due: DueDate, task: Task, earliest: datetime, zone: ZoneInfo) -> datetime | None:
    def morning(day: date) -> datetime:
        return datetime.combine(day, MORNING, zone).astimezone(UTC)

    day = due.ends_at.astimezone(zone).date()
    if task.due_dates == "after":
        return morning(day + DAY)
    working_day_before = day - DAY * {0: 3, 6: 2}.get(day.weekday(), 1)
    on_the_day = morning(day) if due.all_day else due.ends_at - LAST_CALL
    return next((at for at in (morning(working_day_before), on_the_day) if at >= earliest), None)
