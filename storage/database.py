"""Transactions, run off the event loop, and word of what they changed."""

import asyncio
import errno
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Concatenate, NoReturn, ParamSpec, Protocol, TypeVar

from storage.clock import ClockReading, record_write
from storage.errors import DatabaseOutage, cause_of, outage
from storage.locks import Locks
from storage.migrations import migrate
from storage.traffic import Traffic
from storage.transaction import Clock, Scope, Transaction

P = ParamSpec("P")
T = TypeVar("T")

READERS = 6
POLL_SECONDS = 0.5
"""How soon we notice the writes of another process."""


class Backend(Protocol):
    """What differs between the kinds of database."""

    shared: bool

    def locks(self, folder: Path) -> Locks: ...

    def reading(self) -> AbstractContextManager[Transaction]: ...

    async def write(self, scope: Scope, change: Callable[[Transaction], T]) -> T:
        """Commit `change` in a thread, and then wake the followers of what it announced."""

    def touch(self, tx: Transaction) -> None:
        """Change nothing, in a way that has to reach the disk."""

    async def finish_shredding(self) -> None:
        """Overwrite the old copies of erased rows, if a kill or a long read has put that off."""

    def close(self) -> None:
        """Wait for the writes that are under way, and refuse later ones."""


class Database:
    def __init__(self, url: str, clock: Clock, beacon: Path | None = None) -> None:
        self.clock = clock
        self.traffic = Traffic(beacon)
        self._readers = ThreadPoolExecutor(READERS, "db-read")
        self._followers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self._loop: asyncio.AbstractEventLoop | None = None
        self._recorded: ClockReading | None = None
        self._backend: Backend
        try:
            self._backend = self._open(url)
        except DatabaseOutage as error:
            self._backend = Unusable(cause_of(error))
        self.shared = self._backend.shared
        """Whether it is on a server, so that several processes can share the work."""

    def locks(self, folder: Path) -> Locks:
        """`folder` is for a database that has no locks of its own."""
        return self._backend.locks(folder)

    async def migrate(self, first: Callable[[Transaction], None] = lambda _: None) -> None:
        """`first` is a change for tables that may be older, on which `write` cannot be used."""

        def run(tx: Transaction) -> None:
            first(tx)
            migrate(tx.connection())

        await self._backend.write(None, run)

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
        self,
        scope: Scope,
        change: Callable[Concatenate[Transaction, P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Commit all of `change` or none of it. A caller that is cancelled waits for that.

        On PostgreSQL it runs beside other users' writes, so it may change only the rows in `scope`.
        """
        if ClockReading(self.clock()).stepped_since(self._recorded):
            scope = None  # Everyone's waits may have to move.

        def run(tx: Transaction) -> tuple[T, ClockReading | None]:
            try:
                reading = record_write(tx, self._recorded)
                return change(tx, *args, **kwargs), reading
            except OSError as error:  # Some changes write a user's files too.
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise outage("the disk is full") from None
                raise
            except StopIteration as error:  # A future cannot carry one, and would never end.
                raise RuntimeError("a write raised StopIteration") from error

        async with self.traffic.turn_to_write():
            result, reading = await self._backend.write(scope, run)
        self._recorded = reading or self._recorded
        return result

    async def write_global(
        self, change: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """A write that may change anyone's rows, and so has the whole database to itself."""
        return await self.write(None, change, *args, **kwargs)

    async def finish_shredding(self) -> None:
        await self._backend.finish_shredding()

    async def until_writable(self) -> None:
        while True:
            with suppress(DatabaseOutage):
                return await self.write_global(self._backend.touch)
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
        self._readers.shutdown()
        self._backend.close()

    def _ask(
        self, query: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        with self._backend.reading() as tx:
            return query(tx, *args, **kwargs)

    def _open(self, url: str) -> Backend:
        if url.startswith("sqlite:"):
            from storage.sqlite.backend import Sqlite

            return Sqlite(url, self.clock, self._wake_from_thread)
        if not all(map(find_spec, ("psycopg", "procrastinate"))):
            raise outage("PostgreSQL needs the postgres extra: pip install -e '.[postgres]'")
        from storage.postgres.backend import Postgres

        return Postgres(url, self.clock, self._wake_from_thread)

    def _wake_from_thread(self, *topics: str) -> None:
        if self._loop and topics:
            with suppress(RuntimeError):  # The loop has ended.
                self._loop.call_soon_threadsafe(self.wake, *topics)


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

    reading = write = touch = finish_shredding = _refuse
