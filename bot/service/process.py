"""One running process: what it serves, and its part among the others.

The service leads: it alone attends to the remote channels and runs the schedule. On SQLite there
is one, and it does all the work. On PostgreSQL the services take turns at leading, and all of them
work, as do the workers.
"""

import asyncio
import gc
import logging
import resource
import socket
import sys
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TextIO

from bot.conversation.turns import Turns
from bot.delivery.dispatcher import Dispatcher
from bot.delivery.pacing import Pacer
from bot.delivery.presence import present
from bot.delivery.sender import Line
from bot.service.app import TERMINAL, App
from bot.service.channel_runner import ChannelRunner, Forever, cancel
from bot.service.health_file import HealthFile
from bot.service.periodic_jobs import chat_jobs, service_jobs
from bot.service.terminal_chat import terminal_chat
from bot.service.timers import PeriodicJob, Timers
from bot.service.web.server import first_caller, serve
from channels.messages import Chat
from channels.protocol import Channel, Health
from storage.errors import DatabaseOutage
from storage.stores.users import User

if TYPE_CHECKING:
    from bot.service.sharing import Sharing

log = logging.getLogger(__name__)

TURN_GRACE_SECONDS = 15
MOST_FILES = 16_384
OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""At Python's usual 700 or 2,000, the collector keeps finding turns that are still under way."""

SWITCH_SECONDS = 0.0002
"""How long a busy thread keeps the interpreter from a reply, at each of its hundreds of waits.

Python's usual 5 ms would let one person's parsing or search add half a second to every reply.
"""

LEADER = "service"
SERVING = "serving"
"""The lock that shows a service. Asking after the one that makes it the only one could deny it."""

NO_SERVICE = Health(False, "nothing is being watched: start it with `tidings run`")
NO_LEADER = Health(False, "no process is leading: check the database")
STANDING_BY = Health(True, "another process leads, and this one works and stands by")


class AlreadyRunning(Exception):
    pass


class Process:
    """Use as a context manager: open what it should serve, then `run` until `stopping` is set."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._runner = ChannelRunner(app, app.intake(self.channel_health).receive)
        self.stopping = self._runner.stopping
        self.remote_lines: dict[str, Line] = {}
        self._terminal_lines: dict[str, Line] = {}
        self._is_worker = self._is_service = self._leads = self._terminal_ended = False
        self._only_user: int | None = None
        self._extras: list[Callable[[], Forever]] = []
        self._health_file = HealthFile(app.settings.home / "health.json")
        self._timers = Timers(app.db)
        self._open = AsyncExitStack()

    async def __aenter__(self) -> "Process":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    def channel_health(self) -> dict[str, Health]:
        own = {} if self._terminal_ended else self._terminal_lines
        health = {name: line.channel.health() for name, line in own.items()}
        if fault := self._timers.fault():
            health["timers"] = fault
        if self._leads:
            return {
                name: line.channel.health() for name, line in self.remote_lines.items()
            } | health
        if not self.beside_leader():
            return {"service": NO_LEADER if self._is_service else NO_SERVICE} | health
        return (
            self._health_file.read()
            | ({"standby": STANDING_BY} if self._is_service else {})
            | health
        )

    def beside_leader(self) -> bool:
        try:
            return not self._leads and self._app.locks.is_held(SERVING)
        except DatabaseOutage:
            return False

    def become_worker(self) -> None:
        """Take turns for any user. The remote channels are opened, but only a leader listens."""
        self._is_worker = True
        for channel in self._app.remote_channels:
            self.remote_lines[channel.name] = self._line(channel)

    async def become_service(self) -> None:
        """Also lead: at once, or on PostgreSQL as soon as no other process does."""
        app = self._app
        if not app.db.shared and not await self._open.enter_async_context(
            app.locks.attempt(LEADER)
        ):
            raise AlreadyRunning
        self._is_service = True
        self.become_worker()

    def serve_http(self, listener: socket.socket) -> None:
        def build() -> object:
            from bot.service.web import api

            app, health = self._app, self.channel_health
            if not app.settings.has_webhooks:
                return api.build(app, health)
            from bot.service.web.webhooks import webhook_routes

            channels = [line.channel for line in self.remote_lines.values()]
            return api.build(app, health, webhook_routes(channels, app.intake(health).receive))

        async def serve_once_needed() -> None:
            # The web framework takes a tenth of our memory, but a webhook cannot wait for it.
            if not self._app.settings.has_webhooks:
                await first_caller(listener)
            await serve(listener, build)

        self._open.enter_context(listener)
        self._extras.append(serve_once_needed)

    async def open_terminal(
        self, user: User, stdin: TextIO, stdout: TextIO, *, ends_process: bool
    ) -> None:
        chat = await self._open.enter_async_context(
            terminal_chat(self._runner, user, stdin, stdout)
        )
        self._terminal_lines[TERMINAL] = self._line(chat.channel, only_chat=chat.id)
        self._only_user = user.id

        async def await_end() -> None:
            await chat.ended.wait()
            self._terminal_ended = True
            if ends_process:
                self.stopping.set()

        self._extras.append(await_end)

    async def run(self) -> None:
        app, runner = self._app, self._runner
        # Built first, so that a bad setting ends the process with its own message.
        sharing, background, servers = self._sharing, self._background_queues, app.tool_servers
        loops = [extra() for extra in self._extras]
        if self._terminal_lines and not self._is_service:
            loops.append(self._timers.run(chat_jobs(app)))
            # A chat may have been started with other settings, or none, so a service does the work.
            loops += [queue.run(unless=self.beside_leader) for queue in self._announced_queues]
        async with asyncio.TaskGroup() as group:
            group.create_task(runner.run(self._terminal_lines, loops))
            tool_servers = group.create_task(servers.run())
            leading = [group.create_task(self._seek_lead())] if self._is_service else []
            working = []
            if sharing:
                work = partial(sharing.work, TURN_GRACE_SECONDS)
                working.append(group.create_task(runner.persist("worker", work)))
            _allow_many_files()
            _collect_less()
            sys.setswitchinterval(SWITCH_SECONDS)
            names = [*self.remote_lines, *self._terminal_lines]
            log.info("started channels=%s", ",".join(names) or "none")
            await self.stopping.wait()
            log.info("stopping")

            await cancel(working if self._leads else working + leading)
            # Nobody is waiting for a tick or a compaction, and each starts again where it was.
            for queue in background:
                await queue.drain(0)
            await self._turns.drain(TURN_GRACE_SECONDS)
            runner.turns_ended.set()
            tool_servers.cancel()
        for queue in (self._turns, *background):  # Any that slipped in as we stopped.
            await queue.drain(0)
        log.info("stopped")

    @cached_property
    def _turns(self) -> Dispatcher[int, int]:
        app, only_user = self._app, None if self._is_worker else self._only_user
        turns = Turns(
            app.db,
            app.locks,
            app.documents,
            app.meter,
            app.agents.for_turn,
            app.media,
            self._present,
            only_user,
        )
        return turns.queue

    @property
    def _announced_queues(self) -> list[Dispatcher[int, Any]]:
        """Those that follow the tables. Ticks and polls are started by chores."""
        return [self._turns, *([self._app.compactor.queue] if self._app.compactor else [])]

    @property
    def _background_queues(self) -> list[Dispatcher[int, Any]]:
        timed = [self._app.ticks.queue, self._app.poller.queue] if self._is_worker else []
        return [*self._announced_queues[1:], *timed]

    @cached_property
    def _sharing(self) -> "Sharing | None":
        if not (self._is_worker and self._app.db.shared):
            return None
        from bot.service.sharing import Sharing

        return Sharing(self._app, self._turns, self._background_queues)

    async def _seek_lead(self) -> None:
        async def lead_when_free() -> None:
            async with self._app.locks.hold(LEADER):
                log.info("leading")
                await self._lead()

        await (self._runner.persist("leader", lead_when_free) if self._sharing else self._lead())

    async def _lead(self) -> None:
        app, lines = self._app, self.remote_lines
        async with AsyncExitStack() as held:
            for name in lines:
                await held.enter_async_context(app.router.serving(name))
            await held.enter_async_context(app.locks.hold(SERVING))
            held.push_async_callback(app.poller.close)
            self._leads = True
            held.callback(setattr, self, "_leads", False)
            with suppress(OSError):  # The chore will say so.
                await self._write_health()
            health_file = PeriodicJob("bulletin", 0.5, self._write_health)
            loops = [self._timers.run([*chat_jobs(app), *service_jobs(app), health_file])]
            loops += [queue.run() for queue in self._announced_queues]
            if sharing := self._sharing:
                loops += [
                    self._runner.persist("jobs", sharing.hand_out),
                    sharing.show_typing(lines),
                ]
            await self._runner.run(lines, loops)

    async def _write_health(self) -> None:
        self._health_file.write(self.channel_health())

    def _line(self, channel: Channel[Any], only_chat: str | None = None) -> Line:
        send_rate = None if only_chat else self._app.settings.send_rate
        return Line(channel, Pacer(channel.limits, send_rate), only_chat)

    def _present(self, chat: Chat, draft: Callable[[], str]) -> AbstractAsyncContextManager[None]:
        return present(self.remote_lines, chat, draft, typing=not self._sharing)


def _collect_less() -> None:
    gc.freeze()  # Or each full collection walks every module, and stalls a reply.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def _allow_many_files() -> None:
    """Each running turn holds a lock file and a connection, and the usual limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_FILES)), hard))
