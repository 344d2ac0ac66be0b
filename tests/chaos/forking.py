"""Starting `tidings run` from a process that has already done the importing."""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

from tests.e2e.process import Running


class Forked:
    """As much of asyncio's `Process` as `Running` needs."""

    stdin = None

    def __init__(self, pid, status_line):
        self.pid, self._status = pid, asyncio.create_task(status_line)

    @property
    def returncode(self):
        return int(self._status.result()) if self._status.done() else None

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    async def wait(self):
        return int(await asyncio.shield(self._status))


class Forker:
    """For one life at a time."""

    def __init__(self, tidings):
        self._tidings, self._life, self._count = tidings, None, 0

    async def __aenter__(self):
        self._parent = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", Path(__file__).with_name("preloaded.py")),
            env=self._tidings.env,
            cwd=self._tidings.folder,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        return self

    async def __aexit__(self, *_):
        if self._life:
            await self._life.kill()
        await self._parent.communicate(b"")
        self._parent.stdin.close()

    async def spawn(self):
        self._count += 1
        log, answers = self._tidings.folder / f"life-{self._count}.log", self._parent.stdout
        log.touch()
        request = json.dumps({"log": str(log), "env": self._tidings.env})
        self._parent.stdin.write(f"{request}\n".encode())
        process = Forked(int(await answers.readline()), answers.readline())
        self._life = Running(process, Path(os.devnull), log)
        return self._life
