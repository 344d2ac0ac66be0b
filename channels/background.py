"""Waiting for and ending tasks, and running optional work such as a typing sign."""

import asyncio
import logging
from collections.abc import Awaitable, Collection, Coroutine
from contextlib import suppress

log = logging.getLogger(__name__)


async def best_effort(request: Awaitable[object]) -> None:
    try:
        await request
    except Exception as error:
        log.debug("an optional request failed: %s", type(error).__name__)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def cancel(tasks: Collection[asyncio.Task[object]]) -> None:
    """Returns once they have ended."""
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)


class BackgroundTasks:
    """Runs work that must never hold up or fail a message, and gives it a second at shutdown."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=1)
            await cancel(late)
