"""One running process, from its start to the order in which it stops."""

import asyncio
import gc
import logging
import resource
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Literal

from bot.delivery.dispatcher import Queue
from bot.service.app import App
from bot.service.channel_runner import ChannelRunner, Forever
from bot.service.leadership import Leadership
from bot.service.periodic_jobs import chat_jobs
from bot.service.sharing import Sharing
from bot.service.terminal_chat import TerminalChat
from bot.service.timers import PeriodicJob, Timers
from channels.background import cancel
from channels.protocol import Health

log = logging.getLogger(__name__)

TURN_GRACE_SECONDS = 15

Role = Literal["service", "worker", "chat"]
"""A worker takes anyone's turns, and a service may also lead. A chat serves only its terminal."""

MOST_FILES = 16_384
"""Each running turn holds a lock file and a connection, and the usual limit is 1,024."""

OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""At Python's usual 700 or 2,000, the collector keeps finding turns that are still under way."""

SWITCH_SECONDS = 0.0002
"""How long a busy thread keeps the interpreter from a reply, at each of its hundreds of waits.

Python's usual 5 ms would let one person's parsing or search add half a second to every reply.
"""


class Process:
    def __init__(self, app: App, role: Role) -> None:
        self.runner = ChannelRunner(app, app.intake(self.health).receive)
        self.terminal: TerminalChat | None = None
        self._app = app
        self._role = role
        self._timers = Timers(app.db)
        self.leadership = Leadership(app, self.runner, self._timers, candidate=role == "service")

    def health(self) -> dict[str, Health]:
        """It may query the database, so call it in a thread."""
        health = self.leadership.health()
        if self.terminal and not self.terminal.ended.is_set():
            health[self.terminal.line.channel.name] = self.terminal.line.channel.health()
        if fault := self._timers.fault():
            health["timers"] = fault
        return health

    async def run(self, extra_loops: Iterable[Callable[[], Forever]] = ()) -> None:
        """Until `runner.stopping` is set."""
        app, runner, terminal, is_chat = self._app, self.runner, self.terminal, self._role == "chat"
        # Built first, so that a bad setting ends the process with its own message.
        remote_lines = {} if is_chat else app.remote_lines
        own_lines = {terminal.line.channel.name: terminal.line} if terminal else {}
        only_user = terminal.user_id if terminal and is_chat else None
        turns: Queue = app.turns(remote_lines, only_user).queue
        compactions: list[Queue] = [app.compactor.queue] if app.compactor else []
        timed: list[Queue] = [] if is_chat else [app.ticks.queue, app.poller.queue]
        actions, background = app.actions.queue, [*compactions, *timed]
        sharing = Sharing(app, turns, background) if app.db.shared and not is_chat else None
        servers = app.tool_servers

        loops = [start() for start in extra_loops]
        # Every process takes turns, and each has its own copy of the vectors.
        loops.append(Timers(app.db).run([PeriodicJob("vectors", 5, app.memory.refresh)]))
        if is_chat:
            loops.append(self._timers.run(chat_jobs(app)))
            # A chat may have been started with other settings, so a service's answers come first.
            unless = self.leadership.another_leads
            loops += [queue.run(unless) for queue in (turns, actions, *compactions)]
        async with asyncio.TaskGroup() as group:
            group.create_task(runner.run(own_lines, loops))
            tool_servers = group.create_task(servers.run())
            leading, working = [], []
            if self._role == "service":
                lead = self.leadership.run([turns, actions, *compactions], sharing, self.health)
                leading.append(group.create_task(lead))
            if sharing:
                work = partial(sharing.work, TURN_GRACE_SECONDS)
                working.append(group.create_task(runner.persist("worker", work)))
            _tune_interpreter()
            log.info("started channels=%s", ",".join([*remote_lines, *own_lines]) or "none")
            await runner.stopping.wait()
            log.info("stopping")

            # A leader stays until the last replies have gone out.
            await cancel(working if self.leadership.leads else working + leading)
            # Nobody is waiting for a tick or a compaction, and each starts again where it was.
            for queue in background:
                await queue.drain(0)
            await asyncio.gather(*(queue.drain(TURN_GRACE_SECONDS) for queue in (turns, actions)))
            runner.turns_ended.set()
            tool_servers.cancel()
        for queue in (turns, actions, *background):  # Any that slipped in as we stopped.
            await queue.drain(0)
        log.info("stopped")


def _tune_interpreter() -> None:
    """To suit a process which answers many people at once."""
    gc.freeze()  # Or each full collection walks every module, and stalls a reply.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(SWITCH_SECONDS)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_FILES)), hard))
