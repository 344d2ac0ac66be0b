"""A compaction's answer, and the limits on what it may do to MEMORY.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from bot.agent.models.json_answer import read_json_object
from bot.agent.models.protocol import Response
from bot.conversation.restating import (
    FACT_REMOVAL,
    QUALIFIERS,
    asks_to_remove,
    restates,
    telling_words,
)
from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.delivery.questions import approve_or_deny
from bot.memory.documents import lines
from bot.memory.documents.marks import mark
from bot.memory.documents.store import MEMORY, DocumentStore
from bot.text.i18n import _, ngettext
from bot.text.markdown import code_block
from bot.text.storable import storable
from storage.stores import questions
from storage.stores.compactions import Compaction
from storage.stores.users import User
from storage.transaction import Transaction

MEMORY_BUDGET = 8000
"""Characters."""

EROSION_LINES, EROSION_SHARE = 3, 0.3
LINES = {"type": "array", "items": {"type": "string"}}
SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string"}, "add": LINES, "remove": LINES},
    "required": ["summary", "add", "remove"],
    "additionalProperties": False,
}


class BadAnswer(Exception):
    pass


@dataclass(frozen=True)
class Edits:
    summary: str
    add: list[str]
    remove: list[str]
    doubtful: Sequence[str] = ()
    """Lines that go only if the user says so."""

    def about(self, memory: str) -> "Edits":
        """Only a line that the model was shown can go."""
        shown = set(map(lines.gist, lines.filled(memory)))
        return replace(self, remove=[old for old in self.remove if lines.gist(old) in shown])

    def borne_out_by(self, typed: Sequence[str]) -> "Edits":
        """For when outside text may have steered the model: keep what the user has said."""
        add = [line for line in self.add if restates(line, typed)]
        remove = [old for old in self.remove if asks_to_remove(old, typed, FACT_REMOVAL)]
        said = telling_words("\n".join(typed)) - QUALIFIERS
        doubtful = [old for old in self.remove if old not in remove and telling_words(old) & said]
        return Edits(self.summary, add, remove, doubtful)


def read_edits(response: Response) -> Edits:
    answer = None if response.cut_off else read_json_object(response.message.text)
    summary = answer.get("summary") if answer else None
    if not answer or not isinstance(summary, str) or not (summary := storable(summary).strip()):
        raise BadAnswer
    return Edits(summary, _lines(answer.get("add")), _lines(answer.get("remove")))


def apply(
    tx: Transaction,
    documents: DocumentStore,
    user: User,
    compaction: Compaction,
    edits: Edits,
    *,
    tainted: bool,
) -> list[str]:
    """Edit MEMORY.md as it is now, so that a fact saved meanwhile survives.

    Gives the facts for which the budget had no room.
    """
    current = documents.read(tx, user, MEMORY)
    kept_anyway = set(map(lines.gist, edits.add))
    text = lines.without(
        current, [old for old in edits.remove if lines.gist(old) not in kept_anyway]
    )
    removed = lines.diff(current, text).removed
    doubtful = lines.diff(text, lines.without(text, edits.doubtful)).removed
    if len(removed) > max(EROSION_LINES, EROSION_SHARE * len(lines.filled(current))):
        text, doubtful = current, removed + doubtful
    if doubtful:
        _ask_before_removing(tx, compaction, doubtful)
    left_over = []
    for fact in edits.add:
        longer = lines.with_fact(text, fact)
        if len(longer) <= max(MEMORY_BUDGET, len(current)):
            text = longer
        else:
            left_over.append(fact)
    change = documents.change(tx, user, MEMORY, lambda _old: text, "compaction")
    if tainted:
        mark(tx, user.id, change.added)
    compaction.memory_lines_added = len(change.added)
    compaction.memory_lines_removed = len(change.removed)
    return left_over


def confirm_removal(
    tx: Transaction,
    documents: DocumentStore,
    user: User,
    compaction_id: int,
    removed: Sequence[str],
) -> int:
    change = documents.change(
        tx, user, MEMORY, lambda text: lines.without(text, removed), "compaction"
    )
    tx.get_one(Compaction, compaction_id).memory_lines_removed += len(change.removed)
    return len(change.removed)


def _ask_before_removing(tx: Transaction, compaction: Compaction, removed: list[str]) -> None:
    with speaking_to(tx, compaction.user_id):
        buttons = approve_or_deny(
            tx,
            compaction.user_id,
            questions.Kind.EROSION,
            {"compaction": compaction.id, "removed": removed},
            labels=(_("Remove"), _("Keep")),
            lasts=timedelta(days=7),
        )
        question = ngettext(
            "This line of `MEMORY.md` looks out of date. Shall I remove it?",
            "These {count} lines of `MEMORY.md` look out of date. Shall I remove them?",
            len(removed),
        )
    listing = code_block("\n".join(removed))
    post(tx, compaction.user_id, f"{question}\n{listing}", buttons=buttons)


def _lines(field: object) -> list[str]:
    entries = [field] if isinstance(field, str) else field or []
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise BadAnswer
    return [line for entry in entries for line in lines.filled(storable(entry))]
