"""Queueing a message, inside the transaction that gave rise to it."""

from collections.abc import Sequence
from pathlib import Path

from bot.delivery.questions import reserve
from bot.text.storable import storable
from channels.messages import Button, Chat
from storage.stores import outbox
from storage.stores.outbox import OutboxRow
from storage.transaction import Transaction


def post(
    tx: Transaction,
    user_id: int | None,
    text: str,
    chat: Chat | None = None,
    buttons: Sequence[Button] = (),
    file: Path | None = None,
) -> None:
    """Without a chat, the Markdown goes wherever the user can be reached when it is sent."""
    row = OutboxRow(
        user_id=user_id,
        text=storable(text),
        buttons=[[button.label, button.command] for button in buttons],
        file=str(file) if file else None,
        created_at=tx.now,
        ready_at=tx.now,
    )
    if chat:
        row.channel, row.chat_id, row.thread = chat.channel, chat.id, chat.thread
        if chat.member:
            reserve(tx, buttons, chat.member)
    outbox.add(tx, row)
