"""Every version of each user's documents."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Index, bindparam
from sqlmodel import SQLModel, col, func, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction


class Version(SQLModel, table=True):
    __tablename__ = "document_versions"
    __table_args__ = (Index("ix_versions_document", "user_id", "name", "id"), NEVER_REUSE_IDS)

    id: int = row_id()
    user_id: int = owner_id()
    name: str
    text: str
    cause: str
    """What made this version, such as "edit" or "compaction"."""

    undoes_to: int | None = None
    """The version that undoing this one brings back."""

    created_at: datetime


_LATEST = (
    select(Version)
    .where(Version.user_id == bindparam("user"), Version.name == bindparam("name"))
    .order_by(col(Version.id).desc())
    .limit(1)
)


def latest(tx: Transaction, user_id: int, name: str) -> Version | None:
    return tx.exec(_LATEST, params={"user": user_id, "name": name}).first()


def of_user(tx: Transaction, user_id: int) -> Sequence[Version]:
    mine = select(Version).where(Version.user_id == user_id)
    return tx.exec(mine.order_by(col(Version.id))).all()


def texts(tx: Transaction, user_id: int) -> Iterator[str]:
    """Streamed, since each may be a megabyte."""
    mine = select(Version.text).where(Version.user_id == user_id).order_by(col(Version.id))
    return iter(tx.exec(mine.execution_options(yield_per=10)))


def get(tx: Transaction, user_id: int, name: str, version_id: int) -> Version | None:
    return tx.exec(select(Version).where(*_of(user_id, name), Version.id == version_id)).first()


def before(tx: Transaction, version: Version) -> Version | None:
    earlier = select(Version).where(*_of(version.user_id, version.name), Version.id < version.id)
    return tx.exec(earlier.order_by(col(Version.id).desc()).limit(1)).first()


def count(tx: Transaction, user_id: int, name: str, cause: str | None = None) -> int:
    return tx.exec(select(func.count()).where(*_of(user_id, name, cause))).one()


def recent(
    tx: Transaction, user_id: int, name: str, limit: int, offset: int = 0, cause: str | None = None
) -> Sequence[Version]:
    """The newest first."""
    mine = select(Version).where(*_of(user_id, name, cause))
    return tx.exec(mine.order_by(col(Version.id).desc()).limit(limit).offset(offset)).all()


def _of(user_id: int, name: str, cause: str | None = None) -> list[ColumnElement[bool]]:
    its = [col(Version.user_id) == user_id, col(Version.name) == name]
    return [*its, col(Version.cause) == cause] if cause else its
