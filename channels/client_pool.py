"""An HTTP client for each request under way.

A shared httpx client compares all its connections with each other at every step of every request,
which under a crowd takes longer than the requests themselves.
"""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

Client = TypeVar("Client")

MOST_KEPT = 64


class ClientPool(Generic[Client]):
    def __init__(
        self, create: Callable[[], Client], close: Callable[[Client], Awaitable[None]]
    ) -> None:
        self._create = create
        self._close = close
        self._idle = [create()]  # At once, so that a bad setting shows at once.
        self._closed = False

    @asynccontextmanager
    async def one(self) -> AsyncIterator[Client]:
        client = self._idle.pop() if self._idle else self._create()
        try:
            yield client
        except BaseException:
            # A cancelled request can leave its connection open, and marked as in use for ever.
            await self._close(client)
            raise
        if self._closed or len(self._idle) >= MOST_KEPT:
            await self._close(client)
        else:
            self._idle.append(client)

    async def close(self) -> None:
        """One that is in use is closed when its request ends."""
        self._closed = True
        while self._idle:
            await self._close(self._idle.pop())
