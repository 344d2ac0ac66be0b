"""Shredding that cannot be done at once fails no write, and is done later."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from storage.database import Database
from storage.stores import users
from tests.memory.support import on_disk
from tests.postgres import only_sqlite

pytestmark = only_sqlite


@contextmanager
def long_read(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.execute("BEGIN")
        other.execute("SELECT * FROM users").fetchall()
        yield


@contextmanager
def nearly_full_disk(path):
    """With room for one more small write."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    budget = path.with_name(f"{path.name}-wal").stat().st_size + 200_000
    resource.setrlimit(resource.RLIMIT_FSIZE, (budget, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize("obstacle", [long_read, nearly_full_disk])
async def test_the_next_process_finishes_it(db, database_url, clock, tmp_path, obstacle, caplog):
    def erase(tx):
        tx.delete(users.named(tx, "xylograph"))
        tx.shred = True

    await db.write_global(users.create, "xylograph")
    with obstacle(tmp_path / "tidings.db"):
        await db.write_global(erase)
    assert await db.read(users.everyone) == []
    assert b"xylograph" in on_disk(tmp_path) and "shredding.postponed" in caplog.text

    with closing(Database(database_url, clock)) as later:
        await later.finish_shredding()
        assert b"xylograph" not in on_disk(tmp_path)
        left = await later.read(
            lambda tx: tx.connection().exec_driver_sql("PRAGMA user_version").one()
        )
    assert left == (0,)
