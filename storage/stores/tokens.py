"""Each user's API tokens. Only hashes are kept, so a token is shown once."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Field, SQLModel, col, delete, select

import storage.stores.users  # noqa: F401  The foreign key needs their table.
from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction

PREFIX = "tidings_"
"""Lets people and secret scanners tell what a leaked token is."""


class Token(SQLModel, table=True):
    __tablename__ = "api_tokens"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    user_id: int = owner_id(index=True)
    digest: str = Field(unique=True)
    label: str
    created_at: datetime


def issue(tx: Transaction, user_id: int, label: str) -> str:
    token = PREFIX + secrets.token_urlsafe(32)
    tx.insert(Token(user_id=user_id, digest=digest_of(token), label=label, created_at=tx.now))
    return token


def user_of(tx: Transaction, token: str) -> int | None:
    return tx.exec(select(Token.user_id).where(Token.digest == digest_of(token))).first()


def of_user(tx: Transaction, user_id: int) -> Sequence[Token]:
    return tx.exec(select(Token).where(Token.user_id == user_id).order_by(col(Token.id))).all()


def revoke(tx: Transaction, user_id: int, token_id: int) -> bool:
    theirs = col(Token.user_id) == user_id, col(Token.id) == token_id
    return tx.exec(delete(Token).where(*theirs)).rowcount > 0


def digest_of(secret: str) -> str:
    """What is stored of a token, link or code. Being random, none needs a salt or a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
