"""Other people's replies, and every process's memory, while one person makes heavy demands.

A load is a function that prepares, and gives one round of the demand, which is repeated.
"""

import asyncio
import json
import time
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path

from aiohttp import web

from bot.memory.item import Item
from bot.service.app import App
from bot.settings import load
from bot.sources.news import take_in
from storage.stores import users
from tests.benchmarks.bots import running, spawned, tidings
from tests.benchmarks.peers import p95
from tests.benchmarks.scale import count_rows, write_mailbox
from tests.benchmarks.search import Writer
from tests.benchmarks.world import PATIENCE_SECONDS, World
from tests.e2e.process import TIDINGS
from tests.sources.heavy import HEAVY
from tests.transfer import bombs

HEAVY_USER, OTHERS = 1, range(1000, 1040)
IDLE_SECONDS, LOAD_SECONDS = 10, 12
LONG_REPLY = "A line of a reply that is far too long.\n\n" * 25_000


class FloodedWorld(World):
    async def _model(self, request):
        body = await request.read()
        if b'"response_format"' in body or not (b"say-endless" in body or b"say-long" in body):
            return await super()._model(request)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        with suppress(ConnectionError):
            while b"say-endless" in body:
                await response.write(_event({"delta": {"content": "and on "}}) * 100)
                await asyncio.sleep(0)
            await response.write(
                _event({"delta": {"content": LONG_REPLY}, "finish_reason": "stop"})
                + b"data: [DONE]\n\n"
            )
        return response


def _event(choice):
    chunk = {"id": "1", "created": 0, "model": "fake", "choices": [{"index": 0} | choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def heavy_file(name):
    async def prepare(bot):
        data = HEAVY[name]()

        async def drop(number):
            (_folder(bot) / f"inbox/{number}-{name}").write_bytes(data)
            await _until(lambda: count_rows(bot, "drops") > number)

        return drop

    return prepare


async def many_filters(bot):
    write_mailbox(bot.folder / "mail.mbox", 300)
    (bot.folder / "mail.mbox").rename(_folder(bot) / "inbox/mail.mbox")
    await _until(lambda: count_rows(bot, "drops") and not count_rows(bot, "evidence"))

    async def replace_filters(number):
        await _set_tasks(bot, (f"from:sender{number}x{line}" for line in range(100)))
        await _until(lambda: not count_rows(bot, "evidence"))

    return replace_filters


async def many_tasks(bot):
    async def tick(number):
        if number == 0:
            await _set_tasks(
                bot, (f"Every day at 9:00, remind me of chore {n}" for n in range(1000))
            )
        await _say(bot, "/heartbeat trigger")
        await asyncio.sleep(1)

    return tick


async def forget_preview(bot):
    writer = Writer(1)

    def remember(tx, first):
        """Directly, since triage of them all would take minutes."""
        user_id = users.account(tx, "telegram", str(HEAVY_USER)).user_id
        for number in range(first, first + 250):
            text = f"{writer.words(150)} Kind regards."
            mail = Item(id=str(number), source_kind="email", source_id="inbox", text=text)
            take_in(tx, user_id, mail, news=False, settles=False)

    async with App(load({"TIDINGS_HOME": str(bot.folder / "home")}, bot.folder)) as app:
        for first in range(0, 5000, 250):
            await app.db.write_global(remember, first)
    return lambda _: _say(bot, "/forget kind regards")


async def command_flood(bot):
    async def burst(_):
        for _ in range(10):
            bot.world.send(HEAVY_USER, "/status")
        await asyncio.sleep(0.1)

    return burst


def answered_with(words):
    async def prepare(bot):
        async def ask(_):
            await _say(bot, words)
            await _until(lambda: not count_rows(bot, f"outbox WHERE chat_id = '{HEAVY_USER}'"))

        return ask

    return prepare


async def backup_bomb(bot):
    bombs.with_zeros(bot.folder / "bomb.zip", 2048)

    def restore(folder, _):
        return [TIDINGS, "restore", "bomb.zip"], {"TIDINGS_HOME": str(folder / "elsewhere")}

    async def refused(_):
        async with spawned(restore, bot.folder, bot.world.url, {}) as process:
            bot.helpers.append(process.pid)
            assert await process.wait() == 1

    return refused


LOADS = {
    **{name: heavy_file(name) for name in HEAVY},
    "300 mails, then 100 filters": many_filters,
    "1,000 task lines": many_tasks,
    "/forget over 5,000 mails": forget_preview,
    "100 commands a second": command_flood,
    "an endless answer": answered_with("say-endless"),
    "a 1 MB reply": answered_with("say-long"),
    "restoring a bomb": backup_bomb,
}


async def isolation():
    """Replies during another person's load (target: p95 at most 3 times idle, 600 MiB a process)"""
    for name, prepare in LOADS.items():
        try:
            yield f"{name}: {await _measure(prepare)}"
        except TimeoutError:
            yield f"{name}: missed, as a reply or the load did not end in time"


async def _measure(prepare):
    # The rate is the flood's only limit, and would turn any other load into a wait.
    rate = {"TIDINGS_USER_RATE": ""} if prepare is command_flood else {}
    async with running(tidings, world_class=FloodedWorld, TIDINGS_MODEL_PRICE="0,0", **rate) as bot:
        for person in (HEAVY_USER, *OTHERS):
            await bot.world.turn(person)
        one_round, peaks = await prepare(bot), {}
        await asyncio.sleep(2)
        idle = await _replies_during(bot, asyncio.sleep(IDLE_SECONDS))
        watching = asyncio.create_task(_watch_memory(bot, peaks))
        try:
            busy = await _replies_during(bot, _repeat(one_round))
        finally:
            watching.cancel()
    service = peaks.pop(bot.pid)
    others = f", largest other process {max(peaks.values()):.0f}" if peaks else ""
    return (
        f"p95 {1000 * p95(idle):,.1f} ms idle, {1000 * p95(busy):,.1f} ms over {len(busy)} turns, "
        f"ratio {p95(busy) / p95(idle):.1f}, worst {1000 * max(busy):,.0f} ms; "
        f"peak MiB: service {service:.0f}{others}"
    )


async def _repeat(one_round):
    ends_at = time.monotonic() + LOAD_SECONDS
    for number in count():
        await one_round(number)
        if time.monotonic() > ends_at:
            return


async def _replies_during(bot, load):
    """A message every 200 ms, answered or not, so that a stall counts for as long as it lasts."""
    loading, turns = asyncio.create_task(load), []
    for person in cycle(OTHERS):
        turns.append(asyncio.create_task(bot.world.turn(person)))
        if (await asyncio.wait([loading], timeout=0.2))[0]:
            break
    return (await asyncio.gather(loading, *turns))[1:]


async def _watch_memory(bot, peaks):
    """Each process's high-water mark in MiB, by its id."""
    while True:
        pids = [bot.pid, *bot.helpers]
        for pid in pids:
            with suppress(OSError, IndexError):  # It has ended.
                status = Path(f"/proc/{pid}/status").read_text()
                peaks[pid] = int(status.partition("VmHWM:")[2].split()[0]) / 1024
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    pids += map(int, children.read_text().split())
        await asyncio.sleep(0.05)


def _folder(bot):
    return bot.folder / f"home/users/person-{HEAVY_USER}"


async def _set_tasks(bot, lines):
    path = _folder(bot) / "HEARTBEAT.md"
    path.write_text("".join(f"- {line}\n" for line in lines))
    taken_in = f"heartbeats WHERE tasks_stamp LIKE '%{path.stat().st_mtime_ns}%'"
    await _until(lambda: count_rows(bot, taken_in))


async def _say(bot, text):
    """Until the first message in return."""
    before = bot.world.received[HEAVY_USER]
    bot.world.send(HEAVY_USER, text)
    await _until(lambda: bot.world.received[HEAVY_USER] > before)


async def _until(check):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not check():
            await asyncio.sleep(0.1)
