"""What a tick writes, and what it keeps out of its writes."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bot.agent.work import Work
from bot.heartbeat import record
from bot.heartbeat.context import TickContext
from bot.heartbeat.tasks.parser import parse
from bot.memory.documents.store import HEARTBEAT
from storage.errors import DatabaseOutage, outage
from storage.stores import heartbeats
from tests.heartbeat.support import action, verdict
from tests.rig import ADA, BEN


async def test_a_tick_whose_write_was_rolled_back_never_writes_into_anothers(rig):
    for who in (ADA, BEN):
        await rig.say("/start", who)
    users = [await rig.user(who) for who in (ADA, BEN)]
    ada, ben = [TickContext(rig.db, Work(user), None, rig.clock(), 0, None) for user in users]

    def then_fail(tx):
        record.commit(tx, ada, [], reason="Lost.")
        raise outage("the disk is full")

    with pytest.raises(DatabaseOutage):
        await rig.db.write_global(then_fail)
    await rig.db.write_global(record.commit, ben, [], reason="About Ben.")
    await rig.db.write_global(record.commit, ada, [], reason="About Ada.")

    for tick, reason in ((ada, "About Ada."), (ben, "About Ben.")):
        ticks = await rig.db.read(heartbeats.recent_ticks, tick.user.id, 5, ["noop"])
        assert [row.reason for row in ticks] == [reason]


async def test_two_ticks_at_the_same_instant_are_logged_apart(rig, model):
    user = await rig.user()
    for text in ("One", "Two"):
        model.script(verdict(action(text)))
        await rig.news(text)
        await rig.app.ticks.trigger(user.id)
    ticks = await rig.db.read(heartbeats.recent_ticks, user.id, 5, ["act"])
    assert [[one["description"] for one in row.actions] for row in ticks] == [["Two"], ["One"]]


async def test_a_tick_parses_the_tasks_once_and_touches_their_file_in_no_write(rig, model):
    seen = []

    def watch(frame, event, _):
        if event == "call" and frame.f_code is parse.__code__:
            seen.append(("parse", threading.current_thread().name))
        touches_file = event == "call" and frame.f_code in (Path.stat.__code__, Path.open.__code__)
        if touches_file and frame.f_locals["self"].name == HEARTBEAT:
            seen.append(("file", threading.current_thread().name))

    threading.setprofile(watch)  # It reaches only the threads that start from now on.
    try:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor())
        await rig.start()
        (await rig.folder() / HEARTBEAT).write_text("- Urgent mail\n")
        model.script(verdict(action(type="escalate_to_agent")), "Worked out.")
        await rig.news("The roof leaks.")
        seen.clear()
        await rig.app.ticks.trigger((await rig.user()).id)
    finally:
        threading.setprofile(None)
    await rig.settle()

    assert "Worked out." in rig.sent()[-1].text
    assert [what for what, _ in seen].count("parse") == 1
    assert "file" in dict(seen)
    assert not [thread for _, thread in seen if thread.startswith("db-write")]
