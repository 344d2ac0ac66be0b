"""SQLite behind `Database`."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, create_engine, event
from sqlalchemy.engine import ExceptionContext

from storage.cancellation import wait_out
from storage.errors import DatabaseOutage, outage
from storage.locks import Locks
from storage.sqlite.group_commit import GroupCommit
from storage.transaction import Clock, Scope, Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")

SHRED_PATIENCE_SECONDS = 3
OLDEST_VERSION = (3, 35)
"""The first with RETURNING."""

OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


class Shredding(IntEnum):
    """What is left to do. Kept in the file's `user_version`, so that it outlasts a kill."""

    DONE = 0
    LOG = 1
    FILE = 2


class Sqlite:
    shared = False

    def __init__(self, url: str, clock: Clock, wake: Callable[..., None]) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            needed = ".".join(map(str, OLDEST_VERSION))
            raise outage(
                f"this Python has SQLite {sqlite3.sqlite_version}, and Tidings needs {needed} or "
                "newer. Use a newer Python, or PostgreSQL"
            )
        self._clock = clock
        self._wake = wake
        self._reading = _engine(url, "BEGIN")
        # A transaction that reads before it writes fails at once if another process wrote in
        # between, whatever the time-out, so the writer takes the lock up front. It keeps to one
        # connection, since a write on another would empty that one's cache of pages.
        self._writing = _engine(url, "BEGIN IMMEDIATE")
        self._writer = ThreadPoolExecutor(1, "db-write")
        self._commits = GroupCommit(self._writer, self._writing, clock, self._after_commit)

    def locks(self, folder: Path) -> Locks:
        return Locks(folder)

    def reading(self) -> Transaction:
        """It connects at its first statement, since connecting creates the file."""
        return Transaction(self._reading, self._clock())

    async def write(self, scope: Scope, change: Callable[[Transaction], T]) -> T:
        """SQLite has one writer, so every write is global."""
        context = copy_context()

        def run(tx: Transaction) -> T:
            result = context.run(change, tx)
            if tx.shred:
                tx.connection().exec_driver_sql(f"PRAGMA user_version = {Shredding.FILE}")
            return result

        return await wait_out(self._commits.submit(run))

    def touch(self, tx: Transaction) -> None:
        tx.connection().exec_driver_sql("PRAGMA application_id = 0")

    async def finish_shredding(self) -> None:
        await asyncio.wrap_future(self._writer.submit(self._try_to_shred))

    def close(self) -> None:
        self._writer.shutdown()
        self._reading.dispose()
        self._writing.dispose()

    def _after_commit(self, tx: Transaction) -> None:
        if tx.shred:
            self._try_to_shred()
        self._wake(*tx.topics)

    def _try_to_shred(self) -> None:
        path = self._reading.url.database or ""
        try:
            with closing(sqlite3.connect(path, SHRED_PATIENCE_SECONDS)) as connection:
                _shred(connection)
        except sqlite3.OperationalError as error:
            log.warning("shredding.postponed cause=%s", error)


def _shred(connection: sqlite3.Connection) -> None:
    (left,) = connection.execute("PRAGMA user_version").fetchone()
    if left == Shredding.DONE:
        return
    (seen,) = connection.execute("PRAGMA data_version").fetchone()

    def advance(stage: Shredding) -> None:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have erased more meanwhile, so after any write of theirs, start over.
        if connection.execute("PRAGMA data_version").fetchone() == (seen,):
            connection.execute(f"PRAGMA user_version = {stage}")
        connection.commit()

    if left == Shredding.FILE:
        # secure_delete misses the copies left in pages that were split or rebalanced.
        connection.execute("VACUUM")
        advance(Shredding.LOG)
    blocked, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if blocked:
        raise sqlite3.OperationalError("something is still reading an older state")
    advance(Shredding.DONE)


def _engine(url: str, begin: str) -> Engine:
    # Parameters hold people's messages, and errors end up in logs.
    engine = create_engine(url, hide_parameters=True, connect_args={"cached_statements": 512})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "handle_error", _as_outage, retval=True)
    vars(engine.dialect).update(
        # Not the "begin" event: one listener makes every statement look for all the others.
        do_begin=lambda connection: connection.execute(begin),
        # SQLAlchemy would compile each anew, since no two savepoints have the same name.
        do_savepoint=_savepoint,
        do_release_savepoint=_release,
    )
    return engine


def _configure(connection: Any, _: object) -> None:
    connection.isolation_level = None  # We emit BEGIN ourselves.
    connection.execute("PRAGMA busy_timeout = 30000")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")


def _as_outage(context: ExceptionContext) -> DatabaseOutage | None:
    """The driver's `OperationalError` also covers a statement that can never succeed."""
    error = context.original_exception
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return DatabaseOutage(context.statement, None, error) if primary_code in OUTAGES else None


def _savepoint(connection: Connection, name: str) -> None:
    connection.exec_driver_sql(f"SAVEPOINT {name}")


def _release(connection: Connection, name: str) -> None:
    connection.exec_driver_sql(f"RELEASE SAVEPOINT {name}")
