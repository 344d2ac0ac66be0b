"""Reading a server's answers to FETCH, which imaplib hands over in pieces."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from bot.text.storable import storable

QUOTED = rb'"(?:\\.|[^"\\])*"'
LABELS = re.compile(rb"X-GM-LABELS \(((?:" + QUOTED + rb'|[^")])*)\)')
LABEL = re.compile(QUOTED + rb'|[^\s"]+')
UNDATED = datetime.fromtimestamp(0, UTC)
"""Stands for a time of arrival that cannot be read, so that its mail holds up no other."""


@dataclass(frozen=True)
class Fetched:
    """One message's answer. Whatever was not asked for is None."""

    number: int
    uid: int
    flags: frozenset[str] | None
    """In lower case, without the backslash."""

    labels: list[str]
    size: int | None
    arrived_at: datetime | None
    literal: bytes | None


def fetched(pieces: Iterable[bytes | tuple[bytes, bytes] | None]) -> Iterator[Fetched]:
    """A server may add answers of its own, without a UID. Those are left out."""
    line, literal = b"", None
    for piece in pieces:
        if isinstance(piece, tuple):
            line, literal = line + piece[0], piece[1]
            continue
        if found := _parse(line + (piece or b""), literal):
            yield found
        line, literal = b"", None


def _parse(line: bytes, literal: bytes | None) -> Fetched | None:
    labels = LABELS.search(line)
    names = LABEL.findall(labels[1]) if labels else []
    line = LABELS.sub(b"", line)  # A label may look like anything else.
    number, uid, size = (
        re.search(name + rb"(\d{1,18})", line) for name in (rb"^", rb"\bUID ", rb"RFC822\.SIZE ")
    )
    arrived = re.search(rb'INTERNALDATE "([^"]*)"', line)
    if not (number and uid):
        return None
    flags = re.search(rb"\bFLAGS \(([^)]*)\)", line)
    system_flags = re.findall(r"\\(\w+)", flags[1].decode("latin-1").lower()) if flags else None
    return Fetched(
        number=int(number[1]),
        uid=int(uid[1]),
        flags=None if system_flags is None else frozenset(system_flags),
        labels=[_label(_unquoted(name)) for name in names],
        size=int(size[1]) if size else None,
        arrived_at=_moment(arrived[1].decode("latin-1")) if arrived else None,
        literal=literal,
    )


def _unquoted(name: bytes) -> bytes:
    return re.sub(rb"\\(.)", rb"\1", name[1:-1]) if name.startswith(b'"') else name


def _label(name: bytes) -> str:
    from imap_tools.imap_utf7 import utf7_decode

    with suppress(ValueError):
        return storable(utf7_decode(name))
    return storable(name.decode(errors="replace"))


def _moment(written: str) -> datetime:
    with suppress(ValueError, OverflowError):
        when = parsedate_to_datetime(written.replace("-", " ", 2))
        if 1900 < when.year < 2200:
            return when.replace(tzinfo=when.tzinfo or UTC)
    return UNDATED
