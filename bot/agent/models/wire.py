"""A wire makes one attempt at a call in one provider's format. `Client` does the rest."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Protocol
from urllib.parse import urlsplit

from bot.agent.models.protocol import Request, Response

OnDelta = Callable[[str, str], None]
"""Takes what a piece of a stream adds: to the text, and to the thinking and tool calls."""

LONGEST_ERROR = 8192
ABSURD_TOKENS = 2**24
"""More than any model's window holds."""

ABSURD_USD = 1000


class WireError(Exception):
    """One attempt failed. No status means no answer; a 2xx or 3xx, one that made no sense."""

    def __init__(self, status: int | None, body: str = "", retry_after: str | None = None) -> None:
        super().__init__(status)
        self.status = status
        self.body = body[:LONGEST_ERROR]
        """May quote the key or the prompt, so it is matched against but never shown or logged."""
        self.retry_after = _seconds(retry_after) if retry_after else None


class BrokenStream(WireError):
    """It ended before the answer did. Half an answer must never pass for a whole one."""

    def __init__(self) -> None:
        super().__init__(502)


class Overrun(Exception):
    """The server went on far past the reply limit, and the rest was not read."""

    def __init__(self, unparsed: bytes = b"") -> None:
        super().__init__()
        self.unparsed = unparsed
        """The start of a body, or of a stream's event, that was too long."""


class Wire(Protocol):
    async def send(self, request: Request, on_delta: OnDelta | None) -> Response:
        """Streams if there is an `on_delta`."""

    async def window(self) -> int | None: ...

    async def close(self) -> None: ...


def is_remote(url: str) -> bool:
    """Only then may a proxy named in the environment be used: it cannot reach this machine."""
    return urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1")


def token_count(figure: object) -> int:
    """A server's figure, or zero if it is not a sane one."""
    return int(figure) if isinstance(figure, int | float) and 0 < figure < ABSURD_TOKENS else 0


def trusted_charge(figure: object) -> float | None:
    """A NaN or negative charge would defeat every budget, and an absurd one use them all up."""
    return float(figure) if isinstance(figure, int | float) and 0 <= figure < ABSURD_USD else None


def _seconds(retry_after: str) -> float | None:
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
        except (TypeError, ValueError):
            return None
    return None if math.isnan(seconds) else max(seconds, 0.0)
