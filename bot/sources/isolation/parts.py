"""Letting a reader give up one part of its input, such as an attachment, and keep the rest.

A child that passes a limit dies, since nothing less stops a parser for certain. Its parent then
starts the job again, and this time the part that was being read raises `TooHeavy` at once.
"""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from bot.sources.isolation.protocol import Job, Position
from bot.sources.unreadable import TooHeavy

MOST_REFUSED = 3
"""After this many parts of one result have passed a limit, the later ones are not tried."""

NOT_TRIED = "too much before it was past the limits on time and memory"


class Budget:
    """The processor time for one result, and for each of its parts."""

    def __init__(self, job: Job, index: int, tell: Callable[[Position], None]) -> None:
        self._job = job
        self._tell = tell
        self._is_skipped = index < job.delivered
        self._refused = job.refused if index == job.delivered else {}
        self._parts = 0
        self._enter(Position(None, seconds := job.limits.seconds_for(job.size)), _in(seconds))

    @contextmanager
    def part(self, size: int) -> Iterator[None]:
        number = self._parts = self._parts + 1
        gave_up = len(self._refused) >= MOST_REFUSED and number > min(self._refused)
        if self._is_skipped or gave_up or number in self._refused:
            raise TooHeavy(self._refused.get(number, NOT_TRIED))
        position, deadline = self._position, self._deadline
        seconds = self._job.limits.seconds_for(size)
        self._enter(Position(number, seconds), min(_in(seconds), deadline))
        try:
            yield
        except MemoryError:
            raise  # The blame stays on this part.
        except Exception:
            self._enter(position, deadline)
            raise
        self._enter(position, deadline)

    def _enter(self, position: Position, deadline: float) -> None:
        self._position, self._deadline = position, deadline
        self._tell(position)
        if position.seconds:
            # SIGPROF has no handler, so the kernel ends the process even inside a C library.
            signal.setitimer(signal.ITIMER_PROF, max(deadline - time.process_time(), 0.001))


budget: ContextVar[Budget | None] = ContextVar("budget", default=None)


def limited(size: int = 0) -> AbstractContextManager[None]:
    """Marks a part. The reader must give as many results whether or not this raises `TooHeavy`."""
    current = budget.get()
    return current.part(size) if current else nullcontext()


def _in(seconds: float) -> float:
    return time.process_time() + seconds
