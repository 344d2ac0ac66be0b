"""Calling a function on untrusted input, in a child process.

The function is found by its name, and its arguments and results are pickled. Children start when
needed, serve one job after another, and end when idle. Cancelling the caller kills its child.
"""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Iterable
from contextlib import asynccontextmanager, nullcontext
from functools import lru_cache
from typing import Any, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

from bot.sources.isolation.child import Child, ChildLost
from bot.sources.isolation.protocol import Job, Limits, Progress, once
from bot.sources.threads import in_thread
from bot.sources.unreadable import TooHeavy
from bot.text.i18n import N_

log = logging.getLogger(__name__)

T = TypeVar("T")
Args = TypeVarTuple("Args")

LIMITS = Limits()
PEOPLE_AT_ONCE = 8


class Parser:
    """One person's jobs take turns, so that their heavy files hold up nobody else's."""

    def __init__(self, person: Hashable, limits: Limits | None = None) -> None:
        self._person = person
        self._limits = limits or LIMITS
        self._timeout: asyncio.Timeout | None = None

    async def run(self, function: Callable[[*Args], T], *args: *Args, size: int = 0) -> T:
        """Raises `Unreadable`, or the function's error if that is of our own making.

        A larger `size` of input, in bytes, is given more time.
        """
        results: list[Any] = [one async for one in self.stream(once, function, *args, size=size)]
        return results[0]  # type: ignore[no-any-return]

    async def stream(
        self, function: Callable[..., Iterable[T]], *args: object, size: int = 0
    ) -> AsyncGenerator[T, None]:
        """As `run`, for a generator, which gets no further ahead than its consumer."""
        job = Job(function, args, self._limits, size)
        child: Child | None = None
        was_lost = False
        try:
            while True:
                async with nullcontext() if self._limits.network else self._turn():
                    request = Progress.PAUSED if child else job
                    child = child or Child.take(self._limits)
                    results, ending = await in_thread(child.exchange, request)
                if results:
                    job.delivered, job.refused = job.delivered + len(results), {}
                if ending is None:
                    ending, child = _after_death(job, child, was_lost), None
                    was_lost = isinstance(ending, ChildLost)
                elif ending is not Progress.PAUSED:
                    child.release()
                    child = None
                for result in results:
                    yield result  # type: ignore[misc]
                if ending is Progress.FINISHED:
                    return
                if isinstance(ending, Exception) and not isinstance(ending, ChildLost):
                    raise ending
        finally:
            if child:
                child.kill()

    @asynccontextmanager
    async def timeout_apart_from_parsing(self, seconds: float) -> AsyncIterator[None]:
        """Parsing has its own limits, and a file that was cut off would only be parsed again."""
        async with asyncio.timeout(seconds) as self._timeout:
            try:
                yield
            finally:
                self._timeout = None

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        loop, timeout = asyncio.get_running_loop(), self._timeout
        turns, slots = _queues_of(loop)
        began, deadline = loop.time(), timeout.when() if timeout else None
        if timeout:
            timeout.reschedule(None)
        async with turns.setdefault(self._person, asyncio.Lock()), slots:
            yield
        if timeout and deadline:
            timeout.reschedule(deadline + loop.time() - began)


@lru_cache(maxsize=1)
def _queues_of(
    _: asyncio.AbstractEventLoop,
) -> tuple[WeakValueDictionary[Hashable, asyncio.Lock], asyncio.Semaphore]:
    return WeakValueDictionary(), asyncio.Semaphore(PEOPLE_AT_ONCE)


def _after_death(job: Job, child: Child, was_lost: bool) -> Exception | None:
    """What to raise. After None or `ChildLost`, another child carries on."""
    cause, position = child.cause_of_death(), child.position
    log.warning("parser.ended cause=%s", cause)
    if isinstance(cause, ChildLost):
        if not was_lost:
            return cause
        if position is None:
            return OSError(f"The parser does not start ({cause})")
        cause = TooHeavy(N_("the system ended its reader, perhaps for lack of memory"))
    if position is None or position.part is None or position.part in job.refused:
        return cause
    job.refused[position.part] = str(cause)
    return None
