"""Codes that join an account to a user, wrong guesses at them, and strangers waiting to get in."""

from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Field, SQLModel, col, delete, select

from storage.columns import owner_id
from storage.stores.questions import Question
from storage.stores.signins import SignIn
from storage.transaction import Transaction


class LinkCode(SQLModel, table=True):
    __tablename__ = "link_codes"

    digest: str = Field(primary_key=True)
    user_id: int = owner_id()
    expires_at: datetime


class Guesses(SQLModel, table=True):
    __tablename__ = "code_guesses"

    account: str = Field(primary_key=True)
    wrong: int = 0
    expires_at: datetime


class Stranger(SQLModel, table=True):
    __tablename__ = "strangers"

    channel: str = Field(primary_key=True)
    sender_id: str = Field(primary_key=True)
    name: str
    code: str | None = None
    """Names the request to the owner, and grants nothing by itself. None once refused."""

    expires_at: datetime


def link_code(tx: Transaction, digest: str) -> LinkCode | None:
    found = tx.get(LinkCode, digest)
    return found if found and found.expires_at > tx.now else None


def guesses(tx: Transaction, account: str) -> Guesses | None:
    found = tx.get(Guesses, account)
    return found if found and found.expires_at > tx.now else None


def stranger(tx: Transaction, channel: str, sender_id: str) -> Stranger | None:
    found = tx.get(Stranger, (channel, sender_id))
    return found if found and found.expires_at > tx.now else None


def waiting_strangers(tx: Transaction) -> Sequence[Stranger]:
    waiting = Stranger.expires_at > tx.now, col(Stranger.code).is_not(None)
    return tx.exec(select(Stranger).where(*waiting).order_by(col(Stranger.expires_at))).all()


def refused_strangers(tx: Transaction) -> Sequence[Stranger]:
    refused = Stranger.expires_at > tx.now, col(Stranger.code).is_(None)
    return tx.exec(select(Stranger).where(*refused).order_by(col(Stranger.expires_at))).all()


def revoke_link_codes(tx: Transaction, user_id: int) -> None:
    tx.exec(delete(LinkCode).where(col(LinkCode.user_id) == user_id))


def prune_expired(tx: Transaction) -> None:
    """Of every table whose rows expire, so also questions and sign-ins."""
    for table in (Question, LinkCode, Guesses, Stranger, SignIn):
        tx.exec(delete(table).where(col(table.expires_at) < tx.now))
