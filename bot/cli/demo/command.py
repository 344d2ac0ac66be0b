"""The command, and the scratch installation that it plays in."""

import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.common import OWNER
from bot.cli.serve import serve

if TYPE_CHECKING:
    from bot.service.app import App

OPENING = """\
A DEMO of Tidings. Ada, her mail and her calendar are invented, and what she types (>) is played \
for you. Every answer is the real product's, here with no model. It runs in a scratch folder, and \
nothing leaves this machine."""

WHAT_NEXT = """\
That was the demo, and nothing of it is kept. Next:
  tidings demo --dashboard   look at this morning in a browser
  tidings setup              connect a model, a chat app and your own mail
  tidings                    start, with a chat in this terminal"""

DASHBOARD_HOST = "localhost"
"""Cookies ignore ports, so at 127.0.0.1 the demo's would replace those of a real dashboard."""


def demo(
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="Stay afterwards, and serve the dashboard.")
    ] = False,
) -> None:
    """Watch an invented morning, with nothing to connect. Your settings and data are not used."""
    import asyncio
    from tempfile import TemporaryDirectory

    # Closing the terminal then removes the folder, as Ctrl-C does.
    signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGINT))
    with TemporaryDirectory(prefix="tidings-demo-") as home:
        asyncio.run(_play_in(Path(home), stay=dashboard))


async def _play_in(home: Path, *, stay: bool) -> None:
    from bot.cli.demo import morning
    from bot.cli.demo.mail_server import MailServer
    from bot.cli.demo.player import DemoClock, playing
    from bot.cli.demo.transcript import Transcript
    from bot.service import logs
    from bot.service.app import App
    from bot.service.plugins import Plugins
    from bot.settings import Settings

    transcript, clock = Transcript(), DemoClock(morning.START)
    transcript.note(OPENING)
    logs.configure("WARNING", ())
    http = (DASHBOARD_HOST, _free_port()) if stay else None
    settings = Settings(home, embeddings="off", http=http)
    async with MailServer(clock, transcript.received) as mail, App(settings, clock) as app:
        app.plugins, app.is_demo = Plugins([], [], []), True
        async with playing(app, clock, transcript) as player:
            await morning.play(player, mail)
        if stay:
            clock.run_on()
            chat_as = OWNER if sys.stdin.isatty() else None
            await serve(app, service=True, chat_as=chat_as, greeting=_dashboard_link)
    transcript.note(WHAT_NEXT)


async def _dashboard_link(app: "App") -> str:
    from bot.chat import sign_in
    from storage.stores import users

    owner = await app.db.read(users.owner)
    link = await app.db.write(owner.id, sign_in.link, app.settings.link_base or "", owner)
    typing = "Type as Ada, such as /waiting or /help. Ctrl-C ends the demo."
    ending = typing if sys.stdin.isatty() else "Ctrl-C ends the demo."
    return f"\nThe demo's morning goes on at this link, which works once:\n{link}\n{ending}"


def _free_port() -> int:
    with socket.create_server((DASHBOARD_HOST, 0)) as listener:
        return int(listener.getsockname()[1])
