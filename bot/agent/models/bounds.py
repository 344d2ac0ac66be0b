"""Stops reading from a server that ignores the reply limit.

Every model's HTTP client reads through `bounded`, so the bounds also hold inside the SDKs, for
error pages, and after decompression.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing

import httpx2

from bot.agent.models.wire import LONGEST_ERROR, Overrun

BYTES_PER_TOKEN = 32
"""The most that one token takes in a whole answer, with JSON's escapes and signed thinking."""

ENVELOPE_BYTES = 16 * 1024
STREAM_FACTOR = 32
"""A stream is this much longer than a whole answer, since it wraps each token in an event."""

SLICE_BYTES = 1024
FREE_SECONDS = 0.005
"""A short answer is parsed in less, and so is never held back."""

BUSY_SECONDS = 0.001
REST_SECONDS = 0.004

MOST_BYTES = "most_bytes"
"""The extension in which one request names a bound of its own."""

Hooks = dict[str, list[Callable[[httpx2.Response], Awaitable[None]]]]


def answer_bytes(reply_tokens: int) -> int:
    return ENVELOPE_BYTES + BYTES_PER_TOKEN * reply_tokens


def is_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "")
    return response.is_success and ("event-stream" in kind or "ndjson" in kind)


def bounded(most_bytes: int, *, echoes_request: bool = False) -> Hooks:
    """A client's `event_hooks`. Reading a longer body, or event of a stream, raises `Overrun`."""

    async def bound(response: httpx2.Response) -> None:
        request = response.request
        echo = int(request.headers.get("content-length", 0)) if echoes_request else 0
        most = request.extensions.get(MOST_BYTES) or most_bytes + echo
        response.stream = _BoundedBody(response, most)
        response.headers.pop("content-encoding", None)

    return {"response": [bound]}


class _BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, most_bytes: int) -> None:
        # A response of its own does the decompressing, so that we count what comes out.
        self._source = httpx2.Response(
            response.status_code, headers=response.headers, stream=response.stream
        )
        self._most_bytes = most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_error, has_lines = not self._source.is_success, is_stream(self._source)
        total, line, busy = 0, bytearray(), -FREE_SECONDS
        async with aclosing(self._source.aiter_bytes()) as chunks:
            async for chunk in chunks:
                for start in range(0, len(chunk), SLICE_BYTES):
                    piece = chunk[start : start + SLICE_BYTES]
                    total += len(piece)
                    line += piece
                    if has_lines and b"\n" in piece:
                        line[:] = piece.rpartition(b"\n")[2]
                    if len(line) > self._most_bytes or total > self._most_bytes * STREAM_FACTOR:
                        raise Overrun(bytes(line))
                    began = time.monotonic()
                    yield piece
                    if is_error and total >= LONGEST_ERROR:
                        return
                    # Data that has already arrived never waits, so parsing a flood of it would
                    # hold up everyone else's turn.
                    busy += time.monotonic() - began
                    if busy > BUSY_SECONDS:
                        await asyncio.sleep(REST_SECONDS)
                        busy = 0

    async def aclose(self) -> None:
        await self._source.aclose()
