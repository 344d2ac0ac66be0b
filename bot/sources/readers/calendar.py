"""iCalendar as items: one for each event, with all its repeats and exceptions.

Different events with one UID are all kept, unless a higher SEQUENCE says that one replaces another.
A time zone that one calendar defines never applies to another.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from bot.memory.item import Item
from bot.sources.digest import TWIN, digest
from bot.sources.isolation.parts import limited
from bot.sources.readers.base import Origin, Reading, check_length, one_line, tidy
from bot.sources.readers.calendar_text import ENTRIES, mended
from bot.sources.recurrence import (
    TIMES,
    WHERE,
    can_expand,
    in_utc,
    listed,
    occurrence_key,
    parse_calendar,
    rules_of,
)
from bot.sources.unreadable import Unreadable, cause_of
from bot.text.html import plain_text

UNITS = {"HOURLY": "hour", "DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
ONLY_ONE = {
    "DTSTART": "starts",
    "DTEND": "ends",
    "DURATION": "lengths",
    "RECURRENCE-ID": "dates that it replaces",
}


@dataclass(frozen=True)
class CalendarItem(Item):
    rules: str = ""
    """What `recurrence.expand` needs. Empty for a to-do or a journal entry."""

    file_name: str = field(default="", repr=False, compare=False)
    """To name it by, if its repeats cannot be worked out."""

    first: tuple[str, datetime, datetime] | None = field(default=None, repr=False, compare=False)
    """Its first occurrence's key, start and end, unless those depend on the user's zone."""


def read_calendar(data: bytes, origin: Origin) -> Reading:
    for text in re.split(r"(?m)^(?=BEGIN:VCALENDAR$)", mended(data))[1:]:
        calendar = parse_calendar(text)
        if calendar.get("CALSCALE", "GREGORIAN").upper() != "GREGORIAN":
            raise Unreadable("only Gregorian calendars are supported")
        for uid, item_id, parts in _entries(calendar):
            try:
                with limited():
                    item = _item(item_id, _standardised(parts, calendar), calendar, origin)
                yield item
            except Exception as error:
                yield origin.failure(f"event “{_title(parts[0])[:60]}”", cause_of(error), uid)


def _entries(calendar: Any) -> Iterator[tuple[str, str, list[Any]]]:
    """Each one's UID, its id as an item, and its components.

    Some programs give many events one UID. Only a higher SEQUENCE says that one replaces another.
    """
    by_uid = defaultdict(list)
    for part in calendar.subcomponents:
        if part.name in ENTRIES:
            uid = _text(part, "UID") or digest(_title(part), _text(part, "DTSTART"))
            by_uid[uid if len(uid) <= 250 else digest(uid)].append(part)
    for uid, parts in by_uid.items():
        mains = [part for part in parts if "RECURRENCE-ID" not in part]
        latest = max(map(_sequence, mains), default=0)
        different = {
            digest(_title(part), _text(part, "DTSTART")): part
            for part in mains
            if _sequence(part) == latest
        }
        if len(different) < 2:
            yield uid, uid, parts
            continue
        exceptions = [part for part in parts if "RECURRENCE-ID" in part]
        owner = max(different.values(), key=lambda part: "RRULE" in part)
        for name, part in different.items():
            yield uid, uid + TWIN + name, [part, *(exceptions if part is owner else [])]


def _standardised(parts: list[Any], calendar: Any) -> list[Any]:
    """With each time once, and in the calendar's own zone where it names none."""
    from icalendar import Calendar
    from icalendar.timezone import tzp
    from x_wr_timezone import to_standard

    for part in parts:
        for name in ONLY_ONE.keys() & part.keys():
            if len({value.to_ical() for value in listed(part, name)}) > 1:
                raise Unreadable(f"it has two {ONLY_ONE[name]}")
            part[name] = _first(part, name)
        _check(part)
    named = _text(calendar, "X-WR-TIMEZONE")
    zone = tzp.timezone(named) if named else None
    alone = Calendar()
    alone.subcomponents = parts
    parts = to_standard(alone, timezone=zone).subcomponents if zone else parts
    for part in parts:
        for name in ("DTSTART", "DTEND", "DUE", "RECURRENCE-ID", "RDATE", "EXDATE"):
            for value in listed(part, name):
                _check_zone(value)
    return parts


def _item(uid: str, parts: list[Any], calendar: Any, origin: Origin) -> CalendarItem:
    parts = _current(parts)
    main = parts[0]
    lines = _describe(main)
    for exception in parts[1:]:
        lines += _describe_exception(exception, main)
    start = _first(main, "DTSTART") or _first(main, "DUE")
    labelled = [(part, _title(part), _text(part, "LOCATION")) for part in parts]
    rules = rules_of(uid, labelled, calendar) if main.name == "VEVENT" else ""
    if rules and "RRULE" in main and not can_expand(rules):
        raise Unreadable("its repeat rule is not valid")
    return CalendarItem(
        id=uid,
        source_kind="calendar",
        source_id=origin.source_id,
        text=check_length(tidy("\n".join(lines))),
        timestamp=in_utc(start.dt) if start else origin.modified_at,
        title=_title(main),
        author=next(iter(_people(main, "ORGANIZER")), ""),
        recipients=tuple(_people(main, "ATTENDEE")),
        thread=uid,
        rules=rules,
        file_name=origin.name,
        first=_first_occurrence(uid, main),
    )


def _first_occurrence(uid: str, part: Any) -> tuple[str, datetime, datetime] | None:
    start, end = _ends(part) or (None, None)
    if not (isinstance(start, datetime) and start.tzinfo and end):
        return None
    return occurrence_key(digest(uid), start), in_utc(start), in_utc(end, start.tzinfo)


def _check(part: Any) -> None:
    for name, _ in part.errors:
        if name in TIMES:
            raise Unreadable(f"its {name} is not valid")
    if part.name == "VEVENT" and "DTSTART" not in part:
        raise Unreadable("it has no start")
    for rule in listed(part, "RRULE"):
        a_day = len(rule.get("BYSECOND", [0])) * len(rule.get("BYMINUTE", [0]))
        if rule.get("FREQ", [""])[0] not in UNITS or a_day > 4:
            raise Unreadable("its repeat rule is not valid, or repeats every few minutes")


def _check_zone(value: Any) -> None:
    """icalendar drops a zone that it does not know, which would move the time."""
    for one in getattr(value, "dts", [value]):
        when = one.dt[0] if isinstance(one.dt, tuple) else one.dt
        if "TZID" in value.params and isinstance(when, datetime) and when.tzinfo is None:
            raise Unreadable(f"its time zone, {one_line(value.params['TZID'])[:60]}, is unknown")


def _current(parts: list[Any]) -> list[Any]:
    """The latest revision of the event and then of each exception, in a fixed order."""
    latest = {}
    for part in sorted(parts, key=_sequence):
        replaces = _first(part, "RECURRENCE-ID")
        latest[in_utc(replaces.dt).isoformat() if replaces else ""] = part
    return [latest[key] for key in sorted(latest)]


def _sequence(part: Any) -> int:
    written = _text(part, "SEQUENCE")
    return int(written) if written.isdecimal() else 0


def _describe(part: Any) -> list[str]:
    """One fact a line, so that a change is news by itself. Never a DTSTAMP or the like."""
    facts = {
        "Status": _text(part, "STATUS").lower().replace("confirmed", ""),
        "When": _span(part),
        "Due": ", ".join(_moment(due.dt) for due in listed(part, "DUE")),
        "Repeats": "; ".join(dict.fromkeys(map(_rule, listed(part, "RRULE")))),
        "Link": _text(part, "URL"),
    }
    lines = [_title(part), *(f"{label}: {fact}" for label, fact in facts.items() if fact)]
    if location := _text(part, "LOCATION"):
        lines.append(WHERE + location)
    for name, label in (("RDATE", "Also on"), ("EXDATE", "Cancelled on")):
        days = [one.dt for group in listed(part, name) for one in group.dts]
        days = [_in_zone_of(part, day[0] if isinstance(day, tuple) else day) for day in days]
        lines += [f"{label}: {_moment(day)}" for day in sorted(days, key=in_utc)]
    notes = "\n".join(map(str, listed(part, "DESCRIPTION")))
    return [*lines, *(plain_text(notes) if "</" in notes or "<br" in notes else notes).split("\n")]


def _describe_exception(part: Any, main: Any) -> list[str]:
    replaces = _first(part, "RECURRENCE-ID")
    was = _moment(_in_zone_of(main, replaces.dt)) + (
        " and later" if "RANGE" in replaces.params else ""
    )
    if _text(part, "STATUS").upper() == "CANCELLED":
        return [f"Cancelled on: {was}"]
    usual = set(_describe(main))
    own = [line for line in _describe(part) if line not in usual and not line.startswith("When: ")]
    if (start := _first(part, "DTSTART")) and in_utc(start.dt) != in_utc(replaces.dt):
        return ["", f"Moved from {was} to {_span(part)}", *own]
    # Answering one invitation of a series also makes an exception, with nothing to tell.
    is_usual = not own and _length(part) == _length(main)
    return [] if is_usual else ["", f"On {_span(part)}", *own]


def _ends(part: Any) -> tuple[date, date] | None:
    if not (start := _first(part, "DTSTART")):
        return None
    end = (_first(part, "DTEND") or _first(part, "DURATION") or start).dt
    return start.dt, start.dt + end if isinstance(end, timedelta) else end


def _length(part: Any) -> timedelta | None:
    ends = _ends(part)
    return in_utc(ends[1]) - in_utc(ends[0]) if ends else None


def _span(part: Any) -> str:
    if not (ends := _ends(part)):
        return ""
    start, end = ends
    if not isinstance(start, datetime) and not isinstance(end, datetime):
        last = end - timedelta(days=1)
        return f"{_moment(start)}{f' to {_moment(last)}' if last > start else ''}, all day"
    return " to ".join(dict.fromkeys(map(_moment, sorted([start, end], key=in_utc))))


def _moment(when: date) -> str:
    if isinstance(when, datetime):
        zone = getattr(when.tzinfo, "key", None) or f"{when:%z}"
        return f"{when:%a %Y-%m-%d %H:%M} {zone}".strip()
    return f"{when:%a %Y-%m-%d}"


def _rule(rule: Any) -> str:
    unit, interval = UNITS[rule["FREQ"][0]], rule.get("INTERVAL", [1])[0]
    words = [f"every {unit}" if interval == 1 else f"every {interval} {unit}s"]
    for name in sorted(name for name in rule if name.startswith("BY")):
        words.append(f"{name[2:].lower()} {' '.join(map(str, rule[name]))}")
    words += [f"{count} times" for count in rule.get("COUNT", []) if count > 0]
    words += [f"until {until:%Y-%m-%d}" for until in rule.get("UNTIL", [])]
    return ", ".join(words)


def _people(part: Any, name: str) -> list[str]:
    people = []
    for person in listed(part, name):
        address, called = one_line(person).rpartition(":")[2], one_line(person.params.get("CN", ""))
        people.append(f"{called} <{address}>" if called not in ("", address) else address)
    return sorted(people)


def _in_zone_of(part: Any, when: date) -> date:
    zone = getattr(getattr(_first(part, "DTSTART"), "dt", None), "tzinfo", None)
    return when.astimezone(zone) if zone and isinstance(when, datetime) and when.tzinfo else when


def _first(part: Any, name: str) -> Any:
    return next(iter(listed(part, name)), None)


def _text(part: Any, name: str) -> str:
    return one_line(_first(part, name) or "")


def _title(part: Any) -> str:
    return _text(part, "SUMMARY") or "(no title)"
