"""Marking the facts and tasks that were written with outside text in the prompt."""

import hashlib
from collections.abc import Iterable

from bot.memory.documents import lines
from storage.stores import marks, versions
from storage.transaction import Transaction


def mark(tx: Transaction, user_id: int, written: Iterable[str]) -> None:
    marks.add(tx, user_id, map(_digest, written))


def is_marked(tx: Transaction, user_id: int, text: str) -> bool:
    """Whether any line of the text is marked."""
    marked = marks.of_user(tx, user_id) if text.strip() else None
    return any(_digest(line) in marked for line in lines.filled(text)) if marked else False


def drop_unused(tx: Transaction, user_id: int) -> None:
    """Drop the marks of erased lines, since a short line could be guessed from its hash."""
    kept = {line for text in versions.texts(tx, user_id) for line in lines.filled(text)}
    for digest in marks.of_user(tx, user_id) - set(map(_digest, kept)):
        marks.remove(tx, user_id, digest)


def _digest(line: str) -> str:
    return hashlib.sha256(lines.gist(line).encode()).hexdigest()[:32]
