"""The database as a whole: its state, and all its rows as plain JSON values, out and in.

Tables are reflected, so a new one is in every backup without anyone thinking of it, and rows
that left one kind of database can enter another.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlmodel import SQLModel

from storage import migrations
from storage.transaction import Transaction

Row = dict[str, Any]
Model = TypeVar("Model", bound=SQLModel)

NOT_DATA = ("alembic_version", "memory_index", "procrastinate_")
"""Triggers refill the search index, and queued jobs only point at rows that say what is due."""

ROWS_AT_ONCE = 500
CHARACTERS_AT_ONCE = 2**20


class Snapshot:
    """Make it first thing in a transaction: all that it reads is then from one moment."""

    def __init__(self, tx: Transaction) -> None:
        self._connection = tx.connection()
        # SQLite gives one row at a time by itself, which matters when they are large.
        self._streaming = {} if _is_sqlite(tx) else {"yield_per": ROWS_AT_ONCE}
        self._tables = _reflect(tx)
        self.revision = revision(tx)
        self.tables = list(self._tables)
        """Each comes after those that it refers to."""

        self.last_ids = {name: _last_id(tx, table) for name, table in self._tables.items()}

    def rows(self, name: str) -> Iterator[Row]:
        table = self._tables[name]
        stored = sa.select(*_stored_columns(table)).order_by(*table.primary_key)
        for row in self._connection.execute(stored, execution_options=self._streaming):
            yield {
                str(column): _plain(value) for column, value in zip(row._fields, row, strict=True)
            }


def file_of(tx: Transaction) -> Path | None:
    """None for a database on a server. This does not connect."""
    return Path(tx.get_bind().engine.url.database or "") if _is_sqlite(tx) else None


def revision(tx: Transaction) -> str | None:
    """None where Tidings has never run. Asking creates no file."""
    if (file := file_of(tx)) and not file.exists():
        return None
    return migrations.revision_of(tx.connection())


def is_intact(tx: Transaction) -> bool:
    """A server looks after its own files."""
    return not _is_sqlite(tx) or tx.connection().scalar(sa.text("PRAGMA quick_check")) == "ok"


def all_of(tx: Transaction, model: type[Model], user_id: int | None = None) -> Sequence[Model]:
    query = sa.select(model) if user_id is None else sa.select(model).filter_by(user_id=user_id)
    return tx.scalars(query.order_by(*sa.inspect(model, raiseerr=True).primary_key)).all()


def load(tx: Transaction, rows: Mapping[str, Iterable[Row]], last_ids: Mapping[str, int]) -> None:
    """Make these the only rows of their tables. A bad one raises `ValueError` or `TypeError`."""
    tables = [table for name, table in _reflect(tx).items() if name in rows]
    for table in reversed(tables):
        tx.connection().execute(table.delete())
    for table in tables:
        columns = _stored_columns(table)
        for some in _batches(rows[table.name]):
            typed = [
                {c.name: _typed(c, row[c.name]) for c in columns if c.name in row} for row in some
            ]
            tx.connection().execute(table.insert(), typed)
        _raise_last_id(tx, table, last_ids.get(table.name, 0))


def copy_from(tx: Transaction, file: Path) -> None:
    """Load every row of an SQLite file that is at the same revision."""
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(file)), poolclass=sa.NullPool)
    with engine.connect() as connection, Transaction(connection, tx.now) as reading:
        source = Snapshot(reading)
        load(tx, {name: source.rows(name) for name in source.tables}, source.last_ids)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(repr(row))
        if size >= CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _is_sqlite(tx: Transaction) -> bool:
    return tx.get_bind().dialect.name == "sqlite"


def _reflect(tx: Transaction) -> dict[str, sa.Table]:
    metadata = sa.MetaData()
    metadata.reflect(tx.connection(), only=lambda name, _: not name.startswith(NOT_DATA))
    for table in metadata.tables.values():
        for column in table.columns:
            if isinstance(column.type, sa.JSON):
                column.type.none_as_null = bool(column.nullable)
    return {table.name: table for table in metadata.sorted_tables}


def _stored_columns(table: sa.Table) -> list[sa.Column[Any]]:
    return [column for column in table.columns if column.computed is None]


def _plain(value: object) -> object:
    match value:
        case datetime():  # SQLite keeps UTC without saying so.
            return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
        case date():
            return value.isoformat()
        case bytes():
            return b64encode(value).decode()
    return value


def _typed(column: sa.Column[Any], value: Any) -> object:
    if value is None:
        return None
    match column.type:
        case sa.DateTime():
            return datetime.fromisoformat(value).astimezone(UTC)
        case sa.Date():
            return date.fromisoformat(value)
        case sa.LargeBinary():
            return b64decode(value, validate=True)
        case sa.String():
            return str(value).replace("\0", "")  # PostgreSQL takes no NUL.
    return value


def _last_id(tx: Transaction, table: sa.Table) -> int:
    """The highest id ever given out, which may belong to a row that is long gone."""
    column = table.autoincrement_column
    if column is None:
        return 0
    if _is_sqlite(tx):
        given = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :table")
    else:
        given = sa.text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))")
    connection = tx.connection()
    counted = connection.scalar(given, {"table": table.name, "column": column.name})
    return max(counted or 0, connection.scalar(sa.select(sa.func.max(column))) or 0)


def _raise_last_id(tx: Transaction, table: sa.Table, at_least: int) -> None:
    column, last = table.autoincrement_column, max(at_least, _last_id(tx, table))
    if column is None or last == 0:
        return
    if _is_sqlite(tx):
        statements = [
            "DELETE FROM sqlite_sequence WHERE name = :table",
            "INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :last)",
        ]
    else:
        statements = ["SELECT setval(pg_get_serial_sequence(:table, :column), :last)"]
    for statement in statements:
        values = {"table": table.name, "column": column.name, "last": last}
        tx.connection().execute(sa.text(statement), values)
