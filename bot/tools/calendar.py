"""The user's agenda, with its clashes and free time."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from pydantic import Field

from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError, read_only_tool
from bot.sources import availability, wording
from bot.sources.unreadable import Unreadable
from bot.text.markdown import plural, shorten
from bot.tools.freshness import warnings
from storage.database import Database
from storage.stores import events
from storage.stores.events import DECLINED, Event
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction

CAP = 20_000
MOST_DAYS = 366
MOST_CLASHES = 30
LONGEST_WITH_FREE_TIME = 31


class Range(Arguments):
    start: date | None = Field(None, description="Default: today")
    end: date | None = Field(None, description="The last day")
    days: int | None = Field(default=None, ge=1, le=MOST_DAYS)
    free_from: int = Field(default=9, ge=0, le=23)
    free_to: int = Field(default=18, ge=1, le=24)


def calendar_tool(db: Database) -> Tool[Range]:
    async def run(wanted: Range, context: ToolContext) -> str:
        user, now = context.work.user, db.clock()
        days = _days(wanted, now.astimezone(user.zone).date())
        start, end = _at(days[0], 0, user.zone), _at(days[-1], 24, user.zone)
        notes = await db.read(warnings, user.id, "calendar")
        if not await db.read(events.has_any, user.id):
            return OwnText(" ".join(["No events: no calendar has brought any.", *notes]))
        try:
            agenda = await availability.agenda(db, user, start, end)
        except Unreadable:
            raise ToolError("the repeats cannot be worked out: ask for fewer days.") from None
        if agenda.missing:
            notes.append(f"{plural(agenda.missing, 'repeating event')} could not be worked out.")
        on = [event for event in agenda.events if event.answer != DECLINED]
        clashes = islice(availability.clashes(on), MOST_CLASHES)
        sections = {
            "Clashes": [" and ".join(wording.named(e, user.zone) for e in two) for two in clashes],
            "Free": list(_free(on, days, wanted, user.zone, now)),
            "Events": await db.read(_described, user, on),
        }
        declined = len(agenda.events) - len(on)
        notes += [f"Left out: {plural(declined, 'declined event')}."] if declined else []
        lines = [f"{days[0]} to {days[-1]}, in {user.zone.key}.", *notes]
        for title, entries in sections.items():
            lines += [f"\n{title}:", *(entries or ["None."])]
        return "\n".join(lines) if on else OwnText("\n".join(lines))

    description = "The user's events in a range of days, with clashes and free time."
    return read_only_tool("calendar", description, Range, run, CAP)


def _days(wanted: Range, today: date) -> list[date]:
    first = wanted.start or today
    count = (
        (wanted.end - first).days + 1 if wanted.end else wanted.days or (1 if wanted.start else 2)
    )
    if not 1 <= count <= MOST_DAYS or not 1970 < first.year < 2199:
        raise ToolError(f"end must be on or after start, and within {MOST_DAYS} days of it.")
    if wanted.free_from >= wanted.free_to:
        raise ToolError("free_to must be a later hour than free_from.")
    return [first + timedelta(days=number) for number in range(count)]


def _at(day: date, hour: int, zone: ZoneInfo) -> datetime:
    return datetime.combine(day, time(), zone) + timedelta(hours=hour)


def _free(
    on: Sequence[Event], days: list[date], wanted: Range, zone: ZoneInfo, now: datetime
) -> Iterator[str]:
    if len(days) > LONGEST_WITH_FREE_TIME:
        yield f"Not shown for more than {LONGEST_WITH_FREE_TIME} days."
        return
    for day in days:
        start, end = max(_at(day, wanted.free_from, zone), now), _at(day, wanted.free_to, zone)
        if end > now:
            free = wording.free_on(day, availability.free_slots(on, start, end), zone)
            during = [
                f"“{shorten(one.title, 60)}”" for one in availability.whole_days(on, start, end)
            ]
            yield f"{free} (but that day has {wording.people(during, 3)})" if during else free


def _described(tx: Transaction, user: User, on: Sequence[Event]) -> list[str]:
    """A line for each event. Only the first of a series names its people."""
    unnamed = {
        i: item for i, (item, _) in items.with_source_names(tx, {e.item_id for e in on}).items()
    }
    return [_line(event, unnamed.pop(event.item_id, None), user.zone) for event in on]


def _line(event: Event, item: StoredItem | None, zone: ZoneInfo) -> str:
    facts = {
        "at": shorten(event.location, 120),
        "organised by": shorten(item.author, 120) if item else "",
        "with": wording.people(item.recipients) if item else "",
    }
    details = [f"{label} {fact}" for label, fact in facts.items() if fact]
    title = shorten(event.title, 200)
    return "; ".join(
        [
            f"[event {event.item_id}] {wording.when(event, zone)}: {title}",
            *details,
            *wording.event_standing(event),
        ]
    )
