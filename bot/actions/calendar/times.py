"""The times that were asked for, in the user's zone, and what else is on then."""

from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from bot.actions.context import ActionContext
from bot.sources import availability, wording
from bot.sources.digest import digest
from bot.sources.isolation.parser import Parser
from bot.sources.recurrence import expand, in_utc
from bot.sources.writing.calendars.account import item_ids
from bot.sources.writing.calendars.protocol import Details, Entry
from bot.sources.writing.connection import NotDone
from bot.text.i18n import ENGLISH, _, speaking
from storage.stores import events

Span = tuple[date, date]
DAY, USUAL_LENGTH = timedelta(days=1), timedelta(hours=1)


def wanted_span(
    start: str, end: str, all_day: bool, old: Details | None, zone: ZoneInfo, now: datetime
) -> Span:
    """Whatever is not given stays as it was: the start, its time of day, or the length."""
    if not (first := _parsed(start, zone) or (old and old.start)):
        raise NotDone("Give its start.")
    last, was_timed = _parsed(end, zone), old is not None and not old.all_day
    if all_day or not (isinstance(first, datetime) or was_timed):
        first = day_of(first, zone)
        length = old.end - old.start if old and old.all_day else DAY
        last = day_of(last, zone) + DAY if last else first + length
        is_past = first < day_of(now, zone)
    else:
        if old and not isinstance(first, datetime):
            clock = in_utc(old.start).astimezone(zone).time()
            first = _existing(datetime.combine(first, clock), zone)
        if last and not isinstance(last, datetime):
            raise NotDone("Give the end with its time of day, or set all_day.")
        length = old.end - old.start if old and was_timed else USUAL_LENGTH
        last, is_past = last or in_utc(first) + length, in_utc(first) < now
    if is_past and not (old and old.start == first):
        with speaking(ENGLISH):  # Only a model asks for a new time.
            raise NotDone(f"That start is in the past: it is now {wording.moment(now, zone)}.")
    if end and in_utc(last, zone) <= in_utc(first, zone):
        raise NotDone("The end must be after the start.")
    return first, last


def day_of(when: date, zone: ZoneInfo) -> date:
    return when.astimezone(zone).date() if isinstance(when, datetime) else when


def in_words(span: Span, zone: ZoneInfo) -> str:
    start, end = (in_utc(one, zone) for one in span)
    if not isinstance(span[0], datetime):
        return wording.span(start, end, zone, all_day=True)
    return f"{wording.span(start, end, zone)} ({zone.key})"


async def rules_of(context: ActionContext, item_id: int | None) -> str:
    series = await context.db.read(events.series, item_id) if item_id else None
    return series.rules if series else ""


async def coming(context: ActionContext, entry: Entry, rules: str) -> list[Span]:
    """When it is still to be. Of a series, which has these rules, the first two months of that."""
    zone, now = context.user.zone, context.db.clock()
    spans = [entry.details.times]
    if entry.is_series and rules:
        since = max(now, in_utc(entry.details.start, zone))
        expansion = await Parser(context.user.id).run(expand, rules, zone, since)
        spans = [
            (day_of(one.starts_at, zone), day_of(one.ends_at, zone))
            if one.all_day
            else (one.starts_at, one.ends_at)
            for one in expansion.occurrences
        ]
    return [span for span in spans if in_utc(span[1], zone) > now]


async def clashes(context: ActionContext, entry: Entry, spans: Sequence[Span]) -> list[str]:
    """Each in words. The event does not clash with itself, in whichever calendar."""
    zone, itself = context.user.zone, tuple(map(digest, item_ids(entry.uid)))
    times = [(in_utc(start, zone), in_utc(end, zone)) for start, end in spans]
    if not times:
        return []
    whole = min(start for start, _end in times), max(end for _start, end in times)
    agenda = await availability.agenda(context.db, context.user, *whole)
    found = [
        wording.named(event, zone)
        for event in agenda.events
        if event.blocks_time
        and not event.key.startswith(itself)
        and any(event.starts_at < end and start < event.ends_at for start, end in times)
    ]
    return found + [_("perhaps a series whose dates I could not work out")] * bool(agenda.missing)


def _parsed(written: str, zone: ZoneInfo) -> date | None:
    if not (written := written.strip()):
        return None
    try:
        when = (date if len(written) <= 10 else datetime).fromisoformat(written)
    except ValueError:
        raise NotDone("Write a time as 2030-01-31T15:00, or a day as 2030-01-31.") from None
    if not 1970 < when.year < 2199:
        raise NotDone("That year is out of range.")
    return _existing(when, zone) if isinstance(when, datetime) and not when.tzinfo else when


def _existing(clock: datetime, zone: ZoneInfo) -> datetime:
    early, late = (clock.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if early.utcoffset() == late.utcoffset():
        return early.astimezone(UTC)
    what = f"In {zone.key} the clocks change, and {clock:%Y-%m-%d %H:%M}"
    if early.astimezone(UTC) > late.astimezone(UTC):
        raise NotDone(f"{what} does not exist.")
    raise NotDone(f"{what} comes twice: add the offset, {early:%z} or {late:%z}.")
