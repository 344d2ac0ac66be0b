"""Following calendars through Microsoft Graph.

Its delta covers a fixed window of dates, so a new window is opened each month. The delta says only
which series have changed: what a series holds is asked for by itself, and depends on no window.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta
from urllib.parse import quote, urlencode

from bot.sources.contract import SourceError
from bot.sources.kinds.accounts.api import Api, ApiError, EndlessPages, Json
from bot.sources.kinds.accounts.events import Changes, KnownEvent, RemoteEvent
from bot.sources.kinds.accounts.graph_events import FIELDS, convert
from bot.text.i18n import N_

GRAPH = "https://graph.microsoft.com"
BEHIND, AHEAD, WINDOW_LASTS = timedelta(days=92), timedelta(days=400), timedelta(days=30)
PREFER = 'odata.maxpagesize=100, outlook.timezone="UTC", outlook.body-content-type="text"'
ADVICE = {
    b"MailboxNotEnabledForRESTAPI": N_(
        "the account needs a mailbox at Outlook.com or Microsoft 365"
    ),
}
WHOLE_SERIES = (
    f"$select={','.join(FIELDS)},cancelledOccurrences,exceptionOccurrences"
    "&$expand=exceptionOccurrences"
)


class GraphCalendars:
    convert = staticmethod(convert)
    declines_by_deleting = True

    def __init__(self, api: Api) -> None:
        self._api = replace(api, headers={"prefer": PREFER}, advice=ADVICE)

    async def owned(self) -> list[str]:
        return [one["id"] for one in await self.owned_in_full()]

    async def owned_in_full(self) -> list[Json]:
        listed, _ = await self.listing("/v1.0/me/calendars")
        main = [one for one in listed if one.get("isDefaultCalendar")]
        owners = [_owner(one) for one in main]
        # Holidays and birthdays are the person's too, but nobody can edit them.
        own = [one for one in listed if one.get("canEdit") and _owner(one) in owners]
        return list({one["id"]: one for one in main + own}.values())

    async def changes(
        self, calendar: str, sync_state: str | None, known: Mapping[str, KnownEvent]
    ) -> Changes:
        path, today = f"/v1.0/me/calendars/{quote(calendar, safe='')}", self._api.clock().date()
        day, delta = json.loads(sync_state) if sync_state else (today.isoformat(), None)
        opened = date.fromisoformat(day)
        if delta and abs(today - opened) < WINDOW_LASTS:
            try:
                entries, delta = await self.listing(delta)
            except EndlessPages:
                pass  # A delta can get stuck in a loop, and only a new one gets out of it.
            except ApiError as error:
                if error.status not in (400, 404, 410):
                    raise
            else:
                return await self._resolve(path, entries, known, json.dumps([day, delta]))
        return await self._open_window(path, today, opened + AHEAD, known)

    async def _open_window(
        self, path: str, today: date, old_end: date, known: Mapping[str, KnownEvent]
    ) -> Changes:
        start, end = f"{today - BEHIND}T00:00:00Z", f"{today + AHEAD}T00:00:00Z"
        window = urlencode({"startDateTime": start, "endDateTime": end})
        entries, delta = await self.listing(f"{path}/calendarView/delta?{window}")
        unlisted = known.keys() - {_series_id(entry) for entry in entries}
        aged_out = {one for one in unlisted if not known[one].repeats and known[one].start < start}
        removals = [{"id": one, "@removed": {}} for one in sorted(unlisted - aged_out)]
        state = json.dumps([today.isoformat(), delta])
        changes = await self._resolve(path, entries + removals, known, state)
        within_old_window = {
            _series_id(entry)
            for entry in entries
            if entry.get("type") != "seriesMaster" and _start(entry) < old_end.isoformat()
        }
        events = [replace(one, is_old=one.id not in within_old_window) for one in changes.events]
        return replace(changes, events=events, aged_out=aged_out)

    async def _resolve(
        self, path: str, entries: list[Json], known: Mapping[str, KnownEvent], state: str
    ) -> Changes:
        changes = Changes(state)
        for event_id, entry in {_series_id(entry): entry for entry in entries}.items():
            is_removed = "@removed" in entry
            if is_removed and event_id not in known:
                continue
            # What is called removed may only have left the window.
            is_whole = not is_removed and entry.get("type") == "singleInstance" and _start(entry)
            if found := entry if is_whole else await self._event(path, event_id):
                changes.events.append(_remote(found))
            else:
                changes.deleted.add(event_id)
        return changes

    async def _event(self, path: str, event_id: str) -> Json | None:
        try:
            return await self._api.get(f"{path}/events/{quote(event_id, safe='')}?{WHOLE_SERIES}")
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def listing(self, path: str) -> tuple[list[Json], str | None]:
        """The entries of all pages, and the path of the next delta."""
        pages = await self._api.pages(path, lambda page: self._path(page.get("@odata.nextLink")))
        entries = [entry for page in pages for entry in page["value"]]
        return entries, self._path(pages[-1].get("@odata.deltaLink"))

    def _path(self, link: str | None) -> str | None:
        """The token goes to the configured origin only. Behind a proxy, links name Graph's own."""
        if link is None:
            return None
        for origin in (self._api.origin, GRAPH):
            if link.startswith(f"{origin}/"):
                return link.removeprefix(origin)
        raise SourceError("The next page is on another server: check MICROSOFT_GRAPH_URL.")


def _owner(calendar: Json) -> str:
    return str((calendar.get("owner") or {}).get("address") or "").lower()


def _series_id(entry: Json) -> str:
    return str(entry.get("seriesMasterId") or entry["id"])


def _start(entry: Json) -> str:
    return str((entry.get("start") or {}).get("dateTime") or "")


def _remote(entry: Json) -> RemoteEvent:
    parts = [entry, *(entry.get("exceptionOccurrences") or ())]
    return RemoteEvent(
        id=entry["id"],
        uid=entry.get("iCalUId") or entry["id"],
        title=entry.get("subject") or "",
        start=_start(entry),
        repeats=bool(entry.get("recurrence")),
        parts=[
            {name: part[name] for name in (*FIELDS, "cancelledOccurrences") if part.get(name)}
            for part in parts
        ],
    )
