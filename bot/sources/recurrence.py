"""When a calendar item occurs.

Its rules are kept apart from its words. In place of a title or a location they hold the digest of
that line of the item's text, so a line that the user had erased from memory cannot come back.
Addresses are digests too.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from operator import attrgetter
from typing import Any
from zoneinfo import ZoneInfo

from bot.sources.digest import digest
from bot.sources.isolation.parts import limited
from bot.sources.unreadable import TooHeavy
from bot.text.i18n import N_

AHEAD = timedelta(days=60)
BEHIND = timedelta(days=2)
MOST_OCCURRENCES = 6_000
"""Four an hour, for as far as the agenda reaches."""

TIMES = ("DTSTART", "DTEND", "DURATION", "RRULE", "RDATE", "EXDATE", "RECURRENCE-ID")
WHERE = "Where: "
OWN_ANSWER = "X-TIDINGS-ANSWER"
"""For a calendar that knows whose it is. Otherwise the user is looked for among the attendees."""

OWNERS_ANSWER = "X-TIDINGS-OWNERS-ANSWER"
"""Google names a calendar after its owner, who may be a colleague. So this counts last."""

DECLINED = "declined"
"""Not imported from storage, which would add half a second to the start of each reader."""

ANSWERS = ("accepted", DECLINED, "tentative", "needs-action")
EARLIEST, LATEST = datetime(1600, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Occurrence:
    key: str
    title_digest: str
    location_digest: str
    starts_at: datetime
    ends_at: datetime
    all_day: bool
    answer: str
    busy: bool | None


@dataclass(frozen=True)
class Expansion:
    rules: str
    zone: ZoneInfo
    occurrences: list[Occurrence]
    repeats: bool


def listed(part: Any, name: str) -> list[Any]:
    """icalendar gives a property as nothing, a value or a list, by how often it was written."""
    value = part.get(name, [])
    return value if isinstance(value, list) else [value]


def parse_calendar(text: str) -> Any:
    """icalendar keeps the zones that a file defines, and would use them for the next file too."""
    from icalendar import Calendar
    from icalendar.timezone import tzp

    tzp.use_default()
    return Calendar.from_ical(text.encode())  # A string might be taken for a file's path.


def address_in(person: object) -> str:
    return str(person).rpartition(":")[2].strip().lower()


def rules_of(uid: str, parts: Sequence[tuple[Any, str, str]], calendar: Any) -> str:
    """From an event's components, each with its title and location."""
    from icalendar import Calendar, Event

    bare = Calendar()
    for part, title, location in parts:
        event = Event({name: part[name] for name in (*TIMES, "SEQUENCE", "STATUS") if name in part})
        event.add("UID", digest(uid))
        event.add("SUMMARY", digest(title))
        event.add("LOCATION", digest(WHERE + location) if location else "")
        _add_answers(event, part, owner=address_in(calendar.get("X-WR-CALNAME", "")))
        bare.add_component(event)
    used = bare.get_used_tzids()
    zones = [part for part in calendar.subcomponents if part.name == "VTIMEZONE"]
    bare.subcomponents[:0] = [zone for zone in zones if zone.get("TZID") in used]
    return str(bare.to_ical(), "utf-8")


def _add_answers(event: Any, part: Any, owner: str) -> None:
    shown_as = str(part.get("X-MICROSOFT-CDO-BUSYSTATUS", "")).upper()
    if shown_as:
        event.add("TRANSP", "TRANSPARENT" if shown_as == "FREE" else "OPAQUE")
    elif "TRANSP" in part:
        event.add("TRANSP", str(part["TRANSP"]).upper())
    answers = {
        address_in(person): str(person.params.get("PARTSTAT", "needs-action")).lower()
        for person in listed(part, "ATTENDEE")
    }
    if answers.get(organiser := address_in(part.get("ORGANIZER", ""))) == "needs-action":
        del answers[organiser]
    if (own := str(part.get(OWN_ANSWER, "")).lower()) in ANSWERS:
        event.add(OWN_ANSWER, own)
        return
    if answers.get(owner) in ANSWERS:
        event.add(OWNERS_ANSWER, answers[owner])
    for address, answer in answers.items():
        if answer in ANSWERS:
            event.add("ATTENDEE", digest(address), {"PARTSTAT": answer})


def can_expand(rules: str) -> bool:
    import recurring_ical_events

    try:
        recurring_ical_events.of(parse_calendar(rules))
    except ValueError:
        return False
    return True


def expand(rules: str, zone: ZoneInfo, now: datetime, own: Collection[str] = ()) -> Expansion:
    """All its occurrences or, if it follows a rule, those around now."""
    repeats = "RRULE:" in rules.rpartition("END:VTIMEZONE")[2]
    span = (now - BEHIND, now + AHEAD) if repeats else (EARLIEST, LATEST)
    return Expansion(rules, zone, occurrences_in(rules, zone, *span, own), repeats)


def expand_each(
    rules: Sequence[str], zone: ZoneInfo, start: datetime, end: datetime, own: Collection[str]
) -> Iterator[list[Occurrence] | None]:
    """None for a series that cannot be worked out."""
    for one in rules:
        try:
            with limited():
                found = occurrences_in(one, zone, start, end, own)
            yield found
        except ValueError:
            yield None


def occurrences_in(
    rules: str, zone: ZoneInfo, start: datetime, end: datetime, own: Collection[str]
) -> list[Occurrence]:
    """Days, and times with no zone, are in `zone`. `own` are the user's addresses."""
    import recurring_ical_events

    query, mine = recurring_ical_events.of(parse_calendar(rules)), set(map(digest, own))
    within = query.between(start.astimezone(zone), end.astimezone(zone))
    found = (_occurrence(event, zone, mine) for event in within if _is_on(event))
    occurrences = sorted({one.key: one for one in found}.values(), key=attrgetter("starts_at"))
    if len(occurrences) > MOST_OCCURRENCES:
        raise TooHeavy(
            N_("it occurs more than {most:,} times in two months", most=MOST_OCCURRENCES)
        )
    return occurrences


def occurrence_key(uid_digest: str, start: date, zone: tzinfo = UTC) -> str:
    moment = in_utc(start, zone) if isinstance(start, datetime) else start
    return f"{uid_digest}@{moment.isoformat()}"


def _is_on(event: Any) -> bool:
    return str(event.get("STATUS", "")).upper() != "CANCELLED"


def _occurrence(event: Any, zone: ZoneInfo, mine: Collection[str]) -> Occurrence:
    start, end = event["DTSTART"].dt, event["DTEND"].dt
    all_day = not isinstance(start, datetime)
    answers = (one.params["PARTSTAT"] for one in listed(event, "ATTENDEE") if str(one) in mine)
    return Occurrence(
        key=occurrence_key(event["UID"], start, zone),
        title_digest=str(event["SUMMARY"]),
        location_digest=str(event.get("LOCATION", "")),
        starts_at=in_utc(start, zone),
        ends_at=in_utc(max(end, start + timedelta(days=1)) if all_day else end, zone),
        all_day=all_day,
        answer=str(event.get(OWN_ANSWER) or next(answers, event.get(OWNERS_ANSWER, ""))).lower(),
        busy=event["TRANSP"] != "TRANSPARENT" if "TRANSP" in event else None,
    )


def in_utc(when: date, zone: tzinfo = UTC) -> datetime:
    when = when if isinstance(when, datetime) else datetime.combine(when, time())
    # Programs write the year 9999 for "no end", and that overflows in most time zones.
    return min(max(when.replace(tzinfo=when.tzinfo or zone), EARLIEST), LATEST).astimezone(UTC)
