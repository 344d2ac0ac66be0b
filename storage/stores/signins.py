"""One-time links to the dashboard, and the sessions that they open. Only hashes are kept."""

import secrets
from datetime import datetime, timedelta

from sqlmodel import Field, SQLModel, col, delete

from storage.columns import owner_id
from storage.stores.tokens import digest_of
from storage.transaction import Transaction

LINK_LASTS = timedelta(minutes=15)
SESSION_LASTS = timedelta(days=14)


class SignIn(SQLModel, table=True):
    __tablename__ = "sign_ins"

    digest: str = Field(primary_key=True)
    user_id: int = owner_id(index=True)
    is_session: bool
    """Otherwise a link, which is good for nothing but opening one."""

    expires_at: datetime
    notice: str | None = None
    """What the last form did, for the next page to say."""


def issue_link(tx: Transaction, user_id: int) -> str:
    """It replaces the user's earlier link."""
    tx.exec(delete(SignIn).where(col(SignIn.user_id) == user_id, ~col(SignIn.is_session)))
    return _issue(tx, user_id, LINK_LASTS, is_session=False)


def link(tx: Transaction, secret: str) -> SignIn | None:
    return _find(tx, secret, is_session=False)


def redeem(tx: Transaction, secret: str) -> str | None:
    """Use a link up, and give the secret of a new session."""
    found = link(tx, secret)
    # Of two who find it at once, only one deletes it.
    if found is None or not end(tx, secret):
        return None
    return _issue(tx, found.user_id, SESSION_LASTS, is_session=True)


def session(tx: Transaction, secret: str) -> SignIn | None:
    return _find(tx, secret, is_session=True)


def set_notice(tx: Transaction, secret: str, notice: str | None) -> None:
    if found := session(tx, secret):
        found.notice = notice


def end(tx: Transaction, secret: str) -> bool:
    return tx.exec(delete(SignIn).where(col(SignIn.digest) == digest_of(secret))).rowcount > 0


def end_all(tx: Transaction, user_id: int) -> None:
    tx.exec(delete(SignIn).where(col(SignIn.user_id) == user_id))


def _issue(tx: Transaction, user_id: int, lasts: timedelta, *, is_session: bool) -> str:
    secret = secrets.token_hex(24)  # No chat's markup gives a meaning to any of these characters.
    digest, expires_at = digest_of(secret), tx.now + lasts
    tx.insert(SignIn(digest=digest, user_id=user_id, is_session=is_session, expires_at=expires_at))
    return secret


def _find(tx: Transaction, secret: str, *, is_session: bool) -> SignIn | None:
    found = tx.get(SignIn, digest_of(secret))
    return found if found and found.is_session == is_session and found.expires_at > tx.now else None
