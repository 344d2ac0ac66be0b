"""Niceties, such as a typing sign, that must never hold up or fail a message."""

import asyncio
import logging
from collections.abc import Awaitable, Coroutine

log = logging.getLogger(__name__)


async def best_effort(request: Awaitable[object]) -> None:
    try:
        await request
    except Exception as error:
        log.debug("an optional request failed: %s", type(error).__name__)


class BackgroundTasks:
    """Runs niceties in the background, and gives them a moment to end at shutdown."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def finish(self) -> None:
        if self._tasks:
            _, late = await asyncio.wait(self._tasks, timeout=1)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)
