"""On PostgreSQL a write locks only its user. Two `Database`s are as two processes."""

import asyncio
import threading
from contextlib import asynccontextmanager, closing

import pytest
from sqlalchemy import Engine, event

from bot.service.process import Process
from bot.service.web import api
from channels.messages import Chat, Inbound, Sender, Text
from storage.database import Database
from storage.stores import heartbeats, history, inbox, users
from tests.postgres import name_in, only_postgresql
from tests.rig import ADA, BEN
from tests.support import eventually

pytestmark = only_postgresql

STRANGER = "telegram:9"


@pytest.fixture
def other(db, database_url, clock):
    with closing(Database(database_url, clock)) as second:
        yield second


@pytest.fixture
async def people(db, other):
    """A process's first write is global, since the clock may have been set while it was down."""
    return (await db.write_global(users.create, "Ada")).id, (
        await other.write_global(users.create, "Ben")
    ).id


@pytest.fixture(autouse=True)
def clock_that_never_steps(monkeypatch):
    """The test's clock stands still, which after a second would pass for a step."""
    monkeypatch.setattr("storage.clock.ClockReading.stepped_since", lambda _, last: last is None)


@asynccontextmanager
async def open_write(db, user_id):
    began, released = threading.Event(), threading.Event()
    writing = asyncio.create_task(db.write(user_id, lambda _: (began.set(), released.wait(60))))
    await asyncio.to_thread(began.wait)
    try:
        yield
        assert not writing.done()
    finally:
        released.set()
        await writing


def note(tx, user_id):
    history.append(tx, user_id, history.Kind.NOTE, "noted")


async def test_an_open_write_holds_up_only_its_own_user_and_global_writes(
    db, other, people, postgres, database_url
):
    ada, ben = people
    name = name_in(database_url)
    waiting = f"pg_stat_activity WHERE datname = '{name}' AND wait_event = 'advisory'"
    async with open_write(db, ada):
        await db.write(ben, note, ben)
        await other.write(ben, note, ben)
        held_up = [asyncio.create_task(other.write(ada, note, ada))]
        held_up.append(asyncio.create_task(other.write_global(users.create, "Cy")))
        await eventually(lambda: postgres.run(f"SELECT count(*) FROM {waiting}") == [(2,)])
    await asyncio.gather(*held_up)
    assert [len(await db.read(history.rows, one, after=0)) for one in people] == [1, 2]


async def test_one_users_writes_from_two_processes_never_overlap(db, other, people):
    ada, _ = people
    await asyncio.gather(*(one.write(ada, note, ada) for one in (db, other) * 20))
    assert [row.seq for row in await db.read(history.rows, ada, after=0)] == list(range(1, 41))


async def test_no_successor_starts_while_a_write_under_the_lost_lock_is_open(
    db, other, people, postgres, database_url, tmp_path
):
    ada, _ = people
    began, released = threading.Event(), threading.Event()

    def stall(tx):
        note(tx, ada)
        began.set()
        released.wait(60)

    async def take_turn():
        async with db.locks(tmp_path).hold("turn"):
            await db.write(ada, stall)

    turn = asyncio.create_task(take_turn())
    await asyncio.to_thread(began.wait)
    idle = f"pg_stat_activity WHERE datname = '{name_in(database_url)}' AND state = 'idle'"
    postgres.run(f"SELECT pg_terminate_backend(pid, 60000) FROM {idle}")
    successor = other.locks(tmp_path)
    assert not successor.is_held("turn")
    async with successor.attempt("turn") as held:
        assert not held
    released.set()
    async with successor.hold("turn"):
        assert len(await other.read(history.rows, ada, after=0)) == 1
    await asyncio.gather(turn, return_exceptions=True)


async def test_no_query_runs_on_the_event_loop(rig, model):
    threads = set()

    def record(*_):
        threads.add(threading.current_thread())

    process = Process(rig.app, "chat")
    healthz = next(r for r in api.build(rig.app, process.health).routes if r.path == "/healthz")
    event.listen(Engine, "before_cursor_execute", record)
    try:
        await rig.say("/remind in 1 min tea")
        await rig.say("Hello")
        await rig.wait(minutes=2)
        await healthz.endpoint()
        await process.leadership.another_leads()
    finally:
        event.remove(Engine, "before_cursor_execute", record)
    assert threads and threading.current_thread() not in threads


async def test_a_newcomer_does_not_wait_for_another_users_write(rig):
    await rig.say("Hello")
    async with open_write(rig.db, (await rig.user()).id):
        assert (await rig.say("Hello", BEN))[-1].text == "OK."


async def test_newcomers_with_one_name_each_get_a_user(rig):
    await rig.start(TIDINGS_ALLOW="telegram:*")
    messages = [
        Inbound(str(n), Chat("telegram", str(n)), Sender(str(n), "Kim"), Text("Hello"))
        for n in range(1, 7)
    ]
    await asyncio.gather(*map(rig.intake.receive, messages))
    assert len(await rig.db.read(inbox.heads)) == 6
    names = {user.name for user in await rig.db.read(users.everyone)}
    assert names == {"owner", "kim", *(f"kim-{n}" for n in range(2, 7))}


@pytest.mark.parametrize("routine", ["idle ticks", "an approval", "a refused stranger"])
async def test_routine_work_makes_nobody_wait_for_another_users_write(rig, routine):
    for who in (ADA, BEN, STRANGER):
        await rig.say("Hello", who)
    rig.clock.advance(hours=2)
    ada, ben = await rig.user(), await rig.user(BEN)
    async with open_write(rig.db, ada.id):
        if routine == "idle ticks":
            beat = asyncio.create_task(rig.app.ticks.beat())
            await eventually(
                lambda: rig.db.read(lambda tx: heartbeats.of_user(tx, ben.id).total_ticks)
            )
        else:
            await rig.receive("/approve 1", BEN if routine == "an approval" else STRANGER)
        assert (await rig.say("Hello", BEN))[-1].text == "OK."
    if routine == "idle ticks":
        await beat


async def test_a_cancelled_turn_keeps_its_lock_until_its_write_has_ended(
    rig, model, postgres, database_url
):
    await rig.say("Hello")
    await rig.receive("Hello again")
    ada = await rig.user()
    waiting = (
        f"pg_stat_activity WHERE datname = '{name_in(database_url)}' AND wait_event = 'advisory'"
    )
    with closing(Database(database_url, rig.clock)) as other:
        await other.write_global(users.everyone)
        async with open_write(other, ada.id):
            await rig.turns.queue.start_ready()
            await eventually(lambda: postgres.run(f"SELECT 1 FROM {waiting}"))
            draining = asyncio.create_task(rig.turns.queue.drain(0))
            await asyncio.wait([draining], timeout=0.3)
            assert rig.app.locks.is_held(f"turn-{ada.id}")
        await draining
    await rig.settle()
    assert (len(model.requests), len(rig.sent())) == (2, 2)
