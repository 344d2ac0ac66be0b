"""Which chunks name which entities.

An entity is nothing but its mentions, so it is gone with the last text that named it. Two
entities occur together when their mentions share an item.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Index
from sqlmodel import Field, SQLModel, col, func, insert, select

from storage.columns import owner_id
from storage.transaction import Transaction


class Mention(SQLModel, table=True):
    __tablename__ = "memory_mentions"
    __table_args__ = (
        Index(
            "ix_memory_mentions_entity", "user_id", "entity_id", "item_id", "chunk_row", "person_id"
        ),
        Index("ix_memory_mentions_person", "person_id", "user_id", "entity_id"),
    )

    chunk_row: int = Field(foreign_key="memory_chunks.row", ondelete="CASCADE", primary_key=True)
    entity_id: str = Field(primary_key=True)
    user_id: int = owner_id()
    item_id: int
    surface: str
    person_id: str | None = None
    """For an address, the person whose name stood beside it."""


class NewMention(NamedTuple):
    chunk_row: int
    entity_id: str
    user_id: int
    item_id: int
    surface: str
    person_id: str | None


@dataclass(frozen=True)
class TopEntity:
    entity_id: str
    kind: str
    surface: str
    count: int
    """How many items name it."""


_ADD = insert(Mention)


def add(tx: Transaction, mentions: Sequence[NewMention]) -> None:
    if mentions:
        tx.connection().execute(_ADD, [mention._asdict() for mention in mentions])


def addresses_of(tx: Transaction, user_id: int, entity_ids: Collection[str]) -> list[str]:
    """The addresses that only ever came with one of these names.

    One that many names share, such as a forum's, is nobody's own.
    """
    mine = select(Mention.entity_id).where(Mention.user_id == user_id)
    beside = tx.exec(mine.where(col(Mention.person_id).in_(entity_ids)).distinct()).all()
    if not beside:
        return []
    names = func.count(col(Mention.person_id).distinct())
    used = mine.where(col(Mention.entity_id).in_(beside)).group_by(col(Mention.entity_id))
    return list(tx.exec(used.having(names == 1)))


def most_named(tx: Transaction, user_id: int, kind: str | None, limit: int) -> list[TopEntity]:
    return with_names(tx, user_id, counted(tx, user_id, kind, limit))


def counted(
    tx: Transaction, user_id: int, kind: str | None, limit: int | None = None
) -> Sequence[tuple[str, int]]:
    """Each entity's id and how many items name it, the most named first."""
    items = func.count(col(Mention.item_id).distinct())
    mine = Mention.user_id == user_id
    counts = select(Mention.entity_id, items).where(mine).group_by(col(Mention.entity_id))
    if kind is not None:
        counts = counts.where(func.substr(Mention.entity_id, 1, len(kind) + 1) == f"{kind}:")
    return tx.exec(counts.order_by(items.desc(), col(Mention.entity_id)).limit(limit)).all()


def with_names(tx: Transaction, user_id: int, top: Sequence[tuple[str, int]]) -> list[TopEntity]:
    mine = Mention.user_id == user_id
    earliest = select(Mention.surface).where(mine).order_by(col(Mention.item_id)).limit(1)
    found = []
    for entity_id, count in top:
        surface = tx.exec(earliest.where(Mention.entity_id == entity_id)).one()
        found.append(TopEntity(entity_id, entity_id.partition(":")[0], surface, count))
    return found
