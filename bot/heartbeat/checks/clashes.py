"""Events that overlap, in any of a user's calendars."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from bot.delivery.audience import speaking_to
from bot.heartbeat.checks.result import Check, Matter, Result
from bot.sources import availability, wording
from bot.text.i18n import _, ngettext
from storage.database import Database
from storage.stores import events
from storage.stores.events import Event
from storage.transaction import Transaction

FURTHEST = timedelta(days=2 * 366)
MOST_CLASHES = 5000
LOOK_AGAIN = timedelta(days=1)

Pair = tuple[Event, Event]


async def check(db: Database, check: Check) -> Result:
    now = db.clock()
    stored = await db.read(events.between, check.user.id, now, now + FURTHEST)
    counts = Counter(event.item_id for event in stored)
    # Repeats are kept only for the next weeks, and a single event may lie beyond them.
    last = max([now, *(event.ends_at for event in stored if counts[event.item_id] == 1)])
    far = await availability.agenda(db, check.user, now, min(last, now + FURTHEST))
    found = sorted(events.once_each([*stored, *far.events]), key=lambda event: event.starts_at)
    return Result(now + LOOK_AGAIN, await db.read(_matters, check, found))


def among(found: Sequence[Event]) -> list[Pair]:
    """One meeting that two calendars hold under different ids is no clash."""
    once = {
        (one.title.casefold(), one.starts_at, one.ends_at): one
        for one in reversed(found)
        if one.blocks_time
    }
    in_order = sorted(once.values(), key=lambda one: one.starts_at)
    return list(islice(availability.clashes(in_order), MOST_CLASHES))


def matter_name(pair: Pair, repeating: Container[int], label: Callable[[int], str] = str) -> str:
    """`label` names an item."""
    names = (
        label(one.item_id) + ("" if one.item_id in repeating else f" {one.starts_at.isoformat()}")
        for one in pair
    )
    return "\n".join(sorted(names))


def _matters(tx: Transaction, check: Check, found: Sequence[Event]) -> list[Matter]:
    """Two series that meet every week are one matter."""
    repeating = {series.item_id for series in events.repeating(tx, check.user.id)}
    by_name: defaultdict[str, list[Pair]] = defaultdict(list)
    for pair in among(found):
        by_name[matter_name(pair, repeating)].append(pair)
    with speaking_to(tx, check.user.id):
        return [_matter(tx, check, name, pairs) for name, pairs in by_name.items()]


def _matter(tx: Transaction, check: Check, name: str, pairs: Sequence[Pair]) -> Matter:
    # The newer is the likelier to be answered or moved, so the alert's buttons are for it.
    older, newer = sorted(pairs[0], key=lambda event: event.item_id)
    zone = check.user.zone
    text = _(
        "{event} clashes with {other}.",
        event=wording.named(newer, zone),
        other=wording.named(older, zone),
    )
    if len(pairs) > 1:
        text += " " + ngettext(
            "They clash {count} more time.", "They clash {count} more times.", len(pairs) - 1
        )
    ends_at = min(event.ends_at for event in pairs[-1])
    matter = check.matter(tx, name, text, [newer.item_id], quoted=[older.item_id], stale_at=ends_at)
    return replace(matter, explains=[newer.item_id, older.item_id])
