"""Connections on which the stores see what they see on SQLite."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import BigInteger, Connection, Engine, Integer, create_engine, event
from sqlalchemy.dialects.postgresql.base import PGTypeCompiler
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from storage.errors import DatabaseOutage, outage

Parameters = dict[str, Any]

LEASE = "15s"
"""The server ends a session that is silent for this long, which frees a stalled process's locks."""

NOTICE_A_DEAD_NETWORK = {
    "connect_timeout": 5,
    "tcp_user_timeout": 8000,
    "keepalives_idle": 4,
    "keepalives_interval": 2,
}
"""Sooner than the server gives up on us, so that we stop before a successor starts."""

READ_ONLY = "25006"
OUTAGES = (
    "08",  # The connection failed.
    "40",  # A deadlock or a conflict with another transaction.
    "531",  # The disk is full.
    "532",  # Memory is.
    "533",  # There are too many connections.
    "55P03",  # A lock was not granted in time.
    "57P",  # The server is stopping or starting.
    "58",  # Its files cannot be used.
)
"""How their SQLSTATE starts. The driver's `OperationalError` also covers a statement's faults."""


def parameters(url: str, **settings: str) -> Parameters:
    """Whatever the URL says, in its `options` too, overrides ours."""
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):  # Its words may quote the password.
        raise outage("its URL has a part that PostgreSQL does not know") from None
    settings = {"timezone": "UTC", "jit": "off", **settings}
    options = [f"-c {name}={value}" for name, value in settings.items()]
    return {
        "application_name": "tidings",
        **NOTICE_A_DEAD_NETWORK,
        **given,
        "client_encoding": "utf8",
        "options": " ".join([*options, str(given.get("options", ""))]),
    }


def engine_for(connect_with: Parameters) -> Engine:
    """A pool whose users say BEGIN themselves, so that it can share a round trip.

    The driver prepares a statement that it runs often, which saves the server a third of its work.
    """
    # The engine's own URL stays empty, so that nothing of SQLAlchemy's can show the password.
    engine = create_engine(
        "postgresql+psycopg://",
        connect_args=connect_with,
        hide_parameters=True,
        use_native_hstore=False,
        isolation_level="AUTOCOMMIT",
        pool_size=0,  # No limit but the number of threads that use it.
        pool_use_lifo=True,
    )
    # An integer has 64 bits in SQLite, and people may type any number where an id is expected.
    engine.dialect.colspecs = {**engine.dialect.colspecs, Integer: BigInteger}
    # Alembic reads it by the older name.
    engine.dialect.type_compiler = WideIntegers(engine.dialect)
    engine.dialect.type_compiler_instance = engine.dialect.type_compiler
    event.listen(engine, "connect", _configure)
    event.listen(engine, "handle_error", _sorted_and_discreet, retval=True)
    return engine


@contextmanager
def checked_out(pool: Engine, first: str) -> Iterator[tuple[Connection, Any]]:
    """A connection that has run `first`, and the value that gave. What is left open is rolled back.

    That statement stands in for a ping: a connection that died while it was idle is replaced.
    """
    with pool.connect() as connection:
        try:
            result = connection.exec_driver_sql(first)
        except DatabaseOutage:
            if not connection.invalidated:
                raise
            connection.rollback()
            result = connection.exec_driver_sql(first)
        yield connection, result.scalar() if result.returns_rows else None


def driver_of(connection: Connection) -> psycopg.Connection:
    return cast(psycopg.Connection, connection.connection.driver_connection)


class WideIntegers(PGTypeCompiler):
    def visit_integer(self, type_: Integer, **_: Any) -> str:
        return "BIGINT"


class TextWithoutNul(StrDumperUnknown):
    """PostgreSQL stores no NUL, and one in a mail must not hold up its mailbox for ever."""

    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", ""))


def _configure(connection: psycopg.Connection, _: object) -> None:
    if connection.info.parameter_status("server_encoding") != "UTF8":
        connection.close()
        raise psycopg.OperationalError("its encoding must be UTF8")
    connection.adapters.register_dumper(str, TextWithoutNul)


def _sorted_and_discreet(context: ExceptionContext) -> BaseException | None:
    """Make `DatabaseOutage` mean what it says, and drop the details, which quote whole rows."""
    error, wrapped = context.original_exception, context.sqlalchemy_exception
    if not (isinstance(error, psycopg.Error) and wrapped):
        return None
    kind, code = cast(type[DBAPIError], type(wrapped)), error.sqlstate or ""
    if context.is_disconnect or code == READ_ONLY:
        kind, context.is_disconnect = DatabaseOutage, True  # After a failover, another may write.
    elif context.connection is None or context.connection.invalidated or code.startswith(OUTAGES):
        kind = DatabaseOutage
    error.args = (error.diag.message_primary or str(error),)
    return kind(context.statement, None, error)
