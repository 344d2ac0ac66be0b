"""The one connection that holds a process's named locks, and the fence that guards its writes.

A process that stalls loses this session and its locks, while a write of its own may be open on
another connection. So each name has a second lock, its fence. A write holds the fence shared and
then checks that its claim still holds, and nobody can claim a name while its fence is held. A late
write therefore either commits before the successor starts, or is refused.
"""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any

from sqlalchemy import Connection, Engine

from storage.errors import DatabaseError, DatabaseOutage
from storage.postgres.engines import driver_of

LOST = "the connection was lost, and a lock with it"


def key_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest()) >> 1


def fence_of(name: str) -> int:
    """Negative, so that it cannot be taken for a named lock."""
    return -key_of(name)


GLOBAL = key_of("write")
HELD = f"""
    SELECT key, pid FROM pg_locks, LATERAL (SELECT classid::bigint << 32 | objid::bigint) AS _ (key)
    WHERE locktype = 'advisory' AND granted AND key > 0 AND key <> {GLOBAL}
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
"""The named locks, each with the id of the session that holds it."""


@dataclass(eq=False)
class Claim:
    """One task's hold on a named lock."""

    name: str
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    pid: int | None = None
    lost: bool = False
    released: bool = False
    on_loss: Callable[[], None] | None = None

    def is_lost(self, holders: Sequence[list[int]]) -> bool:
        """`holders` is the server's answer to `HELD`, which may know of a loss before we do."""
        return self.lost or not (self.released or [key_of(self.name), self.pid] in holders)


class LockSession:
    """Everything that touches the connection runs on one thread."""

    def __init__(self, engine: Engine) -> None:
        self.pid: int | None = None
        self._engine = engine
        self._thread = ThreadPoolExecutor(1, "db-locks")
        self._connection: Connection | None = None
        self._claims: dict[str, Claim] = {}
        self._pinging: Future[None] | None = None

    async def acquire(self, claim: Claim) -> bool:
        return await asyncio.wrap_future(self._thread.submit(self._acquire, claim))

    async def release(self, claim: Claim) -> None:
        await asyncio.shield(asyncio.wrap_future(self._thread.submit(self._release, claim)))

    def ping(self) -> None:
        """Renew the session's lease, or find that it has ended."""
        if self._pinging is None or self._pinging.done():
            with suppress(RuntimeError):  # The session has been closed.
                self._pinging = self._thread.submit(self._ping)

    def close(self) -> None:
        self._thread.shutdown()
        self._disconnect()

    def _acquire(self, claim: Claim) -> bool:
        # The server would grant a session the same lock twice.
        if claim.name in self._claims:
            return False
        statement = f"""
            SELECT CASE WHEN pg_try_advisory_xact_lock({fence_of(claim.name)})
            THEN pg_try_advisory_lock({key_of(claim.name)}) END
        """
        was_connected = self._connection is not None
        try:
            held = self._run(statement)
        except DatabaseOutage:
            if not was_connected:
                raise
            held = self._run(statement)  # The connection may have died while it was idle.
        if held:
            self._claims[claim.name], claim.pid = claim, self.pid
        return bool(held)

    def _release(self, claim: Claim) -> None:
        if self._claims.get(claim.name) is not claim:
            return
        del self._claims[claim.name]
        if not claim.lost:
            claim.released = True
            with suppress(DatabaseError):  # Ending the session has given the lock up too.
                self._run(f"SELECT pg_advisory_unlock({key_of(claim.name)})")

    def _ping(self) -> None:
        if self._connection:
            with suppress(DatabaseError):
                self._run("SELECT 1")

    def _run(self, statement: str) -> Any:
        """Any error ends the session. SQLAlchemy would reconnect, to one without our locks."""
        if self._connection is None:
            self._connection = self._engine.connect()
            self.pid = driver_of(self._connection).info.backend_pid
        try:
            return self._connection.exec_driver_sql(statement).scalar()
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        lost = [claim for claim in self._claims.values() if not claim.lost]
        for claim in lost:
            claim.lost = True
        if lost:
            with suppress(RuntimeError):  # The loop has ended.
                lost[0].loop.call_soon_threadsafe(_tell, lost)
        if connection:
            connection.invalidate()
            connection.close()


def _tell(lost: Sequence[Claim]) -> None:
    """All in one step of the loop, so that a task with several locks is interrupted only once."""
    for claim in lost:
        if claim.on_loss:
            claim.on_loss()
