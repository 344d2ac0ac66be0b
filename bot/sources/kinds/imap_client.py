"""imaplib keeps whatever a server sends until the command ends. This one has a limit."""

import imaplib
from typing import Any

from bot.net.fetch import too_large
from bot.sources.kinds.trouble import fetch_trouble
from bot.sources.readers.base import MAX_COLLECTION_BYTES, MB

LARGEST_ANSWER = 16 * MB
LARGEST_FETCH = MAX_COLLECTION_BYTES
BYTES_TO_KEEP_A_LINE = 64


class Bounded(imaplib.IMAP4):
    _limit = _left = LARGEST_ANSWER

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        line = super().readline()
        self._spend(len(line) + BYTES_TO_KEEP_A_LINE)
        return line

    def _command(self, name: str, *arguments: Any) -> Any:
        self._limit = LARGEST_FETCH if "FETCH" in (name, *arguments[:1]) else LARGEST_ANSWER
        self._left = self._limit
        # What nobody asked for is kept from one command to the next.
        for pieces in self.untagged_responses.values():
            self._spend(sum(map(_size, pieces)))
        return super()._command(name, *arguments)  # type: ignore[misc]

    def _spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            raise fetch_trouble(too_large(self._limit))


class BoundedTls(Bounded, imaplib.IMAP4_SSL):
    pass


def connect(address: str, port: int, security: str, tls: Any, seconds: float) -> Any:
    """Gives imap-tools' mailbox."""
    from imap_tools import BaseMailBox

    class Box(BaseMailBox):
        def _get_mailbox_client(self) -> imaplib.IMAP4:
            if security not in ("plain", "starttls"):
                return BoundedTls(address, port, ssl_context=tls, timeout=seconds)
            client = Bounded(address, port, timeout=seconds)
            if security == "starttls":
                client.starttls(tls)
            return client

    return Box()


def _size(piece: bytes | tuple[bytes, bytes] | None) -> int:
    parts = piece if isinstance(piece, tuple) else (piece or b"",)
    return sum(map(len, parts)) + BYTES_TO_KEEP_A_LINE
