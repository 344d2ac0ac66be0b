"""Writing through Microsoft Graph, which always tells a meeting's people itself."""

import json
from collections.abc import Collection
from datetime import UTC, date, datetime, time
from urllib.parse import quote, urlencode

from bot.sources.digest import digest
from bot.sources.kinds.accounts.api import Json
from bot.sources.kinds.accounts.calendar_sync import uid_of_item
from bot.sources.kinds.accounts.graph_calendars import GraphCalendars
from bot.sources.kinds.accounts.graph_events import FIELDS, convert, zone_of
from bot.sources.readers.base import one_line
from bot.sources.recurrence import in_utc
from bot.sources.writing.calendars.api import ApiWriter, changed
from bot.sources.writing.calendars.protocol import Answer, Details, Entry, WasCancelled, only

VERBS = {"ACCEPTED": "accept", "DECLINED": "decline", "TENTATIVE": "tentativelyAccept"}
SELECT = {"$select": ",".join([*FIELDS, "seriesMasterId", "transactionId"])}
GLOBAL_ID = "040000008200E00074C5B7101A82E008" + "00" * 20


class GraphWriter(ApiWriter):
    async def place(self, new: Entry, calendar: str) -> Entry | None:
        for path, name in await self._calendars():
            if calendar.casefold() in ("", name.casefold()):
                return new.model_copy(update={"calendar": name, "href": path, "server_tells": True})
        return None

    async def find(self, uid: str, day: date | None) -> Entry | None:
        uid = uid_of_item(self.poll.cursor, uid)
        literals = (one.replace("'", "''") for one in (uid, outlook_id(uid)))
        having = {"$filter": " or ".join(f"iCalUId eq '{one}'" for one in literals)}
        for path, name in await self._calendars():
            if not (main := only(await self._list(f"{path}/events", having))):
                continue
            if main.get("isCancelled"):
                raise WasCancelled
            whole = self._entry(main, path, name, main["iCalUId"])
            if not (day and whole.is_series):
                return whole
            parts = await self._list(f"{whole.href}/instances", self._window(day))
            on = (one for one in parts if not one.get("isCancelled"))
            found = (self._entry(one, path, name, whole.uid) for one in on)
            return only([one for one in found if self._starts_on(one, day)])
        return None

    async def read(self, entry: Entry) -> Entry | None:
        path = entry.href.partition("/events/")[0]
        if entry.etag:
            raw = await self._get(f"{entry.href}?{urlencode(SELECT)}")
        else:  # Graph chooses a new event's id, and cannot search for its transaction.
            day = in_utc(entry.details.start, self.zone).astimezone(self.zone).date()
            near = await self._list(f"{path}/calendarView", self._window(day))
            raw = only([one for one in near if one.get("transactionId") == _transaction(entry)])
        if raw is None or raw.get("isCancelled"):
            return None
        return self._entry(raw, path, entry.calendar, entry.uid if entry.etag else raw["iCalUId"])

    async def create(self, entry: Entry) -> None:
        body = self._fields(entry.details, Details.model_fields, {})
        body["transactionId"] = _transaction(entry)
        await self._send("POST", f"{entry.href}/events", body)

    async def update(self, entry: Entry, after: Details) -> None:
        body = self._fields(after, changed(entry, after), json.loads(entry.raw))
        await self._send("PATCH", entry.href, body, entry.etag)

    async def cancel(self, entry: Entry) -> None:
        """Unlike the action `cancel`, a deletion takes an etag. It too tells the attendees."""
        await self._send("DELETE", entry.href, None, entry.etag)

    async def answer(self, entry: Entry, answer: Answer) -> None:
        """Graph takes no etag here, so only the `read` just before notices a change."""
        await self._send("POST", f"{entry.href}/{VERBS[answer]}", {"sendResponse": True})

    async def keep(self, entry: Entry, invitation: Entry, answer: Answer) -> None:
        """Graph would invite any attendee in the user's name, so the copy has none."""
        private = invitation.details.model_copy(update={"attendees": []})
        await self.create(entry.model_copy(update={"details": private}))

    async def _calendars(self) -> list[tuple[str, str]]:
        return [
            (f"/v1.0/me/calendars/{quote(one['id'], safe='')}", one_line(one.get("name") or ""))
            for one in await GraphCalendars(self.api).owned_in_full()
        ]

    async def _list(self, path: str, query: dict[str, str]) -> list[Json]:
        asked = f"{path}?{urlencode(query | SELECT, quote_via=quote)}"
        listed, _ = await GraphCalendars(self.api).listing(asked)
        return listed

    def _window(self, day: date) -> dict[str, str]:
        return dict(zip(("startDateTime", "endDateTime"), self._bounds(day), strict=True))

    def _entry(self, raw: Json, path: str, calendar: str, uid: str) -> Entry:
        raw = {name: value for name, value in raw.items() if value}
        event = convert([raw])[0]
        invited = (one.address.lower() for one in event.attendees)
        return self._described(
            event,
            raw,
            uid=uid,
            recurrence_id=raw.get("originalStart", event.start)
            if "seriesMasterId" in raw
            else None,
            is_series="recurrence" in raw,
            sequence=None,
            is_own="isOrganizer" in raw,
            # The mailbox can also answer for a list that was invited.
            attendee=next((one for one in invited if one in self.own), None)
            or self.poll.settings["username"],
            calendar=calendar,
            href=f"{path}/events/{quote(raw['id'], safe='')}",
            etag=raw["@odata.etag"],
        )

    def _fields(self, details: Details, names: Collection[str], raw: Json) -> Json:
        known = {
            (one["emailAddress"].get("address") or "").lower(): one
            for one in raw.get("attendees", ())
        }
        people = [
            known.get(one, {"emailAddress": {"address": one}, "type": "required"})
            for one in details.attendees
        ]
        fields: dict[str, Json] = {
            "title": {"subject": details.title},
            "start": {"start": self._time(details.start, raw), "isAllDay": details.all_day},
            "end": {"end": self._time(details.end, raw)},
            "location": {"location": {"displayName": details.location}},
            "description": {"body": {"contentType": "text", "content": details.description}},
            "attendees": {"attendees": people},
        }
        return {key: it for name in fields if name in names for key, it in fields[name].items()}

    def _time(self, when: date, raw: Json) -> Json:
        """A series needs its own zone, for its summer time, and a whole day needs the user's."""
        if isinstance(when, datetime):
            local = when.astimezone(zone_of(raw) if "recurrence" in raw else UTC)
        else:
            local = datetime.combine(when, time(), self.zone)
        return {"dateTime": f"{local:%Y-%m-%dT%H:%M:%S}", "timeZone": str(local.tzinfo)}


def outlook_id(uid: str) -> str:
    """The `iCalUId` that Exchange makes of another program's UID (MS-OXCICAL)."""
    data = b"vCal-Uid\x01\0\0\0" + uid.encode() + b"\0"
    return GLOBAL_ID + (len(data).to_bytes(4, "little") + data).hex().upper()


def _transaction(entry: Entry) -> str:
    return digest(entry.uid, str(entry.details.start))
