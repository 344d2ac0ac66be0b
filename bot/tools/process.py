"""Running a child process with bounded time and memory, and leaving nothing of it behind."""

import asyncio
import codecs
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from bot.text.storable import storable

INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SYSTEMROOT", "TMPDIR", "TZ", "USER")
DRAIN_SECONDS = 1
"""A process that has left the group may hold the pipe open for ever."""


@dataclass(frozen=True)
class Outcome:
    code: int | None
    """None if the time ran out."""

    output: str
    left_out: int


class _Collector(asyncio.SubprocessProtocol):
    def __init__(self, keep: int) -> None:
        self.output = ""
        self.length = 0
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._keep = keep
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        text = self._decoder.decode(data)
        self.length += len(text)
        self.output += text[: self._keep - len(self.output)]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def run_process(
    command: Sequence[str],
    *,
    seconds: float,
    keep: int,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Outcome:
    """Keeps the first `keep` characters of stdout and stderr together, and counts the rest."""
    collector = _Collector(keep)
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    starting = asyncio.create_task(
        asyncio.get_running_loop().subprocess_exec(
            lambda: collector,
            *command,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=cwd,
            env={**inherited, **(env or {})},
            start_new_session=True,
        )
    )
    try:
        # Cancelled while starting, asyncio would kill the child but not its children.
        await asyncio.shield(starting)
        in_time = await _within(seconds, collector.exited)
    finally:
        transport, _ = await starting
        try:
            _kill_group(transport)
            await _within(DRAIN_SECONDS, collector.drained)
        finally:
            transport.close()
    code = transport.get_returncode() if in_time else None
    return Outcome(code, storable(collector.output), collector.length - len(collector.output))


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


def _kill_group(transport: asyncio.SubprocessTransport) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            transport.kill()
        else:
            os.killpg(transport.get_pid(), signal.SIGKILL)
