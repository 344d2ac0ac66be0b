"""Acting as the person, and running the service's jobs in order on a clock that is moved."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from bot.cli.demo.transcript import Transcript
from bot.delivery.pacing import Pacer
from bot.delivery.sender import Line
from bot.heartbeat import alerting
from bot.heartbeat.gate import DOWNTIME, LULL
from bot.service.app import App
from bot.service.terminal_chat import attach
from channels.messages import Chat, Inbound, Sender, Tap, Text
from storage.stores import users
from storage.stores.users import TERMINAL, User

READING_SECONDS = 0.7
"""A pause before each step, so that someone at a terminal sees them come one by one."""


class DemoClock:
    """Stands still between the steps, so that every run is the same."""

    def __init__(self, start: datetime) -> None:
        self.local = start
        self._running_since: float | None = None

    def __call__(self) -> datetime:
        seconds = time.monotonic() - self._running_since if self._running_since else 0
        return self.local.astimezone(UTC) + timedelta(seconds=seconds)

    def run_on(self) -> None:
        self._running_since = time.monotonic()


class Player:
    def __init__(
        self, app: App, clock: DemoClock, transcript: Transcript, user: User, chat: Chat
    ) -> None:
        self.app, self.user = app, user
        self._clock, self._transcript, self._chat = clock, transcript, chat
        self._intake = app.intake(dict)
        line = Line(transcript, Pacer(transcript.limits, None))
        self._outbox = app.outbox_sender({TERMINAL: line}).queue

    @asynccontextmanager
    async def at(self, hour: int, minute: int, what_happens: str) -> AsyncIterator[None]:
        """Move the clock, let the block change the world, and have the heartbeat look at it."""
        await _pause()
        clock = self._clock
        then = clock.local.replace(hour=hour, minute=minute)
        # The heartbeat would take a longer jump for downtime, and gather its alerts in a digest.
        while clock.local + DOWNTIME < then:
            clock.local += DOWNTIME
            await self._settle()
        clock.local = then
        self._transcript.happened(then, what_happens)
        yield
        await self.app.poller.poll_user(self.user.id)
        clock.local += LULL  # News waits this long for more to come.
        await self._settle()

    async def type(self, text: str) -> None:
        await self._write(Text(text), text)

    async def tap(self, label: str) -> None:
        await self._write(Tap(self._transcript.buttons[label]), f"taps [{label}]")

    async def _write(self, content: Text | Tap, shown: str) -> None:
        await _pause()
        self._transcript.did(shown)
        sender = Sender(self._chat.id, self.user.name)
        await self._intake.receive(Inbound(uuid4().hex, self._chat, sender, content))
        await self._settle()

    async def _settle(self) -> None:
        app = self.app
        await app.actions.queue.run_until_idle()
        await app.ticks.beat()
        await app.ticks.queue.run_until_idle()
        await alerting.release_due(app.db)
        await self._outbox.run_until_idle()


@asynccontextmanager
async def playing(app: App, clock: DemoClock, transcript: Transcript) -> AsyncIterator[Player]:
    """As the owner, in a terminal chat."""
    owner = await app.db.read(users.owner)
    async with app.router.serving_own_chat(TERMINAL, owner.id) as chat_id:
        await app.db.write_global(attach, owner, chat_id)
        yield Player(app, clock, transcript, owner, Chat(TERMINAL, chat_id))


async def _pause() -> None:
    await asyncio.sleep(READING_SECONDS if sys.stdout.isatty() else 0)
