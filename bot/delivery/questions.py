"""Buttons that approve or undo something. What each one means is stored, not sent to the chat."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from bot.text.i18n import _
from channels.messages import Button
from storage.stores.questions import Kind, Question
from storage.transaction import Transaction


def approve_or_deny(
    tx: Transaction,
    user_id: int,
    kind: Kind,
    subject: Mapping[str, Any],
    *,
    labels: tuple[str, str] | None = None,
    lasts: timedelta = timedelta(hours=1),
) -> list[Button]:
    """Store a question that only this user can answer, and give the buttons that answer it."""
    number = _store(tx, user_id, kind, subject, lasts)
    approve, deny = labels or (_("Approve"), _("Deny"))
    return [Button(approve, f"/approve {number}"), Button(deny, f"/deny {number}")]


def reserve(tx: Transaction, buttons: Sequence[Button], member: str) -> None:
    """Keep the questions behind these buttons for the member of a group who is being asked."""
    for button in buttons:
        if approval := re.fullmatch(r"/approve (\d+)", button.command):
            tx.get_one(Question, int(approval[1])).member = member


def undo(tx: Transaction, user_id: int, kind: Kind, subject: Mapping[str, Any]) -> list[Button]:
    return [Button(_("Undo"), f"/undo {_store(tx, user_id, kind, subject, timedelta(days=7))}")]


def _store(
    tx: Transaction, user_id: int, kind: Kind, subject: Mapping[str, Any], lasts: timedelta
) -> int:
    question = Question(user_id=user_id, kind=kind, subject={**subject}, expires_at=tx.now + lasts)
    return tx.insert(question).id
