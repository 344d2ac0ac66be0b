"""What a provider's calendars give, and how that becomes iCalendar and then items."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple, Protocol

from bot.memory.item import Item
from bot.sources.kinds.accounts.api import Json
from bot.sources.readers.base import Failure, Origin, one_line
from bot.sources.readers.calendar import read_calendar


@dataclass(frozen=True)
class RemoteEvent:
    """One event, or a series with all its exceptions, in the provider's own words."""

    id: str
    uid: str
    title: str
    start: str
    """In ISO 8601, of the event or the first of its series."""

    repeats: bool
    parts: list[Json]
    is_old: bool = False
    """It was there before, beyond the dates that were read. So it is no news."""


class KnownEvent(NamedTuple):
    """What the cursor keeps of a `RemoteEvent`."""

    uid: str
    start: str
    repeats: bool
    version: str
    item_id: str
    refusal: str = ""
    """Why this version could not be read."""


@dataclass
class Changes:
    """What has happened in one calendar. An event may be listed that has not changed."""

    sync_state: str
    events: list[RemoteEvent] = field(default_factory=list)
    deleted: set[str] = field(default_factory=set)
    aged_out: set[str] = field(default_factory=set)
    """Too far in the past to be followed any longer."""


class Person(NamedTuple):
    address: str
    name: str = ""
    answer: str = ""
    """A PARTSTAT."""


@dataclass(frozen=True)
class VEvent:
    title: str
    start: date
    end: date
    status: str
    blocks_time: bool
    location: str
    description: str
    url: str
    organizer: Person | None
    attendees: list[Person]
    own_answer: str
    """A PARTSTAT, or empty for the person's own event."""

    replaces: date | None = None
    """The occurrence to which this is an exception."""

    recurrence: Sequence[str] = ()
    """RRULE, RDATE and EXDATE lines."""

    cancelled: Sequence[date] = ()


Convert = Callable[[list[Json]], list[VEvent]]
"""From a `RemoteEvent`'s parts. It runs in the parser's child process."""


class Calendars(Protocol):
    declines_by_deleting: bool
    """Then a meeting that its organiser cancels stays in the calendar, marked so."""

    @property
    def convert(self) -> Convert: ...

    async def owned(self) -> list[str]:
        """The ids of the person's own calendars, the main one first."""

    async def changes(
        self, calendar: str, sync_state: str | None, known: Mapping[str, KnownEvent]
    ) -> Changes:
        """Since that state. Without one, or if it has expired, from a listing of everything."""


def read_event(
    convert: Convert, uid: str, parts: list[Json], origin: Origin
) -> list[Item | Failure]:
    from icalendar import Calendar

    calendar = Calendar()
    for event in convert(parts):
        calendar.add_component(_component(uid, event))
    return list(read_calendar(calendar.to_ical(), origin))


def _component(uid: str, event: VEvent) -> Any:
    from icalendar import Event

    lines = ["BEGIN:VEVENT", *map(one_line, event.recurrence), "END:VEVENT"]
    component = Event.from_ical("\r\n".join(lines).encode())
    if component.errors:
        raise ValueError("A line that was passed over would leave the series with wrong dates.")
    properties = {
        "UID": uid,
        "SUMMARY": event.title,
        "DTSTART": event.start,
        "DTEND": event.end,
        "RECURRENCE-ID": event.replaces,
        "STATUS": event.status,
        "TRANSP": "OPAQUE" if event.blocks_time else "TRANSPARENT",
        "LOCATION": event.location,
        "DESCRIPTION": event.description,
        "URL": one_line(event.url),
        "X-TIDINGS-ANSWER": event.own_answer,
    }
    for name, value in properties.items():
        if value:
            component.add(name, value)
    for day in event.cancelled:
        component.add("EXDATE", day, {} if isinstance(day, datetime) else {"VALUE": "DATE"})
    people = [("ORGANIZER", event.organizer), *(("ATTENDEE", one) for one in event.attendees)]
    for role, person in people:
        if person and person.address:
            given = {"CN": one_line(person.name), "PARTSTAT": person.answer}
            parameters = {name: value for name, value in given.items() if value}
            component.add(role, f"mailto:{one_line(person.address)}", parameters)
    return component
