"""Commands for the owner. There is no sandbox: the tap on each call is the protection."""

import asyncio
import codecs
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from bot.agent.taint import Approval
from bot.agent.tool import Arguments, Tool, ToolContext, ToolError
from bot.text.storable import storable
from channels.background import is_set_within
from storage.stores.users import OWNER

CAP = 30_000
ROOM_FOR_NOTES = 150
"""Staying under the cap keeps the runner from replacing the true count of what was left out."""

INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SYSTEMROOT", "TMPDIR", "TZ", "USER")
DRAIN_SECONDS = 1
"""A process that has left the group may hold the pipe open for ever."""


class Command(Arguments):
    command: str


def shell(seconds: float = 60, variables: Mapping[str, str] | None = None) -> Tool[Command]:
    """`variables` are those that the owner has chosen to pass on."""
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    environment = {**inherited, **(variables or {})}

    async def run(arguments: Command, context: ToolContext) -> str:
        try:
            return await _run(arguments.command, context.folder, environment, seconds)
        except OSError as error:
            raise ToolError(f"The shell could not be started: {error.strerror}.") from None
        except ValueError:
            raise ToolError("A command cannot hold a NUL character.") from None

    return Tool(
        "shell",
        f"Run a sh command in the user's folder, with no input, for at most {seconds:g} s.",
        Command,
        run,
        cap=CAP,
        approval=Approval.ALWAYS,
        users=frozenset({OWNER}),
    )


class _Collector(asyncio.SubprocessProtocol):
    """Keeps the start of stdout and stderr together, and counts the rest."""

    def __init__(self) -> None:
        self.output = ""
        self.length = 0
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        text = self._decoder.decode(data)
        self.length += len(text)
        self.output += text[: CAP - ROOM_FOR_NOTES - len(self.output)]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def _run(command: str, cwd: Path, environment: Mapping[str, str], seconds: float) -> str:
    """With bounded time and memory, and leaving no process behind."""
    collector = _Collector()
    starting = asyncio.create_task(
        asyncio.get_running_loop().subprocess_shell(
            lambda: collector,
            command,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=STDOUT,
            cwd=cwd,
            env=environment,
            start_new_session=True,
        )
    )
    try:
        # Cancelled while starting, asyncio would kill the child but not its children.
        await asyncio.shield(starting)
        in_time = await is_set_within(collector.exited, seconds)
    finally:
        transport, _ = await starting
        try:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(transport.get_pid(), signal.SIGKILL)
            await is_set_within(collector.drained, DRAIN_SECONDS)
        finally:
            transport.close()
    ending = f"exit {transport.get_returncode()}" if in_time else f"killed after {seconds:g} s"
    result = f"[{ending}]\n{storable(collector.output)}"
    if left_out := collector.length - len(collector.output):
        result += f"\n[truncated by tool cap: {left_out} more chars not shown]"
    return result
