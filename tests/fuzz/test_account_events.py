"""Google's and Microsoft's events, on their way through iCalendar to the agenda."""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

from bot.sources.kinds.accounts import google_events, graph_events
from bot.sources.kinds.accounts.events import read_event
from bot.sources.readers.base import Origin
from bot.sources.recurrence import occurrences_in
from tests.fuzz.support import AWKWARD, for_any, is_storable, made_of

ZONES = {
    "UTC": "UTC",
    "W. Europe Standard Time": "Europe/Berlin",
    "Pacific Standard Time": "America/Los_Angeles",
    "New Zealand Standard Time": "Pacific/Auckland",
}
DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1}
STARTS = st.builds(
    datetime.combine,
    st.dates(date(2026, 1, 1), date(2028, 12, 31)),
    st.sampled_from([time(0, 30), time(9), time(23, 30)]),
)
TEXT = made_of(
    *["Lunch", "\r\nEND:VEVENT\r\nBEGIN:VEVENT", "\nRRULE:FREQ=DAILY", "\\n", *'";:,\\^'],
    awkward=[one for one in AWKWARD if is_storable(one)],
    most=4,
)
PATTERNS = st.fixed_dictionaries(
    {
        "type": st.sampled_from([*graph_events.FREQUENCIES]),
        "interval": st.integers(1, 3),
        "daysOfWeek": st.lists(st.sampled_from(DAYS), min_size=1, max_size=3, unique=True),
        "firstDayOfWeek": st.sampled_from(["sunday", "monday"]),
        "index": st.sampled_from([*PLACES]),
        "dayOfMonth": st.sampled_from([1, 15, 28, 29, 30, 31]),
        "month": st.integers(1, 12),
    }
)
HOUR = timedelta(hours=1)


def google(start, text):
    def moment(at):
        return {"dateTime": at.astimezone(UTC).isoformat(), "timeZone": start.tzinfo.key}

    person = {"email": "ada@example.org", "displayName": text}
    return {"start": moment(start), "end": moment(start.astimezone(UTC) + HOUR)} | {
        **dict.fromkeys(["summary", "location", "description", "htmlLink"], text),
        "organizer": person,
        "attendees": [person],
    }


def graph(start, text):
    def moment(at):
        return {"dateTime": f"{at.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.0000000", "timeZone": "UTC"}

    person = {"emailAddress": {"address": "ada@example.org", "name": text}}
    return {"start": moment(start), "end": moment(start.astimezone(UTC) + HOUR)} | {
        "subject": text,
        "location": {"displayName": text},
        "body": {"content": text},
        "webLink": text,
        "organizer": person,
        "attendees": [person],
    }


def starts_of(convert, entry):
    [item] = read_event(convert, "uid", [entry], Origin("the calendar", "test"))
    assert is_storable(item.text) and is_storable(item.title)
    span = datetime(2025, 1, 1, tzinfo=UTC), datetime(2050, 1, 1, tzinfo=UTC)
    found = occurrences_in(item.rules, ZoneInfo("UTC"), *span, ())
    return sorted(one.starts_at.astimezone(UTC) for one in found)


def days_of(pattern, first):
    """Day by day, as Microsoft's documentation words it."""
    day = first
    while True:
        if (
            falls_on(pattern, day)
            and periods_between(pattern, first, day) % pattern["interval"] == 0
        ):
            yield day
        day += timedelta(days=1)


def falls_on(pattern, day):
    kind, length = pattern["type"], monthrange(day.year, day.month)[1]
    if kind.endswith("Yearly") and day.month != pattern["month"]:
        return False
    if kind.startswith("absolute"):
        return day.day == min(pattern["dayOfMonth"], length)
    if kind.startswith("relative"):
        month = (day.replace(day=number + 1) for number in range(length))
        fitting = [one for one in month if DAYS[one.weekday()] in pattern["daysOfWeek"]]
        return day == fitting[PLACES[pattern["index"]]]
    return kind == "daily" or DAYS[day.weekday()] in pattern["daysOfWeek"]


def periods_between(pattern, first, day):
    kind, years = pattern["type"], day.year - first.year
    if kind == "weekly":
        into_week = (first.weekday() - DAYS.index(pattern["firstDayOfWeek"])) % 7
        return ((day - first).days + into_week) // 7
    if kind.endswith("Monthly"):
        return 12 * years + day.month - first.month
    return (day - first).days if kind == "daily" else years


@for_any(STARTS, st.sampled_from([*ZONES.values()]), TEXT)
def test_no_text_changes_when_an_event_is(start, zone, text):
    start = start.replace(tzinfo=ZoneInfo(zone))
    assert starts_of(google_events.convert, google(start, text)) == [start.astimezone(UTC)]
    assert starts_of(graph_events.convert, graph(start, text)) == [start.astimezone(UTC)]


@for_any(STARTS, st.sampled_from([*ZONES]), PATTERNS, st.integers(1, 5), st.booleans())
def test_an_outlook_series_falls_on_its_days(start, zone, pattern, count, by_date):
    first = next(days_of(pattern | {"interval": 1}, start.date()))
    days = list(islice(days_of(pattern, first), count))
    times = [datetime.combine(day, start.time(), ZoneInfo(ZONES[zone])) for day in days]
    extent = {"recurrenceTimeZone": zone} | (
        {"type": "endDate", "endDate": str(days[-1])}
        if by_date
        else {"type": "numbered", "numberOfOccurrences": count}
    )
    entry = graph(times[0], "Choir") | {"recurrence": {"pattern": pattern, "range": extent}}
    assert starts_of(graph_events.convert, entry) == [one.astimezone(UTC) for one in times]
