"""Telling a user what changed in one of their documents."""

from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.delivery.questions import undo
from bot.memory.documents.lines import LineChange, unbulleted
from bot.text.i18n import _, ngettext
from bot.text.markdown import excerpt
from channels.messages import Chat
from storage.stores.questions import Kind
from storage.transaction import Transaction

LINES_SHOWN = 10


def describe(change: LineChange) -> str:
    entries = [_("Added: {text}", text=excerpt(unbulleted(line))) for line in change.added]
    entries += [_("Removed: {text}", text=excerpt(unbulleted(line))) for line in change.removed]
    if len(entries) > LINES_SHOWN:
        left = len(entries) - LINES_SHOWN
        entries[LINES_SHOWN:] = [ngettext("…and {count} more.", "…and {count} more.", left)]
    return "\n".join(entries)


def post_receipt(
    tx: Transaction, user_id: int, chat: Chat | None, name: str, change: LineChange, why: str = ""
) -> None:
    subject = {"document": name, "added": change.added, "removed": change.removed}
    with speaking_to(tx, user_id, chat):
        buttons = undo(tx, user_id, Kind.UNDO_LINES, subject)
        heading = _("`{name}`: {why}", name=name, why=_(why)) if why else f"`{name}`"
        post(tx, user_id, f"{heading}\n{describe(change)}", chat, buttons)
