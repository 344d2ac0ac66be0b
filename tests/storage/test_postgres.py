"""What has to be built on PostgreSQL, where SQLite has it by nature. Two `Database`s are as two
processes."""

import asyncio
import random
import sys
from contextlib import closing, suppress

import pytest
from sqlalchemy import text

from bot.memory import keywords
from storage.database import Database
from storage.errors import DatabaseError, DatabaseOutage
from storage.stores import reminders, users
from tests.memory.support import store
from tests.postgres import on_both, only_postgresql, only_sqlite
from tests.setup.support import cli
from tests.support import eventually
from tests.transfer.conftest import lived_in
from tests.transfer.test_backup import members

__all__ = ["cli", "lived_in"]


@pytest.fixture
def other(db, database_url, clock):
    with closing(Database(database_url, clock)) as second:
        yield second


@on_both
async def test_writers_take_turns(db, other):
    def count_on(tx):
        users.create(tx, f"number{len(users.everyone(tx))}")

    await asyncio.gather(*(one.write_global(count_on) for one in (db, other) * 25))
    names = [user.name for user in await db.read(users.everyone)]
    assert names == [f"number{count}" for count in range(50)]


@on_both
async def test_a_lock_has_one_holder_in_any_process_and_shows_inside_a_write(db, other, tmp_path):
    mine, theirs = db.locks(tmp_path), other.locks(tmp_path)
    async with mine.hold("a"):
        async with (
            mine.attempt("a") as again,
            theirs.attempt("a") as rival,
            theirs.attempt("b") as free,
        ):
            assert (again, rival, free) == (False, False, True)
        assert await db.write_global(lambda _: mine.is_held("a")) and theirs.is_held("a")
    assert not theirs.is_held("a")


@only_postgresql
async def test_giving_up_the_wait_for_a_lock_leaves_it_free(db, tmp_path):
    locks = db.locks(tmp_path)

    async def hold():
        async with locks.hold("a"):
            await asyncio.Event().wait()

    for steps in range(1, 200, 7):
        holding = asyncio.create_task(hold())
        for _ in range(steps):
            await asyncio.sleep(0)
        holding.cancel()
        await asyncio.wait([holding])
        await db.write_global(users.everyone)
        assert not locks.is_held("a")


@only_postgresql
async def test_who_loses_a_lock_is_interrupted_and_can_write_no_more(
    db, other, postgres, database_url, tmp_path
):
    async def straggler():
        await succeeded.wait()
        await db.write_global(users.create, "stale")

    succeeded = asyncio.Event()
    with pytest.raises(DatabaseOutage, match="lost"):
        async with db.locks(tmp_path).hold("a"), db.locks(tmp_path).hold("b"):
            late = asyncio.create_task(straggler())
            postgres.cut_off(database_url)
            await asyncio.Event().wait()
    async with other.locks(tmp_path).hold("a"):
        succeeded.set()
        with pytest.raises(DatabaseOutage):
            await late
    await db.write_global(users.create, "fresh")
    assert [user.name for user in await db.read(users.everyone)] == ["fresh"]


@only_postgresql
async def test_a_read_keeps_its_prepared_statements_and_none_of_its_changes(db):
    for _ in range(10):
        await db.read(users.create, "Ada")
    prepared = text("SELECT statement FROM pg_prepared_statements")
    assert any(
        "INSERT INTO users" in one for one in await db.read(lambda tx: [*tx.scalars(prepared)])
    )
    assert await db.read(users.everyone) == []


@only_postgresql
async def test_connections_that_died_while_idle_are_replaced_unnoticed(db, postgres, database_url):
    await db.write_global(users.create, "Ada")
    await db.read(users.everyone)
    postgres.cut_off(database_url)
    await db.write_global(users.create, "Ben")
    assert len(await db.read(users.everyone)) == 2


@only_postgresql
async def test_a_write_that_stalls_is_ended_and_holds_up_no_other(db, database_url, clock):
    loop, began, overtaken = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

    def stall(tx):
        users.create(tx, "stale")
        loop.call_soon_threadsafe(began.set)
        asyncio.run_coroutine_threadsafe(overtaken.wait(), loop).result()

    short_lease = "?options=-c%20idle_in_transaction_session_timeout%3D3s"
    with closing(Database(database_url + short_lease, clock)) as slow:
        stalled = asyncio.create_task(slow.write_global(stall))
        await began.wait()
        await db.write_global(users.create, "fresh")
        overtaken.set()
        with pytest.raises(DatabaseOutage):
            await stalled
    assert [user.name for user in await db.read(users.everyone)] == ["fresh"]


@only_postgresql
async def test_a_write_that_swallowed_an_error_does_not_pass_for_stored(db):
    def careless(tx):
        users.create(tx, "Ada")
        with suppress(DatabaseError):
            tx.connection().execute(text("SELECT 1 / 0"))

    with pytest.raises(DatabaseError):
        await db.write_global(careless)


@only_postgresql
async def test_another_process_hears_an_announcement_without_polling(db, other, monkeypatch):
    monkeypatch.setattr("storage.database.POLL_SECONDS", 3600)
    await other.write_global(users.everyone)
    changes = other.changes("news")
    await anext(changes)
    woken = asyncio.ensure_future(anext(changes))

    async def heard():
        await db.write_global(lambda tx: tx.announce("news"))
        return woken.done()

    await eventually(heard)
    await changes.aclose()


@on_both
async def test_large_numbers_and_nul_are_no_fault(db):
    ada = await db.write_global(users.create, "Ada")
    assert await db.read(reminders.get, ada.id, 2**62) is None
    await store(db, ada.id, "a\0ref", "a wombat\0", title="\0", source="in\0box")
    assert await db.read(keywords.search, ada.id, "wombat", 1)


@only_sqlite
async def test_search_scores_are_those_of_sqlite(db, postgres_url, clock, monkeypatch):
    monkeypatch.setattr(keywords, "MOST_POSTINGS", 60)
    words = ["invoice", "running", "Grüße", "東京", "x", "1x", "O'Neil", "ЖУК", "a_b"]
    words += map(str, range(30))
    chance = random.Random(0)
    texts = [" ".join(chance.choices(words, k=chance.randint(1, 30))) for _ in range(80)]
    queries = [*words, *(" ".join(chance.sample(words, 4)) for _ in range(20))]

    async def scores_on(one):
        ids = [(await one.write_global(users.create, name)).id for name in ("Ada", "Ben")]
        for number, words in enumerate(texts):
            await store(one, ids[number % 2], str(number), words)
        return [await one.read(keywords.scores, ids[0], query) for query in queries]

    with closing(Database(postgres_url, clock)) as postgres:
        expected = await scores_on(db)
        assert all(expected) and await scores_on(postgres) == expected


@only_sqlite
async def test_an_installation_moves_from_sqlite_and_goes_on(lived_in, cli, postgres, clock):
    rig = lived_in
    await cli("backup", "one.zip")
    with postgres.database() as url:
        new = {"TIDINGS_HOME": str(cli.folder / "new"), "TIDINGS_DATABASE_URL": url}
        await cli("restore", "one.zip", env=new)
        await cli("backup", "two.zip", env=new)
        one, two = members("one.zip"), members("two.zip")
        assert {name for name in one if one[name] != two[name]} <= {"backup.json", "files/.env"}

        await rig.start(**new)
        assert "platypus" in await rig.ask("/search platypus")
        assert await rig.ask("And now?") == "OK." and "Grüße 東京" in rig.model.requests[-1].text
        assert "stop it first" in await cli("restore", "one.zip", "--force", env=new, expect=1)
        await rig.stop()
        await cli("restore", "one.zip", "--force", env=new)


@pytest.mark.parametrize(
    ("url", "status", "said"),
    [
        ("postgresql://tidings:hunter2@{server}/migrated", 1, "password authentication failed"),
        ("postgresql://tidings@{server}/migrated?password=a&hunter2", 1, "does not know"),
        ("postgresql://tidings:a@hunter2@{server}/migrated", 2, "%40"),
        ("postgresql://tidings:hunter2/a@{server}/migrated", 2, "%40"),
        ("postgresql://tidings:%hunter2@{server}/migrated", 2, "%40"),
    ],
)
async def test_a_bad_url_gets_one_line_without_its_password(cli, postgres, url, status, said):
    env = {"TIDINGS_DATABASE_URL": url.format(server=f"127.0.0.1:{postgres.port}")}
    output = await cli("users", env=env, expect=status)
    assert said in output and "hunter2" not in output and output.count("\n") == 1


async def test_a_database_in_another_encoding_is_refused(cli, postgres):
    postgres.run("CREATE DATABASE latin OWNER tidings TEMPLATE template0 ENCODING 'LATIN1'")
    assert "UTF8" in await cli(
        "users", env={"TIDINGS_DATABASE_URL": postgres.url("latin")}, expect=1
    )


async def test_a_missing_extra_is_named(cli, postgres_url, monkeypatch):
    monkeypatch.setitem(sys.modules, "procrastinate", None)
    cli.env["TIDINGS_DATABASE_URL"] = postgres_url
    for command in (["users"], ["backup", "one.zip"]):
        output = await cli(*command, expect=1)
        assert "[postgres]" in output and output.count("\n") == 1
    assert "[postgres]" in await cli("doctor", expect=1)
