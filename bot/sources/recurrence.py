"""When a calendar item occurs.

Its rules are kept apart from its words. In place of a title or a location they hold the digest of
that line of the item's text, so a line that the user had erased from memory cannot come back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from bot.sources.digest import digest
from bot.sources.unreadable import TooHeavy

AHEAD = timedelta(days=60)
BEHIND = timedelta(days=2)
MOST_OCCURRENCES = 6_000
"""Four an hour, for as far as the agenda reaches."""

TIMES = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
WHERE = "Where: "


@dataclass(frozen=True)
class Occurrence:
    key: str
    title_digest: str
    location_digest: str
    starts_at: datetime
    ends_at: datetime
    all_day: bool


@dataclass(frozen=True)
class Expansion:
    rules: str
    zone: ZoneInfo
    occurrences: list[Occurrence]
    is_over: bool


def listed(part: Any, name: str) -> list[Any]:
    """icalendar gives a property as nothing, a value or a list, by how often it was written."""
    value = part.get(name, [])
    return value if isinstance(value, list) else [value]


def rules_of(uid: str, parts: Sequence[tuple[Any, str, str]], calendar: Any) -> str:
    """From an event's components, each with its title and location."""
    from icalendar import Calendar, Event

    bare = Calendar()
    for part, title, location in parts:
        event = Event({name: part[name] for name in (*TIMES, "SEQUENCE", "STATUS") if name in part})
        event.add("UID", digest(uid))
        event.add("SUMMARY", digest(title))
        event.add("LOCATION", digest(WHERE + location) if location else "")
        bare.add_component(event)
    used = bare.get_used_tzids()
    zones = [part for part in calendar.subcomponents if part.name == "VTIMEZONE"]
    bare.subcomponents[:0] = [zone for zone in zones if zone.get("TZID") in used]
    return str(bare.to_ical(), "utf-8")


def can_expand(rules: str) -> bool:
    import recurring_ical_events

    try:
        recurring_ical_events.of(rules.encode())
    except ValueError:
        return False
    return True


def expand(rules: str, zone: ZoneInfo, now: datetime) -> Expansion:
    """The occurrences around now. Days, and times that name no zone, are taken to be in `zone`."""
    import recurring_ical_events

    query = recurring_ical_events.of(rules.encode())
    start, end = (now - BEHIND).astimezone(zone), (now + AHEAD).astimezone(zone)
    found = (_occurrence(event, zone) for event in query.between(start, end) if _is_on(event))
    occurrences = sorted({one.key: one for one in found}.values(), key=attrgetter("starts_at"))
    if len(occurrences) > MOST_OCCURRENCES:
        raise TooHeavy(f"it occurs more than {MOST_OCCURRENCES:,} times in two months")
    # Proving that a rule has run out can take as long as following it for ever.
    goes_on = occurrences or "RRULE:" in rules.rpartition("END:VTIMEZONE")[2]
    is_over = not goes_on and not query.between(end, end + timedelta(days=36_500))
    return Expansion(rules, zone, occurrences, is_over)


def _is_on(event: Any) -> bool:
    return str(event.get("STATUS", "")).upper() != "CANCELLED"


def _occurrence(event: Any, zone: ZoneInfo) -> Occurrence:
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    all_day = not isinstance(start, datetime)
    starts_at = in_utc(start, zone)
    return Occurrence(
        key=f"{event['UID']}@{(start if all_day else starts_at).isoformat()}",
        title_digest=str(event["SUMMARY"]),
        location_digest=str(event.get("LOCATION", "")),
        starts_at=starts_at,
        ends_at=in_utc(max(end, start + timedelta(days=1)) if all_day else end, zone),
        all_day=all_day,
    )


def in_utc(when: date, zone: tzinfo = UTC) -> datetime:
    when = when if isinstance(when, datetime) else datetime.combine(when, time())
    return when.replace(tzinfo=when.tzinfo or zone).astimezone(UTC)
