"""Writes that are waiting at the same time share a commit, and so one wait for the disk.

Each still takes effect whole or not at all, and none is reported done before the commit.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from storage.errors import DatabaseOutage

GROUP_SECONDS = 0.05
"""After this long no more writes join, since the first is still waiting."""

STAND_BACK_SECONDS = 0.06
"""The longest that the event loop stands still for a group, which may be waiting for a lock."""


class NotBegun(DatabaseOutage):
    """An outage for one write alone, which has touched nothing."""


@dataclass
class Write:
    change: Callable[[], None]
    committed: Callable[[], None]
    stand_back: bool
    """Leave the interpreter to the writer's thread until the changes are made.

    Otherwise the two pass it to and fro at every statement, which costs a quarter of a turn's time.
    """

    error: BaseException | None = None
    outcome: asyncio.Future[None] = field(default_factory=asyncio.Future)


class GroupCommit:
    def __init__(
        self, writer: Executor, together: Callable[[], AbstractContextManager[None]]
    ) -> None:
        self._writer = writer
        self._together = together
        self._waiting: deque[Write] = deque()
        self.idle = asyncio.Event()
        self.idle.set()

    def submit(self, write: Write) -> asyncio.Future[None]:
        self._waiting.append(write)
        if self.idle.is_set():
            self._go_on()
        return write.outcome

    def _go_on(self) -> None:
        if self._waiting:
            self.idle.clear()
            # After the tasks that are ready, so that they can add their writes.
            asyncio.get_running_loop().call_soon(self._begin)
        else:
            self.idle.set()

    def _begin(self) -> None:
        loop, made = asyncio.get_running_loop(), threading.Event()
        stand_back = any(write.stand_back for write in self._waiting)
        try:
            group = loop.run_in_executor(self._writer, self._commit_some, made)
        except RuntimeError as closed:
            self._report(_failed(list(iter(self._next, None)), closed))
            return
        group.add_done_callback(lambda _: self._report(group.result()))
        made.wait(STAND_BACK_SECONDS if stand_back else 0)

    def _report(self, group: list[Write]) -> None:
        for write in group:
            if write.outcome.cancelled():
                continue
            if write.error:
                write.outcome.set_exception(write.error)
            else:
                write.outcome.set_result(None)
        self._go_on()

    def _commit_some(self, made: threading.Event) -> list[Write]:
        group: list[Write] = []
        try:
            if first := self._next():
                group.append(first)
                with self._together():
                    self._make(group)
                    made.set()
        except BaseException as error:
            _failed(group, error)
        made.set()
        for write in group:
            if write.error is None:
                try:
                    write.committed()
                except BaseException as error:
                    write.error = error
        return group

    def _make(self, group: list[Write]) -> None:
        """Make the group's one change, and those of the writes that join it meanwhile."""
        closes_at = time.monotonic() + GROUP_SECONDS
        for write in group:
            try:
                write.change()
            except NotBegun as error:
                write.error = error
            except DatabaseOutage:
                raise  # The database may have rolled back the whole group.
            except StopIteration as error:  # No future takes one.
                write.error = RuntimeError("a write raised StopIteration")
                write.error.__cause__ = error
            except Exception as error:
                write.error = error
            if time.monotonic() < closes_at and (joining := self._next()):
                group.append(joining)

    def _next(self) -> Write | None:
        while self._waiting:
            if not (write := self._waiting.popleft()).outcome.cancelled():
                return write
        return None


def _failed(group: list[Write], error: BaseException) -> list[Write]:
    for write in group:
        write.error = write.error or error
    return group
