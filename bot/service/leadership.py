"""Leading: one process alone listens and sends on the remote channels, and runs the timers.

On SQLite there is one service, and it leads. On PostgreSQL the other services stand by.
"""

import asyncio
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext, suppress

from bot.delivery.dispatcher import Queue
from bot.service.app import App
from bot.service.channel_runner import ChannelRunner
from bot.service.periodic_jobs import chat_jobs, service_jobs
from bot.service.sharing import Sharing
from bot.service.timers import PeriodicJob, Timers
from channels.protocol import Health
from storage.errors import DatabaseError

log = logging.getLogger(__name__)

LEADER = "service"
SERVING = "serving"
"""Others probe this lock, since a probe of `LEADER` could deny it to a service that is starting."""

NO_SERVICE = Health(False, "nothing is being watched: start it with `tidings run`")
NO_LEADER = Health(False, "no process is leading: check the database")
STANDING_BY = Health(True, "another process leads, and this one works and stands by")


async def has_leader(app: App) -> bool:
    return await asyncio.to_thread(_has_leader, app)


class Leadership:
    def __init__(self, app: App, runner: ChannelRunner, timers: Timers, *, candidate: bool) -> None:
        self.leads = False
        self._app = app
        self._runner = runner
        self._timers = timers
        self._candidate = candidate
        self._health_file = app.settings.home / "health.json"
        """The leader writes its health here, for a `tidings chat` or a standby to read."""

    def candidacy(self) -> AbstractAsyncContextManager[bool]:
        """On SQLite, takes the lead at once, and gives False if another service has it."""
        return nullcontext(True) if self._app.db.shared else self._app.locks.attempt(LEADER)

    async def another_leads(self) -> bool:
        return not self.leads and await has_leader(self._app)

    def health(self) -> dict[str, Health]:
        """Of the remote channels, whichever process attends to them."""
        if self.leads:
            return {name: line.channel.health() for name, line in self._app.remote_lines.items()}
        if not _has_leader(self._app):
            return {"service": NO_LEADER if self._candidate else NO_SERVICE}
        return self._published_health() | ({"standby": STANDING_BY} if self._candidate else {})

    def _published_health(self) -> dict[str, Health]:
        try:
            found = json.loads(self._health_file.read_text())
        except (FileNotFoundError, ValueError):
            return {}
        return {name: Health(**health) for name, health in found.items()}

    async def run(
        self,
        queues: Sequence[Queue],
        sharing: Sharing | None,
        health: Callable[[], dict[str, Health]],
    ) -> None:
        """Lead until the process stops. On PostgreSQL, wait for the lead, also after losing it."""
        app, runner, lines = self._app, self._runner, self._app.remote_lines

        async def publish_health() -> None:
            if (current := health()) != self._published_health():
                draft = self._health_file.with_suffix(".new")
                draft.write_text(json.dumps(current, default=vars))
                draft.replace(self._health_file)

        async def lead() -> None:
            async with AsyncExitStack() as held:
                if sharing:
                    await held.enter_async_context(app.locks.hold(LEADER))
                    log.info("leading")
                for name in lines:
                    await held.enter_async_context(app.router.serving(name))
                await held.enter_async_context(app.locks.hold(SERVING))
                held.push_async_callback(app.poller.close)
                self.leads = True
                held.callback(setattr, self, "leads", False)
                with suppress(OSError):  # The periodic job will log it.
                    await publish_health()
                publishing = PeriodicJob("health file", 0.5, publish_health)
                loops = [self._timers.run([*chat_jobs(app), *service_jobs(app), publishing])]
                loops += [queue.run() for queue in queues]
                if sharing:
                    loops += [runner.persist("jobs", sharing.hand_out), sharing.show_typing(lines)]
                await runner.run(lines, loops)

        await (runner.persist("leader", lead) if sharing else lead())


def _has_leader(app: App) -> bool:
    try:
        return app.locks.is_held(SERVING)
    except DatabaseError:
        return False
