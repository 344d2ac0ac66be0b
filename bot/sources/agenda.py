"""Keeping the table of events in step with the calendar items in memory."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.delivery.audience import speaking_to
from bot.delivery.open_alerts import dealt_with
from bot.delivery.post import post
from bot.memory.indexing import as_item
from bot.memory.ingest import lookup
from bot.memory.item import Item
from bot.sources.contract import Batch, ItemKey
from bot.sources.digest import digest
from bot.sources.isolation.parser import Parser
from bot.sources.news import take_in
from bot.sources.recurrence import AHEAD, BEHIND, WHERE, Expansion, Occurrence, expand
from bot.sources.unreadable import TooHeavy, Unreadable
from bot.text.deferred import translated
from bot.text.i18n import _
from bot.text.markdown import excerpt
from bot.text.phrase import ERASED
from storage.database import Database
from storage.stores import events, own_addresses, task_states, users
from storage.stores.events import DECLINED, Event, Series
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

log = logging.getLogger(__name__)

REFILL_AFTER = timedelta(days=1)
SERIES_AT_ONCE = 25
ROWS_AT_ONCE = 100
"""An event may occur 6,000 times, and no reply should wait for all of those rows."""

CANCELLED = "Status: cancelled (removed from the calendar)"


def fill(
    tx: Transaction, user_id: int, item_id: int, text: str, expansion: Expansion, start: int = 0
) -> None:
    """Store some occurrences. Their words come from `text`, the item as memory holds it."""
    end = start + ROWS_AT_ONCE
    occurrences = expansion.occurrences
    if not start:
        events.keep_only(tx, item_id, {one.key for one in occurrences})
        if _are_declined([one for one in occurrences if one.ends_at > tx.now]):
            dealt_with(tx, user_id, [item_id])
    events.upsert(tx, item_id, as_events(user_id, item_id, text, occurrences[start:end]))
    # Until its last rows are in, the series is due, so that they come even after a crash.
    zone = expansion.zone.key if end >= len(occurrences) else events.DUE
    series = Series(
        item_id=item_id,
        user_id=user_id,
        rules=expansion.rules,
        zone=zone,
        filled_at=tx.now,
        repeats=expansion.repeats,
    )
    tx.merge(series)
    task_states.wake(tx, user_id, task_states.ABOUT_EVENTS)


def differs_only_in_declined(
    tx: Transaction, user_id: int, item: Item, expansion: Expansion
) -> bool:
    """Whether only declined occurrences have changed. Call it before storing the series."""

    def coming(found: Iterable[Event | Occurrence], *, declined: bool) -> set[tuple[str, datetime]]:
        near = (one for one in found if tx.now < one.starts_at < tx.now + AHEAD - 2 * REFILL_AFTER)
        return {(one.key, one.ends_at) for one in near if (one.answer == DECLINED) == declined}

    has_declined = any(one.answer == DECLINED for one in expansion.occurrences)
    known = lookup(tx, user_id, item.source_kind, item.source_id, item.id) if has_declined else None
    if known is None:
        return False
    old, new = events.of_item(tx, known.id), expansion.occurrences
    has_moved = coming(old, declined=True) != coming(new, declined=True)
    return has_moved and coming(old, declined=False) == coming(new, declined=False)


def as_events(
    user_id: int, item_id: int, text: str, occurrences: Sequence[Occurrence]
) -> list[Event]:
    lines = {digest(line): line for line in text.split("\n")}
    return [
        Event(
            user_id=user_id,
            item_id=item_id,
            key=one.key,
            title=lines.get(one.title_digest, ERASED),
            location=lines.get(one.location_digest, "").removeprefix(WHERE),
            starts_at=one.starts_at,
            ends_at=one.ends_at,
            all_day=one.all_day,
            answer=one.answer,
            busy=one.busy,
        )
        for one in occurrences
    ]


async def fill_from(
    db: Database, user_id: int, item_id: int, expansion: Expansion, first: int
) -> None:
    for start in range(first, len(expansion.occurrences) or 1, ROWS_AT_ONCE):
        await db.write(user_id, _refill, item_id, expansion, start)


def withdraw(tx: Transaction, user_id: int, key: ItemKey, declines_by_deleting: bool) -> None:
    """Most calendars cancel an event by dropping it, but they also drop what is long past."""
    known = lookup(tx, user_id, *key)
    if known is None:
        return
    series = events.series(tx, known.id)
    coming = [event for event in events.of_item(tx, known.id) if event.ends_at > tx.now]
    if coming or (series and series.repeats and known.timestamp > tx.now):
        cancelled = as_item(known, f"{items.text_of(tx, known)}\n{CANCELLED}")
        was_invited = any(event.answer for event in coming)
        is_declined = _are_declined(coming) or (declines_by_deleting and was_invited)
        take_in(tx, user_id, replace(cancelled, id=key.id), news=not is_declined)
        if is_declined:
            dealt_with(tx, user_id, [known.id])
    elif series and not series.repeats and known.timestamp < tx.now - BEHIND:
        return
    events.keep_only(tx, known.id, ())
    events.end_series(tx, known.id)
    task_states.wake(tx, user_id, task_states.ABOUT_EVENTS)


def new_ids(tx: Transaction, user_id: int, batch: Batch) -> dict[ItemKey, str]:
    """Some calendars give an event a new UID at every download. Finds each old one's new id."""
    unknown = {
        item.text: item.id
        for item in (*batch.news, *batch.backlog)
        if not lookup(tx, user_id, item.source_kind, item.source_id, item.id)
    }
    found = {}
    for key in batch.withdrawn if unknown else ():
        known = lookup(tx, user_id, *key)
        if known and (new_id := unknown.pop(items.text_of(tx, known), None)):
            found[key] = new_id
    return found


def _are_declined(coming: Sequence[Occurrence] | Sequence[Event]) -> bool:
    return bool(coming) and all(one.answer == DECLINED for one in coming)


def users_to_roll(tx: Transaction) -> Sequence[int]:
    return events.users_with_stale(tx, REFILL_AFTER)


async def roll_forward(db: Database, user_id: int) -> None:
    """Refill each of a user's series daily, and at once when they change time zone."""
    parser = Parser(user_id)
    while stale := await db.read(events.stale_of, user_id, REFILL_AFTER, SERIES_AT_ONCE):
        zone = (await db.read(users.get, user_id)).zone
        own = await db.read(own_addresses.of_user, user_id)
        for series in stale:
            try:
                expansion = await parser.run(expand, series.rules, zone, db.clock(), own)
            except TooHeavy as error:
                await db.write(user_id, _give_up, series, str(error))
                continue
            except Unreadable as error:
                log.warning("Cannot repeat item %d: %s", series.item_id, error)
                expansion = Expansion(series.rules, zone, [], repeats=True)
            await fill_from(db, series.user_id, series.item_id, expansion, 0)


def _refill(tx: Transaction, item_id: int, expansion: Expansion, start: int) -> None:
    if item := _item_if_unchanged(tx, item_id, expansion.rules):
        fill(tx, item.user_id, item_id, items.text_of(tx, item), expansion, start)


def _give_up(tx: Transaction, series: Series, cause: str) -> None:
    if item := _item_if_unchanged(tx, series.item_id, series.rules):
        events.end_series(tx, item.id)
        title = excerpt(item.title, 60)
        with speaking_to(tx, item.user_id):
            text = _(
                "I cannot work out later dates for “{title}”: {cause}.",
                title=title,
                cause=translated(cause),
            )
        post(tx, item.user_id, text)


def _item_if_unchanged(tx: Transaction, item_id: int, rules: str) -> StoredItem | None:
    """A poll may have changed or ended the series since it was read."""
    series = events.series(tx, item_id)
    return items.get(tx, series.user_id, item_id) if series and series.rules == rules else None
