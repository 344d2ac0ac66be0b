"""Mail and events in words, for a model. Chat shares the times, so those are translated."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from bot.sources.mail.threads import Message
from bot.text import dates
from bot.text.i18n import _
from bot.text.markdown import shorten
from storage.stores.events import Event
from storage.stores.mails import GONE

PEOPLE_SHOWN = 6
STAMP = re.compile(
    r"[A-Z][a-z]{2} (\d{4}-\d\d-\d\d \d\d:\d\d) (UTC\b|[+-]\d{4}\b|[A-Z]\w+(?:/[\w+-]+)+)"
)
"""How the calendar reader writes a time into an event's text, in the sender's zone."""

POSITIONS = {
    "to": "addressed to the user",
    "cc": "the user is only copied",
    "absent": "no known address of the user is in To or Cc",
}
ANSWERS = {
    "accepted": "the user has accepted",
    "declined": "the user has declined",
    "tentative": "the user has answered maybe",
    "needs-action": "the user has not answered the invitation",
}


def moment(at: datetime, zone: ZoneInfo) -> str:
    local = at.astimezone(zone)
    return f"{dates.in_figures(local)} {local:%H:%M}"


def span(start: datetime, end: datetime, zone: ZoneInfo, *, all_day: bool = False) -> str:
    start, end = start.astimezone(zone), end.astimezone(zone)
    if all_day:
        last = end - timedelta(days=1)
        days = dates.in_figures(start)
        if last.date() > start.date():
            days = _("{start} to {end}", start=days, end=dates.in_figures(last))
        return _("{days}, all day", days=days)
    until = f"{end:%H:%M}" if end.date() == start.date() else moment(end, zone)
    begins = moment(start, zone)
    return _("{start} to {end}", start=begins, end=until) if end > start else begins


def with_local_times(text: str, zone: ZoneInfo) -> str:
    """An event's or an invitation's text, with its times in the reader's zone."""

    def local(found: re.Match[str]) -> str:
        time, its_zone = found.groups()
        try:
            if its_zone[0] in "+-":
                at = datetime.fromisoformat(time + its_zone)
            else:
                at = datetime.fromisoformat(time).replace(tzinfo=ZoneInfo(its_zone))
            return f"{moment(at, zone)} {zone.key}"
        except (ValueError, OverflowError, OSError, ZoneInfoNotFoundError):
            return found[0]

    return STAMP.sub(local, text)


def when(event: Event, zone: ZoneInfo) -> str:
    return span(event.starts_at, event.ends_at, zone, all_day=event.all_day)


def named(event: Event, zone: ZoneInfo) -> str:
    return f"“{shorten(event.title, 100)}” ({when(event, zone)})"


def free_on(day: date, slots: Iterable[tuple[datetime, datetime]], zone: ZoneInfo) -> str:
    times = [" to ".join(f"{at.astimezone(zone):%H:%M}" for at in slot) for slot in slots]
    return f"{day:%a %Y-%m-%d}: {', '.join(times) or 'nothing'}"


def people(names: list[str], most: int = PEOPLE_SHOWN) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(shorten(name, 170) for name in names[:most]) + more


def remarks_on(message: Message) -> list[str]:
    """What code knows of a mail. None of it is the sender's text."""
    if message.is_sent:
        return list(filter(None, ["sent by the user", message.mail.bulk]))
    remarks = [
        POSITIONS.get(message.position or ""),
        message.mail.bulk,
        "flagged" if message.has("flagged") else None,
        "deleted or in junk" if message.mail.folder == GONE else None,
    ]
    return list(filter(None, remarks))


def event_standing(event: Event) -> list[str]:
    is_free = not event.blocks_time and event.answer != "declined"
    return list(filter(None, [ANSWERS.get(event.answer), "blocks no time" if is_free else None]))
