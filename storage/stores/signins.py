"""One-time links to the dashboard, and the sessions that they open. Only hashes are kept."""

import secrets
from datetime import datetime, timedelta

from sqlmodel import Field, SQLModel, col, delete

from storage.columns import json_list, owner_id
from storage.stores.tokens import digest_of
from storage.transaction import Transaction

LINK_LASTS = timedelta(minutes=15)
SESSION_LASTS = timedelta(days=14)
FORMS_KEPT = 30


class SignIn(SQLModel, table=True):
    __tablename__ = "sign_ins"

    digest: str = Field(primary_key=True)
    user_id: int = owner_id(index=True)
    is_session: bool
    """Otherwise a link, which is good for nothing but opening one."""

    expires_at: datetime
    notice: str | None = None
    """What the last form did, for the next page to say. Only the session's cookie decrypts it."""

    forms: list[list[str]] = json_list()
    """The latest forms, each as a digest and its notice, which is empty until it has one."""


def issue_link(tx: Transaction, user_id: int) -> str:
    """It replaces the user's earlier link."""
    tx.exec(delete(SignIn).where(col(SignIn.user_id) == user_id, ~col(SignIn.is_session)))
    secret = secrets.token_hex(24)  # No chat's markup gives a meaning to any of these characters.
    _issue(tx, user_id, secret, LINK_LASTS, is_session=False)
    return secret


def link(tx: Transaction, secret: str) -> SignIn | None:
    return _find(tx, secret, is_session=False)


def redeem(tx: Transaction, link_secret: str, secret: str) -> None:
    """Use a link up, and open the session with this secret."""
    found = link(tx, link_secret)
    # Of two who find it at once, only one deletes it.
    if found and end(tx, link_secret):
        _issue(tx, found.user_id, secret, SESSION_LASTS, is_session=True)


def session(tx: Transaction, secret: str) -> SignIn | None:
    return _find(tx, secret, is_session=True)


def swap_notice(tx: Transaction, secret: str, notice: str | None) -> str | None:
    if (found := session(tx, secret)) is None:
        return None
    earlier, found.notice = found.notice, notice
    return earlier


def notice_of_form(tx: Transaction, secret: str, digest: str) -> str | None:
    """None for a form that has not been sent."""
    found = session(tx, secret)
    return next((notice for one, notice in found.forms if one == digest), None) if found else None


def note_form(tx: Transaction, secret: str, digest: str, notice: str | None) -> None:
    """None forgets the form, so that it can be sent again."""
    if found := session(tx, secret):
        others = [form for form in found.forms if form[0] != digest]
        found.forms = others if notice is None else [*others, [digest, notice]][-FORMS_KEPT:]


def end(tx: Transaction, secret: str) -> bool:
    return tx.exec(delete(SignIn).where(col(SignIn.digest) == digest_of(secret))).rowcount > 0


def end_all(tx: Transaction, user_id: int, spared: str = "") -> None:
    others = col(SignIn.user_id) == user_id, col(SignIn.digest) != digest_of(spared)
    tx.exec(delete(SignIn).where(*others))


def _issue(
    tx: Transaction, user_id: int, secret: str, lasts: timedelta, *, is_session: bool
) -> None:
    digest, expires_at = digest_of(secret), tx.now + lasts
    tx.insert(SignIn(digest=digest, user_id=user_id, is_session=is_session, expires_at=expires_at))


def _find(tx: Transaction, secret: str, *, is_session: bool) -> SignIn | None:
    found = tx.get(SignIn, digest_of(secret))
    return found if found and found.is_session == is_session and found.expires_at > tx.now else None
