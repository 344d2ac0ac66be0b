"""Whether the item that a user is waiting for has come, and saying so once if it has not."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from bot.heartbeat.checks.result import Check, Matter, Result
from bot.heartbeat.tasks.rule import Rule, searchable
from bot.memory.item import NOT_FROM_SOURCES
from bot.schedule.schedule import Every, Once, Schedule, describe_moment, load
from bot.sources.mail.threads import Message, Thread
from bot.sources.readers.mail_facts import Bulk
from bot.text.addresses import address_of
from bot.text.i18n import ENGLISH, N_, _, all_of, speaking
from bot.text.markdown import shorten
from storage.stores import alerts, evidence, mails, own_addresses
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.stores.task_states import TaskState
from storage.transaction import Transaction

OVERLAP = timedelta(minutes=1)
"""A write that was under way at the last look may have stored an item with an earlier time."""

IN_TRANSIT = timedelta(hours=1)
ASKED_WITHIN, MOST_SENT = timedelta(days=45), 300
MOST_ROUNDS = 2000
LATE_SHARE = 0.25
"""After a miss, what comes in this part of the next round is the late one, and not the next."""

ONLY_DELAYED = re.compile(r"delay|will (?:be )?retr|still trying|warning only", re.IGNORECASE)


def check(tx: Transaction, check: Check) -> Result:
    state, zone = check.state, check.user.zone
    assert state.schedule and state.due_at and state.since and check.task.rule
    schedule, is_due = load(state.schedule), check.is_due(tx.now)
    is_once = isinstance(schedule, Once)
    if is_due and (latest := _latest_round(schedule, state.due_at, tx.now, zone)):
        return _after_downtime(tx, check, schedule, *latest)
    asked = asked_mail(tx, check.user.id, check.task.rule) if is_once else None
    outcome = state.outcome
    if not outcome and (
        came := next(_arrivals(tx, check, check.task.rule, asked, state.since), None)
    ):
        with speaking(ENGLISH):  # It is stored.
            came_at = describe_moment(min(came.timestamp, came.stored_at), zone)
        outcome = N_("it came {when}", when=came_at)
    if is_once and outcome:
        return Result(None, outcome=outcome, finished=True)
    if asked and (bounce := _bounce(tx, check, asked)):
        return Result(
            None, _bounced(tx, check, asked, bounce), N_("the mail bounced"), finished=True
        )
    if not is_due:
        return Result(state.due_at, outcome=outcome)
    if is_once:
        outcome = N_("I could not tell") if check.unchecked() else N_("it did not come in time")
        return Result(None, [_missed(tx, check, asked)], outcome, finished=True)
    return _end_round(tx, check, schedule, came=bool(outcome))


def _end_round(tx: Transaction, check: Check, schedule: Schedule, *, came: bool) -> Result:
    deadline, zone = check.state.due_at, check.user.zone
    assert deadline
    next_at = schedule.next_after(tx.now, zone)
    if came:
        return Result(next_at, since=tx.now + timedelta.resolution)
    since = _late_until(schedule, deadline, tx.now, zone)
    return Result(next_at, [_missed(tx, check, None)], since=since)


def _latest_round(
    schedule: Schedule, due_at: datetime, now: datetime, zone: ZoneInfo
) -> tuple[datetime, datetime] | None:
    """Its start and its deadline, if more than one deadline has passed."""
    latest = None
    for _round in range(MOST_ROUNDS):
        if (following := schedule.next_after(due_at, zone)) is None or following > now:
            break
        latest, due_at = (due_at, following), following
    return latest


def _after_downtime(
    tx: Transaction, check: Check, schedule: Schedule, start: datetime, deadline: datetime
) -> Result:
    """All that came meanwhile has only now been stored, so its own date must say when it came."""
    assert check.task.rule
    last = replace(
        check, state=TaskState(**check.state.model_dump(exclude={"due_at"}), due_at=deadline)
    )
    came = any(item.timestamp > start for item in _arrivals(tx, last, check.task.rule, None, start))
    return _end_round(tx, last, schedule, came=came)


def _late_until(schedule: Schedule, missed: datetime, now: datetime, zone: ZoneInfo) -> datetime:
    next_at = schedule.next_after(missed, zone)
    share = (
        timedelta()
        if isinstance(schedule, Every) or not next_at
        else (next_at - missed) * LATE_SHARE
    )
    return max(missed + share, now + timedelta.resolution)


def asked_mail(tx: Transaction, user_id: int, rule: Rule) -> Thread | None:
    """The thread of the user's latest mail to the one whom they expect."""
    senders = rule.only("from")
    if not senders.groups:
        return None
    for _mail, item in mails.sent_since(tx, user_id, tx.now - ASKED_WITHIN, MOST_SENT):
        people = " ".join(item.recipients)
        if senders.matches(searchable(author=people)):
            text = items.text_of(tx, item)
            if rule.matches(searchable(author=people, title=item.title, source="email", text=text)):
                return Thread.around(tx, user_id, item.id)
    return None


def _arrivals(
    tx: Transaction, check: Check, rule: Rule, asked: Thread | None, since: datetime
) -> Iterator[StoredItem]:
    user_id, looked_at = check.user.id, check.state.checked_at
    start = since if check.is_due(tx.now) or not looked_at else max(since, looked_at - OVERLAP)
    was_news, own = evidence.news_since(tx, user_id, since), own_addresses.of_user(tx, user_id)
    names_source = any(term.field == "source" for term in rule.terms())
    for item, source_name in items.stored_since(tx, user_id, start, NOT_FROM_SOURCES):
        mail = mails.get(tx, user_id, item.id)
        # A source's backlog is stored now, but did not come now.
        if not (item.id in was_news or (mail and mail.dated >= since - IN_TRANSIT)):
            continue
        if mail and ((message := Message(mail, item, own)).is_sent or message.is_by_machine):
            continue
        if mail and asked and mail.bulk == Bulk.MAILING and not asked.message(item.id):
            continue  # Their newsletter is no answer.
        if item.source_kind == "calendar" and not names_source:
            continue
        source = f"{item.source_kind} {item.source_id} {source_name}"
        text = items.text_of(tx, item)
        if rule.matches(
            searchable(author=item.author, title=item.title, source=source, text=text)
        ) or (asked and asked.message(item.id) and not asked.awaited):
            yield item


def _bounce(tx: Transaction, check: Check, asked: Thread) -> StoredItem | None:
    if (sent := asked.last_sent) is None or not check.task.rule:
        return None
    senders = check.task.rule.only("from")
    wanted = [one for one in asked.awaited if senders.matches(searchable(author=one))]
    for mail, item in mails.with_bulk(tx, check.user.id, Bulk.BOUNCE, sent.mail.dated):
        text = f"{item.title}\n{items.text_of(tx, item)}"
        is_about_them = any(address_of(one) in text.lower() for one in wanted)
        is_about_it = mail.thread == sent.mail.thread and wanted and len(sent.addressees) == 1
        if (is_about_them or is_about_it) and not ONLY_DELAYED.search(text[:500]):
            return item
    return None


def _bounced(tx: Transaction, check: Check, asked: Thread, bounce: StoredItem) -> list[Matter]:
    if alerts.on_item(tx, check.user.id, bounce.id, bounce.stored_at):
        return []  # A filter or triage has told them.
    assert asked.last_sent
    sent = asked.last_sent
    text = _(
        "Your mail {subject} to {people} bounced, so no answer will come.",
        subject=_subject(sent),
        people=_people(asked),
    )
    matter = check.matter(tx, name_of_bounce(bounce.id), text, [bounce.id], quoted=[sent.id])
    return [replace(matter, explains=[bounce.id])]


def name_of_bounce(item: int | str) -> str:
    """Of the matter."""
    return f"bounce {item}"


def _missed(tx: Transaction, check: Check, asked: Thread | None) -> Matter:
    assert check.state.due_at and check.task.rule
    deadline, wanted = (
        describe_moment(check.state.due_at, check.user.zone),
        check.task.rule.describe(),
    )
    sent = asked.last_sent if asked and asked.awaited else None
    if unchecked := check.unchecked():
        names = all_of(f"“{source.name}”" for source in unchecked)
        text = _(
            "I could not tell whether what you expected ({filter}) came by {when}, as I could not "
            "read {sources}. Please look yourself.",
            filter=wanted,
            when=deadline,
            sources=names,
        )
        sent = None
    elif asked and sent:
        text = _(
            "No reply from {people} by {when} to {subject}.",
            people=_people(asked),
            when=deadline,
            subject=_subject(sent),
        )
        later = asked.messages[asked.messages.index(sent) + 1 :]
        if any(one.mail.bulk == Bulk.AUTO_REPLY for one in later):
            text += " " + _("Only an automatic reply came.")
    else:
        text = _(
            "What you expected ({filter}) has not come by {when}.", filter=wanted, when=deadline
        )
    return check.matter(
        tx, check.state.due_at.isoformat(), text, [sent.id] if sent else [], timely=True
    )


def _subject(sent: Message) -> str:
    return f"“{shorten(sent.item.title, 100)}”"


def _people(asked: Thread) -> str:
    return shorten(", ".join(asked.awaited), 150)
