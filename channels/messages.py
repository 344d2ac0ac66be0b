"""What passes between a chat service and the bot."""

from dataclasses import dataclass
from typing import Literal

FileKind = Literal["photo", "voice", "audio", "video", "document"]
"""A voice is the sender's own, recorded in the app. Any other recording is audio."""


@dataclass(frozen=True)
class Chat:
    """Where a message came from, and so where its answer goes."""

    channel: str
    id: str
    thread: str | None = None
    member: str | None = None
    """In a group, the id of the sender who is being answered. Only they can approve."""


@dataclass(frozen=True)
class Group:
    """A chat of several people. A channel passes on only what may be meant for the bot."""

    title: str
    is_addressed: bool = True
    """False for a command that names no bot, and so may be meant for another."""


@dataclass(frozen=True)
class Sender:
    id: str
    name: str
    timezone: str | None = None
    language: str | None = None
    """As the chat app reports it, such as "de" or "zh-CN"."""


@dataclass(frozen=True)
class File:
    """A reference: the bytes stay with the platform until they are fetched."""

    kind: FileKind
    id: str
    filename: str = ""
    size: int = 0
    """Zero if unknown."""

    in_album: bool = False
    """More may be on their way, each as a message of its own."""


@dataclass(frozen=True)
class Quote:
    """Another message, which this one answers or passes on."""

    kind: Literal["reply", "forward"]
    text: str
    author: str | None
    """None if the words are the sender's own."""

    files: tuple[File, ...] = ()


@dataclass(frozen=True)
class Text:
    """What a person typed. Commands start with a slash, however the platform spells them."""

    text: str
    """Only the sender's own words, such as a caption. It may be empty if something came with it."""

    files: tuple[File, ...] = ()
    quotes: tuple[Quote, ...] = ()


@dataclass(frozen=True)
class Tap:
    """A pressed button, carrying that button's command."""

    command: str


@dataclass(frozen=True)
class Unsupported:
    """Content that we cannot read, named in the plural for the answer: "stickers"."""

    what: str


@dataclass(frozen=True)
class Moved:
    """The platform's word that the group has a new id, as when it becomes a supergroup."""

    new_id: str


Content = Text | Tap | Unsupported | Moved


@dataclass(frozen=True)
class Inbound:
    key: str
    """Unique within the channel, and the same when the platform delivers it again."""

    chat: Chat
    sender: Sender
    content: Content
    group: Group | None = None


@dataclass(frozen=True)
class Button:
    """A button stands for a command, so a channel without buttons shows the command instead."""

    label: str
    command: str
    """At most 64 bytes, which is Telegram's limit."""


@dataclass(frozen=True)
class Stored:
    """The bot's word that a message is safe, so that the channel may acknowledge it."""

    buttons_spent: bool = False
    """The tap settled its question: the buttons can be taken off."""

    menu: dict[str, str] | None = None
    """This chat's own descriptions of the commands, if they are due. Empty takes them away."""
