"""What a parent and its child process send each other, as pickles."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

MB = 2**20
OUT_OF_MEMORY = 3
"""The child's exit status. Out of time, it is ended by SIGPROF."""


@dataclass(frozen=True)
class Limits:
    seconds: int = 10
    """Of processor time for each result, so that a busy machine refuses nothing. 0 is no limit."""

    megabytes: int = 500
    """0 is no limit."""

    network: bool = False
    """It waits for a server, so it gets the proxy's settings and takes nobody's turn."""

    def seconds_for(self, size: int) -> int:
        return round(self.seconds * min(1 + 4 * size / MB, 12))


@dataclass
class Job:
    function: Callable[..., Iterable[object]]
    args: tuple[object, ...]
    limits: Limits
    size: int
    delivered: int = 0
    """How many results the parent has. A child that takes over from a dead one skips them."""

    refused: dict[int, str] = field(default_factory=dict)
    """The parts of the next result that ended an earlier child, by number, with the cause."""


@dataclass(frozen=True)
class Position:
    """What the child is about to work on, and so what to blame if it dies."""

    part: int | None
    seconds: int


@dataclass(frozen=True)
class Result:
    value: object


class NeedsReplacing:
    """The child has used much of its memory, so the next job needs a new one."""


class Progress(Enum):
    PAUSED = auto()
    """Until the parent sends it back."""

    FINISHED = auto()


def once(function: Callable[..., object], *args: object) -> Iterator[object]:
    """Makes a plain function a job with one result."""
    yield function(*args)
