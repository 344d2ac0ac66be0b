"""What each user has connected, how far it has been read, and how it is doing."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import UniqueConstraint, bindparam
from sqlmodel import Field, SQLModel, col, select, update

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction

SIGNED_OUT = "Its sign-in has ended"
"""How the problem starts of a source whose user must sign in again."""


class Source(SQLModel, table=True):
    __tablename__ = "sources"
    __table_args__ = (UniqueConstraint("user_id", "name"), NEVER_REUSE_IDS)

    id: int = row_id()
    user_id: int = owner_id()
    kind: str
    """How it is read, such as `imap` or `caldav`."""

    name: str
    source_kind: str
    """The kind of item that it yields, such as `email` or `calendar`."""

    sealed_settings: str
    """Encrypted as a whole, since an address can be as secret as a password."""

    created_at: datetime
    due_at: datetime = Field(index=True)
    checked_at: datetime | None = None
    problem: str | None = None
    """One line with the cause and the fix. It names no host, path or secret."""

    failing_since: datetime | None = None
    failures: int = 0
    """Polls in a row that failed altogether. A source that works in part has only a problem."""

    generation: int = 1
    """Higher if another source had its name, and has left items in memory."""

    may_write: bool = False

    @property
    def is_signed_out(self) -> bool:
        return (self.problem or "").startswith(SIGNED_OUT)

    @property
    def source_id(self) -> str:
        """What its items are filed under in memory."""
        return filed_under(self.kind, self.name, self.generation)


def filed_under(kind: str, name: str, generation: int) -> str:
    return f"{kind}:{name}" if generation == 1 else f"{kind}:{name}#{generation}"


class CursorEntry(SQLModel, table=True):
    """A cursor is kept by key, so that one changed note does not rewrite a whole folder's."""

    __tablename__ = "source_cursors"

    source_id: int = Field(foreign_key="sources.id", ondelete="CASCADE", primary_key=True)
    key: str = Field(primary_key=True)
    value: str


class Drop(SQLModel, table=True):
    """A file in a user's inbox folder that has been dealt with."""

    __tablename__ = "drops"

    user_id: int = owner_id(primary_key=True)
    name: str = Field(primary_key=True)
    stamp: str


def get(tx: Transaction, source_id: int) -> Source | None:
    return tx.get(Source, source_id)


def named(tx: Transaction, user_id: int, name: str) -> Source | None:
    return tx.exec(select(Source).where(Source.user_id == user_id, Source.name == name)).first()


_OF_USER = select(Source).where(Source.user_id == bindparam("user")).order_by(col(Source.id))


def of_user(tx: Transaction, user_id: int) -> Sequence[Source]:
    return tx.exec(_OF_USER, params={"user": user_id}).all()


def failing(tx: Transaction) -> Sequence[Source]:
    broken = select(Source).where(col(Source.problem).is_not(None))
    return tx.exec(broken.order_by(col(Source.id))).all()


def due(tx: Transaction) -> dict[int, int]:
    """The user's id by the source's, the longest due first."""
    ids = select(Source.id, Source.user_id).where(Source.due_at <= tx.now)
    return dict(tx.exec(ids.order_by(col(Source.due_at))).all())


def bring_forward(tx: Transaction, to: datetime, source_id: int | None = None) -> None:
    """Make one source, or all of them, due no later than this."""
    later = update(Source).where(col(Source.due_at) > to).values(due_at=to)
    tx.exec(later if source_id is None else later.where(col(Source.id) == source_id))


def allow_writing(tx: Transaction, source_id: int, may_write: bool) -> None:
    if source := get(tx, source_id):
        source.may_write = may_write


def remove(tx: Transaction, source_id: int) -> None:
    if source := get(tx, source_id):
        tx.delete(source)


def cursor(tx: Transaction, source_id: int) -> dict[str, str]:
    entries = select(CursorEntry.key, CursorEntry.value).where(CursorEntry.source_id == source_id)
    return dict(tx.exec(entries).all())


def move_cursor(tx: Transaction, source_id: int, changes: Mapping[str, str | None]) -> None:
    """None removes its key."""
    with tx.no_autoflush:
        for key, value in changes.items():
            if value is not None:
                tx.merge(CursorEntry(source_id=source_id, key=key, value=value))
            elif entry := tx.get(CursorEntry, (source_id, key)):
                tx.delete(entry)


def drops(tx: Transaction, user_id: int) -> dict[str, str]:
    return dict(tx.exec(select(Drop.name, Drop.stamp).where(Drop.user_id == user_id)).all())


def note_drop(tx: Transaction, user_id: int, name: str, stamp: str) -> bool:
    """False if another process got there first."""
    known = tx.get(Drop, (user_id, name))
    if known and known.stamp == stamp:
        return False
    tx.merge(Drop(user_id=user_id, name=name, stamp=stamp))
    return True
