"""Where each chunk lies in time and in meaning: all that recall keeps in RAM.

Every chunk has one point. A point that gets its vector is replaced by one with a higher id, so a
copy in any process catches up by reading the ids above its last.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Index, Select, String, cast
from sqlalchemy import select as select_many
from sqlmodel import Field, SQLModel, col, delete, func, insert, select

from storage.columns import NEVER_REUSE_IDS, owner_id, row_id
from storage.stores.memory.chunks import StoredChunk
from storage.stores.users import User
from storage.transaction import Transaction


class Point(SQLModel, table=True):
    __tablename__ = "memory_points"
    __table_args__ = (
        Index("ix_memory_points_user", "user_id", "id"),
        Index("ix_memory_points_model", "model", "user_id", "chunk_row"),
        NEVER_REUSE_IDS,
    )

    id: int = row_id()
    chunk_row: int = Field(foreign_key="memory_chunks.row", ondelete="CASCADE", unique=True)
    user_id: int = owner_id()
    item_id: int
    strand: int = Field(sa_type=BigInteger)
    """Shared by chunks that read on from each other."""

    timestamp_ms: int = Field(sa_type=BigInteger)
    model: str = ""
    vector: bytes = b""


class NewPoint(NamedTuple):
    chunk_row: int
    user_id: int
    item_id: int
    strand: int
    timestamp_ms: int
    model: str
    vector: bytes


_ADD = insert(Point)


def add(tx: Transaction, points: Sequence[NewPoint]) -> None:
    if points:
        tx.connection().execute(_ADD, [point._asdict() for point in points])


def vectors_of(tx: Transaction, item_id: int) -> dict[str, tuple[str, bytes]]:
    """The model and the vector of each of an item's chunks, by the chunk's public id."""
    found = select(StoredChunk.id, Point.model, Point.vector).join(Point)
    rows = tx.exec(found.where(StoredChunk.item_id == item_id))
    return {chunk_id: (model, vector) for chunk_id, model, vector in rows}


def set_vectors(tx: Transaction, model: str, vectors: Mapping[int, bytes]) -> None:
    """A chunk that was removed while it was being embedded stays removed."""
    gone = delete(Point).where(col(Point.chunk_row).in_(vectors))
    kept = (col(getattr(Point, name)) for name in NewPoint._fields)
    old = [NewPoint(*row) for row in tx.connection().execute(gone.returning(*kept))]
    add(tx, [point._replace(model=model, vector=vectors[point.chunk_row]) for point in old])


def unembedded(
    tx: Transaction, model: str, limit: int, among: Select[int] | None = None
) -> Sequence[tuple[int, int]]:
    """The users and rows of chunks that lack this model's vector. `among` selects users' ids."""
    found: list[tuple[int, int]] = []
    whose = [] if among is None else [col(Point.user_id).in_(among)]
    # One model at a time, so that the index passes over the users who rightly have another.
    stored = tx.exec(select(func.min(Point.model))).one()
    while stored is not None and len(found) < limit:
        if stored != model:
            its = select(Point.user_id, Point.chunk_row).where(Point.model == stored, *whose)
            found += tx.exec(its.limit(limit - len(found))).all()
        stored = tx.exec(select(func.min(Point.model)).where(Point.model > stored)).one()
    return found


def owners_using(language: str, default: str, *, is_theirs: bool) -> Select[int]:
    """The ids of the users whose language this is, or of all the others."""
    uses = func.coalesce(User.language, default) == language
    return select_many(col(User.id)).where(uses if is_theirs else ~uses)


def starting_at(
    tx: Transaction, user_id: int, first_id: int
) -> Iterator[tuple[int, int, int, int, int, str, bytes]]:
    """Each point's id, chunk row, item, strand, time, model and vector, by rising id."""
    names = "id", "chunk_row", "item_id", "strand", "timestamp_ms", "model", "vector"
    newer = select_many(*(col(getattr(Point, name)) for name in names))
    newer = newer.where(col(Point.user_id) == user_id, col(Point.id) >= first_id)
    return map(tuple, tx.connection().execute(newer.order_by(col(Point.id))))


def count(tx: Transaction, user_id: int) -> int:
    return tx.exec(select(func.count()).where(Point.user_id == user_id)).one()


def ids(tx: Transaction, user_id: int) -> str:
    """Separated by commas, which is several times quicker to fetch than rows."""
    packed = select(func.aggregate_strings(cast(Point.id, String), ","))
    return tx.exec(packed.where(Point.user_id == user_id)).one() or ""
