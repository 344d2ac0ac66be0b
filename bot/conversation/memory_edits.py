"""A compaction's answer, and the limits on what it may do to MEMORY.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from bot.conversation.rebuild import holds_outside_text
from bot.delivery.post import approve_or_deny, post
from bot.documents import lines
from bot.documents.shelf import MEMORY, Shelf
from bot.models.json_answer import read_json_object
from bot.models.protocol import Response
from bot.text.markdown import code_block
from bot.text.storable import storable
from storage import compactions, questions
from storage.compactions import Compaction
from storage.database import Transaction
from storage.history import HistoryRow, Kind
from storage.users import User

MEMORY_BUDGET = 8000
"""Characters."""

EROSION_LINES, EROSION_SHARE = 3, 0.3
GROUNDED_SHARE = 0.6
LINES = {"type": "array", "items": {"type": "string"}}
SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string"}, "add": LINES, "remove": LINES},
    "required": ["summary", "add", "remove"],
    "additionalProperties": False,
}
# One character of a script that has no spaces, or a word with any dots and at-signs inside it.
WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+(?:[.@][^\W\u3040-\u9fff]+)*")


class BadAnswer(Exception):
    pass


@dataclass(frozen=True)
class Edits:
    summary: str
    add: list[str]
    remove: list[str]

    def grounded_in(self, rows: Sequence[HistoryRow], memory: str) -> "Edits":
        """Only a line that the model was shown can go.

        Where outside text may have steered the replies, keep only what the user bore out.
        """
        shown = set(map(lines.gist, lines.filled(memory)))
        remove = [old for old in self.remove if lines.gist(old) in shown]
        if not any(row.tainted or holds_outside_text(row) for row in rows):
            return replace(self, remove=remove)
        said = _stems(" ".join(row.text for row in rows if row.kind == Kind.USER))
        known = said | _stems(memory) | {"user"}
        add = [line for line in self.add if _borne_out(_stems(line), known)]
        touched = said.union(*map(_stems, add)) - {"user"}
        return replace(self, add=add, remove=[old for old in remove if _stems(old) & touched])


def read_edits(response: Response) -> Edits:
    answer = None if response.cut_off else read_json_object(response.message.text)
    summary = answer.get("summary") if answer else None
    if not answer or not isinstance(summary, str) or not (summary := storable(summary).strip()):
        raise BadAnswer
    return Edits(summary, _lines(answer.get("add")), _lines(answer.get("remove")))


def apply(
    tx: Transaction, shelf: Shelf, user: User, compaction: Compaction, edits: Edits
) -> list[str]:
    """Edit MEMORY.md as it is now, so that a fact saved meanwhile survives.

    Gives the facts for which the budget had no room.
    """
    current = shelf.read(tx, user, MEMORY)
    kept_anyway = set(map(lines.gist, edits.add))
    text = lines.without(
        current, [old for old in edits.remove if lines.gist(old) not in kept_anyway]
    )
    removed = lines.diff(current, text).removed
    if len(removed) > max(EROSION_LINES, EROSION_SHARE * len(lines.filled(current))):
        _ask_before_removing(tx, compaction, removed)
        text = current
    left_over = []
    for fact in edits.add:
        longer = lines.with_fact(text, fact)
        if len(longer) <= max(MEMORY_BUDGET, len(current)):
            text = longer
        else:
            left_over.append(fact)
    change = shelf.change(tx, user, MEMORY, lambda _: text, "compaction")
    compaction.memory_lines_added = len(change.added)
    compaction.memory_lines_removed = len(change.removed)
    return left_over


def confirm_removal(
    tx: Transaction, shelf: Shelf, user: User, compaction_id: int, removed: Sequence[str]
) -> int:
    change = shelf.change(tx, user, MEMORY, lambda text: lines.without(text, removed), "compaction")
    compactions.get(tx, compaction_id).memory_lines_removed += len(change.removed)
    return len(change.removed)


def _ask_before_removing(tx: Transaction, compaction: Compaction, removed: list[str]) -> None:
    buttons = approve_or_deny(
        tx,
        compaction.user_id,
        questions.Kind.EROSION,
        {"compaction": compaction.id, "removed": removed},
        labels=("Remove", "Keep"),
        lasts=timedelta(days=7),
    )
    question = f"These {len(removed)} lines of `MEMORY.md` look out of date. Shall I remove them?"
    listing = code_block("\n".join(removed))
    post(tx, compaction.user_id, f"{question}\n{listing}", buttons=buttons)


def _lines(field: object) -> list[str]:
    entries = [field] if isinstance(field, str) else field or []
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise BadAnswer
    return [line for entry in entries for line in lines.filled(storable(entry))]


def _stems(text: str) -> set[str]:
    """The telling words, shortened so that "moving" and "moved" count as one."""
    words = WORD.findall(text.casefold())
    telling = (word for word in words if len(word) > 3 or not (word.isascii() and word.isalpha()))
    return {word[:4].rstrip("ei") if word.isalpha() else word for word in telling}


def _borne_out(stems: set[str], known: set[str]) -> bool:
    """Most words, and every number and address, must be the user's."""
    new = stems - known
    mostly_known = len(new) <= len(stems) * (1 - GROUNDED_SHARE)
    return bool(stems) and mostly_known and all(map(str.isalpha, new))
