"""Keeping the table of coming events in step with the calendar items in memory."""

import logging
from dataclasses import replace
from datetime import timedelta

from bot.delivery.post import post
from bot.memory.indexing import as_item
from bot.memory.ingest import lookup
from bot.sources.contract import ItemKey
from bot.sources.digest import digest
from bot.sources.isolation.parser import Parser
from bot.sources.news import take_in
from bot.sources.recurrence import WHERE, Expansion, expand
from bot.sources.unreadable import TooHeavy, Unreadable
from bot.text.markdown import excerpt
from bot.text.phrase import ERASED
from storage import events, stale_series, users
from storage.database import Database, Transaction
from storage.events import Event, Series
from storage.memory import items

log = logging.getLogger(__name__)

REFILL_AFTER = timedelta(days=1)
SERIES_AT_ONCE = 25
CANCELLED = "Status: cancelled (removed from the calendar)"


def fill(tx: Transaction, user_id: int, item_id: int, text: str, expansion: Expansion) -> None:
    """Titles and locations come from `text`, the item as memory holds it."""
    lines = {digest(line): line for line in text.split("\n")}
    rows = [
        Event(
            user_id=user_id,
            item_id=item_id,
            key=one.key,
            title=lines.get(one.title_digest, ERASED),
            location=lines.get(one.location_digest, "").removeprefix(WHERE),
            starts_at=one.starts_at,
            ends_at=one.ends_at,
            all_day=one.all_day,
        )
        for one in expansion.occurrences
    ]
    events.replace(tx, item_id, rows)
    if expansion.is_over:
        events.end_series(tx, item_id)
    else:
        rules, zone = expansion.rules, expansion.zone.key
        series = Series(item_id=item_id, user_id=user_id, rules=rules, zone=zone, filled_at=tx.now)
        events.keep_series(tx, series)


def withdraw(tx: Transaction, user_id: int, key: ItemKey) -> None:
    """Most calendars cancel an event by dropping it, but they also drop what is long past."""
    known = lookup(tx, user_id, *key)
    if known is None:
        return
    series, occurrences = events.series(tx, known.id), events.of_item(tx, known.id)
    is_far_off = series is not None and known.timestamp > tx.now
    if is_far_off or any(event.ends_at > tx.now for event in occurrences):
        cancelled = as_item(known, f"{items.text_of(tx, known)}\n{CANCELLED}")
        take_in(tx, user_id, replace(cancelled, id=key.id), news=True)
    events.replace(tx, known.id, [])
    events.end_series(tx, known.id)


async def roll_forward(db: Database, user_id: int) -> None:
    """Refill each of a user's series daily, and at once when they change time zone."""
    parser = Parser(user_id)
    while stale := await db.read(stale_series.of_user, user_id, REFILL_AFTER, SERIES_AT_ONCE):
        zone = (await db.read(users.get, user_id)).zone
        for series in stale:
            outcome: Expansion | TooHeavy
            try:
                outcome = await parser.run(expand, series.rules, zone, db.clock())
            except TooHeavy as error:
                outcome = error
            except Unreadable as error:
                log.warning("Cannot repeat item %d: %s", series.item_id, error)
                outcome = Expansion(series.rules, zone, [], is_over=False)
            await db.write(_refill, series, outcome)


def _refill(tx: Transaction, found: Series, outcome: Expansion | TooHeavy) -> None:
    series = events.series(tx, found.item_id)
    item = items.get(tx, found.user_id, found.item_id)
    if item is None or series is None or series.rules != found.rules:
        return  # A poll has changed it meanwhile.
    if isinstance(outcome, Expansion):
        fill(tx, found.user_id, item.id, items.text_of(tx, item), outcome)
    else:
        events.end_series(tx, item.id)
        title = excerpt(item.title, 60)
        post(tx, found.user_id, f"I cannot work out later dates for “{title}”: {outcome}.")
