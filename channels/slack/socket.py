"""The Socket Mode connection: one socket at a time, and envelopes handled in order.

The SDK's own client handles envelopes concurrently, which can reorder a burst, and it retries
a dead address for ever without saying so.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from channels.protocol import RateLimited, SendError
from channels.reception import Backoff, Reception
from channels.slack.api import Api, failure
from channels.wording import N_

Json = dict[str, Any]
Handler = Callable[[Json], Awaitable[Json | None]]
"""Takes a payload. Gives what to acknowledge it with, or None to leave it unacknowledged."""

_STEADY_SECONDS = 10


@dataclass
class Socket:
    api: Api
    app_token: str = field(repr=False)
    reception: Reception
    ping_seconds: float
    connected: Callable[[], None]

    def __post_init__(self) -> None:
        self._backoff = Backoff()
        self._waiting: asyncio.Queue[tuple[aiohttp.ClientWebSocketResponse, Json]] = asyncio.Queue()

    async def run(self, handle: Handler) -> None:
        # Two tasks, so that a slow store never keeps us from answering pings.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._stay_connected())
            tasks.create_task(self._hand_over(handle))

    async def _stay_connected(self) -> None:
        while True:
            try:
                await self.api.workspace_name()
                await self._connect(await self.api.socket_url(self.app_token))
            except Exception as error:
                fault = failure(error)
                self.reception.down(str(fault))
                await self._backoff.wait(fault.seconds if isinstance(fault, RateLimited) else 0)
            else:
                await self._backoff.wait()

    async def _connect(self, url: str) -> None:
        """Returns when Slack asks for a fresh connection, and raises when this one is lost."""
        async with self.api.session.ws_connect(
            url, heartbeat=self.ping_seconds, timeout=aiohttp.ClientWSTimeout(ws_close=1)
        ) as socket:
            opened = time.monotonic()
            try:
                await self._read(socket)
            finally:
                if time.monotonic() - opened > _STEADY_SECONDS:
                    self._backoff.reset()

    async def _read(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        async for frame in socket:
            content: Json = frame.json() if frame.type is aiohttp.WSMsgType.TEXT else {}
            match content:
                case {"type": "hello"}:
                    self.reception.up(N_("receiving messages"))
                    self.connected()
                case {"type": "disconnect", "reason": "link_disabled"}:
                    raise SendError("Socket Mode is off: turn it on in the Slack app's settings")
                case {"type": "disconnect", "reason": "too_many_websockets"}:
                    raise SendError("the Slack app has ten sockets open: stop its other programs")
                case {"type": "disconnect"}:
                    return
                case {"envelope_id": _, "payload": dict()}:
                    self._backoff.reset()
                    self._waiting.put_nowait((socket, content))
        raise SendError("the connection to Slack was lost: reconnecting")

    async def _hand_over(self, handle: Handler) -> None:
        while True:
            socket, envelope = await self._waiting.get()
            answer = await handle(envelope["payload"])
            if answer is not None:
                # If the socket has gone, Slack sends the envelope again and its key is known.
                with contextlib.suppress(ConnectionError, aiohttp.ClientError):
                    await socket.send_json({"envelope_id": envelope["envelope_id"], **answer})
