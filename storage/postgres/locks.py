"""Named locks as the server's advisory locks. Unlike a file lock, one of these can be lost.

Its holder is then cancelled, `hold` or `attempt` raises `DatabaseOutage`, and so does any write
that was begun under the lock, by the holder or by a task that it started.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import Executor
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from sqlalchemy import Engine, text

from storage.errors import outage
from storage.locks import RETRY_SECONDS, Locks
from storage.postgres.session import LOST, Claim, WriterSession, key_of

LONGEST_RETRY_SECONDS = 0.5
HELD = """
    SELECT classid::bigint << 32 | objid::bigint AS key, pid FROM pg_locks
    WHERE locktype = 'advisory' AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


class AdvisoryLocks(Locks):
    def __init__(self, session: WriterSession, writer: Executor, onlooker: Engine) -> None:
        """`onlooker` has a connection of its own, since transactions ask after locks too."""
        self.claims: ContextVar[tuple[Claim, ...]] = ContextVar("claims", default=())
        self._session = session
        self._writer = writer
        self._onlooker = onlooker

    @contextmanager
    def attempt(self, name: str) -> Iterator[bool]:
        claim = Claim(name)
        if not self._writer.submit(self._session.acquire, claim).result():
            yield False
            return
        try:
            with self._holding(claim):
                yield True
        finally:
            self._writer.submit(self._session.release, claim).result()

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        claim, pause = Claim(name), RETRY_SECONDS
        try:
            while not await claim.loop.run_in_executor(self._writer, self._session.acquire, claim):
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_RETRY_SECONDS)
            with self._holding(claim):
                yield
        finally:
            # Even if cancelled while asking, for the answer may yet be yes.
            release = claim.loop.run_in_executor(self._writer, self._session.release, claim)
            await asyncio.shield(release)

    def is_held(self, name: str) -> bool:
        return self._any_held("key = :value", key_of(name))

    def in_use_elsewhere(self) -> bool:
        return self._any_held("pid <> :value", self._session.pid or 0)

    def _any_held(self, condition: str, value: int) -> bool:
        with self._onlooker.connect() as connection:
            query = text(f"SELECT EXISTS (SELECT FROM ({HELD}) held WHERE {condition})")
            return bool(connection.scalar(query, {"value": value}))

    @contextmanager
    def _holding(self, claim: Claim) -> Iterator[None]:
        task, interrupted = asyncio.current_task(), False
        assert task
        cancelled_before = task.cancelling()

        def interrupt() -> None:
            nonlocal interrupted
            interrupted = task.cancel()

        if claim.lost:
            raise outage(LOST)
        claim.on_loss = interrupt
        self.claims.set((*self.claims.get(), claim))
        try:
            yield
        except asyncio.CancelledError:
            if interrupted and task.cancelling() == cancelled_before + 1:
                raise outage(LOST) from None
            raise
        finally:
            claim.on_loss = None
            self.claims.set(tuple(other for other in self.claims.get() if other is not claim))
            if interrupted:
                task.uncancel()
