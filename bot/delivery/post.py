"""Queueing a message, inside the transaction that gave rise to it."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from bot.text.storable import storable
from channels.messages import Button, Chat
from storage.stores import outbox
from storage.stores.outbox import OutboxRow
from storage.stores.questions import Kind, Question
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
    outbox.add(tx, row)


def approve_or_deny(
    tx: Transaction,
    user_id: int,
    kind: Kind,
    subject: Mapping[str, Any],
    *,
    labels: tuple[str, str] = ("Approve", "Deny"),
    lasts: timedelta = timedelta(hours=1),
) -> list[Button]:
    """Store a question that only this user can answer, and give the buttons that answer it."""
    number = _store(tx, user_id, kind, subject, lasts)
    return [Button(labels[0], f"/approve {number}"), Button(labels[1], f"/deny {number}")]


def undo(tx: Transaction, user_id: int, kind: Kind, subject: Mapping[str, Any]) -> list[Button]:
    return [Button("Undo", f"/undo {_store(tx, user_id, kind, subject, timedelta(days=7))}")]


def _store(
    tx: Transaction, user_id: int, kind: Kind, subject: Mapping[str, Any], lasts: timedelta
) -> int:
    question = Question(user_id=user_id, kind=kind, subject={**subject}, expires_at=tx.now + lasts)
    return tx.insert(question).id
