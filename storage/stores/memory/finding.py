"""Finding whole items, for a person to page through. `browsing` finds chunks, for a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement
from sqlmodel import case, col, func, select

from storage.stores.memory.browsing import Filter, conditions
from storage.stores.memory.chunks import StoredChunk
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


def count(tx: Transaction, user_id: int, wanted: Filter) -> int:
    return tx.exec(select(func.count()).where(*_passing(tx, user_id, wanted))).one()


def page(
    tx: Transaction,
    user_id: int,
    wanted: Filter,
    scores: Mapping[int, float],
    limit: int,
    offset: int,
) -> Sequence[StoredItem]:
    """By the best of their chunks' `scores`, and then the newest first."""
    found = select(StoredItem).where(*_passing(tx, user_id, wanted))
    if scores:
        owners = select(StoredChunk.item_id, StoredChunk.row).where(
            col(StoredChunk.row).in_(scores)
        )
        best = dict(sorted((item_id, scores[row]) for item_id, row in tx.exec(owners)))
        found = found.order_by(case(best, value=StoredItem.id, else_=0.0).desc()) if best else found
    found = found.order_by(col(StoredItem.timestamp).desc(), col(StoredItem.id).desc())
    return tx.exec(found.limit(limit).offset(offset)).all()


def best_passage(tx: Transaction, item_id: int, terms: Collection[str]) -> str:
    """The item's first chunk among those that hold the most of the terms."""

    def fit(indexed: str) -> tuple[int, int]:
        held = [term for term in indexed.split() if term in terms]
        return len(set(held)), len(held)

    its = select(StoredChunk.terms, StoredChunk.content).where(StoredChunk.item_id == item_id)
    chunks = tx.exec(its.order_by(col(StoredChunk.row)).limit(None if terms else 1))
    return max(chunks, key=lambda chunk: fit(chunk[0]), default=("", ""))[1]


def counts_by_source(tx: Transaction, user_id: int) -> dict[tuple[str, str], int]:
    """By each source's kind and id."""
    source = col(StoredItem.source_kind), col(StoredItem.source_id)
    counted = select(*source, func.count()).where(StoredItem.user_id == user_id).group_by(*source)
    return {(kind, source_id): n for kind, source_id, n in tx.exec(counted)}


def in_thread(tx: Transaction, item: StoredItem) -> Sequence[StoredItem]:
    """Those of its source that name the same thread, the oldest first."""
    same = StoredItem.source_row == item.source_row, StoredItem.thread == item.thread
    return _oldest_first(tx, *same) if item.thread else [item]


def between(
    tx: Transaction, user_id: int, source_kind: str, start: datetime, end: datetime
) -> Sequence[StoredItem]:
    its = StoredItem.user_id == user_id, StoredItem.source_kind == source_kind
    return _oldest_first(tx, *its, StoredItem.timestamp >= start, StoredItem.timestamp < end)


def _oldest_first(tx: Transaction, *where: ColumnElement[bool] | bool) -> Sequence[StoredItem]:
    order = col(StoredItem.timestamp), col(StoredItem.id)
    return tx.exec(select(StoredItem).where(*where).order_by(*order)).all()


def _passing(tx: Transaction, user_id: int, wanted: Filter) -> list[ColumnElement[bool]]:
    """Each term is looked up apart, since a long item may have them in different chunks."""
    parts = [replace(wanted, terms=()), *(Filter(terms=[term]) for term in wanted.terms)]
    owners = select(StoredChunk.item_id)
    return [col(StoredItem.user_id) == user_id] + [
        col(StoredItem.id).in_(owners.where(*conditions(tx, user_id, part)))
        for part in parts
        if part != Filter()
    ]
