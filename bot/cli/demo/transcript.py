"""The demo's chat channel, which prints the morning as it happens."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from datetime import datetime
from email import message_from_bytes, policy

from rich.console import Console
from rich.text import Text

from channels.markup.render import render
from channels.markup.spans import plain, trimmed
from channels.messages import Button, Chat
from channels.protocol import Health, Receiver, SendLimits
from storage.stores.users import TERMINAL

WIDEST = 92
MARGIN = " " * 7
SHOWN_HEADERS = ("From", "To", "Subject", "In-Reply-To")


class Transcript:
    name = TERMINAL
    limits = SendLimits(per_second=0, per_chat_per_second=0)
    files = None

    def __init__(self) -> None:
        self.buttons: dict[str, str] = {}
        """The command behind each label, from the latest message that had it."""

        self._console = Console()

    def note(self, text: str) -> None:
        self._print("", text, "bold")

    def happened(self, at: datetime, text: str) -> None:
        self._print(f"{at:%H:%M}  ", text, "yellow", MARGIN)

    def did(self, text: str) -> None:
        self._print(f"{MARGIN}> ", text, "bold cyan", f"{MARGIN}  ")

    def received(self, data: bytes) -> None:
        mail = message_from_bytes(data, policy=policy.default)
        head = [f"{name}: {mail[name]}" for name in SHOWN_HEADERS if name in mail]
        body = part.get_content().splitlines() if (part := mail.get_body(("plain",))) else []
        lines = ["The demo's mail server received this, and passes it to nobody:", *head, *body]
        self._print(f"{MARGIN}┆ ", "\n".join(lines), "green")

    async def send(
        self, chat: Chat, part: str, *, buttons: Sequence[Button] = (), resent: bool = False
    ) -> None:
        self.buttons |= {button.label: button.command for button in buttons}
        labels = " ".join(f"[{button.label}]" for button in buttons)
        self._print(f"{MARGIN}│ ", f"{part}\n{labels}".rstrip())

    def split(self, markdown: str) -> list[str]:
        return [plain(trimmed(render(markdown)))]

    async def listen(self, receive: Receiver) -> None:
        await asyncio.Event().wait()

    async def show_typing(self, chat: Chat) -> None:
        await asyncio.Event().wait()

    def drafting(self, chat: Chat, current: Callable[[], str]) -> nullcontext[None]:
        return nullcontext()

    def health(self) -> Health:
        return Health(True, "playing the demo")

    async def close(self) -> None:
        """There is no connection to release."""

    def _print(self, lead: str, text: str, style: str = "", indent: str | None = None) -> None:
        """One block, wrapped. Its later lines begin with `indent`, or else with `lead` too."""
        console = self._console
        console.print()
        for line in Text(text).wrap(console, min(console.width, WIDEST) - len(lead)):
            shown = (lead + line.plain).rstrip().encode(console.encoding, "replace")
            console.print(Text(shown.decode(console.encoding), style), soft_wrap=True)
            lead = lead if indent is None else indent
