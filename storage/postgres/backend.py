"""PostgreSQL behind `Database`: different users write in parallel, in any number of processes.

A write holds its user's advisory lock, and the global one shared. A global write holds the global
one alone. So a store sees no concurrent change to the rows that it may touch, just as on SQLite.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

from psycopg.pq import TransactionStatus
from sqlalchemy.exc import PendingRollbackError

from storage.cancellation import wait_out
from storage.errors import outage
from storage.locks import Locks
from storage.postgres.engines import LEASE, checked_out, driver_of, engine_for, parameters
from storage.postgres.listener import Listener
from storage.postgres.locks import AdvisoryLocks
from storage.postgres.session import GLOBAL, HELD, LOST, Claim, LockSession, fence_of
from storage.transaction import Clock, Scope, Transaction

T = TypeVar("T")

WRITERS = 8
"""Threads, and so connections, that one process writes on."""


class Postgres:
    shared = True

    def __init__(self, url: str, clock: Clock, wake: Callable[..., None]) -> None:
        """This does not connect. `wake` is called with topics, from other threads."""
        writing = parameters(
            url,
            # A snapshot would date from before the wait for the locks.
            default_transaction_isolation=r"read\ committed",
            idle_in_transaction_session_timeout=LEASE,
            lock_timeout="60s",
        )
        leased = parameters(url, idle_session_timeout=LEASE)
        self._clock = clock
        self._wake = wake
        self._reading = engine_for(parameters(url))
        self._writing = engine_for(writing)
        self._writers = ThreadPoolExecutor(WRITERS, "db-write")
        self._queues = WeakValueDictionary[Scope, asyncio.Lock]()
        self._session = LockSession(engine_for(leased | {"prepare_threshold": None}))
        self._listener = Listener(leased, wake, self._session.ping)
        self._locks = AdvisoryLocks(self._session, self._reading, self._listener.start)

    def locks(self, folder: Path) -> Locks:
        return self._locks

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with checked_out(self._reading, "BEGIN ISOLATION LEVEL REPEATABLE READ") as (connection, _):
            with Transaction(connection, self._clock()) as tx:
                yield tx
            # Past the driver, which would forget its prepared statements at every rollback.
            driver_of(connection).pgconn.exec_(b"ROLLBACK")

    async def write(self, scope: Scope, change: Callable[[Transaction], T]) -> T:
        # A user's writes queue here, in order, so that one busy user cannot take every thread.
        async with self._queues.setdefault(scope, asyncio.Lock()):
            commit = self._writers.submit(copy_context().run, self._commit, scope, change)
            return await wait_out(commit)

    def touch(self, tx: Transaction) -> None:
        tx.connection().exec_driver_sql("UPDATE alembic_version SET version_num = version_num")

    async def finish_shredding(self) -> None:
        """A server's files are out of our reach."""

    def close(self) -> None:
        self._writers.shutdown()
        self._listener.close()
        self._session.close()
        self._reading.dispose()
        self._writing.dispose()

    def _commit(self, scope: Scope, change: Callable[[Transaction], T]) -> T:
        self._listener.start()
        claims = self._locks.claims.get()
        with checked_out(self._writing, _begin(scope, claims)) as (connection, holders):
            if any(claim.is_lost(holders) for claim in claims):
                raise outage(LOST)
            with Transaction(connection, self._clock(), scope) as tx:
                result = change(tx)
                tx.commit()
            if driver_of(connection).info.transaction_status != TransactionStatus.INTRANS:
                # COMMIT would roll back without a word.
                raise PendingRollbackError("A statement failed, and its error was swallowed.")
            # Not before COMMIT: transactions that notify wait for the disk one at a time.
            connection.exec_driver_sql(f"COMMIT; {self._listener.announcing(tx.topics)}")
        self._wake(*tx.topics)
        return result


def _begin(scope: Scope, claims: Sequence[Claim]) -> str:
    """One round trip that takes the write's locks, and then tells which claims still hold.

    The SELECT stands first because only the first result is read. BEGIN adopts it.
    """
    if scope is None:
        locks = [f"pg_advisory_xact_lock({GLOBAL})"]
    else:
        own = fence_of(f"user-{scope}")
        locks = [f"pg_advisory_xact_lock_shared({GLOBAL})", f"pg_advisory_xact_lock({own})"]
    locks += [f"pg_advisory_xact_lock_shared({fence_of(claim.name)})" for claim in claims]
    holders = f"ARRAY(SELECT ARRAY[key, pid] FROM ({HELD}) held)" if claims else "NULL"
    return f"""
        WITH locked AS MATERIALIZED (SELECT {", ".join(locks)}) SELECT {holders} FROM locked;
        BEGIN ISOLATION LEVEL READ COMMITTED
    """
