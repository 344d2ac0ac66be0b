"""Fifty people keep writing, and news keeps coming, while one thing after another goes wrong.

A worker and the leader are killed, others stall until their sessions end, and PostgreSQL crashes.
Every message must be answered once and in order, nobody may have two turns at once, each alert
must be raised once, and nothing may arrive twice without its mark.
"""

import asyncio
import re
import signal
from collections import Counter
from contextlib import closing

import pytest

from bot.service.app import wall_clock
from channels.protocol import RESENT_MARK
from storage import snapshot
from storage.database import Database
from storage.stores import alerts, history, users
from tests.e2e.process import Installation
from tests.heartbeat.support import alert_on
from tests.postgres import new_server
from tests.support import eventually

PEOPLE = [str(number) for number in range(1, 51)]
WAVES = 20
NEWS_IN_WAVES = (2, 6, 10, 14)
THINKING_SECONDS = 0.2
STALE = "From a turn that was given up."


class Fleet:
    """Each process asks for a model of its own name, so the fake can tell who takes a turn."""

    def __init__(self, tidings, telegram, model):
        self.tidings, self.telegram, self.model = tidings, telegram, model
        self.running, self.turns_by = {}, Counter()
        self.in_turn, self.overlaps = Counter(), []
        self.stalled, self.woken = set(), asyncio.Event()
        self.waves, self._trap = 0, None
        model.default = lambda request: (alert_on("leak") if request.schema else self.turn)(request)

    async def start(self, name):
        self.tidings.env |= self.model.env("ollama", name=name)
        running = await self.tidings.spawn("worker" if name.startswith("worker") else "run")
        self.running[name] = running
        await eventually(lambda: "INFO started" in running.log)

    async def turn(self, request):
        """Answers `m7x3`, the fourth message of person 7, with `r7x3`."""
        asked = re.findall(r"\bm(\d+x\d+)", request.text)
        new = [one for one in asked if f"r{one}." not in request.text]
        name, person = request.model, new[0].partition("x")[0]
        if self._trap and not self._trap.done() and name.startswith("worker"):
            self._trap.set_result(name)
            await self.woken.wait()
            return STALE
        if name in self.stalled and f"r{new[0]}" in self.replies(person):
            return STALE  # It set out before the stall.
        if self.in_turn[person]:
            self.overlaps.append((name, new))
        self.in_turn[person] += 1
        try:
            await asyncio.sleep(THINKING_SECONDS)
        finally:
            self.in_turn[person] -= 1
        self.turns_by[name] += 1
        return " ".join(f"r{one}." for one in new)

    def replies(self, person):
        texts = " ".join(message.text for message in self.telegram.sent(person))
        return list(dict.fromkeys(re.findall(r"\br\d+x\d+", texts)))

    async def answered(self, waves):
        await eventually(lambda: all(len(self.replies(one)) >= waves for one in PEOPLE), 240)

    def wave(self):
        for person in PEOPLE:
            self.telegram.say(person, f"m{person}x{self.waves}", name=f"p{person}")
            if self.waves in NEWS_IN_WAVES:
                inbox = self.tidings.home / "users" / f"p{person}" / "inbox"
                (inbox / f"{self.waves}.txt").write_text(f"A leak{person}x{self.waves}.")
        self.waves += 1

    async def waves_until(self, count):
        """Each wave meets what is left of the one before."""
        while self.waves < count:
            await self.answered(self.waves - 1)
            self.wave()

    async def worker_in_mid_turn(self):
        self._trap = asyncio.get_running_loop().create_future()
        self.wave()
        return await self._trap

    def signal_stalled(self, number):
        for name in self.stalled:
            self.running[name].process.send_signal(number)


@pytest.fixture
def server():
    with new_server() as own:
        own.run("CREATE DATABASE tidings OWNER tidings")
        yield own


@pytest.fixture
async def fleet(tmp_path, server, telegram, model):
    tidings = Installation(tmp_path, server.url("tidings"))
    tidings.env |= telegram.env | {"TIDINGS_ALLOW": "telegram:*"}
    tidings.env |= {"TIDINGS_SEND_RATE": "0", "TIDINGS_USER_RATE": "0"}
    yield Fleet(tidings, telegram, model)
    await tidings.close()


async def cause_trouble(fleet, server):
    await fleet.waves_until(3)
    await fleet.running.pop(await fleet.worker_in_mid_turn()).kill()
    await fleet.start("worker4")

    await fleet.waves_until(7)
    await fleet.answered(6)
    await fleet.running.pop("leader").kill()
    await fleet.start("heir")

    await fleet.waves_until(10)
    leader = "heir" if "INFO leading" in fleet.running["heir"].log else "standby"
    fleet.stalled = {await fleet.worker_in_mid_turn(), leader}
    fleet.signal_stalled(signal.SIGSTOP)
    await fleet.answered(11)
    fleet.woken.set()  # The worker finds its answer waiting.
    fleet.signal_stalled(signal.SIGCONT)

    await fleet.waves_until(15)
    await fleet.answered(14)
    await asyncio.to_thread(server.stop)
    fleet.wave()
    await asyncio.to_thread(server.start)
    await fleet.waves_until(WAVES)
    await fleet.answered(WAVES)


@pytest.mark.timeout(900)
async def test_nothing_is_lost_reordered_or_doubled(fleet, server, telegram):
    await fleet.start("leader")
    await eventually(lambda: "INFO leading" in fleet.running["leader"].log)
    for name in ("standby", "worker1", "worker2", "worker3"):
        await fleet.start(name)

    await cause_trouble(fleet, server)

    def alerted(person):
        return re.findall(r"leak\d+x\d+", " ".join(m.text for m in telegram.sent(person)))

    await eventually(lambda: all(len({*alerted(one)}) == len(NEWS_IN_WAVES) for one in PEOPLE), 240)
    for running in fleet.running.values():
        running.process.send_signal(signal.SIGTERM)
    for running in fleet.running.values():
        assert await running.process.wait() == 0, running.log
        assert server.password not in running.log and "Traceback" not in running.log

    assert fleet.overlaps == []
    assert sum(name.startswith("worker") for name in fleet.turns_by) >= 3
    with closing(Database(server.url("tidings"), wall_clock)) as db:
        for person in PEOPLE:
            said, answered, raised = await db.read(stored, person)
            assert said == [f"m{person}x{wave}" for wave in range(WAVES)]
            assert answered == fleet.replies(person) == [f"r{one[1:]}" for one in said]
            assert sorted(raised) == sorted(f"leak{person}x{wave}" for wave in NEWS_IN_WAVES)
            # A message that was in the air when a leader fell is sent again, and says so.
            texts = [message.text for message in telegram.sent(person)]
            unmarked = " ".join(text for text in texts if not text.startswith(RESENT_MARK))
            assert max(Counter(re.findall(r"\w+\d+x\d+", unmarked)).values()) == 1
            assert sum(text.startswith(RESENT_MARK) for text in texts) <= 3
            assert STALE not in texts
    everything = [message.text for person in PEOPLE for message in telegram.sent(person)]
    resent = [text.removeprefix(RESENT_MARK) for text in everything if text.startswith(RESENT_MARK)]
    twice = [text for text in resent if text in everything]
    print(f"{len(everything)} sent, {len(resent)} marked, {twice} twice, by {fleet.turns_by}")


def stored(tx, person):
    user_id = users.account(tx, "telegram", person).user_id
    rows = " ".join(row.text for row in history.rows(tx, user_id, after=0))
    raised = " ".join(alert.text for alert in snapshot.all_of(tx, alerts.Alert, user_id))
    found = [(r"\bm\d+x\d+", rows), (r"\br\d+x\d+", rows), (r"leak\d+x\d+", raised)]
    return [re.findall(pattern, text) for pattern, text in found]
