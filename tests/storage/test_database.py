import importlib
import pkgutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlmodel import SQLModel

import storage
from storage.errors import DatabaseError
from storage.locks import Locks
from storage.migrations import NewerDatabase
from storage.stores import users
from tests.postgres import only_sqlite


@pytest.fixture
def metadata():
    for module in pkgutil.walk_packages(storage.__path__, "storage."):
        if not module.name.startswith("storage.migrations"):
            importlib.import_module(module.name)
    return SQLModel.metadata


async def test_the_migrations_build_exactly_the_tables(db, metadata):
    def differences(tx):
        options = {"include_name": lambda name, *_: not (name or "").startswith("memory_index")}
        options["compare_type"] = not db.shared  # PostgreSQL's integers are widened on purpose.
        return compare_metadata(MigrationContext.configure(tx.connection(), opts=options), metadata)

    assert await db.read(differences) == []


@only_sqlite
async def test_tables_whose_ids_must_stay_dead_were_migrated_so(db, metadata):
    query = text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
    wanted = {t.name for t in metadata.tables.values() if t.kwargs.get("sqlite_autoincrement")}
    assert await db.read(lambda tx: set(tx.scalars(query))) == wanted


async def test_migrating_again_keeps_the_data_and_a_newer_database_is_refused(db):
    await db.write_global(users.create, "Ada")
    await db.migrate()
    assert await db.read(users.named, "ada")
    await db.write_global(
        lambda tx: tx.exec(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(NewerDatabase):
        await db.migrate()


async def test_a_failed_write_leaves_nothing_and_quotes_no_value(db):
    def add_twice(tx):
        for _ in range(2):
            tx.insert(users.User(name="private-word", created_at=tx.now))

    with pytest.raises(DatabaseError) as raised:
        await db.write_global(add_twice)
    assert await db.read(users.everyone) == []
    assert "private-word" not in str(raised.value)


async def test_a_lock_has_one_holder(tmp_path):
    locks = Locks(tmp_path / "locks")
    async with (
        locks.attempt("a") as first,
        locks.attempt("a") as second,
        locks.attempt("b") as other,
    ):
        assert (first, second, other, locks.is_held("a")) == (True, False, True, True)
    assert not locks.is_held("a")


def test_those_who_ask_after_a_lock_do_not_see_each_other_as_its_holder(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(Locks(tmp_path).is_held, ["a"] * 2000))
