"""Named locks as the server's advisory locks. Unlike a file lock, one of these can be lost.

Its holder is then cancelled, `hold` or `attempt` raises `DatabaseOutage`, and so does any write
that was begun under the lock, by the holder or by a task that it started.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from sqlalchemy import Engine

from storage.errors import outage
from storage.locks import Locks
from storage.postgres.engines import checked_out
from storage.postgres.session import HELD, LOST, Claim, LockSession, key_of


class AdvisoryLocks(Locks):
    longest_retry_seconds = 0.5

    def __init__(self, session: LockSession, pool: Engine, keep_alive: Callable[[], None]) -> None:
        self.claims: ContextVar[tuple[Claim, ...]] = ContextVar("claims", default=())
        self._session = session
        self._pool = pool
        self._keep_alive = keep_alive

    @asynccontextmanager
    async def attempt(self, name: str) -> AsyncIterator[bool]:
        self._keep_alive()
        claim = Claim(name)
        try:
            if await self._session.acquire(claim):
                with self._holding(claim):
                    yield True
            else:
                yield False
        finally:
            # Even if cancelled while asking, for the answer may yet be yes.
            await self._session.release(claim)

    def is_held(self, name: str) -> bool:
        return self._any_held(f"key = {key_of(name)}")

    def held_among(self, names: Collection[str]) -> set[str]:
        with checked_out(self._pool, f"SELECT ARRAY(SELECT key FROM ({HELD}) held)") as (_, keys):
            return {name for name in names if key_of(name) in keys}

    def in_use_elsewhere(self) -> bool:
        return self._any_held(f"pid <> {self._session.pid or 0}")

    def _any_held(self, condition: str) -> bool:
        with checked_out(self._pool, f"SELECT EXISTS ({HELD} AND {condition})") as (_, found):
            return bool(found)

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
