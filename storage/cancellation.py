"""Keeping a cancelled task from letting go of its locks while its write is still under way."""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


async def wait_out(work: asyncio.Task[T] | Future[T]) -> T:
    """Put off a cancellation until `work` has ended. If it still waits for a thread, drop it."""
    outcome = asyncio.wrap_future(work)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        if isinstance(work, Future):
            work.cancel()
        while not outcome.done():
            with suppress(asyncio.CancelledError, Exception):
                await asyncio.shield(outcome)
        raise
