"""Write priority: background work writes only in the gaps between the writes of replies."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

LULL_SECONDS = 0.025
"""Longer than the steps between the writes of one turn, the model's apart."""

LOOK_SECONDS = 0.005

PATIENCE_SECONDS = 0.25
"""With no gap for this long, such work goes ahead all the same."""

SHARE_OF_WAIT = 0.25
"""It then runs for this share of its wait undisturbed, or traffic could slow it to a crawl."""

T = TypeVar("T")


class Traffic:
    def __init__(self, beacon: Path | None) -> None:
        """The time of the file `beacon` tells other processes until when this one is busy."""
        self._beacon = beacon
        self._gives_way = ContextVar("gives_way", default=False)
        self._waited = ContextVar("waited", default=0.0)
        self._urgent = 0
        self._lull_at = 0.0

    @contextmanager
    def giving_way(self) -> Iterator[None]:
        """For the writes within, and those of the tasks that are started within."""
        before = self._gives_way.set(True)
        try:
            yield
        finally:
            self._gives_way.reset(before)

    def while_free(self, pieces: Iterable[T]) -> Iterator[T]:
        """Within a write that gives way: its pieces, until one is followed by an urgent write."""
        safe_until = time.monotonic() + self._waited.get() * SHARE_OF_WAIT
        for piece in pieces:
            yield piece
            if self._gives_way.get() and time.monotonic() >= safe_until and self._is_busy():
                return

    def in_gaps(self, pieces: Iterable[T]) -> Iterator[T]:
        """For a long read, in its thread: its pieces, with a pause while others are writing."""
        safe_until = 0.0
        for piece in pieces:
            yield piece
            if (began := time.monotonic()) >= safe_until:
                while time.monotonic() - began < PATIENCE_SECONDS and self._is_busy():
                    time.sleep(LOOK_SECONDS)
                safe_until = time.monotonic() + (time.monotonic() - began) * SHARE_OF_WAIT

    @asynccontextmanager
    async def turn_to_write(self) -> AsyncIterator[None]:
        if self._gives_way.get():
            self._waited.set(self._waited.get() + await self._lull())
            yield
            # Preparing its next write takes the interpreter from others too.
            self._waited.set(await self._lull())
            return
        self._urgent += 1
        self._signal(PATIENCE_SECONDS)
        try:
            yield
        finally:
            self._urgent -= 1
            if not self._urgent:
                self._lull_at = time.monotonic() + LULL_SECONDS
                self._signal(LULL_SECONDS)

    async def _lull(self) -> float:
        """Gives the seconds that it waited."""
        began, waited = time.monotonic(), 0.0
        while waited < PATIENCE_SECONDS and self._is_busy():
            await asyncio.sleep(LOOK_SECONDS)
            waited = time.monotonic() - began
        return waited

    def _is_busy(self) -> bool:
        if self._urgent or time.monotonic() < self._lull_at:
            return True
        with suppress(OSError):
            if self._beacon:  # A time that is far ahead comes from a clock that is.
                return 0 < self._beacon.stat().st_mtime - time.time() <= PATIENCE_SECONDS
        return False

    def _signal(self, seconds: float) -> None:
        if self._beacon:
            until = time.time() + seconds
            with suppress(OSError):  # It is only a courtesy.
                try:
                    os.utime(self._beacon, (until, until))
                except FileNotFoundError:
                    self._beacon.parent.mkdir(mode=0o700, exist_ok=True)
                    self._beacon.touch()
