"""The real `tidings` command in a process of its own, with a clean environment."""

import asyncio
import json
import re
import signal
import socket
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx
from lxml import html

from tests.support import eventually, missing

TIDINGS = str(Path(sys.executable).with_name("tidings"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Running:
    """Both streams go to files, so that a talkative process never blocks on a pipe."""

    def __init__(self, process, out, err):
        self.process, self._out, self._err = process, out, err

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    async def type(self, line):
        self.process.stdin.write(f"{line}\n".encode())
        await self.process.stdin.drain()

    async def terminate(self):
        self.process.send_signal(signal.SIGTERM)
        return await self.process.wait()

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()


class Installation:
    """One data folder and its settings. Change `env` before starting anything."""

    def __init__(self, folder, database_url=None, command=TIDINGS):
        self.folder, self.home = folder, folder / "home"
        self.env = {
            "HOME": str(folder),
            "PATH": "/usr/bin:/bin",
            "TIDINGS_HOME": str(self.home),
            "TIDINGS_EMBEDDINGS": "off",
            "TIDINGS_HTTP": "off",
        }
        if database_url:
            self.env["TIDINGS_DATABASE_URL"] = database_url
        self._command = command
        self._started = []

    def with_http(self):
        """Gives the base URL."""
        self.env["TIDINGS_HTTP"] = f"127.0.0.1:{free_port()}"
        return f"http://{self.env['TIDINGS_HTTP']}"

    def with_settable_clock(self):
        """Gives a function that puts the processes' clock so many seconds ahead of the machine's.

        They follow within a second.
        """
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if library is None:
            missing("libfaketime is not installed")
        file = self.folder / "clock"
        self.env |= {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            # With the fix on, waits for the GIL spin, and threads run ten times slower.
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

        def set_clock(seconds_ahead):
            file.with_suffix(".new").write_text(f"{seconds_ahead:+}")
            file.with_suffix(".new").replace(file)

        set_clock(0)
        return set_clock

    async def spawn(self, *arguments, stdin=asyncio.subprocess.PIPE):
        out, err = (self.folder / f"{len(self._started)}.{name}" for name in ("out", "err"))
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                self._command,
                *map(str, arguments),
                env=self.env,
                cwd=self.folder,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
            )
        self._started.append(Running(process, out, err))
        return self._started[-1]

    async def start(self):
        """`tidings run`, once it is serving."""
        running = await self.spawn("run")
        await eventually(lambda: "INFO started" in running.log or running.process.returncode)
        assert running.process.returncode is None, running.log
        return running

    async def cli(self, *arguments, stdin="", expect=0):
        """Run a command to its end."""
        running = await self.spawn(*arguments)
        await running.process.communicate(stdin.encode())
        running.process.stdin.close()
        assert await running.process.wait() == expect, running.log
        return running

    async def json(self, *arguments):
        return json.loads((await self.cli(*arguments, "--json")).output)

    async def close(self):
        for running in self._started:
            await running.kill()


async def heard(service, user_id, text, count=1):
    """Wait until the person has got `count` messages that hold the text, and give the last."""

    def matching():
        found = [message for message in service.sent(user_id) if text in message.text]
        return found if len(found) >= count else None

    return (await eventually(matching))[-1]


@asynccontextmanager
async def signed_in(link):
    """Gives a client and the dashboard's first page, by way of a sign-in link."""
    async with httpx.AsyncClient(follow_redirects=True, trust_env=False, timeout=60) as browser:
        page = await submit(browser, await browser.get(link), "Sign in")
        for style in re.findall(r'rel="stylesheet" href="([^"]+)"', page.text):
            (await browser.get(page.url.join(style))).raise_for_status()
        yield browser, page


async def submit(browser, page, label):
    """Press the first button whose label starts so."""
    form = html.fromstring(page.text).xpath("//form[.//button[starts-with(., $l)]]", l=label)[0]
    answer = await browser.post(page.url.join(form.action or ""), data=dict(form.form_values()))
    return answer.raise_for_status()
