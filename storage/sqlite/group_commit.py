"""SQLite's one writer. Writes that wait at the same time share a commit, and one disk sync.

Each still takes effect whole or not at all, and none is reported done before the commit.
"""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine

from storage.errors import DatabaseOutage
from storage.transaction import Clock, Transaction

T = TypeVar("T")

GROUP_SECONDS = 0.05
"""After this long no more writes join a group, since its first is still waiting."""


@dataclass
class Write:
    change: Callable[[Transaction], Any]
    outcome: Future[Any] = field(default_factory=Future)
    tx: Transaction = field(init=False)
    result: Any = None


class GroupCommit:
    def __init__(
        self,
        writer: Executor,
        engine: Engine,
        clock: Clock,
        after_commit: Callable[[Transaction], None],
    ) -> None:
        self._writer = writer
        self._engine = engine
        self._clock = clock
        self._after_commit = after_commit
        self._waiting: deque[Write] = deque()

    def submit(self, change: Callable[[Transaction], T]) -> Future[T]:
        write = Write(change)
        self._waiting.append(write)
        self._writer.submit(self._commit_group)
        return write.outcome

    def _commit_group(self) -> None:
        if not (first := self._next()):
            return  # An earlier group took it along.
        group, closes_at = [first], time.monotonic() + GROUP_SECONDS
        try:
            with self._engine.begin() as connection:
                for write in group:
                    self._make(connection, write, is_first=write is first)
                    if time.monotonic() < closes_at and (joining := self._next()):
                        group.append(joining)
            for write in _undecided(group):
                self._after_commit(write.tx)
                write.outcome.set_result(write.result)
        except BaseException as error:
            for write in _undecided(group):
                write.outcome.set_exception(error)

    def _make(self, connection: Connection, write: Write, *, is_first: bool) -> None:
        """The first needs no savepoint: if it fails, there is nobody else's work to keep."""
        try:
            with (
                nullcontext() if is_first else connection.begin_nested(),
                Transaction(connection, self._clock()) as write.tx,
            ):
                write.result = write.change(write.tx)
                write.tx.commit()
        except Exception as error:
            if is_first or isinstance(error, DatabaseOutage):
                raise  # After an outage, SQLite may have rolled back the whole group.
            write.outcome.set_exception(error)

    def _next(self) -> Write | None:
        while self._waiting:
            if (write := self._waiting.popleft()).outcome.set_running_or_notify_cancel():
                return write
        return None


def _undecided(group: list[Write]) -> list[Write]:
    return [write for write in group if not write.outcome.done()]
