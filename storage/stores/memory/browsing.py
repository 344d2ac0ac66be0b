"""Reading the tree as its user sees it. Every query here is held to one user."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, tzinfo

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from storage.stores.memory import index, mentions
from storage.stores.memory.chunks import StoredChunk
from storage.stores.memory.items import StoredItem
from storage.stores.memory.mentions import Mention
from storage.stores.memory.sources import MemorySource
from storage.transaction import Transaction


@dataclass(frozen=True)
class Chunk:
    id: str
    source_kind: str
    source_id: str
    source_ref: str
    timestamp_ms: int
    content: str
    title: str
    author: str

    def day(self, zone: tzinfo) -> date:
        return datetime.fromtimestamp(self.timestamp_ms / 1000, zone).date()


@dataclass(frozen=True)
class SourceSummary:
    source_id: str
    display_name: str
    source_kind: str
    chunk_count: int
    most_recent_ms: int


@dataclass(frozen=True)
class Filter:
    """A chunk must pass each part that is given: with any value of a list, but with all terms."""

    source_kinds: Sequence[str] = ()
    source_ids: Sequence[str] = ()
    entity_ids: Sequence[str] = ()
    since_ms: int | None = None
    until_ms: int | None = None
    terms: Sequence[str] = ()


def at_rows(tx: Transaction, user_id: int, rows: Sequence[int]) -> dict[int, Chunk]:
    """In the order asked for, less any that are gone."""
    both = select(StoredChunk, StoredItem).join(StoredItem).where(col(StoredChunk.row).in_(rows))
    found = {
        chunk.row: _shown(chunk, item) for chunk, item in tx.exec(both) if item.user_id == user_id
    }
    return {row: found[row] for row in rows if row in found}


def item_of_chunk(tx: Transaction, user_id: int, chunk_id: str) -> int | None:
    its = StoredChunk.user_id == user_id, StoredChunk.id == chunk_id
    return tx.exec(select(StoredChunk.item_id).where(*its)).first()


def with_id(tx: Transaction, user_id: int, chunk_id: str) -> Chunk | None:
    named = select(StoredChunk.row).where(
        StoredChunk.user_id == user_id, StoredChunk.id == chunk_id
    )
    return next(iter(at_rows(tx, user_id, tx.exec(named).all()).values()), None)


def openings(tx: Transaction, user_id: int, item_ids: Collection[int]) -> dict[int, Chunk]:
    """The first chunk of each item that is still there."""
    firsts = select(StoredChunk.item_id, func.min(StoredChunk.row))
    wanted = firsts.where(col(StoredChunk.item_id).in_(item_ids)).group_by(col(StoredChunk.item_id))
    item_at = {row: item_id for item_id, row in tx.exec(wanted)}
    return {item_at[row]: chunk for row, chunk in at_rows(tx, user_id, list(item_at)).items()}


def newest(
    tx: Transaction, user_id: int, wanted: Filter, limit: int, offset: int
) -> tuple[list[Chunk], int]:
    """One page of the chunks that pass the filter, and how many pass in all."""
    passing = conditions(tx, user_id, wanted)
    total = tx.exec(select(func.count()).where(*passing)).one()
    if offset >= total:
        return [], total
    order = col(StoredChunk.timestamp_ms).desc(), col(StoredChunk.row).desc()
    page = select(StoredChunk.row).where(*passing).order_by(*order).limit(limit).offset(offset)
    return list(at_rows(tx, user_id, tx.exec(page).all()).values()), total


def sources(tx: Transaction, user_id: int) -> list[SourceSummary]:
    """Those that hold anything, the most recent first."""
    latest = func.max(StoredChunk.timestamp_ms)
    counted = (
        select(MemorySource, func.count(), latest)
        .join(StoredChunk, col(StoredChunk.source_row) == MemorySource.id)
        .where(MemorySource.user_id == user_id)
        .group_by(col(MemorySource.id))
    )
    return [
        SourceSummary(source.source_id, source.display_name, source.source_kind, count, recent)
        for source, count, recent in tx.exec(counted.order_by(latest.desc()))
    ]


def _shown(chunk: StoredChunk, item: StoredItem) -> Chunk:
    return Chunk(
        id=chunk.id,
        source_kind=item.source_kind,
        source_id=item.source_id,
        source_ref=item.ref,
        timestamp_ms=chunk.timestamp_ms,
        content=chunk.content.strip(),
        title=item.title,
        author=item.author,
    )


def conditions(tx: Transaction, user_id: int, wanted: Filter) -> list[ColumnElement[bool]]:
    found = [col(StoredChunk.user_id) == user_id]
    if wanted.source_kinds or wanted.source_ids:
        chosen = select(MemorySource.id).where(MemorySource.user_id == user_id)
        if wanted.source_kinds:
            chosen = chosen.where(col(MemorySource.source_kind).in_(wanted.source_kinds))
        if wanted.source_ids:
            chosen = chosen.where(col(MemorySource.source_id).in_(wanted.source_ids))
        found.append(col(StoredChunk.source_row).in_(tx.exec(chosen).all()))
    if wanted.entity_ids:
        entity_ids = [*wanted.entity_ids, *mentions.addresses_of(tx, user_id, wanted.entity_ids)]
        naming = Mention.user_id == user_id, col(Mention.entity_id).in_(entity_ids)
        found.append(col(StoredChunk.row).in_(select(Mention.chunk_row).where(*naming)))
    if wanted.since_ms is not None:
        found.append(col(StoredChunk.timestamp_ms) >= wanted.since_ms)
    if wanted.until_ms is not None:
        found.append(col(StoredChunk.timestamp_ms) <= wanted.until_ms)
    if wanted.terms:
        found.append(col(StoredChunk.row).in_(index.having_all(tx, user_id, wanted.terms)))
    return found
