import asyncio
import threading
from contextvars import copy_context

import pytest

from storage.errors import DatabaseError, DatabaseOutage, outage
from storage.stores import users
from storage.traffic import LULL_SECONDS, Traffic
from tests.postgres import only_postgresql, only_sqlite
from tests.support import eventually


async def queued_together(db, *changes, meanwhile=lambda tasks: None):
    """The outcome of each change, all having waited behind one busy write."""
    busy, released = threading.Event(), threading.Event()
    first = asyncio.create_task(db.write_global(lambda _: (busy.set(), released.wait())))
    await asyncio.to_thread(busy.wait)
    tasks = [asyncio.create_task(db.write_global(change)) for change in changes]
    await asyncio.sleep(0)
    meanwhile(tasks)
    await asyncio.sleep(0)
    released.set()
    _, *outcomes = await asyncio.gather(first, *tasks, return_exceptions=True)
    return outcomes


def add(*names, then=None):
    def change(tx):
        for name in names:
            tx.insert(users.User(name=name, created_at=tx.now))
        if then:
            raise then
        return names

    return change


async def names(db):
    return [user.name for user in await db.read(users.everyone)]


async def test_a_write_that_fails_takes_none_of_its_neighbours_with_it(db):
    changes = add("ada"), add("ben", then=ValueError()), add("cy", "ada"), add("di")
    ada, ben, cy, di = await queued_together(db, *changes)
    assert (ada, di) == (("ada",), ("di",))
    assert isinstance(ben, ValueError) and isinstance(cy, DatabaseError)
    assert await names(db) == ["ada", "di"]


async def test_the_first_write_of_a_group_fails_alone_too(db):
    ben, cy = await queued_together(db, add("ben", then=ValueError()), add("cy"))
    assert isinstance(ben, ValueError) and cy == ("cy",) and await names(db) == ["cy"]


@only_sqlite
async def test_in_an_outage_only_what_was_stored_is_reported_done(db, monkeypatch):
    monkeypatch.setattr("storage.sqlite.group_commit.GROUP_SECONDS", 600)
    changes = add("ada"), add("ben", then=outage("the disk is full")), add("cy")
    ada, ben, cy = await queued_together(db, *changes)
    assert isinstance(ada, DatabaseOutage) and isinstance(ben, DatabaseOutage)
    assert cy == ("cy",) and await names(db) == ["cy"]


async def test_a_write_cancelled_while_it_waits_is_not_made(db):
    changes = add("ada"), add("ben"), add("cy")
    await queued_together(db, *changes, meanwhile=lambda tasks: tasks[1].cancel())
    assert await names(db) == ["ada", "cy"]


async def test_work_that_gives_way_goes_after_a_later_write(db):
    async def giving_way():
        with db.traffic.giving_way():
            await db.write_global(add("last"))

    async with db.traffic.turn_to_write():
        background = asyncio.create_task(giving_way())
        await asyncio.sleep(0)
        await db.write_global(add("first"))
        await background  # There is never a lull in here, and still it is not starved.
    assert await names(db) == ["first", "last"]


async def test_the_event_loop_goes_on_beside_a_write_or_read_that_hangs(db):
    released = threading.Event()
    hanging = asyncio.gather(
        *(use(lambda _: released.wait(60)) for use in (db.write_global, db.read))
    )
    for _ in range(5):
        await asyncio.sleep(0)
    released.set()
    assert await hanging == [True, True]


async def test_stopping_makes_the_writes_that_wait_and_refuses_later_ones(rig):
    db = rig.db
    waiting = asyncio.create_task(db.write_global(add("cy")))
    await asyncio.sleep(0)
    await rig.start()
    assert await waiting == ("cy",) and "cy" in await names(rig.db)
    with pytest.raises(RuntimeError):
        await db.write_global(add("di"))


async def test_a_stray_stop_iteration_fails_one_write_and_hangs_none(db):
    failed, added = await queued_together(db, lambda _: next(iter(())), add("ada"))
    assert isinstance(failed, RuntimeError) and added == ("ada",)


@only_postgresql
async def test_a_write_under_a_lost_lock_fails_alone(db, postgres, database_url, tmp_path):
    contexts = []

    async def hold():
        async with db.locks(tmp_path).hold("turn-1"):
            contexts.append(copy_context())
            await asyncio.Event().wait()

    holding = asyncio.create_task(hold())
    await eventually(lambda: contexts)
    postgres.cut_off(database_url)
    await asyncio.gather(holding, return_exceptions=True)

    innocent = asyncio.create_task(db.write_global(add("ada")))
    late = asyncio.create_task(db.write_global(add("late")), context=contexts[0])
    with pytest.raises(DatabaseOutage):
        await late
    assert await innocent and await names(db) == ["ada"]


async def test_a_long_write_is_cut_short_for_another_process(tmp_path, monkeypatch):
    monkeypatch.setattr("storage.traffic.PATIENCE_SECONDS", 600)
    service, command = Traffic(tmp_path / "locks/busy"), Traffic(tmp_path / "locks/busy")
    async with service.turn_to_write():
        pass  # Which makes the file.
    await asyncio.sleep(2 * LULL_SECONDS)
    async with service.turn_to_write():
        assert list(service.while_free("abc")) == ["a", "b", "c"]
        with command.giving_way():
            assert list(command.while_free("abc")) == ["a"]


async def test_a_write_that_found_no_gap_gets_some_time_to_itself(monkeypatch):
    monkeypatch.setattr("storage.traffic.SHARE_OF_WAIT", 1000)
    traffic = Traffic(None)
    async with traffic.turn_to_write():
        with traffic.giving_way():
            async with traffic.turn_to_write():
                assert list(traffic.while_free("abc")) == ["a", "b", "c"]
