"""Listening and sending on channels, and the order in which that stops."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bot.delivery.dispatcher import recover
from bot.delivery.sender import Line
from bot.service.app import App
from channels.background import cancel
from channels.protocol import Receiver

Forever = Coroutine[Any, Any, None]
"""Runs until it is cancelled."""

SEND_GRACE_SECONDS = 5


@dataclass(frozen=True)
class ChannelRunner:
    """First nothing more is taken on, then the turns finish, and last their replies go out."""

    app: App
    receive: Receiver
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    turns_ended: asyncio.Event = field(default_factory=asyncio.Event)

    async def run(self, lines: Mapping[str, Line], loops: Iterable[Forever]) -> None:
        """Receive and send on the lines, and run the loops, until the process has stopped."""
        outbox = self.app.outbox_sender(lines).queue
        listening = [line.channel.listen(self.receive) for line in lines.values()]
        try:
            async with asyncio.TaskGroup() as group:
                sending = [group.create_task(outbox.run())] if lines else []
                await self.until_stopping([*listening, *loops])
                await self.turns_ended.wait()
                await cancel(sending)
            with suppress(Exception):  # What is left goes out at the next start.
                async with asyncio.timeout(SEND_GRACE_SECONDS):
                    await outbox.run_until_idle()
        finally:
            await outbox.drain(0)

    async def until_stopping(self, loops: Iterable[Forever]) -> None:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(loop) for loop in loops]
            await self.stopping.wait()
            await cancel(running)

    async def persist(self, name: str, attempt: Callable[[], Forever]) -> None:
        """Start over whenever the attempt fails, as it does when the database goes away."""
        while not self.stopping.is_set():
            try:
                # In a task of its own, since a failed task group leaves its task marked cancelled.
                await asyncio.create_task(attempt())
                return
            except Exception as error:
                if not self.stopping.is_set():
                    await recover(self.app.db, error, f"{name}.interrupted")
