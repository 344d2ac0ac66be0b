"""Telling a user what changed in one of their documents."""

from bot.delivery.post import post
from bot.delivery.questions import undo
from bot.memory.documents.lines import LineChange, unbulleted
from bot.text.markdown import excerpt
from channels.messages import Chat
from storage.stores.questions import Kind
from storage.transaction import Transaction

LINES_SHOWN = 10


def describe(change: LineChange) -> str:
    entries = [f"Added: {excerpt(unbulleted(line))}" for line in change.added]
    entries += [f"Removed: {excerpt(unbulleted(line))}" for line in change.removed]
    if len(entries) > LINES_SHOWN:
        entries[LINES_SHOWN:] = [f"…and {len(entries) - LINES_SHOWN} more."]
    return "\n".join(entries)


def post_receipt(
    tx: Transaction, user_id: int, chat: Chat | None, name: str, change: LineChange, why: str = ""
) -> None:
    subject = {"document": name, "added": change.added, "removed": change.removed}
    buttons = undo(tx, user_id, Kind.UNDO_LINES, subject)
    post(tx, user_id, f"`{name}`{why}\n{describe(change)}", chat, buttons)
