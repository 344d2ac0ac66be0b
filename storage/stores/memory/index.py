"""The inverted index over the chunks' terms: SQLite's FTS5, or on PostgreSQL its twin in `gin`.

Triggers keep `memory_index` in step with the chunks. Each term is filed under its owner, as in
`7xinvoice`, so a look-up never walks another user's entries. Ranking is left to the caller,
since FTS5's own would weigh a word by how everyone else uses it.
"""

import json
from collections.abc import Sequence

from sqlalchemy import Select, column, func, select, table, text

from storage.stores.memory import gin
from storage.transaction import Transaction

INDEX = table("memory_index", column("rowid"), column("memory_index"))


def having_all(tx: Transaction, user_id: int, terms: Sequence[str]) -> Select[int]:
    """A subquery for the chunk rows that hold every one of the terms."""
    if _on_postgres(tx):
        return gin.having_all(user_id, terms)
    query = " ".join(f'"{user_id}x{term}"' for term in terms)
    return select(INDEX.c.rowid).where(INDEX.c.memory_index.match(query))


def count(tx: Transaction, user_id: int, term: str) -> int:
    counted = select(func.count()).select_from(having_all(tx, user_id, [term]).subquery())
    return tx.connection().execute(counted).scalar_one()


def last_rows(tx: Transaction, user_id: int, term: str, limit: int) -> list[int]:
    """The chunks stored last among those that hold the term, the last first."""
    if _on_postgres(tx):
        return gin.last_rows(tx, user_id, term, limit)
    last = having_all(tx, user_id, [term]).order_by(INDEX.c.rowid.desc()).limit(limit).subquery()
    # As one value, because fetching row by row takes several times as long.
    packed = select(func.json_group_array(last.c.rowid))
    rows: list[int] = json.loads(tx.connection().execute(packed).scalar_one())
    return rows


def purge(tx: Transaction) -> None:
    """Rewrite the index. Until then a deleted term stays in it, merely marked as deleted."""
    if not _on_postgres(tx):  # There it is up to the server's vacuum.
        tx.connection().execute(text("INSERT INTO memory_index (memory_index) VALUES ('optimize')"))


def _on_postgres(tx: Transaction) -> bool:
    return tx.get_bind().dialect.name == "postgresql"
