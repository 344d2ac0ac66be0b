"""The commands that keep running."""

import os
import signal
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

import typer

from bot.cli.common import OWNER, Refusal, UserOption, find_user, with_app

if TYPE_CHECKING:
    from bot.service.app import App


def everything(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        # Log lines would garble the chat.
        with_app(lambda app: _serve(app, service=True, chat_as=OWNER), log_to="file")


def run() -> None:
    """Run the service alone, logging to standard error."""
    with_app(lambda app: _serve(app, service=True, chat_as=None), log_to="stderr")


def chat(user: UserOption = OWNER) -> None:
    """Chat in this terminal, or from a pipe, whether or not the service is running."""
    with_app(lambda app: _serve(app, service=False, chat_as=user), log_to="file")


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
    async with Process(app) as process:
        _stop_on_signals(process.stopping.set)
        process.become_worker()
        await process.run()


def _require_shared_folder(app: "App") -> None:
    """With a folder of its own, a process would answer without anyone's files or secrets."""
    if not (app.settings.users_folder / OWNER).is_dir():
        raise Refusal(
            f"TIDINGS_HOME ({app.settings.home}) is not this database's data folder. "
            "Every process needs the same one: mount it here."
        )


async def _serve(app: "App", *, service: bool, chat_as: str | None) -> None:
    from bot.service.process import AlreadyRunning, Process
    from bot.service.web.server import listen_on
    from bot.service.welcome import welcome

    async with Process(app) as process:
        _stop_on_signals(process.stopping.set)
        if service:
            try:
                await process.become_service()
            except AlreadyRunning:
                advice = "Use `tidings chat` to talk to it."
                raise Refusal(f"Tidings is already running on this data. {advice}") from None
            if process.beside_leader():
                _require_shared_folder(app)
            if app.settings.http:
                process.serve_http(listen_on(*app.settings.http))
            print(await welcome(app, process), flush=True)
        if chat_as:
            # A supervisor gives no input at all, and that must not end the service.
            no_input = os.path.samestat(os.fstat(sys.stdin.fileno()), os.stat(os.devnull))  # noqa: PTH116
            ends_process = not (service and no_input)
            user = await find_user(app, chat_as)
            await process.open_terminal(user, sys.stdin, sys.stdout, ends_process=ends_process)
        await process.run()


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
