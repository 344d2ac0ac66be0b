"""On PostgreSQL, the leader hands over what its queues find, and any process takes it up."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

from bot.delivery.dispatcher import Dispatcher, Queue
from bot.delivery.presence import TYPING_AFTER_SECONDS
from bot.delivery.sender import Line
from bot.service.app import App
from channels.messages import Chat
from storage.database import POLL_SECONDS
from storage.stores import inbox

SLOTS = 32
"""Turns at once. Background work has as many of its own, so a hung triage holds up no chat."""


class Sharing:
    def __init__(self, app: App, turns: Queue, background: Sequence[Queue]) -> None:
        from storage.postgres.jobs import open_jobs  # Slow to import, and of no use on SQLite.

        self._db = app.db
        self._locks = app.locks
        url = app.settings.database_url or ""
        self._jobs = partial(open_jobs, url, app.db.write_global, app.locks)
        self._turns = turns
        self._background = background
        self._queues = {queue.topic: queue for queue in (turns, *background)}
        self._found: dict[str, Mapping[int, Any]] = {}
        self._has_found = asyncio.Event()
        for queue in self._queues.values():
            queue.hand_over = partial(self._note, queue.topic)

    async def hand_out(self) -> None:
        """The leader's part, until cancelled."""
        async with self._jobs() as jobs, asyncio.TaskGroup() as group:
            group.create_task(jobs.drop_orphans())
            while await self._has_found.wait():
                self._has_found.clear()
                found, self._found = self._found, {}
                if any(found.values()):
                    await jobs.offer(found)

    async def work(self, grace_seconds: float) -> None:
        """Everyone's part, until cancelled."""
        # Procrastinate may not notice that the database went away, but a lock's holder is told.
        async with self._locks.hold(f"worker-{uuid4()}"), self._jobs() as jobs:
            jobs.perform_with(lambda topic, key, job: self._queues[topic].take(key, job))
            async with asyncio.TaskGroup() as group:
                group.create_task(self._turns.watch_taken())
                group.create_task(jobs.work([self._turns.topic], SLOTS, grace_seconds))
                group.create_task(jobs.work([queue.topic for queue in self._background], SLOTS, 0))

    async def show_typing(self, lines: Mapping[str, Line]) -> None:
        """The leader does this, as Slack's sign goes on a message that only it has seen."""
        db = self._db

        async def show(_: int, head: int) -> None:
            await asyncio.sleep(TYPING_AFTER_SECONDS)
            row = await db.read(lambda tx: tx.get(inbox.InboxRow, head))
            if row and row.is_open and row.channel in lines:
                chat = Chat(row.channel, row.chat_id, row.thread)
                await lines[row.channel].channel.show_typing(chat)
            await asyncio.Event().wait()

        signs = Dispatcher(db, inbox.TOPIC, inbox.heads, show, cancel_stale=True)
        try:
            while True:
                await signs.start_ready()
                await asyncio.sleep(POLL_SECONDS)
        finally:
            await signs.drain(0)

    def _note(self, topic: str, found: Mapping[int, Any]) -> None:
        self._found[topic] = found
        self._has_found.set()
