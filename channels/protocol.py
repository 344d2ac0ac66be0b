"""The contract that every chat service keeps."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from channels.messages import Button, Chat, File, Inbound, Stored

Receiver = Callable[[Inbound], Awaitable[Stored]]
"""Stores a message. If it raises, the channel must not acknowledge that message."""

RESENT_MARK = "↻ "
"""Opens a part that may already have arrived once."""

LARGEST_FILE = 20 * 2**20
"""In bytes, either way. Telegram hands a bot nothing larger."""

Part = TypeVar("Part")


@dataclass(frozen=True)
class Health:
    ok: bool
    detail: str
    """One line. For a fault, its cause and the fix. Never holds a token."""


@dataclass(frozen=True)
class SendLimits:
    """The platform's pace. Zero means no limit."""

    per_second: float
    per_chat_per_second: float
    per_group_per_minute: int = 0


class SendError(Exception):
    """The part was certainly not delivered, and a later try may work."""


class RateLimited(SendError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds = seconds


class MaybeSent(SendError):
    """The request left, but no answer came: the part may or may not have been delivered."""


class ChatUnreachable(SendError):
    """The bot was blocked or removed, or the chat is gone. Trying again will not help."""


class ChatMoved(SendError):
    def __init__(self, new_id: str) -> None:
        super().__init__("the group has a new id")
        self.new_id = new_id


class Refused(SendError):
    """The platform will not take this part, even as plain text. Other messages may still go."""


class FileUnavailable(Exception):
    """It cannot be fetched, now or later. The message reads well after the file's name."""


class Files(Protocol):
    async def fetch(self, file: File) -> bytes:
        """Raises `FileUnavailable`, or a `SendError` if a later try may work."""

    async def send(self, chat: Chat, name: str, data: bytes, *, resent: bool = False) -> None:
        """Deliver a file, at most once, or raise a `SendError`."""


class Channel(Protocol[Part]):
    name: str
    limits: SendLimits

    @property
    def files(self) -> Files | None:
        """None if it carries only text."""

    async def listen(self, receive: Receiver) -> None:
        """Pass on the messages for the bot until cancelled, reconnecting whenever need be.

        Faults show in `health`; they are never raised.
        """

    def split(self, markdown: str) -> Sequence[Part]:
        """Render a message as one or more parts that each fit the platform.

        The same text always gives the same parts, so delivery can resume after a restart.
        """

    async def send(
        self, chat: Chat, part: Part, *, buttons: Sequence[Button] = (), resent: bool = False
    ) -> None:
        """Deliver one part, at most once, or raise a `SendError`. Works without `listen`."""

    async def show_typing(self, chat: Chat) -> None:
        """Show that the bot is working, until cancelled. Best effort: never raises."""

    def drafting(self, chat: Chat, current: Callable[[], str]) -> AbstractAsyncContextManager[None]:
        """Keep showing the Markdown that `current` gives, and leave no trace of it afterwards.

        Best effort: never raises.
        """

    def health(self) -> Health:
        """Whether messages are really being received."""

    async def close(self) -> None:
        """Release connections, after the last send."""
