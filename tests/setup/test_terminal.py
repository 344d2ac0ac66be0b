"""The real command, on a real pseudo-terminal."""

import asyncio
import fcntl
import os
import pty
import re
import stat
import sys
import termios
from contextlib import asynccontextmanager

from bot.settings.loading import read_env_file
from tests.e2e.process import TIDINGS
from tests.support import eventually


class Terminal:
    def __init__(self, master):
        self.master, self.screen, self._read_to = master, "", 0

    def take(self):
        self.screen += os.read(self.master, 65536).decode(errors="replace")

    async def sees(self, pattern):
        def found():
            match = re.compile(pattern).search(self.screen, self._read_to)
            return match or self.process.returncode is not None

        await eventually(found)
        match = await eventually(lambda: re.compile(pattern).search(self.screen, self._read_to), 5)
        self._read_to = match.end()
        return match

    async def answer(self, question, text=""):
        await self.sees(rf"{question}[^\n]*: ")
        os.write(self.master, f"{text}\n".encode())


@asynccontextmanager
async def wizard(tidings):
    master, slave = pty.openpty()
    terminal, loop = Terminal(master), asyncio.get_running_loop()
    terminal.process = await asyncio.create_subprocess_exec(
        *(TIDINGS, "setup"),
        env=tidings.env | {"TERM": "xterm", "PATH": os.defpath},
        cwd=tidings.folder,
        **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    loop.add_reader(master, terminal.take)
    try:
        yield terminal
    finally:
        print(terminal.screen)
        if terminal.process.returncode is None:
            terminal.process.kill()
        await terminal.process.wait()
        loop.remove_reader(master)
        os.close(master)
        os.close(slave)


async def test_a_newcomer_stops_halfway_comes_back_and_ends_up_as_the_owner(
    tidings, addresses, telegram, slack, cli
):
    tidings.env |= addresses
    (notes := tidings.folder / "notes").mkdir()
    async with wizard(tidings) as terminal:
        await terminal.sees(r"1\. fake-model, in Ollama")
        await terminal.answer("Which model", "2")
        await terminal.answer("Model name", "tiny:1b")
        await terminal.sees(r"Pulling.*3\.0/3\.0 MB")
        await terminal.answer("Connect Telegram")
        await terminal.answer("Bot token", "1:mistyped-secret")
        await terminal.sees("Telegram rejects the token")
        await terminal.answer("Try again")
        await terminal.sees("Bot token.*: ")
        os.write(terminal.master, b"\x03")
        await terminal.sees("Stopped")
        assert await terminal.process.wait() == 130
        assert "mistyped-secret" not in terminal.screen and "Traceback" not in terminal.screen
        assert "embed" not in terminal.screen

    async with wizard(tidings) as terminal:
        await terminal.answer("Keep ollama:tiny:1b")
        await terminal.answer("Connect Telegram")
        await terminal.answer("Bot token", telegram.token)
        await terminal.answer("Connect Slack", "y")
        await terminal.sees(r"new_app=1&manifest_json=\S*socket_mode_enabled")
        await terminal.answer("Bot token", slack.bot_token)
        await terminal.answer("App-level token", slack.app_token)
        await terminal.answer("Your time zone", "Atlantis")
        await terminal.answer("Your time zone", "berlin")
        await terminal.answer("What should it watch", "6")
        await terminal.answer("Its path", notes)
        await terminal.answer("Which search")
        link = await terminal.sees(r"https://t\.me/tidings_test_bot\?start=(\S+) ")
        telegram.say("77", f"/start {link[1]}")
        await terminal.sees("Paired")
        await terminal.sees(re.escape(f"Start it with `{TIDINGS}`"))
        assert await terminal.process.wait() == 0
        assert telegram.token not in terminal.screen and slack.app_token not in terminal.screen

    saved = tidings.home / ".env"
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert read_env_file(saved) == {
        "TIDINGS_MODEL": "ollama:tiny:1b",
        "TIDINGS_MODEL_URL": addresses["OLLAMA_HOST"],
        "TELEGRAM_BOT_TOKEN": telegram.token,
        "SLACK_BOT_TOKEN": slack.bot_token,
        "SLACK_APP_TOKEN": slack.app_token,
    }
    (owner,) = (await cli.json("users", env=tidings.env))["users"]
    assert (owner["accounts"], owner["timezone"]) == (["telegram:77"], "Europe/Berlin")
    assert "folder (folder)" in await cli("sources", env=tidings.env)


async def test_help_loads_no_heavy_library(tidings):
    script = (
        "import atexit, sys; from bot.cli.main import main; "
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", script, "--help", env=tidings.env, cwd=tidings.folder, **pipes
    )
    shown, modules = await process.communicate()

    loaded = {name.partition(".")[0] for name in modules.decode().split()}
    heavy = "sqlalchemy pydantic pydantic_ai httpx aiohttp telegram slack_sdk fastapi numpy rich"
    assert b"doctor" in shown and "typer" in loaded
    assert not loaded & {*heavy.split(), "storage", "channels"}
