"""Calendars, from an ICS address or a CalDAV server."""

import re
from collections.abc import AsyncGenerator, Mapping
from datetime import timedelta
from typing import Any

from bot.net.fetch import FetchError
from bot.net.guard import Guard
from bot.sources.contract import Batch, ItemKey, Poll, SourceError
from bot.sources.digest import digest
from bot.sources.kinds.download import BODY, SECONDS, download, web_address
from bot.sources.kinds.trouble import connection_trouble, fetch_trouble, status_trouble, unreadable
from bot.sources.readers.base import Origin, Reading, cause_of, sorted_out
from bot.sources.readers.calendar import read_calendar
from bot.sources.threads import in_thread

EVENT = "event:"
"""Starts the cursor's entry for each event, which holds a digest of it."""

UID = re.compile(r"^UID:(.+)", re.MULTILINE)


class Ics:
    name = "ics"
    source_kind = "calendar"
    every = timedelta(minutes=15)

    async def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        if got := await download(poll):
            reading = read_calendar(got.body, Origin("the calendar", poll.source_id))
            try:
                batch = await in_thread(_changes, reading, poll, got.cursor)
            except Exception as error:
                raise unreadable(error) from None
            yield batch


class CalDav:
    name = "caldav"
    source_kind = "calendar"
    every = timedelta(minutes=5)

    async def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        objects = await in_thread(_caldav_objects, poll.settings, poll.guard)
        if (body := digest(*objects)) != poll.cursor.get(BODY):
            yield await in_thread(_changes, _read_each(objects, poll.source_id), poll, {BODY: body})


def _changes(reading: Reading, poll: Poll, cursor: Mapping[str, str | None]) -> Batch:
    """From a whole calendar, what differs from the last time."""
    items, failures = sorted_out(reading)
    listed = {EVENT + item.id: item for item in items}
    versions = {key: digest(repr(item)) for key, item in listed.items()}
    moved: dict[str, str | None] = {
        key: version for key, version in versions.items() if poll.cursor.get(key) != version
    }
    changed = [listed[key] for key in moved]
    # An event that has become unreadable is not thereby cancelled.
    still_there = listed.keys() | {EVENT + failure.item_id for failure in failures}
    gone = [key for key in poll.cursor if key.startswith(EVENT) and key not in still_there]
    return Batch(
        news=changed if poll.cursor else [],
        backlog=[] if poll.cursor else changed,
        cursor={**cursor, **moved, **dict.fromkeys(gone)},
        failures=failures,
        withdrawn=[ItemKey("calendar", poll.source_id, key.removeprefix(EVENT)) for key in gone],
    )


def _read_each(objects: list[str], source_id: str) -> Reading:
    origin = Origin("the calendar", source_id)
    for text in objects:
        try:
            yield from read_calendar(text.encode(), origin)
        except Exception as error:
            uid = UID.search(re.sub(r"\r?\n[ \t]", "", text))
            yield origin.failure("an event", cause_of(error), uid[1].strip() if uid else "")


def _caldav_objects(settings: Mapping[str, str], guard: Guard | None) -> list[str]:
    """Every event of the calendar at the address, or else of all the account's calendars."""
    from caldav.davclient import DAVClient
    from caldav.lib.error import AuthorizationError, DAVError, NotFoundError

    from bot.sources.kinds.dav_session import guarded_session

    url = web_address(settings)
    client: Any = DAVClient(
        url,
        username=settings.get("username"),
        password=settings.get("password"),
        timeout=SECONDS,
        enable_rfc6764=False,
    )
    if guard:
        client.session.close()
        client.session = guarded_session(guard)
    try:
        with client:
            calendars = _calendars(client, url)
            return sorted(str(event.data) for one in calendars for event in one.get_events())
    except AuthorizationError:
        raise status_trouble(401) from None
    except NotFoundError:
        raise status_trouble(404) from None
    except DAVError:
        raise SourceError("The server did not answer as CalDAV: check the address.") from None
    except FetchError as error:
        raise fetch_trouble(error) from None
    except OSError as error:
        raise SourceError(connection_trouble(error)) from None


def _calendars(client: Any, url: str) -> list[Any]:
    from caldav.elements.cdav import Calendar
    from caldav.elements.dav import ResourceType

    here = client.calendar(url=url)
    if Calendar.tag in (here.get_property(ResourceType()) or ()):
        return [here]
    if calendars := client.principal().get_calendars():
        return list(calendars)
    raise SourceError("The account has no calendar: check the address and the user name.")
