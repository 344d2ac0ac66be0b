"""A wire makes one attempt at a call in one provider's format. `Client` does the rest."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Protocol
from urllib.parse import urlsplit

from bot.models.protocol import Request, Response

OnText = Callable[[str], None]
"""Takes each delta of an answer's text."""


class WireError(Exception):
    """One attempt failed. No status means no answer; a 2xx or 3xx, one that made no sense."""

    def __init__(self, status: int | None, body: str = "", retry_after: str | None = None) -> None:
        super().__init__(status)
        self.status = status
        self.body = body
        """May quote the key or the prompt, so it is matched against but never shown or logged."""
        self.retry_after = _seconds(retry_after) if retry_after else None


class BrokenStream(WireError):
    """It ended before the answer did. Half an answer must never pass for a whole one."""

    def __init__(self) -> None:
        super().__init__(502)


class Wire(Protocol):
    async def send(self, request: Request, on_text: OnText | None) -> Response:
        """Streams if there is an `on_text`."""

    async def window(self) -> int | None: ...

    async def close(self) -> None: ...


def is_remote(url: str) -> bool:
    """Only then may a proxy named in the environment be used: it cannot reach this machine."""
    return urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1")


def token_count(figure: object) -> int:
    """A server's figure, or zero if it is not a sane one."""
    return int(figure) if isinstance(figure, int | float) and 0 < figure < 2**31 else 0


def trusted_charge(figure: object) -> float | None:
    """A NaN or negative charge would defeat every budget."""
    return float(figure) if isinstance(figure, int | float) and 0 <= figure < math.inf else None


def _seconds(retry_after: str) -> float | None:
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
        except (TypeError, ValueError):
            return None
    return None if math.isnan(seconds) else max(seconds, 0.0)
