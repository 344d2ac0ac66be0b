"""The pieces of an item that are searched and shown. They are replaced, never updated."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import BigInteger, Index, UniqueConstraint, bindparam
from sqlmodel import Field, SQLModel, col, delete, func, insert, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.transaction import Transaction


class StoredChunk(SQLModel, table=True):
    __tablename__ = "memory_chunks"
    __table_args__ = (
        UniqueConstraint("id", "user_id"),
        Index("ix_memory_chunks_newest", "user_id", "timestamp_ms", "row", "source_row"),
        Index("ix_memory_chunks_source", "source_row", "timestamp_ms"),
        NEVER_REUSE_IDS,
    )

    row: int = row_id()
    """Internal, and rising through an item."""

    id: str
    """Public, and made from the content."""

    user_id: int = owner_id()
    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", index=True)
    source_row: int
    timestamp_ms: int = Field(sa_type=BigInteger)
    terms: str
    """What the keyword index holds of it, separated by spaces."""

    content: str


class NewChunk(NamedTuple):
    id: str
    user_id: int
    item_id: int
    source_row: int
    timestamp_ms: int
    terms: str
    content: str


_ADD = insert(StoredChunk).returning(col(StoredChunk.row))


def add(tx: Transaction, chunk: NewChunk) -> int:
    # Building a model object costs several times as much as the insert.
    return tx.connection().execute(_ADD, chunk._asdict()).scalar_one()


def remove_of(tx: Transaction, item_id: int) -> None:
    tx.exec(delete(StoredChunk).where(col(StoredChunk.item_id) == item_id))


def count(tx: Transaction, user_id: int) -> int:
    return tx.exec(select(func.count()).where(StoredChunk.user_id == user_id)).one()


_TERMS = select(StoredChunk.row, StoredChunk.terms).where(
    col(StoredChunk.row).in_(bindparam("rows", expanding=True))
)


def terms_of(tx: Transaction, rows: Collection[int]) -> dict[int, str]:
    return dict(tx.run(_TERMS, rows=list(rows)).all())
