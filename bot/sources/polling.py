"""Polling every source when it is due, each by itself, so that a broken one harms no other."""

import asyncio
import logging
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from bot.delivery.dispatcher import Dispatcher, back_off
from bot.net.guard import Guard
from bot.settings.oauth import OAuthClient
from bot.sources import agenda
from bot.sources.batches import (
    SourceRemoved,
    batches_of,
    cursor_of,
    guard_for,
    lock_name,
    store_batch,
)
from bot.sources.contract import Poll, SourceError, SourceKind, Waits
from bot.sources.isolation.parser import Parser
from bot.sources.kinds import all_kinds, kind_of
from bot.sources.readers.base import one_line
from bot.sources.sealed import StoredSettings
from bot.sources.vault import Vault
from bot.sources.writing.connection import Connection
from bot.text.i18n import N_
from channels.background import cancel
from storage.database import Database
from storage.locks import Locks
from storage.stores import sources
from storage.stores.sources import Source
from storage.transaction import Transaction

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(seconds=30)
LONGEST_RETRY = timedelta(hours=1)
ROLL_EVERY = timedelta(minutes=1)
POLLS_AT_ONCE = 32
POLLS_FOR_ONE_USER = 4
WAITS_CHECKED = 20
"""Each `run_due` checks this many of the sources that wait for news for a user who has left."""


@dataclass
class Poller:
    db: Database
    locks: Locks
    vault: Vault
    extra_kinds: Iterable[SourceKind] = ()
    guard: Guard | None = None
    has_left: Callable[[Transaction, int], bool] = lambda _tx, _user_id: False
    oauth_clients: Mapping[str, OAuthClient] | None = None

    def __post_init__(self) -> None:
        self._kinds = all_kinds(self.extra_kinds, self.oauth_clients)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._slots = asyncio.Semaphore(POLLS_AT_ONCE)
        self._own_slots = defaultdict[int, asyncio.Semaphore](
            lambda: asyncio.Semaphore(POLLS_FOR_ONE_USER)
        )
        self._waiting: deque[Source] = deque()
        self._rolled_at: datetime | None = None
        self._were_due: set[int] = set()
        self.queue = Dispatcher(self.db, "sources", self._find, self._poll_if_due, gives_way=True)

    async def run_due(self) -> None:
        """Start the polls that are due, and return without waiting for them."""
        now = self.db.clock()
        if self._rolled_at is None:
            # Catch up on the downtime, and see whether what was broken has been mended.
            await self.db.write_global(sources.bring_forward, now)
        if self._rolled_at is None or abs(now - self._rolled_at) >= ROLL_EVERY:
            self._rolled_at = now
            with self.db.traffic.giving_way():
                self._start("roll", self._roll_forward())
        await self._stop_waiting_for_the_absent()
        due = await self.db.read(self._find)
        # Only this process waits for pushes, such as IMAP IDLE, whichever runs the polls.
        for source_id in due:
            if waiting := self._tasks.get(f"wait {source_id}"):
                await cancel([waiting])
        for source_id in self._were_due - due.keys():
            self._start(f"wait {source_id}", self._wait(source_id))
        self._were_due = set(due)
        self.queue.start(due)

    async def poll_user(self, user_id: int) -> None:
        """Poll all of a user's sources now. What went wrong is in their health, and not raised."""
        mine = await self.db.read(sources.of_user, user_id)
        await asyncio.gather(*(self._poll_now(source.id) for source in mine))
        await agenda.roll_forward(self.db, user_id)

    async def close(self) -> None:
        """Stop everything. A later `run_due` starts afresh."""
        self._rolled_at, self._were_due = None, set()
        await cancel(self._tasks.values())
        await self.queue.drain(0)

    def _start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        if name in self._tasks:
            work.close()
            return
        self._tasks[name] = asyncio.create_task(work, name=name)
        self._tasks[name].add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        del self._tasks[task.get_name()]
        if not task.cancelled() and (error := task.exception()):
            log.error("Sources: %s failed with %s", task.get_name(), type(error).__name__)

    def _find(self, tx: Transaction) -> dict[int, None]:
        """The sources of someone who has left stay due, and so are polled when they return."""
        due = sources.due(tx)
        absent = {user_id for user_id in set(due.values()) if self.has_left(tx, user_id)}
        return {source_id: None for source_id, user_id in due.items() if user_id not in absent}

    async def _is_absent(self, source: Source) -> bool:
        return await self.db.read(self.has_left, source.user_id)

    async def _stop_waiting_for_the_absent(self) -> None:
        checked = list(islice(self._waiting, WAITS_CHECKED))
        self._waiting.rotate(-len(checked))
        for source in checked:
            if await self._is_absent(source) and (task := self._tasks.get(f"wait {source.id}")):
                task.cancel()
                await self._make_due(source, timedelta())

    async def _make_due(self, source: Source, delay: timedelta) -> None:
        due_at = self.db.clock() + delay
        await self.db.write(source.user_id, sources.bring_forward, due_at, source.id)

    async def _roll_forward(self) -> None:
        """Each user by themselves, so that one heavy series holds up no other agenda."""
        for user_id in await self.db.read(agenda.users_to_roll):
            self._start(f"roll {user_id}", agenda.roll_forward(self.db, user_id))

    async def _poll_if_due(self, source_id: int, _: None) -> None:
        if not (found := await self.db.read(sources.get, source_id)):
            return
        own_slots = self._own_slots[found.user_id]
        async with self.locks.hold(lock_name(source_id)), own_slots, self._slots:
            source = await self.db.read(sources.get, source_id)
            if source and source.due_at <= self.db.clock():  # Another process may have polled it.
                kind = self._kinds.get(source.kind)
                await self._poll_and_record(source, kind.every if kind else None)

    async def _poll_now(self, source_id: int) -> None:
        async with self.locks.hold(lock_name(source_id)):
            if source := await self.db.read(sources.get, source_id):
                await self._poll_and_record(source, None)

    async def _poll_and_record(self, source: Source, every: timedelta | None) -> None:
        if await self._is_absent(source):
            return
        problem, trouble = None, ""
        try:
            kind = kind_of(source.kind, self._kinds)
            async with aclosing(batches_of(kind, await self._prepare(source))) as batches:
                async for batch in batches:
                    await store_batch(self.db, source, batch)
                    trouble = one_line(batch.trouble)[:300]
                    if await self._is_absent(source):
                        return
        except SourceRemoved:
            return
        except SourceError as error:
            problem = one_line(error)[:300] or N_("It failed without saying why.")
        except Exception as error:
            problem = N_(
                "Its items could not be stored ({error}): run tidings doctor.",
                error=type(error).__name__,
            )
        await self.db.write(source.user_id, _record, source.id, problem, trouble, every)

    async def connect(self, source: Source) -> Connection:
        return Connection(source, kind_of(source.kind, self._kinds), await self._prepare(source))

    async def _prepare(self, source: Source) -> Poll:
        settings = await asyncio.to_thread(self.vault.open, source.sealed_settings)
        cursor = await self.db.read(cursor_of, source.id)
        guard, parser = guard_for(settings, self.guard), Parser(source.user_id)
        store, clock = StoredSettings(self.db, self.locks, self.vault, source), self.db.clock
        return Poll(source.source_id, settings, cursor, clock(), guard, parser, store, clock)

    async def _wait(self, source_id: int) -> None:
        source = await self.db.read(sources.get, source_id)
        kind = self._kinds.get(source.kind) if source else None
        if source is None or source.failures or not isinstance(kind, Waits):
            return
        if await self._is_absent(source):
            return
        delay = timedelta()
        self._waiting.append(source)
        try:
            # The next poll ends the wait. The limit is for a source that has been removed.
            async with asyncio.timeout(2 * kind.every.total_seconds()):
                await kind.wait(await self._prepare(source))
        except Exception:
            delay = FIRST_RETRY  # That poll will find the cause, if it lasts.
        finally:
            self._waiting.remove(source)
        await self._make_due(source, delay)


def _record(
    tx: Transaction, source_id: int, failure: str | None, trouble: str, every: timedelta | None
) -> None:
    """Without `every`, this was an extra poll, which leaves the service's schedule alone.

    `trouble` with one part of a source does not slow down the polling of the rest.
    """
    source = sources.get(tx, source_id)
    if source is None:
        return
    problem = failure or trouble or None
    if problem and problem != source.problem:
        log.warning("Source %d (%s): %s", source.id, source.kind, problem)
    if failure:
        waits = FIRST_RETRY.total_seconds(), LONGEST_RETRY.total_seconds()
        source.due_at = tx.now + back_off(source.failures + 1, *waits)
    elif every or source.failures:
        source.due_at = tx.now + (every or timedelta())
    source.checked_at = tx.now
    source.problem = problem
    source.failing_since = (source.failing_since or tx.now) if problem else None
    source.failures = source.failures + 1 if failure else 0
