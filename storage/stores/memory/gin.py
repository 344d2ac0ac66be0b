"""PostgreSQL's inverted index. It holds the same terms as SQLite's, so the scores are the same."""

from collections.abc import Sequence

from sqlalchemy import ARRAY, Select, Text, func, literal, select
from sqlmodel import col

from storage.stores.memory.chunks import StoredChunk
from storage.transaction import Transaction


def having_all(user_id: int, terms: Sequence[str]) -> Select[int]:
    filed = func.memory_index_terms(StoredChunk.user_id, StoredChunk.terms).collate("C")
    wanted = literal([f"{user_id}x{term}" for term in terms], ARRAY(Text))
    return select(col(StoredChunk.row)).where(filed.bool_op("@>")(wanted)).correlate(None)


def last_rows(tx: Transaction, user_id: int, term: str, limit: int) -> list[int]:
    # Sorted here, since the server would walk everyone's chunks backwards to save the sort.
    holding = having_all(user_id, [term]).subquery()
    rows = tx.connection().scalar(select(func.array_agg(holding.c.row))) or []
    return sorted(rows, reverse=True)[:limit]
