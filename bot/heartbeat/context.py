"""What the steps of one tick are given."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from bot.agent.work import Work
from bot.heartbeat.task_list import TaskFile
from storage.database import Database
from storage.stores import history
from storage.stores.users import User
from storage.transaction import Transaction

P = ParamSpec("P")
T = TypeVar("T")


class Erased(Exception):
    """The user had something forgotten during the tick, so what it read must be read again."""


@dataclass(frozen=True)
class TickContext:
    """What is fixed when a tick begins. What the tick decides is kept only in the database."""

    db: Database
    work: Work
    task_file: TaskFile
    started_at: datetime
    erasures: int
    """How many erasures the user had asked for when the tick began."""

    previous_row_id: int | None
    """The user's newest row in the log of ticks, before this tick added its own."""

    @property
    def user(self) -> User:
        return self.work.user

    async def write(
        self, change: Callable[Concatenate[Transaction, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return await self.db.write(self.user.id, change, *args, **kwargs)

    def check_nothing_erased(self, tx: Transaction) -> None:
        if history.conversation(tx, self.user.id).erasures != self.erasures:
            raise Erased


class BackgroundTasks:
    """Like `asyncio.TaskGroup`, but it can be polled, and a task's error is raised unwrapped."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._running.add(task := asyncio.create_task(work))
        return task

    async def still_running_after(self, seconds: float) -> bool:
        """Wait this long at most for all tasks, including those that are started meanwhile."""
        deadline = asyncio.get_running_loop().time() + seconds
        while self._running and (left := deadline - asyncio.get_running_loop().time()) > 0:
            done, _ = await asyncio.wait(
                self._running, timeout=left, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                task.result()
            self._running -= done
        return bool(self._running)
