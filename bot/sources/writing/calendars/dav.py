"""Writing to a CalDAV account."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import date
from typing import TypeVar
from uuid import uuid4
from zoneinfo import ZoneInfo

from bot.sources.contract import Poll
from bot.sources.isolation.parser import Parser
from bot.sources.kinds.calendars import CALDAV
from bot.sources.kinds.dav import connected
from bot.sources.readers.base import one_line
from bot.sources.writing.calendars import dav_requests, ical, ical_reading
from bot.sources.writing.calendars.protocol import (
    Answer,
    Details,
    Entry,
    WasCancelled,
    certainly_not_done,
    check_status,
    only,
)
from bot.text.i18n import N_

T = TypeVar("T")


@dataclass
class DavWriter:
    poll: Poll
    zone: ZoneInfo
    own: Collection[str]

    async def place(self, new: Entry, calendar: str) -> Entry | None:
        for url, name in await self._ask(dav_requests.writable):
            if calendar.casefold() in ("", name.casefold()):
                where = {"calendar": one_line(name), "href": f"{url}/{uuid4().hex}.ics"}
                return await self._with_scheduling(new.model_copy(update=where))
        return None

    async def find(self, uid: str, day: date | None) -> Entry | None:
        if not (found := only(await self._ask(dav_requests.holding, uid))):
            return None
        calendar, href = found
        entry = await self._entry(one_line(calendar.name), href, day, None)
        if not (entry or day):
            raise WasCancelled
        return entry

    async def read(self, entry: Entry) -> Entry | None:
        return await self._entry(entry.calendar, entry.href, None, entry.recurrence_id)

    async def create(self, entry: Entry) -> None:
        await self._rewrite(entry, ical.created)

    async def update(self, entry: Entry, after: Details) -> None:
        await self._rewrite(entry, ical.updated, after)

    async def cancel(self, entry: Entry) -> None:
        await self._rewrite(entry, ical.cancelled)

    async def answer(self, entry: Entry, answer: Answer) -> None:
        await self._rewrite(entry, ical.answered, answer)

    def can_keep(self, invitation: Entry, copy: Entry | None) -> bool:
        return True

    async def keep(self, entry: Entry, invitation: Entry, answer: Answer) -> None:
        await self._rewrite(entry, ical.kept, invitation, answer)

    async def _entry(
        self, calendar: str, href: str, day: date | None, recurrence_id: date | None
    ) -> Entry | None:
        if not (stored := await self._ask(dav_requests.get, href)):
            return None
        arguments = stored.text, self.zone, self.own, day, recurrence_id
        entry = await self.poll.parser.run(ical_reading.describe, *arguments, size=len(stored.text))
        where = {"calendar": calendar, "href": href, "etag": stored.etag}
        return entry and await self._with_scheduling(entry.model_copy(update=where))

    async def _with_scheduling(self, entry: Entry) -> Entry:
        """A server acts only for the addresses by which it knows the user."""
        known = await self._ask(dav_requests.scheduled_for)
        organizer = entry.details.organizer or next(iter(known), "")
        details = entry.details.model_copy(update={"organizer": organizer})
        tells = (organizer if entry.is_own else entry.attendee) in known
        return entry.model_copy(update={"details": details, "server_tells": tells})

    async def _rewrite(self, entry: Entry, edit: Callable[..., str], *arguments: object) -> None:
        with certainly_not_done():
            text = await self.poll.parser.run(edit, entry, self.zone, self.poll.clock(), *arguments)
        condition = {"If-Match": entry.etag} if entry.etag else {"If-None-Match": "*"}
        if not (text or entry.is_own):
            condition["Schedule-Reply"] = "F"  # Or the server would decline in the user's name.
        status = await self._ask(dav_requests.send, entry.href, text, condition)
        check_status(status, N_("check its sharing, and the rights of the password"))

    async def _ask(self, request: Callable[..., T], *arguments: object) -> T:
        login = self.poll.settings, self.poll.guard
        return await Parser(None, CALDAV).run(connected, *login, request, *arguments)
