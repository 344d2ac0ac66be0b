"""SQLite behind `Database`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, create_engine, event

from storage.database import Clock, Transaction
from storage.locks import Locks


class Sqlite:
    shared = False

    def __init__(self, url: str) -> None:
        self.reading = _engine(url, "BEGIN")
        # A transaction that reads before it writes fails at once if another process wrote in
        # between, whatever the time-out, so the writer takes the lock up front. It keeps to one
        # connection, since a write on another would empty that one's cache of pages.
        self._writing = _engine(url, "BEGIN IMMEDIATE")
        self._group: Connection

    def locks(self, folder: Path) -> Locks:
        return Locks(folder)

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._writing.begin() as self._group:
            yield

    @contextmanager
    def writing(self, clock: Clock) -> Iterator[Transaction]:
        with Transaction(self._group, clock()) as tx:
            yield tx
            tx.commit()

    def touch(self, tx: Transaction) -> None:
        tx.connection().exec_driver_sql("PRAGMA user_version = 0")

    def shred(self) -> None:
        connection = self.reading.raw_connection()
        try:
            # secure_delete misses the copies left in pages that were split or rebalanced.
            connection.cursor().execute("VACUUM")
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            connection.close()

    def close(self) -> None:
        self.reading.dispose()
        self._writing.dispose()


def _engine(url: str, begin: str) -> Engine:
    # Parameters hold people's messages, and errors end up in logs.
    engine = create_engine(url, hide_parameters=True, connect_args={"cached_statements": 512})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    # SQLAlchemy would compile each anew, since no two savepoints have the same name.
    vars(engine.dialect).update(do_savepoint=_savepoint, do_release_savepoint=_release)
    return engine


def _configure(connection: Any, _: object) -> None:
    connection.isolation_level = None  # We emit BEGIN ourselves.
    connection.execute("PRAGMA busy_timeout = 30000")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")


def _savepoint(connection: Connection, name: str) -> None:
    connection.exec_driver_sql(f"SAVEPOINT {name}")


def _release(connection: Connection, name: str) -> None:
    connection.exec_driver_sql(f"RELEASE SAVEPOINT {name}")
