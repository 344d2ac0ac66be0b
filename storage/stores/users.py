"""People and groups, and the chat accounts that they write from."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from zoneinfo import ZoneInfo

from sqlmodel import Field, SQLModel, col, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction

OWNER = "owner"
TERMINAL = "terminal"


class User(SQLModel, table=True):
    __tablename__ = "users"
    __table_args__ = NEVER_REUSE_IDS

    id: int = row_id()
    name: str = Field(unique=True)
    """Also names their folder."""

    timezone: str | None = None
    language: str | None = None
    """Such as "de", also if there is no catalogue for it. None until they first write."""

    is_group: bool = False
    """A chat of several people. Its account is that chat."""

    created_at: datetime

    @property
    def is_owner(self) -> bool:
        return self.name == OWNER

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone or "UTC")


class Account(SQLModel, table=True):
    __tablename__ = "accounts"

    channel: str = Field(primary_key=True)
    sender_id: str = Field(primary_key=True)
    """Also the id of the private chat with them, on every channel. For a group, its chat's id."""

    former_id: str | None = None
    """A group's id before it became a supergroup."""

    brought_by: str | None = None
    """For a group, the id of the sender whose message let it in."""

    user_id: int = owner_id(index=True)
    approved: bool = False
    """Let in by a code or by the owner. Other accounts get in only while a setting allows them."""

    known_since: datetime | None = None
    """What they wrote before this is never caught up with."""

    last_used_at: datetime | None = None
    unreachable: bool = False

    def __str__(self) -> str:
        return f"{self.channel}:{self.sender_id}"


def create(tx: Transaction, display_name: str, *, is_group: bool = False) -> User:
    """Add a user under a free name that is safe as a folder's."""
    if is_group:  # Tools are granted by name, and anyone can give a group a person's.
        display_name = f"group {display_name}"
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", display_name).lower())
    stem = "-".join(words)[:32].strip("-") or "user"
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    name = next(name for name in names if name != OWNER and named(tx, name) is None)
    return tx.insert(User(name=name, is_group=is_group, created_at=tx.now))


def create_owner(tx: Transaction) -> User:
    return tx.insert(User(name=OWNER, created_at=tx.now))


def get(tx: Transaction, user_id: int) -> User:
    return tx.by_key(User, user_id) or tx.get_one(User, user_id)  # Which raises.


def named(tx: Transaction, name: str) -> User | None:
    return tx.exec(select(User).where(User.name == name)).first()


def owner(tx: Transaction) -> User:
    return tx.exec(select(User).where(User.name == OWNER)).one()


def everyone(tx: Transaction) -> Sequence[User]:
    return tx.exec(select(User).order_by(col(User.id))).all()


def account(tx: Transaction, channel: str, sender_id: str) -> Account | None:
    return tx.by_key(Account, channel, sender_id)


def group_account(tx: Transaction, channel: str, chat_id: str) -> Account | None:
    """Also by its former id, under which a message may still be on its way."""
    moved = select(Account).where(Account.channel == channel, Account.former_id == chat_id)
    return account(tx, channel, chat_id) or tx.exec(moved).first()


def accounts_on(tx: Transaction, channel: str) -> Sequence[Account]:
    return tx.exec(select(Account).where(Account.channel == channel)).all()


def accounts_of(tx: Transaction, user_id: int) -> Sequence[Account]:
    """The one used last comes first."""
    newest = col(Account.last_used_at).desc().nulls_last()
    return tx.exec(select(Account).where(Account.user_id == user_id).order_by(newest)).all()


def remote_accounts_of(tx: Transaction, user_id: int) -> list[Account]:
    return [one for one in accounts_of(tx, user_id) if one.channel != TERMINAL]


def attach(tx: Transaction, user: User, channel: str, sender_id: str) -> Account:
    """Make the account this user's, whoever had it before."""
    known = account(tx, channel, sender_id)
    if known is None:
        known = tx.insert(Account(channel=channel, sender_id=sender_id, user_id=user.id))
    known.user_id, known.known_since = user.id, tx.now
    return known
