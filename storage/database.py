"""Transactions, run off the event loop, and word of what they changed."""

import asyncio
import errno
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Concatenate, NoReturn, ParamSpec, Protocol, TypeVar

from sqlalchemy import Engine

from storage.clock import ClockReading, record_write
from storage.errors import DatabaseOutage, cause_of, outage
from storage.sqlite.group_commit import GroupCommit, Write
from storage.locks import Locks
from storage.migrations import migrate
from storage.traffic import Traffic
from storage.transaction import Clock, Transaction

P = ParamSpec("P")
T = TypeVar("T")


POLL_SECONDS = 0.5
"""How soon we notice the writes of another process."""


class Backend(Protocol):
    """What differs between the kinds of database."""

    shared: bool

    @property
    def reading(self) -> Engine: ...

    def locks(self, folder: Path) -> Locks: ...

    def together(self) -> AbstractContextManager[None]:
        """The only writing under way in any process. Leaving it without an error commits."""

    def writing(self, clock: Clock) -> AbstractContextManager[Transaction]:
        """One write within `together`, which an error undoes by itself."""

    def touch(self, tx: Transaction) -> None:
        """Change nothing, in a way that has to reach the disk."""

    def shred(self) -> None:
        """Do what is left of any write's `shred`. What cannot be done now stays for next time."""

    def close(self) -> None: ...


class Database:
    def __init__(self, url: str, clock: Clock, beacon: Path | None = None) -> None:
        self.clock = clock
        # There is one writer at a time, and a queue is fairer and quicker than a busy-wait.
        self._writer = ThreadPoolExecutor(1, "db-write")
        self._readers = ThreadPoolExecutor(4, "db-read")
        self._followers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._recorded: ClockReading | None = None
        self.traffic = Traffic(beacon)
        self._backend: Backend
        try:
            self._backend = self._open(url)
        except DatabaseOutage as error:
            self._backend = Unusable(cause_of(error))
        self.shared = self._backend.shared
        """Whether it is on a server, so that several processes can share the work."""

        self._commits = GroupCommit(self._writer, self._backend.together)

    def locks(self, folder: Path) -> Locks:
        """`folder` is for a database that has no locks of its own."""
        return self._backend.locks(folder)

    def migrate(self, first: Callable[[Transaction], None] = lambda _: None) -> None:
        """`first` is a change for tables that may be older, on which `write` cannot be used."""

        def run() -> None:
            with self._backend.together(), self._backend.writing(self.clock) as tx:
                first(tx)
                migrate(tx.connection())

        self._writer.submit(run).result()

    async def read(
        self, query: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await asyncio.wrap_future(self._readers.submit(self._ask, query, *args, **kwargs))

    async def read_inline(
        self, query: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A small read, which SQLite answers in less time than the way to a thread and back."""
        if self.shared:
            return await self.read(query, *args, **kwargs)
        return self._ask(query, *args, **kwargs)

    async def write(
        self, change: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Commit all of `change` or none of it. Cancelling the caller does not stop it midway."""
        loop = asyncio.get_running_loop()
        made: list[tuple[Transaction, T, ClockReading]] = []

        def run() -> None:
            with _full_disk_as_outage(), self._backend.writing(self.clock) as tx:
                reading = record_write(tx, self._recorded)
                made.append((tx, change(tx, *args, **kwargs), reading))

        def committed() -> None:
            tx, _, self._recorded = made[0]
            if tx.shred:
                self._backend.shred()
            if tx.topics:
                loop.call_soon_threadsafe(self.wake, *tx.topics)

        async with self.traffic.turn_to_write() as urgent:
            # The context holds the locks that the caller counts on, and whether it gives way.
            in_context = partial(copy_context().run, run)
            stand_back = urgent and not self.shared  # A server's writer mostly waits for it.
            await self._commits.submit(Write(in_context, committed, stand_back))
        return made[0][1]

    async def finish_shredding(self) -> None:
        """Any that a kill, a full disk or a long read has put off."""
        await asyncio.get_running_loop().run_in_executor(self._writer, self._backend.shred)

    async def until_written(self) -> None:
        """Before `close`, for the writes whose callers have stopped waiting."""
        await self._commits.idle.wait()

    async def until_writable(self) -> None:
        while True:
            with suppress(DatabaseOutage):
                return await self.write(self._backend.touch)
            await asyncio.sleep(2 * POLL_SECONDS)

    async def changes(self, topic: str) -> AsyncGenerator[None, None]:
        """Yield now, whenever `topic` is announced, and often enough to notice other processes."""
        self._loop = asyncio.get_running_loop()
        changed = asyncio.Event()
        self._followers[topic].add(changed)
        try:
            while True:
                changed.clear()
                yield
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await changed.wait()
        finally:
            self._followers[topic].discard(changed)

    def wake(self, *topics: str) -> None:
        for topic in topics:
            for follower in self._followers[topic]:
                follower.set()

    def close(self) -> None:
        self._writer.shutdown()
        self._readers.shutdown()
        self._backend.close()

    def _ask(
        self, query: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with Transaction(self._backend.reading, self.clock()) as tx:
            return query(tx, *args, **kwargs)

    def _open(self, url: str) -> Backend:
        if url.startswith("sqlite:"):
            from storage.sqlite.backend import Sqlite

            return Sqlite(url)
        if not all(map(find_spec, ("psycopg", "procrastinate"))):
            raise outage("PostgreSQL needs the postgres extra: pip install -e '.[postgres]'")
        from storage.postgres.backend import Postgres

        return Postgres(url, self._writer, self._wake_from_thread)

    def _wake_from_thread(self, topic: str) -> None:
        if self._loop:
            with suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(self.wake, topic)


class Unusable:
    """Fails at each use and not before, like a server that is down, which every caller expects."""

    shared = True

    def __init__(self, cause: str) -> None:
        self._cause = cause

    def locks(self, folder: Path) -> Locks:
        return Locks(folder)

    def close(self) -> None:
        pass

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise outage(self._cause)

    @property
    def reading(self) -> Engine:
        self._refuse()

    together = writing = touch = shred = _refuse


@contextmanager
def _full_disk_as_outage() -> Iterator[None]:
    """Some changes write a user's files too."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise outage("the disk is full") from None
        raise
