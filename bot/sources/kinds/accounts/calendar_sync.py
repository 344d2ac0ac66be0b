"""From the changes in an account's calendars to one batch.

The cursor holds, for each calendar, `sync:<calendar>` with the provider's state, and
`event:<calendar>:<id>` for each event or series.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from bot.memory.item import Item
from bot.sources.contract import Batch, ItemKey, Poll, SourceError
from bot.sources.digest import digest
from bot.sources.kinds.accounts.api import Throttled
from bot.sources.kinds.accounts.events import (
    Calendars,
    Changes,
    KnownEvent,
    RemoteEvent,
    read_event,
)
from bot.sources.kinds.accounts.tokens import SignedOut
from bot.sources.kinds.trouble import all_refused
from bot.sources.readers.base import Failure, Origin, one_line
from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

SYNC, EVENT, NOT_BEFORE = "sync:", "event:", "not-before"


class CalendarSync:
    """One pass over all the calendars, so that an event that moves between two is not cancelled."""

    def __init__(self, calendars: Calendars, poll: Poll) -> None:
        self._calendars, self._poll = calendars, poll
        self._origin = Origin("the calendar", poll.source_id)
        self._known = _known_events(poll.cursor)
        self._cursor: dict[str, str | None] = {}
        self._news: list[Item] = []
        self._backlog: list[Item] = []
        self._failures: list[Failure] = []
        self._deleted: set[str] = set()
        self._listed: set[str] = set()
        """The items of the calendars dealt with so far. The first to list one has its say."""

        self.has_read_some = False

    async def run(self) -> tuple[Batch, SourceError | None]:
        """What could be read, and why the rest could not."""
        not_before = self._poll.cursor.get(NOT_BEFORE)
        if not_before and (until := datetime.fromisoformat(not_before)) > self._poll.clock():
            return Batch(), Throttled(until)
        self._cursor |= {NOT_BEFORE: None} if not_before else {}
        try:
            error = await self._read_all()
        except Throttled as throttled:
            error, self._cursor[NOT_BEFORE] = throttled, throttled.until.isoformat()
        known = [one for events in self._known.values() for one in events.values()]
        if not error and known and all(one.refusal for one in known):
            error = SourceError(all_refused(known[0].refusal))
        live = {one.item_id for one in known}
        source_id = self._poll.source_id
        withdrawn = [ItemKey("calendar", source_id, one) for one in sorted(self._deleted - live)]
        batch = Batch(self._news, self._backlog, self._cursor, self._failures, withdrawn=withdrawn)
        return replace(batch, declines_by_deleting=self._calendars.declines_by_deleting), error

    async def _read_all(self) -> SourceError | None:
        owned = {digest(calendar): calendar for calendar in await self._calendars.owned()}
        if not owned:
            raise SourceError(
                N_("The account lists no calendar of its own: add it with --only mail.")
            )
        for gone in self._known.keys() - owned.keys():
            self._cursor[SYNC + gone] = None
            self._deleted |= self._forget(gone, set(self._known[gone]))
        problem = None
        for key, calendar in owned.items():
            known, state = self._known.setdefault(key, {}), self._poll.cursor.get(SYNC + key)
            try:
                changes = await self._calendars.changes(calendar, state, known)
            except (Throttled, SignedOut):
                raise
            except SourceError as error:
                problem = problem or error
            else:
                await self._apply(key, changes, is_first=state is None)
                self._cursor[SYNC + key], self.has_read_some = changes.sync_state, True
            self._listed |= {one.item_id for one in known.values()}
        return problem

    async def _apply(self, calendar: str, changes: Changes, *, is_first: bool) -> None:
        self._forget(calendar, changes.aged_out)
        self._deleted |= self._forget(calendar, changes.deleted)
        known = self._known[calendar]
        starts = {one.uid: one.start for one in known.values()}
        for event in changes.events:
            before, version = known.get(event.id), digest(json.dumps(event.parts, sort_keys=True))
            if before and before.version == version:
                continue
            uid = before.uid if before else event.uid
            if not before and starts.setdefault(uid, event.start) != event.start:
                uid = f"{uid}/{digest(event.id)}"  # A copy of an event may keep its UID.
            item, refusal = await self._read(event, uid)
            if item and item.id not in self._listed:
                is_old = is_first or (event.is_old and not before)
                (self._backlog if is_old else self._news).append(item)
            # An event that has become unreadable is not thereby cancelled.
            item_id = item.id if item else before.item_id if before else uid
            known[event.id] = KnownEvent(uid, event.start, event.repeats, version, item_id, refusal)
            self._cursor[f"{EVENT}{calendar}:{event.id}"] = json.dumps(known[event.id])

    async def _read(self, event: RemoteEvent, uid: str) -> tuple[Item | None, str]:
        """Its item, or else why it has none."""
        arguments = self._calendars.convert, uid, event.parts, self._origin
        try:
            found = await self._poll.parser.run(read_event, *arguments, size=len(str(event.parts)))
        except Unreadable as error:
            found = [self._origin.failure(f"event “{one_line(event.title)[:60]}”", error, uid)]
        failures = [one for one in found if isinstance(one, Failure)]
        self._failures += failures
        item = next((one for one in found if isinstance(one, Item)), None)
        return item, failures[0].cause if failures and not item else ""

    def _forget(self, calendar: str, ids: set[str]) -> set[str]:
        """Gives the ids of their items."""
        known = self._known[calendar]
        ids = ids & known.keys()
        self._cursor |= {f"{EVENT}{calendar}:{one}": None for one in ids}
        return {known.pop(one).item_id for one in ids}


def uid_of_item(account_cursor: Mapping[str, str], item_id: str) -> str:
    """An item's id is its UID, unless that is too long for one."""
    known = (
        KnownEvent(*json.loads(value))
        for key, value in account_cursor.items()
        if key.startswith(f"calendar:{EVENT}") and item_id in value
    )
    return next((one.uid for one in known if one.item_id == item_id), item_id)


def _known_events(cursor: Mapping[str, str]) -> dict[str, dict[str, KnownEvent]]:
    known: dict[str, dict[str, KnownEvent]] = {}
    for key, value in cursor.items():
        if key.startswith(SYNC):
            known.setdefault(key.removeprefix(SYNC), {})
        elif key.startswith(EVENT):
            _, calendar, event_id = key.split(":", 2)
            known.setdefault(calendar, {})[event_id] = KnownEvent(*json.loads(value))
    return known
