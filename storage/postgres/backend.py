"""PostgreSQL behind `Database`: one writer among all processes, and word of what each changed."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from sqlalchemy import NullPool, func, select

from storage.locks import Locks
from storage.postgres.engines import engine_for, parameters
from storage.postgres.locks import AdvisoryLocks
from storage.postgres.session import WriterSession
from storage.transaction import Clock, Transaction

CHANNEL = "tidings"
PING_SECONDS = 2
LOOK_SECONDS = 0.2
LEASE = "15s"
"""The server ends a session that is silent for this long, which frees a stalled process's locks."""


class Postgres:
    shared = True

    def __init__(self, url: str, writer: Executor, wake: Callable[[str], None]) -> None:
        """This does not connect. `wake` is called from a thread of its own."""
        plain = parameters(url)
        self._leased = parameters(
            url,
            idle_session_timeout=LEASE,
            idle_in_transaction_session_timeout=LEASE,
            lock_timeout="60s",
        )
        self.reading = engine_for(plain, isolation_level="REPEATABLE READ", pool_pre_ping=True)
        self._onlooker = engine_for(
            plain, isolation_level="AUTOCOMMIT", pool_pre_ping=True, pool_size=1, max_overflow=0
        )
        # A snapshot would date from before the wait for the write lock.
        writing = engine_for(self._leased, isolation_level="READ COMMITTED", poolclass=NullPool)
        self._session = WriterSession(writing, self._start_watching)
        self._locks = AdvisoryLocks(self._session, writer, self._onlooker)
        self._writer = writer
        self._wake = wake
        self._topics: set[str] = set()
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="db-watch", daemon=True)
        self._pinging: Future[None] | None = None

    def locks(self, folder: Path) -> Locks:
        return self._locks

    @contextmanager
    def together(self) -> Iterator[None]:
        self._topics.clear()
        with self._session.transaction() as connection:
            yield
            if self._topics:
                connection.execute(select(func.pg_notify(CHANNEL, " ".join(self._topics))))

    @contextmanager
    def writing(self, clock: Clock) -> Iterator[Transaction]:
        connection = self._session.connection_under(self._locks.claims.get())
        with Transaction(connection, clock()) as tx:
            yield tx
            self._session.refuse_swallowed_error()
            tx.commit()
        self._topics |= tx.topics

    def touch(self, tx: Transaction) -> None:
        tx.connection().exec_driver_sql("UPDATE alembic_version SET version_num = version_num")

    def shred(self) -> None:
        """A server's files are out of our reach."""

    def close(self) -> None:
        self._closing.set()
        self._session.close()
        if self._watcher.is_alive():
            self._watcher.join(PING_SECONDS)
        self.reading.dispose()
        self._onlooker.dispose()

    def _start_watching(self) -> None:
        if self._watcher.ident is None:
            self._watcher.start()

    def _watch(self) -> None:
        """On a thread, so that a busy event loop does not pass for a stalled process."""
        while not self._closing.is_set():
            with suppress(psycopg.Error):
                self._listen()
            self._ping()  # What ended this connection has probably ended the writer's.
            self._closing.wait(PING_SECONDS / 4)

    def _listen(self) -> None:
        with psycopg.connect(**self._leased, autocommit=True) as connection:
            due = 0.0
            while not self._closing.is_set():
                if time.monotonic() >= due:
                    due = time.monotonic() + PING_SECONDS
                    self._ping()
                    connection.execute(f"LISTEN {CHANNEL}")  # Which is this connection's ping.
                for notice in connection.notifies(timeout=LOOK_SECONDS):
                    if notice.pid != self._session.pid:
                        for topic in notice.payload.split():
                            self._wake(topic)

    def _ping(self) -> None:
        if self._pinging is None or self._pinging.done():
            with suppress(RuntimeError):  # The writer has been shut down.
                self._pinging = self._writer.submit(self._session.ping)
