"""What a button will do when it is pressed, and who may press it."""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, String
from sqlmodel import Field, SQLModel, col, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction


class Kind(StrEnum):
    TOOL = "tool"
    PAIRING = "pairing"
    LINK = "link"
    GROUP = "group"
    FORGET = "forget"
    EROSION = "erosion"
    UNDO_LINES = "undo_lines"
    UNDO_REMINDER = "undo_reminder"


class Question(SQLModel, table=True):
    __tablename__ = "questions"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    kind: Kind = Field(sa_type=String)
    subject: dict[str, Any] = Field(sa_type=JSON)
    member: str | None = None
    """In a group, the id of the only one who may answer. None is anyone there who is let in."""

    expires_at: datetime


def still_open(tx: Transaction, user_id: int, kinds: Collection[Kind]) -> Sequence[Question]:
    mine = Question.user_id == user_id, col(Question.kind).in_(kinds), Question.expires_at > tx.now
    return tx.exec(select(Question).where(*mine).order_by(col(Question.id))).all()
