"""Remembered items. An item's text is its chunks, laid end to end."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import groupby

from sqlalchemy import Index, UniqueConstraint, bindparam
from sqlmodel import Field, SQLModel, col, func, select

from storage.columns import NEVER_REUSE_IDS, json_list, owner_id, row_id
from storage.stores.memory.chunks import StoredChunk
from storage.stores.memory.sources import MemorySource
from storage.transaction import Transaction


class StoredItem(SQLModel, table=True):
    __tablename__ = "memory_items"
    __table_args__ = (
        UniqueConstraint("user_id", "key"),
        Index("ix_memory_items_stored", "user_id", "stored_at"),
        NEVER_REUSE_IDS,
    )

    id: int = row_id()
    user_id: int = owner_id()
    source_row: int = Field(foreign_key="memory_sources.id", ondelete="CASCADE", index=True)
    key: str
    """A hash of the source and the ref, which still finds the item once its ref is erased."""

    source_kind: str
    source_id: str
    ref: str
    title: str = ""
    author: str = ""
    recipients: list[str] = json_list()
    thread: str | None = None
    timestamp: datetime
    stored_at: datetime
    """When its present text arrived."""


def get(tx: Transaction, user_id: int, item_id: int) -> StoredItem | None:
    return tx.exec(
        select(StoredItem).where(StoredItem.user_id == user_id, StoredItem.id == item_id)
    ).first()


def with_source_names(tx: Transaction, ids: Collection[int]) -> dict[int, tuple[StoredItem, str]]:
    named = select(StoredItem, MemorySource.display_name).join(MemorySource)
    found = tx.exec(named.where(col(StoredItem.id).in_(ids)))
    return {item.id: (item, source_name) for item, source_name in found}


def of_source(tx: Transaction, user_id: int, source_id: str) -> list[tuple[StoredItem, str]]:
    """Of every kind, each with the source's name."""
    named = select(StoredItem, MemorySource.display_name).join(MemorySource)
    return list(
        tx.exec(named.where(MemorySource.user_id == user_id, MemorySource.source_id == source_id))
    )


def with_title(tx: Transaction, user_id: int, source_id: str, title: str) -> Sequence[StoredItem]:
    """The latest few of a feed."""
    feed = MemorySource.source_kind == "feed", MemorySource.source_id == source_id
    its = select(StoredItem).join(MemorySource).where(MemorySource.user_id == user_id, *feed)
    namesakes = its.where(StoredItem.title == title).order_by(col(StoredItem.id).desc())
    return tx.exec(namesakes.limit(20)).all()


_WITH_KEY = select(StoredItem.id).where(
    StoredItem.user_id == bindparam("user"), StoredItem.key == bindparam("key")
)


def with_key(tx: Transaction, user_id: int, key: str) -> StoredItem | None:
    """Most items are new, and finding that out takes half the time without the ORM."""
    found = tx.run(_WITH_KEY, user=user_id, key=key).scalar()
    return None if found is None else tx.by_key(StoredItem, found)


_PIECES = (
    select(StoredChunk.content)
    .where(StoredChunk.item_id == bindparam("item"))
    .order_by(col(StoredChunk.row))
)


def text_of(tx: Transaction, item: StoredItem) -> str:
    return "".join(tx.run(_PIECES, item=item.id).scalars())


def with_texts(tx: Transaction, user_id: int) -> Iterator[tuple[StoredItem, str]]:
    """All of a user's memory, streamed. Finish reading before changing any of it."""
    pieces = (
        select(StoredItem, StoredChunk.content)
        .join(StoredChunk)
        .where(StoredItem.user_id == user_id)
        .order_by(col(StoredItem.id), col(StoredChunk.row))
    )
    rows = tx.exec(pieces.execution_options(yield_per=1000))
    for _, group in groupby(rows, key=lambda row: row[0].id):
        same_item, contents = zip(*group, strict=True)
        yield same_item[0], "".join(contents)


def stored_since(
    tx: Transaction, user_id: int, since: datetime, without: Collection[str]
) -> Sequence[tuple[StoredItem, str]]:
    """Of any kind but these, each with its source's name."""
    named = select(StoredItem, MemorySource.display_name).join(MemorySource)
    recent = StoredItem.user_id == user_id, StoredItem.stored_at >= since
    found = named.where(*recent, col(StoredItem.source_kind).not_in(without))
    return tx.exec(found.order_by(col(StoredItem.id))).all()


def latest(
    tx: Transaction, user_id: int, since: datetime, without: Collection[str]
) -> Sequence[StoredItem]:
    """Of any kind but these, the newest first."""
    recent = StoredItem.user_id == user_id, StoredItem.stored_at >= since
    found = select(StoredItem).where(*recent, col(StoredItem.source_kind).not_in(without))
    return tx.exec(found.order_by(col(StoredItem.timestamp).desc()).limit(2000)).all()


def last_id(tx: Transaction) -> int:
    return tx.exec(select(func.max(StoredItem.id))).one() or 0


def remove(tx: Transaction, item: StoredItem) -> None:
    tx.delete(item)
    tx.flush()
