"""The terminal channel."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Protocol, TextIO

from channels.markup.parse import printable
from channels.messages import Button, Chat, Inbound, Sender, Text
from channels.protocol import RESENT_MARK, Health, Receiver, SendError, SendLimits
from channels.reception import Reception
from channels.terminal.pipe import Pipe
from channels.wording import N_


class _Device(Protocol):
    interactive: bool

    def lines(self) -> AsyncIterator[str]: ...

    async def show(self, markdown: str, before: str, after: str) -> None:
        """Write a message between two pieces of literal text."""


class TerminalChannel:
    name = "terminal"
    limits = SendLimits(per_second=0, per_chat_per_second=0)
    files = None

    def __init__(
        self,
        chat_id: str,
        sender: Sender,
        answered: Callable[[], Awaitable[None]],
        stdin: TextIO,
        stdout: TextIO,
    ) -> None:
        """`answered` returns once everything passed on so far has had its answer."""
        self.ended = asyncio.Event()
        self._chat = Chat(self.name, chat_id)
        self._sender = sender
        self._answered = answered
        self._device = _open(stdin, stdout)
        self._reception = Reception(self.name)

    async def listen(self, receive: Receiver) -> None:
        self._reception.up(N_("reading input"))
        try:
            # A terminal that hangs up gives an error where a pipe gives the end of its input.
            with contextlib.suppress(OSError):
                await self._pass_on_lines(receive)
        finally:
            self._reception.stopped()
        self.ended.set()
        await asyncio.Event().wait()

    def split(self, markdown: str) -> list[str]:
        return [markdown]

    async def send(
        self, chat: Chat, part: str, *, buttons: Sequence[Button] = (), resent: bool = False
    ) -> None:
        commands = "".join(f"  {button.label}: {button.command}\n" for button in buttons)
        try:
            await self._device.show(part, RESENT_MARK if resent else "", printable(commands))
        except (OSError, ValueError):
            # Nobody is reading any more, as after `| head`, so the chat is over.
            self.ended.set()
            raise SendError("the terminal's output is closed") from None

    async def show_typing(self, chat: Chat) -> None:
        await asyncio.Event().wait()

    def drafting(self, chat: Chat, current: Callable[[], str]) -> contextlib.nullcontext[None]:
        """Printed lines cannot be taken back, so only the whole answer is shown."""
        return contextlib.nullcontext()

    def health(self) -> Health:
        return self._reception.health

    async def close(self) -> None:
        """The streams belong to the caller."""

    async def _pass_on_lines(self, receive: Receiver) -> None:
        # A script's lines all arrive at once. Unless each waits, they would get a single answer.
        answer_due = False
        async for line in self._device.lines():
            if not (text := line.strip()):
                continue
            if answer_due and text != "/stop":
                await self._answered()
            message = Inbound(uuid.uuid4().hex, self._chat, self._sender, Text(text))
            await self._reception.store(receive, message)
            answer_due = not self._device.interactive
        if not self._device.interactive:
            await self._answered()


def _open(stdin: TextIO, stdout: TextIO) -> _Device:
    if stdin.isatty() and stdout.isatty():
        # Imported late: a service or a script need not load these libraries.
        from channels.terminal.screen import Screen

        return Screen(stdin, stdout)
    return Pipe(stdin, stdout)
