"""One thing to remember: a mail, an event, a feed entry, a note or a turn of the conversation."""

from dataclasses import dataclass, field
from datetime import datetime

CONVERSATION = "conversation"
"""The source kind of a user's own chat. Every other kind is outside text."""

NOT_FROM_SOURCES = (CONVERSATION, "heartbeat")
"""The kinds that Tidings stores itself: the chat, and the heartbeat's notes."""

OWN_WORDS = "chat"
"""The source that holds nothing from outside. Alerts, and replies that may quote, have another."""

QUOTING = "chat-quoting"


def is_bots_message(source_kind: str, author: str) -> bool:
    return (source_kind, author) == (CONVERSATION, "assistant")


def is_own_words(source_kind: str, source_id: str) -> bool:
    """Whether what this source holds may be shown to a model without a fence or a mark."""
    return (source_kind, source_id) == (CONVERSATION, OWN_WORDS)


@dataclass(frozen=True)
class Item:
    id: str
    """Unique within its source. The same id with new text is a new version."""

    source_kind: str
    source_id: str
    text: str
    timestamp: datetime | None = None
    """Aware. Without one, the item is dated when it is first stored."""

    title: str = ""
    author: str = ""
    """As a mail header has it: `Ada Byron <ada@example.org>`."""

    recipients: tuple[str, ...] = ()
    thread: str | None = None
    """Shared by the items of one exchange, such as a mail and its replies."""

    bulk: bool = field(default=False, repr=False, compare=False)
    """Sent to many, like a newsletter. In a backlog, the heartbeat judges it last. Not stored."""
