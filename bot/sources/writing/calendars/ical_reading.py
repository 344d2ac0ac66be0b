"""Reading one event's iCalendar. It comes from outside, so call these in a child."""

from collections.abc import Collection
from copy import deepcopy
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from bot.sources.readers.base import cleaned, one_line
from bot.sources.readers.calendar_text import mended
from bot.sources.recurrence import address_in, in_utc, listed, parse_calendar
from bot.sources.writing.calendars.protocol import Details, Entry, only
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_

TEXTS = {"title": "SUMMARY", "location": "LOCATION", "description": "DESCRIPTION"}
REPEATS = ("RRULE", "RDATE", "EXDATE")


class Document:
    """The components that share a UID: an event, or a series and its exceptions."""

    def __init__(self, text: str, zone: ZoneInfo) -> None:
        self.calendar, self.zone = parse_calendar(mended(text.encode())), zone
        if len({str(part.get("UID", "")) for part in self.parts}) != 1 or "UID" not in self.main:
            raise NotDone(N_("It does not hold exactly one event: please use your calendar app."))
        if any(part.errors for part in self.parts) or any(map(_zone_is_unknown, self.parts)):
            raise NotDone(N_("Part of the event cannot be read: please use your calendar app."))

    @property
    def parts(self) -> list[Any]:
        return [part for part in self.calendar.subcomponents if part.name == "VEVENT"]

    @property
    def main(self) -> Any:
        return min(self.parts, key=lambda part: ("RECURRENCE-ID" in part, -sequence_of(part)))

    def moment(self, when: date) -> date:
        is_floating = isinstance(when, datetime) and when.tzinfo is None
        return in_utc(when, self.zone).astimezone(self.zone) if is_floating else when

    def replaces(self, part: Any) -> datetime | None:
        return _replaces(part, self.zone)

    def on(self, day: date) -> Any:
        """The component for the occurrence that starts on that day, or None."""
        start, end = (in_utc(day + timedelta(days), self.zone) for days in (0, 1))
        starting = [
            one
            for one in self._between(start, end)
            if start <= in_utc(one["DTSTART"].dt, self.zone) < end and not _is_cancelled(one)
        ]
        found = only(starting)
        return None if found is None else self.part(found["RECURRENCE-ID"].dt)

    def part(self, recurrence_id: date | None) -> Any:
        """The main component or an occurrence's, which is added if the series has none for it."""
        if recurrence_id is None:
            return self.main
        if any("RANGE" in one.params for p in self.parts for one in listed(p, "RECURRENCE-ID")):
            raise NotDone(N_("This series is too intricate for me: please use your calendar app."))
        at = in_utc(recurrence_id, self.zone)
        if exceptions := [part for part in self.parts if self.replaces(part) == at]:
            return max(exceptions, key=sequence_of)
        for found in self._between(at, at + timedelta(seconds=1)):
            if self.replaces(found) == at:
                part = deepcopy(self.main)
                for name in (*REPEATS, "DURATION"):
                    part.pop(name, None)
                part.update({name: found[name] for name in ("DTSTART", "DTEND", "RECURRENCE-ID")})
                self.calendar.add_component(part)
                return part
        return None

    def remove(self, at: datetime | None) -> None:
        """The exceptions for that occurrence, or with None the main component."""
        doomed = {id(part) for part in self.parts if self.replaces(part) == at}
        self.calendar.subcomponents = [
            one for one in self.calendar.subcomponents if id(one) not in doomed
        ]

    def _between(self, start: datetime, end: datetime) -> list[Any]:
        import recurring_ical_events

        query = recurring_ical_events.of(self.calendar)
        return list(query.between(start.astimezone(self.zone), end.astimezone(self.zone)))

    def __str__(self) -> str:
        return str(self.calendar.to_ical(), "utf-8")


def describe(
    text: str, zone: ZoneInfo, own: Collection[str], day: date | None, recurrence_id: date | None
) -> Entry | None:
    """The whole, or the occurrence that has that day or that id. None if it is cancelled."""
    document = Document(text, zone)
    main, is_lone = document.main, len(document.parts) == 1
    repeats = "RRULE" in main or "RDATE" in main or not is_lone
    part = document.on(day) if day and repeats else document.part(recurrence_id)
    if part is None or _is_cancelled(part):
        return None
    is_series = repeats and not (day or recurrence_id)
    replaces = None if is_series else part.get("RECURRENCE-ID")
    organizer = address_in(one_line(part.get("ORGANIZER", "")))
    people = {address_in(one_line(one)): one.params for one in listed(part, "ATTENDEE")}
    attendee = next((address for address in people if address in own), "")
    exceptions = [one for one in document.parts if is_series and one is not part]
    details = Details(
        title=one_line(part.get("SUMMARY", "")),
        start=document.moment(part.start),
        end=document.moment(part.end),
        location=one_line(part.get("LOCATION", "")),
        description=cleaned("\n".join(map(str, listed(part, "DESCRIPTION")))),
        organizer=organizer,
        attendees=[address for address in people if address != organizer],
    )
    return Entry(
        uid=str(part["UID"]),
        details=details,
        recurrence_id=document.moment(replaces.dt) if replaces else None,
        is_series=is_series,
        has_single_guests=any(
            address_in(one_line(guest)) not in {*people, *own}
            for one in exceptions
            for guest in listed(one, "ATTENDEE")
        ),
        has_single_words=any(
            one.get(name) not in (None, part.get(name))
            for one in exceptions
            for name in TEXTS.values()
        ),
        sequence=sequence_of(part),
        is_own=not organizer or organizer in own,
        attendee=attendee,
        answer=str(people.get(attendee, {}).get("PARTSTAT", "")).upper(),
        unreached=[
            address_in(one)
            for one in (*listed(part, "ORGANIZER"), *listed(part, "ATTENDEE"))
            if str(one.params.get("SCHEDULE-STATUS", "")).startswith(("3", "5"))
            or str(one.params.get("SCHEDULE-AGENT", "SERVER")).upper() != "SERVER"
            or not organizer
        ],
        raw=text,
    )


class Cancellation(NamedTuple):
    uid: str
    recurrence_id: date | None
    sequence: int
    organizer: str


def cancellation(data: bytes, zone: ZoneInfo) -> Cancellation:
    document = Document(mended(data), zone)
    part, replaces = document.main, document.main.get("RECURRENCE-ID")
    if replaces and (len(document.parts) > 1 or "RANGE" in replaces.params):
        raise NotDone(N_("It cancels several occurrences: please use your calendar app."))
    at = document.moment(replaces.dt) if replaces else None
    organizer = address_in(one_line(part.get("ORGANIZER", "")))
    return Cancellation(str(part["UID"]), at, sequence_of(part), organizer)


def revision_of(text: str, entry: Entry, zone: ZoneInfo) -> tuple[str, int]:
    """A message's METHOD, and its SEQUENCE for this entry, or -1 if it is about another."""
    calendar = parse_calendar(text)
    at = entry.recurrence_id and in_utc(entry.recurrence_id, zone)
    method = str(calendar.get("METHOD", "")).upper()
    # A series that is cancelled takes its occurrences with it.
    about = (at, None) if method == "CANCEL" else (at,)
    found = [
        sequence_of(part)
        for part in calendar.walk("VEVENT")
        if str(part.get("UID")) == entry.uid and _replaces(part, zone) in about
    ]
    return method, max(found, default=-1)


def _replaces(part: Any, zone: ZoneInfo) -> datetime | None:
    return in_utc(part["RECURRENCE-ID"].dt, zone) if "RECURRENCE-ID" in part else None


def sequence_of(part: Any) -> int:
    return int(part.get("SEQUENCE", 0))


def _is_cancelled(part: Any) -> bool:
    return str(part.get("STATUS", "")).upper() == "CANCELLED"


def _zone_is_unknown(part: Any) -> bool:
    """icalendar then drops the zone, which would move the time."""
    start = part["DTSTART"]
    return "TZID" in start.params and isinstance(start.dt, datetime) and not start.dt.tzinfo
