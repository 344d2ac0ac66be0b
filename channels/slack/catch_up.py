"""Reading each chat's history for what was missed, and for drafts that were left behind.

Slack repeats an event for a few minutes at most. A message has the same key here as in its event,
so one that is already stored is not stored again.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import Any

from channels.background import is_set_within
from channels.description import KnownSince
from channels.protocol import MaybeSent, RateLimited, SendError
from channels.slack.api import Api, failure
from channels.slack.draft import is_draft
from channels.slack.ids import is_channel
from channels.slack.socket import Json
from channels.slack.threads import Threads

log = logging.getLogger(__name__)

Take = Callable[[Json], Awaitable[object]]

_PAGE = 200
_MOST_CHANNEL_THREADS = 20
"""Each takes a call, and a busy channel has more threads than Slack allows calls."""

_OVERLAP_SECONDS = 3600
"""A reading starts this long before the newest message of the last, for the sake of slow turns."""

_HEAD_START_SECONDS = 2
"""Slack wants a new message acknowledged within three."""

_RETRY_SECONDS = 5
_LONGEST_RETRY_SECONDS = 600
_TRIES = 5


class CatchUp:
    def __init__(
        self, api: Api, known: KnownSince | None, drafts_in_use: set[str], threads: Threads
    ) -> None:
        self._threads = threads
        self._api = api
        self._known = known
        self._drafts_in_use = drafts_in_use
        self._due = asyncio.Event()
        self._done = asyncio.Event()
        self._drafts_due = False
        self._not_before = 0.0
        self._head_start_ends = 0.0
        self._newest: dict[str, float] = {}
        """The last ts read, by chat id. It is Slack's time, since our own clock may jump."""

    def connected(self) -> None:
        self._head_start_ends = time.monotonic() + _HEAD_START_SECONDS
        self._done.clear()
        self.again(0)

    def again(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)
        self._drafts_due = True
        self._due.set()

    def routinely(self) -> None:
        """For messages only: a draft that we do not know may be a worker's, and in use."""
        self._due.set()

    async def head_start(self) -> None:
        """Let what was missed get in before a new message, so that the order is kept."""
        await is_set_within(self._done, self._head_start_ends - time.monotonic())

    async def run(self, take: Take) -> None:
        pause = 0
        while await self._due.wait():
            await asyncio.sleep(self._not_before - time.monotonic())
            self._due.clear()
            sweep, self._drafts_due = self._drafts_due, False
            settled = await self._read_all(take, sweep)
            self._drafts_due |= sweep and not settled
            self._done.set()
            pause = 0 if settled else min(2 * pause or _RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
            if pause:
                # A new connection or a stranded draft ends the pause early.
                await is_set_within(self._due, pause)
                self._due.set()

    async def _read_all(self, take: Take, sweep: bool) -> bool:
        """False if another try may get more."""
        try:
            known = await self._known() if self._known else {}
        except Exception as error:
            log.warning("slack: cannot catch up yet (%s)", type(error).__name__)
            return False
        settled = True
        for chat_id in sorted(known, key=is_channel):  # DMs first, since channels take long.
            settled &= await self._read_patiently(chat_id, known[chat_id].timestamp(), take, sweep)
        return settled

    async def _read_patiently(self, chat_id: str, since: float, take: Take, sweep: bool) -> bool:
        for _ in range(_TRIES):
            try:
                await self._read(chat_id, since, take, sweep)
                return True
            except Exception as error:
                fault = failure(error)
            if not isinstance(fault, RateLimited):
                break
            await asyncio.sleep(fault.seconds)
        log.warning("slack: cannot catch up with one chat: %s", fault)
        return type(fault) not in (SendError, MaybeSent, RateLimited)

    async def _read(self, chat_id: str, since: float, take: Take, sweep: bool) -> None:
        since = max(since, self._newest.get(chat_id, 0) - _OVERLAP_SECONDS)
        channel = await self._api.conversation(chat_id)
        kind = "channel" if is_channel(chat_id) else "im"
        messages = sorted((await self._messages(channel, since)).items())
        for ts, message in messages:
            if float(ts) > since:
                await take(message | {"channel": channel, "channel_type": kind})
        for ts, message in messages:
            if sweep and is_draft(message) and ts not in self._drafts_in_use:
                await self._api.client.chat_delete(channel=channel, ts=ts)
        if messages:
            self._newest[chat_id] = float(messages[-1][0])

    async def _messages(self, channel: str, since: float) -> dict[str, Json]:
        """By ts. The history goes back further than `since`, where a thread may have its start."""
        client = self._api.client
        found = await _pages(client.conversations_history, since, channel=channel)
        parents = [m for m in found if float(m.get("latest_reply", 0)) > since]
        if is_channel(channel):
            parents = sorted(parents, key=lambda m: m["latest_reply"])[-_MOST_CHANNEL_THREADS:]
        for parent in parents:
            self._threads.note(channel, parent)
            found += await _pages(client.conversations_replies, 0, channel=channel, ts=parent["ts"])
        for message in found:
            if message.get("thread_ts") == message["ts"]:
                del message["thread_ts"]  # It was not in a thread when it was sent.
        return {message["ts"]: message for message in found}


async def _pages(method: Callable[..., Awaitable[Any]], since: float, **query: str) -> list[Json]:
    found: list[Json] = []
    cursor = None
    while True:
        page = await method(limit=_PAGE, cursor=cursor, **query)
        found += page["messages"]
        cursor = page.get("response_metadata", {}).get("next_cursor")
        if not cursor or (found and float(found[-1]["ts"]) <= since):
            return found
