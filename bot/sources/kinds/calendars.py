"""Calendars, from an ICS address or a CalDAV server."""

import re
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

from bot.memory.item import Item
from bot.sources.contract import Batch, ItemKey, Poll
from bot.sources.digest import TWIN, digest
from bot.sources.isolation.parser import Parser
from bot.sources.isolation.protocol import Limits
from bot.sources.kinds.dav import caldav_account
from bot.sources.kinds.download import BODY, Download, read_if_changed, unconditional
from bot.sources.kinds.form import ADDRESS, PASSWORD, Field, Form
from bot.sources.kinds.trouble import as_before, checked_for_items, unreadable, was_checked
from bot.sources.readers.base import Failure, Origin
from bot.sources.readers.calendar import CalendarItem, read_calendar
from bot.sources.reading import Stream, collect
from bot.sources.recurrence import expand
from bot.sources.threads import in_thread
from bot.sources.unreadable import Unreadable

EVENT = "event:"
"""Starts the cursor's entry for each event, which holds a digest of it."""

MOST_TRIED = 10
FORMAT = {"format": "2"}
"""A cursor without this is from before events had answers, so its calendar is read once more."""

CALDAV = Limits(seconds=60, network=True)
UID = re.compile(r"^UID:(.+)", re.MULTILINE)


class Ics:
    name = "ics"
    source_kind = "calendar"
    every = timedelta(minutes=15)
    form = Form(
        "Calendar address (ICS)",
        "A calendar, by its private iCal link",
        (Field("address", "The link", secret=True),),
        obeys_guard=True,
    )

    def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        async def read(got: Download) -> Batch:
            origin = Origin("the calendar", poll.source_id)
            reading = poll.parser.stream(read_calendar, got.body, origin, size=len(got.body))
            return await _batch(*await collect(reading), poll, got.cursor)

        is_current = FORMAT.items() <= poll.cursor.items() and was_checked(poll)
        return read_if_changed(poll if is_current else unconditional(poll), read)


class CalDav:
    name = "caldav"
    source_kind = "calendar"
    every = timedelta(minutes=5)
    form = Form(
        "Calendar account (CalDAV)",
        "A CalDAV calendar",
        (ADDRESS, Field("username", "User name", required=False), PASSWORD),
        obeys_guard=True,
    )

    async def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        try:
            parser = Parser(None, CALDAV)
            objects, addresses = await parser.run(caldav_account, poll.settings, poll.guard)
            body = digest(*objects, *addresses, FORMAT["format"])
            if body == poll.cursor.get(BODY) and was_checked(poll):
                for batch in as_before(poll):
                    yield batch
                return
            items, failures = await collect(_read_each(objects, poll))
        except Unreadable as error:
            raise unreadable(error) from None
        batch = await _batch(items, failures, poll, {BODY: body})
        yield replace(batch, addresses=[*addresses, poll.settings.get("username", "")])


async def _batch(
    items: list[Item], failures: list[Failure], poll: Poll, cursor: Mapping[str, str | None]
) -> Batch:
    batch = await in_thread(_changes, items, failures, poll, cursor)
    causes = await _why_none_repeats(items, poll)
    return checked_for_items(batch, len(items) - len(causes), causes)


async def _why_none_repeats(items: list[Item], poll: Poll) -> list[str]:
    """Repeats are worked out only when they are stored, so try here whether any event would be.

    Each try may use up a child's whole limit, so only the simplest few are tried.
    """
    rules = [item.rules for item in items if isinstance(item, CalendarItem) and item.rules]
    if len(rules) < len(items):
        return []  # An entry without rules is stored in any case.
    causes = []
    for one in sorted(rules, key=len)[:MOST_TRIED]:
        try:
            await poll.parser.run(expand, one, ZoneInfo("UTC"), poll.now)
        except Unreadable as error:
            causes.append(str(error))
        else:
            break
    return causes


def _changes(
    items: list[Item], failures: list[Failure], poll: Poll, cursor: Mapping[str, str | None]
) -> Batch:
    """From a whole calendar, what differs from the last time."""
    listed: dict[str, Item] = {}
    for item in items:
        if listed.setdefault(EVENT + item.id, item).text != item.text:  # In two calendars.
            twin_id = item.id + TWIN + digest(item.title, str(item.timestamp))
            listed[EVENT + twin_id] = replace(item, id=twin_id)
    versions = {key: digest(repr(item)) for key, item in listed.items()}
    moved: dict[str, str | None] = {
        key: version for key, version in versions.items() if poll.cursor.get(key) != version
    }
    changed = [listed[key] for key in moved]
    # An event that has become unreadable is not thereby cancelled.
    unread = {EVENT + failure.item_id for failure in failures}
    gone = [
        key
        for key in poll.cursor
        if key.startswith(EVENT) and key not in listed and key.partition(TWIN)[0] not in unread
    ]
    return Batch(
        news=changed if poll.cursor else [],
        backlog=[] if poll.cursor else changed,
        cursor={**cursor, **FORMAT, **moved, **dict.fromkeys(gone)},
        failures=failures,
        withdrawn=[ItemKey("calendar", poll.source_id, key.removeprefix(EVENT)) for key in gone],
    )


async def _read_each(objects: list[str], poll: Poll) -> Stream:
    origin = Origin("the calendar", poll.source_id)
    for text in objects:
        try:
            reading = poll.parser.stream(read_calendar, text.encode(), origin, size=len(text))
            async with aclosing(reading):
                async for found in reading:
                    yield found
        except Unreadable as error:
            uid = UID.search(re.sub(r"\r?\n[ \t]", "", text))
            yield origin.failure("an event", error, uid[1].strip() if uid else "")
