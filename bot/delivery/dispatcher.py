"""Running the jobs that wait in a table: one at a time for each key, and keys in parallel."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar

from storage.database import POLL_SECONDS, Database
from storage.errors import DatabaseOutage, cause_of
from storage.transaction import Transaction

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)
J = TypeVar("J")

PAUSE_AFTER_FAILURE = 2
LONGEST_PAUSE = 30
REST = 3
"""The pause between reads of the table, as a multiple of the time that the last read took."""

LONGEST_REST_SECONDS = 0.1


@dataclass(eq=False)
class Dispatcher(Generic[K, J]):
    """The table is the queue, so a job that fails or is killed is simply found again.

    A job may be gone by the time it starts, and must check.
    """

    db: Database
    topic: str
    find: Callable[[Transaction], Mapping[K, J]]
    perform: Callable[[K, J], Awaitable[object]]
    cancel_stale: bool = False
    gives_way: bool = False
    hand_over: Callable[[Mapping[K, J]], None] | None = None
    """While set, what is found goes there instead of being started here."""

    def __post_init__(self) -> None:
        self._running: dict[K, tuple[J, asyncio.Task[None]]] = {}
        self._failures = Counter[K]()

    async def run(self, unless: Callable[[], Awaitable[bool]] | None = None) -> None:
        """Start jobs until cancelled. Those that are running then go on, until `drain`."""
        async for _ in self.db.changes(self.topic):
            try:
                began = time.monotonic()
                if not (unless and await unless()):
                    await self.start_ready()
                # Under load every write announces, and looking would take more time than working.
                await asyncio.sleep(min(REST * (time.monotonic() - began), LONGEST_REST_SECONDS))
            except Exception as error:
                await recover(self.db, error, f"dispatch.failed queue={self.topic}")

    async def start_ready(self) -> None:
        read = self.db.read if self.gives_way else self.db.read_inline
        self.start(await read(self.find))

    def start(self, jobs: Mapping[K, J]) -> None:
        if self.hand_over:
            self.hand_over(jobs)
            return
        self._cancel_those_gone(self._running, jobs)
        for key, job in jobs.items():
            self._ensure_running(key, job)

    async def take(self, key: K, job: J) -> None:
        """Do a job that was handed over, perhaps by another process."""
        task = self._ensure_running(key, job)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()

    async def watch_taken(self) -> None:
        """Until cancelled, do for the jobs of `take` what `cancel_stale` asks."""
        while True:
            # Following the topic would have every process read after every process's write.
            await asyncio.sleep(POLL_SECONDS)
            # A job that is taken during the read may be newer than what the read sees.
            if taken := dict(self._running):
                self._cancel_those_gone(taken, await self.db.read(self.find))

    async def run_until_idle(self) -> None:
        """Do every job that is ready, and those that become ready meanwhile."""
        await self.start_ready()
        while self._running:
            await asyncio.wait(self._tasks(), return_when=asyncio.FIRST_COMPLETED)
            await self.start_ready()

    async def drain(self, seconds: float) -> None:
        """Give the running jobs this long to finish, then cancel them."""
        with suppress(ValueError):  # None is running.
            _, late = await asyncio.wait(self._tasks(), timeout=seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def _cancel_those_gone(
        self, running: Mapping[K, tuple[J, asyncio.Task[None]]], found: Mapping[K, J]
    ) -> None:
        for key, (job, task) in running.items():
            if self.cancel_stale and found.get(key) != job and not task.cancelling():
                task.cancel()

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [task for _, task in self._running.values()]

    def _ensure_running(self, key: K, job: J) -> asyncio.Task[None]:
        def release(_: object) -> None:
            del self._running[key]
            self.db.wake(self.topic)

        if key not in self._running:
            task = asyncio.create_task(self._guarded(key, job))
            task.add_done_callback(release)
            self._running[key] = job, task
        return self._running[key][1]

    async def _guarded(self, key: K, job: J) -> None:
        failures = self._failures.pop(key, 0) + 1
        try:
            with self.db.traffic.giving_way() if self.gives_way else nullcontext():
                await self.perform(key, job)
        except Exception as error:
            self._failures[key] = failures
            await recover(self.db, error, f"job.failed queue={self.topic}", failures)


Queue = Dispatcher[int, Any]
"""A dispatcher whose key is a user's id."""


async def recover(db: Database, error: Exception, what: str, failures: int = 1) -> None:
    """Log a failure, and wait until it is worth trying again.

    While the disk is full, each try could pay for a model call or repeat a message, and then fail
    to record that it did.
    """
    cause = error
    while isinstance(cause, ExceptionGroup):
        cause = cause.exceptions[0]
    if isinstance(cause, DatabaseOutage):
        log.warning("%s database=%s", what, cause_of(cause))
    else:
        log.error("%s", what, exc_info=cause)
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError  # The failure took its place on the way up.
    await asyncio.sleep(back_off(failures, PAUSE_AFTER_FAILURE, LONGEST_PAUSE).total_seconds())
    await db.until_writable()


def back_off(failures: int, first: float, longest: float) -> timedelta:
    """A wait, in seconds at both ends, that doubles with each failure."""
    return timedelta(seconds=min(first * 2 ** min(failures - 1, 30), longest))
