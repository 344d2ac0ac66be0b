"""Right of way: work that nobody is waiting for keeps to the gaps between other writes."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

LULL_SECONDS = 0.01
"""Longer than the steps between the writes of one turn, the model's apart."""

PATIENCE_SECONDS = 0.25
"""With no gap for this long, such work goes ahead all the same."""


class Traffic:
    def __init__(self, beacon: Path | None) -> None:
        """The time of the file `beacon` tells other processes until when this one is busy."""
        self._beacon = beacon
        self._gives_way = ContextVar("gives_way", default=False)
        self._found_a_gap = ContextVar("found_a_gap", default=False)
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

    def is_cut_short(self) -> bool:
        """Asked between the pieces of a long write: whether to leave the rest for another.

        One that found no gap is never cut short, or unbroken traffic would slow it to a crawl.
        """
        return self._gives_way.get() and self._found_a_gap.get() and self._is_busy()

    @asynccontextmanager
    async def turn_to_write(self) -> AsyncIterator[bool]:
        """Says whether the write is urgent."""
        if self._gives_way.get():
            self._found_a_gap.set(await self._lull())
            yield False
            await self._lull()  # Preparing its next write takes the interpreter from others too.
            return
        self._urgent += 1
        self._signal(PATIENCE_SECONDS)
        try:
            yield True
        finally:
            self._urgent -= 1
            if not self._urgent:
                self._lull_at = time.monotonic() + LULL_SECONDS
                self._signal(LULL_SECONDS)

    async def _lull(self) -> bool:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._is_busy():
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(LULL_SECONDS)
        return True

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
                    self._beacon.touch()
