"""What comes with a message besides the user's words. Each becomes a row of the history."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from bot.text.markdown import shorten
from bot.text.size import cut
from bot.text.storable import storable
from channels.messages import File, Quote, Text
from storage.stores.history import Kind
from storage.stores.inbox import InboxRow

UNREAD = "The user sent a file, which was not read."
QUOTE_TOKENS = 1500
FORWARD_TOKENS = 12_000


@dataclass(frozen=True)
class Attachment:
    kind: Kind
    text: str
    unread: File | None = None
    """A file that is still to be read. What is read from it replaces this attachment."""

    photo: str | None = None
    """Its file's id on the channel."""

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Attachment":
        unread = File(**stored["unread"]) if stored["unread"] else None
        return cls(Kind(stored["kind"]), stored["text"], unread, stored["photo"])

    def dump(self) -> dict[str, Any]:
        return asdict(self)


def stored_in(row: InboxRow) -> list[Attachment]:
    return [Attachment.load(stored) for stored in row.enclosures]


def attached_to(message: Text) -> Iterator[Attachment]:
    for quote in message.quotes:
        if quote.text:
            yield _quoted(quote)
        for file in quote.files:
            # Its words are not being said now, and may not be the user's.
            yield _unread(replace(file, kind="audio") if file.kind == "voice" else file)
    yield from map(_unread, message.files)


def _quoted(quote: Quote) -> Attachment:
    text = storable(quote.text)
    if quote.author is None:
        return Attachment(Kind.NOTE, f"The user replies to their own words: {shorten(text, 500)}")
    signed = f"From {shorten(storable(quote.author), 100)}:\n{text}"
    if quote.kind == "forward":
        return Attachment(Kind.FORWARD, cut(signed, FORWARD_TOKENS))
    return Attachment(Kind.QUOTE, cut(signed, QUOTE_TOKENS))


def _unread(file: File) -> Attachment:
    return Attachment(Kind.NOTE, UNREAD, replace(file, filename=storable(file.filename)))
