"""A notice, or a prep note, some time before each event that a task is about."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from bot.heartbeat.checks.result import Check, Matter, Result
from bot.heartbeat.tasks.rule import searchable
from bot.heartbeat.tasks.sentences import form_of
from bot.heartbeat.tasks.task import Task
from bot.sources import wording
from bot.sources.mail.threads import Thread, has_written_to
from bot.text import dates
from bot.text.addresses import address_of, name_of
from bot.text.i18n import _
from bot.text.markdown import escape, excerpt, shorten
from storage.stores import events, mails, own_addresses
from storage.stores.events import DECLINED, Event
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction

DAY = timedelta(days=1)
START_OF_DAY = timedelta(hours=9)
"""What a lead time counts back from, for an event that lasts all day."""

REPLACES_NOTICE = timedelta(hours=2)
"""With a lead time as short as this, the usual notice as well would be nagging."""

RECENT, MOST_MAILS, THREADS_SHOWN = timedelta(days=60), 3000, 3


def check(tx: Transaction, check: Check) -> Result:
    lead = check.task.length or timedelta()
    coming = events.between(tx, check.user.id, tx.now, tx.now + lead + DAY)
    coming = list({(one.title, one.starts_at): one for one in reversed(coming)}.values())[::-1]
    wanted = [one for one in coming if one.starts_at > tx.now and is_about(tx, check.task, one)]
    times = [_start(event) - lead for event in wanted]
    due = [_matter(tx, check, one) for one, at in zip(wanted, times, strict=True) if at <= tx.now]
    return Result(min([tx.now + DAY, *(at for at in times if at > tx.now)]), due)


def is_about(tx: Transaction, task: Task, event: Event) -> bool:
    if event.answer == DECLINED or (item := items.get(tx, event.user_id, event.item_id)) is None:
        return False
    if event.all_day and not (task.rule and task.length and task.length >= DAY):
        return False
    if task.with_outsiders:
        own = own_addresses.of_user(tx, event.user_id)
        domains = {address.partition("@")[2] for address in own}
        if any(one.partition("@")[2] not in domains for one in _guests(item, own)):
            return True
    if task.rule is None:
        return not task.with_outsiders
    text = " ".join([items.text_of(tx, item), item.author, *item.recipients])
    return task.rule.matches(searchable(author=item.author, title=event.title, text=text))


def matter_name(event: Event) -> str:
    return f"{event.item_id} {event.starts_at.isoformat()}"


def _start(event: Event) -> datetime:
    return event.starts_at + START_OF_DAY if event.all_day else event.starts_at


def _matter(tx: Transaction, check: Check, event: Event) -> Matter:
    place = f", {shorten(event.location, 120)}" if event.location else ""
    text = _("Coming up: {event}", event=f"{wording.named(event, check.user.zone)}{place}")
    note, quoted = _prep_note(tx, check.user, event) if check.task.with_prep else ([], [])
    if not (check.task.with_prep or form_of(check.task.text)):  # It may say what to bring or do.
        note = [_("You wrote: {text}", text=excerpt(check.task.text))]
    return check.matter(
        tx,
        matter_name(event),
        text,
        [event.item_id],
        worked_out="\n".join([escape(text), *note]),
        quoted=quoted,
        timely=True,
        stale_at=event.starts_at,
    )


def _prep_note(tx: Transaction, user: User, event: Event) -> tuple[list[str], list[int]]:
    """Its lines, and the mails that they quote."""
    item, own = items.get(tx, user.id, event.item_id), own_addresses.of_user(tx, user.id)
    guests = _guests(item, own) if item else {}
    if not guests:
        return [_("It names no guests, so I have no mail to go by.")], []
    lines, quoted = [_("With {guests}.", guests=excerpt(", ".join(guests.values()), 200))], []
    is_known = has_written_to(tx, user.id, own)
    for thread in islice(_threads_with(tx, user.id, set(guests), own), THREADS_SHOWN):
        last = next(one for one in reversed(thread.messages) if not one.is_by_machine)
        who = _("you") if last.is_sent else name_of(last.item.author)
        owed = thread.unanswered(is_known)
        standing = " " + _("**You have not answered.**") if owed else ""
        said = excerpt(items.text_of(tx, last.item), 220)
        head = f"{dates.short_day(last.mail.dated.astimezone(user.zone))}, {who}"
        lines.append(
            f"- **{excerpt(last.item.title, 80)}** ({excerpt(head, 60)}): {said}{standing}"
        )
        quoted.append(last.id)
    return lines if quoted else [
        *lines,
        _("No mail with them in {days} days.", days=RECENT.days),
    ], quoted


def _threads_with(
    tx: Transaction, user_id: int, guests: set[str], own: frozenset[str]
) -> Iterator[Thread]:
    latest = list(
        islice(mails.newest_first(tx, user_id, tx.now - RECENT, tx.now + DAY), MOST_MAILS)
    )
    keys = dict.fromkeys(
        key for key, people in latest if guests.intersection(map(address_of, people))
    )
    for thread in (Thread.load(tx, user_id, key, own) for key in keys):
        if any(not one.mail.bulk for one in thread.messages):
            yield thread


def _guests(item: StoredItem, own: frozenset[str]) -> dict[str, str]:
    """Their names, by address. A booked room is no guest."""
    named = {address_of(one): name_of(one) for one in (item.author, *item.recipients)}
    return {
        address: name
        for address, name in named.items()
        if address and address not in own and not address.endswith(".calendar.google.com")
    }
