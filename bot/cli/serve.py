"""The commands that keep running."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import TYPE_CHECKING

from bot.cli.common import OWNER, Refusal, UserOption, find_user, with_app

if TYPE_CHECKING:
    from bot.service.app import App
    from bot.service.channel_runner import Forever


def everything() -> None:
    # Log lines would garble the chat.
    with_app(lambda app: serve(app, service=True, chat_as=OWNER), log_to="file")


def run() -> None:
    """Run the service alone, logging to standard error."""
    with_app(lambda app: serve(app, service=True, chat_as=None), log_to="stderr")


def chat(user: UserOption = OWNER) -> None:
    """Chat in this terminal, or from a pipe, whether or not the service is running."""
    with_app(lambda app: serve(app, service=False, chat_as=user), log_to="file")


def worker() -> None:
    """On PostgreSQL, take on turns, ticks, compactions and source polls for the service."""
    with_app(_work, log_to="stderr")


async def _work(app: "App") -> None:
    from bot.service.process import Process

    if not app.db.shared:
        raise Refusal(
            "Workers need PostgreSQL: set TIDINGS_DATABASE_URL. On SQLite, `tidings run` does all "
            "the work."
        )
    _require_shared_folder(app)
    process = Process(app, "worker")
    _stop_on_signals(process.runner.stopping.set)
    await process.run()


def _require_shared_folder(app: "App") -> None:
    """With a folder of its own, a process would answer without anyone's files or secrets."""
    if not (app.settings.users_folder / OWNER).is_dir():
        raise Refusal(
            f"TIDINGS_HOME ({app.settings.home}) is not this database's data folder. "
            "Every process needs the same one: mount it here."
        )


async def serve(
    app: "App",
    *,
    service: bool,
    chat_as: str | None,
    greeting: Callable[["App"], Awaitable[str]] | None = None,
) -> None:
    """Until a signal, or the end of the chat. `greeting` is printed in place of the usual one."""
    from bot.service.leadership import has_leader
    from bot.service.process import Process
    from bot.service.terminal_chat import terminal_chat
    from bot.service.web import server
    from bot.service.welcome import welcome

    process = Process(app, "service" if service else "chat")
    stop = process.runner.stopping.set
    _stop_on_signals(stop)
    loops: list[Callable[[], Forever]] = []
    async with AsyncExitStack() as held:
        if service:
            if not await held.enter_async_context(process.leadership.candidacy()):
                advice = "Use `tidings chat` to talk to it."
                raise Refusal(f"Tidings is already running on this data. {advice}")
            if await has_leader(app):
                _require_shared_folder(app)
            if app.settings.http:
                listener = held.enter_context(server.listen_on(*app.settings.http))
                loops.append(partial(server.serve, listener, app, process.health))
            print(await (greeting or welcome)(app), flush=True)
        if chat_as:
            chat = terminal_chat(process.runner, await find_user(app, chat_as))
            process.terminal = await held.enter_async_context(chat)
            # A supervisor gives no input at all, and that must not end the service.
            no_input = os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(os.devnull))  # noqa: PTH116
            if not (service and no_input):
                loops.append(partial(process.terminal.on_end, stop))
        await process.run(loops)


def _stop_on_signals(stop: Callable[[], None]) -> None:
    import asyncio

    def interrupted() -> None:
        stop()
        # A second Ctrl-C does not wait. That is safe: the next start finishes what is left.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, interrupted)
    loop.add_signal_handler(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        loop.add_signal_handler(signal.SIGHUP, stop)
