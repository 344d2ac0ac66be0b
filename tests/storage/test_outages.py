"""While the database takes nothing, nothing is acknowledged, and afterwards all is answered."""

import asyncio
import errno
import resource
import sqlite3
from contextlib import closing, contextmanager

import httpx
import psycopg
import pytest
from sqlalchemy import text

from storage.errors import DatabaseError, DatabaseOutage
from storage.stores import users
from tests.e2e.process import heard
from tests.fakes.model import Hang
from tests.postgres import name_in, only_postgresql, only_sqlite
from tests.support import eventually


@contextmanager
def full_disk(running, url, request):
    """No file of the process takes another byte, its log included."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("only Linux can limit a process that is already running")
    _, most = usual = resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, (0, most))
    yield
    resource.prlimit(running.process.pid, resource.RLIMIT_FSIZE, usual)


def altered(to, back):
    @contextmanager
    def fault(running, url, request):
        postgres = request.getfixturevalue("postgres")
        postgres.run(f"ALTER DATABASE {name_in(url)} {to}")
        postgres.cut_off(url)
        yield
        postgres.run(f"ALTER DATABASE {name_in(url)} {back}")

    return fault


lost_server = altered("ALLOW_CONNECTIONS false", "ALLOW_CONNECTIONS true")
read_only_server = altered("SET default_transaction_read_only = on", "RESET ALL")


@pytest.mark.parametrize(
    ("database_url", "fault"),
    [("sqlite", full_disk), ("postgresql", lost_server), ("postgresql", read_only_server)],
    ids=["full disk", "lost server", "read-only server"],
    indirect=["database_url"],
)
async def test_the_service_recovers_by_itself(
    tidings, telegram, model, database_url, fault, request
):
    tidings.env |= telegram.env | model.env("ollama") | {"TIDINGS_ALLOW": "telegram:*"}
    url = tidings.with_http()

    async def health_is(status):
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            return (await http.get(f"{url}/healthz")).status_code == status

    running = await tidings.start()
    model.script(Hang("OK."))
    telegram.say("1", "caught in mid-turn")
    await eventually(lambda: model.requests)
    await eventually(lambda: health_is(200))

    with fault(running, database_url, request):
        await eventually(lambda: fault is full_disk or "interrupted" in running.log)
        model.release()
        events = [telegram.say(person, "sent meanwhile") for person in "12"]
        await eventually(lambda: health_is(503))
        assert not any(event.acked for event in events)
        assert not telegram.sent("1") and len(model.requests) == 1

    await heard(telegram, "2", "OK.")
    await eventually(
        lambda: any(
            one.text.count("meanwhile") and "mid-turn" in one.text for one in model.requests
        )
    )
    await heard(telegram, "1", "OK.")
    await eventually(lambda: all(event.acked for event in events))
    await eventually(lambda: health_is(200))
    assert await running.terminate() == 0
    assert len(telegram.sent("2")) == 1


async def test_a_full_disk_under_the_users_files_is_an_outage_too(db):
    def write_a_file(tx):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(DatabaseOutage):
        await db.write_global(write_a_file)


def executing(*statements):
    return lambda tx: [tx.run(text(statement)) for statement in statements]


@pytest.mark.parametrize(
    ("database_url", "statements"),
    [
        ("sqlite", ["SELECT * FROM nowhere"]),
        ("sqlite", ["SELECT " + " + ".join("1" * 2000)]),
        ("sqlite", ["SELECT abs(-9223372036854775807 - 1)"]),
        ("postgresql", ["SELECT " + ", ".join("1" * 2000)]),
        ("postgresql", ["CREATE SEQUENCE unused", "SELECT currval('unused')"]),
        ("postgresql", ["SET LOCAL statement_timeout = 1", "SELECT pg_sleep(9)"]),
    ],
    indirect=["database_url"],
)
async def test_a_statement_that_cannot_succeed_is_no_outage_and_fails_alone(db, statements):
    writes = db.write_global(users.create, "Ada"), db.write_global(executing(*statements))
    ada, error = await asyncio.gather(*writes, return_exceptions=True)
    assert isinstance(error, DatabaseError) and not isinstance(error, DatabaseOutage)
    assert ada.name == "ada" and await db.read(users.named, "ada")


@only_sqlite
async def test_a_locked_file_is_an_outage(db, database_url):
    await db.write_global(executing("PRAGMA busy_timeout = 1"))
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseOutage, match="locked"):
            await db.write_global(users.create, "Ada")


@only_postgresql
async def test_a_locked_table_is_an_outage(db, database_url):
    with psycopg.connect(database_url) as other:
        other.execute("LOCK users")
        with pytest.raises(DatabaseOutage, match="lock"):
            await db.write_global(executing("SET LOCAL lock_timeout = 1", "SELECT * FROM users"))


@only_sqlite
async def test_a_message_whose_statement_always_fails_blocks_no_channel(
    tidings, telegram, model, db
):
    overflow = "WHEN NEW.text = 'poison' BEGIN SELECT abs(-9223372036854775807 - 1); END"
    for change in ("INSERT", "UPDATE"):
        await db.write_global(
            executing(f"CREATE TRIGGER on_{change} BEFORE {change} ON inbox {overflow}")
        )
    tidings.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": "telegram:*"}
    await tidings.start()
    telegram.say("1", "poison")
    telegram.say("2", "hello")
    await heard(telegram, "1", "went wrong")
    await heard(telegram, "2", "OK.")


@only_sqlite
async def test_an_old_sqlite_is_named_at_the_start_and_by_doctor(tidings):
    pretence = "sqlite3.sqlite_version, sqlite3.sqlite_version_info = '3.34.1', (3, 34, 1)"
    (tidings.folder / "sitecustomize.py").write_text(f"import sqlite3\n{pretence}\n")
    tidings.env["PYTHONPATH"] = str(tidings.folder)
    said = "SQLite 3.34.1, and Tidings needs 3.35"
    assert said in (await tidings.cli("run", expect=1)).log
    assert said in (await tidings.cli("doctor", expect=1)).output
