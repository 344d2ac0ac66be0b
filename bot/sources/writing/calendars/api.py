"""What writing to Google and to Microsoft share."""

import json
from collections.abc import Collection
from datetime import date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from bot.sources.contract import Poll
from bot.sources.kinds.accounts.api import Api, ApiError, Json
from bot.sources.kinds.accounts.events import VEvent
from bot.sources.readers.base import cleaned, one_line
from bot.sources.recurrence import in_utc
from bot.sources.writing.calendars.protocol import (
    Details,
    Entry,
    certainly_not_done,
    check_status,
)
from bot.text.i18n import N_


class ApiWriter:
    def __init__(self, api: Api, poll: Poll, zone: ZoneInfo, own: Collection[str]) -> None:
        self.api, self.poll, self.zone, self.own = api, poll, zone, own

    def can_keep(self, invitation: Entry, copy: Entry | None) -> bool:
        return not (copy or invitation.is_series or invitation.recurrence_id)

    async def _get(self, path: str) -> Json | None:
        try:
            return await self.api.get(path)
        except ApiError as error:
            if error.status in (404, 410):
                return None
            raise

    async def _send(self, method: str, path: str, body: Json | None, etag: str = "") -> None:
        """Only a request whose token was rejected is made again."""
        token = None
        for _ in range(2):
            with certainly_not_done():
                token = await self.api.token(token)
            if (status := await self.api.send(method, path, body, token, etag)) != 401:
                break
        check_status(status, N_("sign in again with --write, and allow the calendars"))

    def _bounds(self, day: date) -> tuple[str, str]:
        """Wider than the day, since the calendar's days need not be the user's."""
        start, end = (in_utc(day + timedelta(days), self.zone) for days in (-1, 2))
        return start.isoformat(), end.isoformat()

    def _starts_on(self, entry: Entry, day: date) -> bool:
        return in_utc(entry.details.start, self.zone).astimezone(self.zone).date() == day

    def _described(self, event: VEvent, raw: Json, **fields: Any) -> Entry:
        organizer = one_line(event.organizer.address if event.organizer else "").lower()
        people = dict.fromkeys(one_line(one.address).lower() for one in event.attendees)
        details = Details(
            title=one_line(event.title),
            start=event.start,
            end=event.end,
            location=one_line(event.location),
            description=cleaned(event.description),
            organizer=organizer,
            attendees=[address for address in people if address not in (organizer, "")],
        )
        fields |= {"answer": event.own_answer, "server_tells": True, "raw": json.dumps(raw)}
        return Entry(details=details, **fields)


def changed(entry: Entry, after: Details) -> set[str]:
    """The names of the fields that differ. A start and an end go together."""
    names = {name for name, value in after if value != getattr(entry.details, name)}
    return names | {"start", "end"} if names & {"start", "end"} else names
