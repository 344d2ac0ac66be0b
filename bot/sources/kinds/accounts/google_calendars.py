"""Following calendars through Google's Calendar API."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from urllib.parse import quote, urlencode

from bot.sources.kinds.accounts.api import Api, ApiError, Json
from bot.sources.kinds.accounts.events import Changes, KnownEvent, RemoteEvent
from bot.sources.kinds.accounts.google_events import convert
from bot.text.i18n import N_

BACKLOG = timedelta(days=365)
SECONDARY = "@group.calendar.google.com"
ADVICE = {
    b"accessNotConfigured": N_(
        "the owner must enable the Google Calendar API in the Cloud project"
    ),
    b"insufficientPermissions": N_("sign in again, and tick the box for calendars"),
    b"notACalendarUser": N_(
        "have Calendar switched on for the account, or add it with --only mail"
    ),
}


class GoogleCalendars:
    convert = staticmethod(convert)
    declines_by_deleting = False

    def __init__(self, api: Api) -> None:
        self._api = replace(api, advice=ADVICE)

    async def owned(self) -> list[str]:
        return [one["id"] for one in await self.owned_in_full()]

    async def owned_in_full(self) -> list[Json]:
        query = {"minAccessRole": "owner", "showHidden": "true"}
        listed, _ = await self.listing("users/me/calendarList", query)
        primary = [one["id"] for one in listed if one.get("primary")]
        # Someone who may manage a colleague's calendar has the owner's role there too.
        return [one for one in listed if one.get("primary")] + [
            one
            for one in listed
            if one["id"].endswith(SECONDARY) and one.get("dataOwner") in (None, *primary)
        ]

    async def changes(
        self, calendar: str, sync_state: str | None, known: Mapping[str, KnownEvent]
    ) -> Changes:
        # The earliest date never moves, so that a series reads the same in every listing.
        first_time = f"{self._api.clock() - BACKLOG:%Y-%m-%d}T00:00:00Z", None
        since, token = json.loads(sync_state) if sync_state else first_time
        if token:
            try:
                return await self._changed(calendar, since, token, known)
            except ApiError as error:
                if error.status != 410:
                    raise
        entries, token = await self._events(calendar, timeMin=since)
        events = _grouped(entries)
        deleted = known.keys() - events.keys()
        return Changes(json.dumps([since, token]), list(events.values()), deleted)

    async def _changed(
        self, calendar: str, since: str, token: str, known: Mapping[str, KnownEvent]
    ) -> Changes:
        entries, next_token = await self._events(calendar, syncToken=token)
        events, touched = _grouped(entries), {_series_id(entry) for entry in entries}
        uids = {one: known[one].uid for one in touched if one in known and known[one].repeats}
        uids |= {
            _series_id(entry): entry["iCalUID"]
            for entry in entries
            if "iCalUID" in entry and ("recurrence" in entry or "recurringEventId" in entry)
        }
        # Of a series only the changed parts come, and an item is made of them all.
        for series_id, uid in uids.items():
            whole, _ = await self._events(calendar, iCalUID=uid, timeMin=since)
            events.pop(series_id, None)
            events |= _grouped(one for one in whole if _series_id(one) == series_id)
        deleted = touched - events.keys()
        return Changes(json.dumps([since, next_token]), list(events.values()), deleted)

    async def _events(self, calendar: str, **query: str) -> tuple[list[Json], str | None]:
        query |= {"showDeleted": "true", "maxResults": "1000"}
        return await self.listing(f"calendars/{quote(calendar, safe='')}/events", query)

    async def listing(self, resource: str, query: dict[str, str]) -> tuple[list[Json], str | None]:
        """The entries of all pages, and the sync token."""
        path = f"/calendar/v3/{resource}?{urlencode(query)}"

        def next_path(page: Json) -> str | None:
            token = page.get("nextPageToken")
            return f"{path}&{urlencode({'pageToken': token})}" if token else None

        pages = await self._api.pages(path, next_path)
        # An entry that changes while the pages are read may come twice.
        entries = {entry["id"]: entry for page in pages for entry in page.get("items", ())}
        return list(entries.values()), pages[-1].get("nextSyncToken")


def _series_id(entry: Json) -> str:
    return str(entry.get("recurringEventId", entry["id"]))


def _grouped(entries: Iterable[Json]) -> dict[str, RemoteEvent]:
    """The events and series that are on, by id."""
    groups = defaultdict(list)
    for entry in sorted(entries, key=lambda one: ("recurringEventId" in one, one["id"])):
        groups[_series_id(entry)].append(entry)
    events = {}
    for series_id, parts in groups.items():
        if "recurringEventId" in parts[0]:  # The person is invited to some occurrences only.
            parts = [part for part in parts if part.get("status") != "cancelled"]
        main: Json = parts[0] if parts else {"status": "cancelled"}
        if main.get("status") != "cancelled" and main.get("eventType") != "workingLocation":
            start = main.get("start", {})
            events[series_id] = RemoteEvent(
                id=series_id,
                uid=main.get("iCalUID", series_id),
                title=main.get("summary", ""),
                start=start.get("dateTime") or start.get("date", ""),
                repeats="recurrence" in main or "recurringEventId" in main,
                parts=parts,
            )
    return events
