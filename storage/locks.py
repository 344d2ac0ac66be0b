"""Named locks that hold across processes, and die with their holder."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

RETRY_SECONDS = 0.05


class Locks:
    """As files, for one machine. PostgreSQL's are a subclass."""

    longest_retry_seconds = RETRY_SECONDS

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @asynccontextmanager
    async def attempt(self, name: str) -> AsyncIterator[bool]:
        """Hold the lock if it is free, and say whether it was."""
        with self._attempt(name, fcntl.LOCK_EX) as held:
            yield held

    @asynccontextmanager
    async def hold(self, name: str) -> AsyncIterator[None]:
        """Wait for the lock, however long it takes."""
        pause = RETRY_SECONDS
        while True:
            async with self.attempt(name) as held:
                if held:
                    yield
                    return
            await asyncio.sleep(pause)
            pause = min(2 * pause, self.longest_retry_seconds)

    def is_held(self, name: str) -> bool:
        """On PostgreSQL this is a query, so keep it off the event loop."""
        # Shared, or two who ask at the same moment would take each other for the holder.
        with self._attempt(name, fcntl.LOCK_SH) as free:
            return not free

    def held_among(self, names: Collection[str]) -> set[str]:
        return set(filter(self.is_held, names))

    def in_use_elsewhere(self) -> bool:
        """Whether a process is serving a chat, asked by one that is not."""
        return bool(self.held_among([file.stem for file in self._folder.glob("channel-*.lock")]))

    @contextmanager
    def _attempt(self, name: str, kind: int) -> Iterator[bool]:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self._folder / f"{name}.lock").open("ab", buffering=0) as file:
            try:
                fcntl.flock(file, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                held = False
            else:
                held = True
            yield held
