"""The one connection that a process writes on, and that holds its locks.

Because they share it, a process that has lost its locks has lost its open transaction too, and
cannot commit over its successor. Only the writer's thread may call a `WriterSession`.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, cast

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import PendingRollbackError

from storage.errors import DatabaseError, DatabaseOutage, outage
from storage.sqlite.group_commit import NotBegun

LOST = "the connection was lost, and a lock with it"


def key_of(name: str) -> int:
    return int.from_bytes(blake2b(name.encode(), digest_size=8).digest()) >> 1


@dataclass(eq=False)
class Claim:
    name: str
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    lost: bool = False
    on_loss: Callable[[], None] | None = None


class WriterSession:
    def __init__(self, engine: Engine, on_connect: Callable[[], None]) -> None:
        self.pid: int | None = None
        self._engine = engine
        self._on_connect = on_connect
        self._connection: Connection | None = None
        self._claims: dict[str, Claim] = {}

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """The only one among all processes, as on SQLite: the stores count on that."""
        self._ask("SELECT pg_advisory_xact_lock(:key)", "write", then_commit=False)
        with self._watched() as connection:
            yield connection
            self.refuse_swallowed_error()
            connection.commit()

    def connection_under(self, claims: Sequence[Claim]) -> Connection:
        """Within `transaction`, for a write that counts on these locks."""
        if self._connection is None:
            raise outage(LOST)
        if any(claim.lost for claim in claims):
            raise NotBegun(None, None, Exception(LOST))
        return self._connection

    def refuse_swallowed_error(self) -> None:
        """COMMIT would roll back without a word."""
        if _driver(self.connection_under(())).info.transaction_status == TransactionStatus.INERROR:
            raise PendingRollbackError("A statement failed, and its error was swallowed.")

    def acquire(self, claim: Claim) -> bool:
        # The server would grant a session the same lock twice.
        if claim.name in self._claims:
            return False
        if held := self._ask("SELECT pg_try_advisory_lock(:key)", claim.name):
            self._claims[claim.name] = claim
        return bool(held)

    def release(self, claim: Claim) -> None:
        if self._claims.get(claim.name) is not claim:
            return
        del self._claims[claim.name]
        if not claim.lost:
            try:
                self._run("SELECT pg_advisory_unlock(:key)", claim.name)
            except DatabaseError:
                self.close()  # The other way to give it up.

    def ping(self) -> None:
        if self._connection:
            with suppress(DatabaseError):
                self._run("SELECT 1", "")

    def close(self) -> None:
        connection, self._connection = self._connection, None
        lost = [claim for claim in self._claims.values() if not claim.lost]
        for claim in lost:
            claim.lost = True
        if lost:
            with suppress(RuntimeError):  # The loop has ended.
                lost[0].loop.call_soon_threadsafe(_tell, lost)
        if connection:
            connection.close()

    def _ask(self, statement: str, name: str, *, then_commit: bool = True) -> Any:
        """A connection that died while it was idle is replaced without troubling the caller."""
        was_connected = self._connection is not None
        try:
            return self._run(statement, name, then_commit=then_commit)
        except DatabaseOutage:
            if not was_connected or self._connection:
                raise
        return self._run(statement, name, then_commit=then_commit)

    def _run(self, statement: str, name: str, *, then_commit: bool = True) -> Any:
        with self._watched() as connection:
            _driver(connection).autocommit = then_commit  # One round trip, and not three.
            answer = connection.scalar(text(statement), {"key": key_of(name)})
            if then_commit:
                connection.commit()
            return answer

    @contextmanager
    def _watched(self) -> Iterator[Connection]:
        """SQLAlchemy would reconnect unasked, to a session that holds none of our locks."""
        if self._connection is None:
            self._connection = self._engine.connect()
            self.pid = _driver(self._connection).info.backend_pid
            self._on_connect()
        connection = self._connection
        try:
            yield connection
        except BaseException:
            with suppress(DatabaseError):
                connection.rollback()
            if connection.invalidated:
                self.close()
            raise


def _driver(connection: Connection) -> psycopg.Connection:
    return cast(psycopg.Connection, connection.connection.driver_connection)


def _tell(lost: Sequence[Claim]) -> None:
    """All in one step of the loop, so that a task with several locks is interrupted only once."""
    for claim in lost:
        if claim.on_loss:
            claim.on_loss()
