"""The inverted index over the chunks' terms: SQLite's FTS5, or PostgreSQL's GIN.

Both hold the same terms, so the scores are the same.
Triggers keep `memory_index` in step with the chunks. Each term is filed under its owner, as in
`7xinvoice`, so a look-up never walks another user's entries. Ranking is left to the caller,
since FTS5's own would weigh a word by how everyone else uses it.
"""

import json
from collections.abc import Sequence

from sqlalchemy import ARRAY, JSON, Select, Text, column, func, literal, select, table, text
from sqlmodel import col

from storage.stores.memory.chunks import StoredChunk
from storage.transaction import Transaction

INDEX = table("memory_index", column("rowid"), column("memory_index"))


def having_all(tx: Transaction, user_id: int, terms: Sequence[str]) -> Select[int]:
    """A subquery for the chunk rows that hold every one of the terms."""
    if _on_postgres(tx):
        filed = func.memory_index_terms(StoredChunk.user_id, StoredChunk.terms).collate("C")
        wanted = literal([f"{user_id}x{term}" for term in terms], ARRAY(Text))
        return select(col(StoredChunk.row)).where(filed.bool_op("@>")(wanted)).correlate(None)
    query = " ".join(f'"{user_id}x{term}"' for term in terms)
    return select(INDEX.c.rowid).where(INDEX.c.memory_index.match(query))


def count(tx: Transaction, user_id: int, term: str) -> int:
    counted = select(func.count()).select_from(having_all(tx, user_id, [term]).subquery())
    return tx.connection().execute(counted).scalar_one()


_LAST_ON_SQLITE = text("""
    SELECT (
        SELECT json_group_array(rowid) FROM (
            SELECT rowid FROM memory_index WHERE memory_index MATCH '"' || term.value || '"'
            ORDER BY rowid DESC LIMIT :most
        )
    ) FROM json_each(:terms) AS term ORDER BY term.key
""").columns(column("found", JSON))
_ALL_ON_POSTGRES = text("""
    SELECT ARRAY(
        SELECT row FROM memory_chunks
        WHERE memory_index_terms(user_id, terms) COLLATE "C" @> ARRAY[term]
    ) FROM unnest(CAST(:terms AS text[])) WITH ORDINALITY AS _ (term, place) ORDER BY place
""")


def last_rows(tx: Transaction, user_id: int, terms: Sequence[str], most: int) -> list[list[int]]:
    """For each term, the chunks stored last among those that hold it, the last first.

    A term's rows come as one value, because fetching row by row takes several times as long.
    """
    filed = [f"{user_id}x{term}" for term in terms]
    if _on_postgres(tx):
        # Sorted here, since the server would walk everyone's chunks backwards to save the sort.
        found = tx.run(_ALL_ON_POSTGRES, terms=filed).scalars()
        return [sorted(rows, reverse=True)[:most] for rows in found]
    return list(tx.run(_LAST_ON_SQLITE, terms=json.dumps(filed), most=most).scalars())


def purge(tx: Transaction) -> None:
    """Rewrite the index. Until then a deleted term stays in it, merely marked as deleted."""
    if not _on_postgres(tx):  # There it is up to the server's vacuum.
        tx.connection().execute(text("INSERT INTO memory_index (memory_index) VALUES ('optimize')"))


def _on_postgres(tx: Transaction) -> bool:
    return tx.get_bind().dialect.name == "postgresql"
