"""Marking the facts and tasks that were written with outside text in the prompt."""

import hashlib
from collections.abc import Iterable, Sequence

from bot.memory import terms
from bot.memory.documents import lines
from bot.memory.documents.lines import LineChange
from storage.stores import marks, versions
from storage.transaction import Transaction


def mark(tx: Transaction, user_id: int, written: Iterable[str]) -> None:
    marks.add(tx, user_id, map(_digest, written))


def is_marked(tx: Transaction, user_id: int, text: str) -> bool:
    """Whether any line of the text is marked."""
    return bool(marked_among(tx, user_id, lines.filled(text)))


def marked_among(tx: Transaction, user_id: int, written: Sequence[str]) -> list[str]:
    marked = marks.of_user(tx, user_id) if written else None
    return [line for line in written if _digest(line) in marked] if marked else []


def carry_over(tx: Transaction, user_id: int, change: LineChange) -> None:
    """After an edit by hand, mark the new lines that keep a word of a marked one that went."""
    if gone := marked_among(tx, user_id, change.removed):
        words = {*terms.of_text("\n".join(gone))} - {*terms.of_text(" ".join(terms.STOP_WORDS))}
        mark(tx, user_id, (line for line in change.added if words & {*terms.of_text(line)}))


def drop_unused(tx: Transaction, user_id: int) -> None:
    """Drop the marks of erased lines, since a short line could be guessed from its hash."""
    kept = {line for text in versions.texts(tx, user_id) for line in lines.filled(text)}
    for digest in marks.of_user(tx, user_id) - set(map(_digest, kept)):
        marks.remove(tx, user_id, digest)


def _digest(line: str) -> str:
    return hashlib.sha256(lines.gist(line).encode()).hexdigest()[:32]
