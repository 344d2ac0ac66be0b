"""The measures of Tidings alone: much history, many turns, much mail and many people."""

import asyncio
import sqlite3
import tempfile
import time
from contextlib import AsyncExitStack, closing, nullcontext
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from functools import partial
from pathlib import Path
from statistics import median

from sqlalchemy import insert

from bot.chat import people
from bot.service.app import App
from bot.settings import load
from storage.stores import history
from storage.stores.history import HistoryRow
from storage.stores.inbox import InboxRow
from tests.benchmarks.bots import running, spawned, tidings
from tests.benchmarks.peers import crowd, milliseconds, p95, unhurried
from tests.benchmarks.search import Writer
from tests.benchmarks.world import ANSWER, QUESTION
from tests.e2e.process import TIDINGS
from tests.memory.model import CACHE
from tests.support import eventually

IN_PROMPT = 100
MAILS = 10_000


async def long_history():
    """A turn with 100,000 stored messages against one with 1,000"""
    async with AsyncExitStack() as stack:
        worlds = {}
        for messages in (1000, 100_000):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            async with App(load({"TIDINGS_HOME": str(folder / "home")}, folder)) as app:
                await app.db.write_global(_store_history, app.documents, messages)
            bot = running(tidings, folder, TIDINGS_HTTP="off")
            worlds[messages] = (await stack.enter_async_context(bot)).world
        seconds = {messages: [] for messages in worlds}
        for _ in range(103):  # By turns, so that any noise falls on both.
            for messages, world in worlds.items():
                seconds[messages] += await unhurried(world, 1, pause=0.03)
    for messages, world in worlds.items():
        size = f"last request {world.request_bytes:,} bytes"
        yield f"{messages:,}: {milliseconds(seconds[messages][3:])}, {size}"
    ratio = median(seconds[100_000][3:]) / median(seconds[1000][3:])
    yield f"ratio: {ratio:.2f} (target: at most 1.2)"


def _store_history(tx, documents, messages):
    user_id = people.ensure_account(tx, documents, "telegram", "1", "Person 1").user_id
    rows, received = [], []
    for seq in range(1, messages, 2):
        at = tx.now - timedelta(seconds=messages - seq)
        turn = {"user_id": user_id, "turn": seq, "rounds": [], "created_at": at}
        rows.append(turn | {"seq": seq, "kind": "user", "text": QUESTION})
        rows.append(turn | {"seq": seq + 1, "kind": "reply", "text": ANSWER})
        chat = {"user_id": user_id, "channel": "telegram", "chat_id": "1", "kind": "text"}
        received.append(chat | {"key": f"old:{seq}", "received_at": at, "ready_at": at})
    tx.connection().execute(insert(HistoryRow), rows)
    tx.connection().execute(insert(InboxRow), received)
    state = history.conversation(tx, user_id)
    state.last_seq = state.indexed_seq = messages
    state.watermark = messages - IN_PROMPT


async def soak():
    """Memory over 20,000 turns by 50 users (target: flat after warm-up)"""
    # A small prompt, so that each conversation is trimmed and compacted several times.
    async with running(tidings, TIDINGS_CONTEXT_TOKENS="8000") as bot:
        sizes, files, began = [], [], time.perf_counter()
        for _ in range(10):
            await bot.world.crowd(50, 40)
            sizes.append(f"{bot.mebibytes():.1f}")
            files.append(str(len(list(Path(f"/proc/{bot.pid}/fd").iterdir()))))
        rate = 20_000 / (time.perf_counter() - began)
        compactions = count_rows(bot, "compactions WHERE finished_at IS NOT NULL")
        indexed, ended = count_rows(bot, "memory_items"), time.perf_counter()
        while count_rows(bot, "memory_items") < 40_000:
            await asyncio.sleep(1)
        caught_up = f"{time.perf_counter() - ended:.0f} s later, at {bot.mebibytes():.1f} MiB"
    yield f"MiB after each 2,000: {', '.join(sizes)}"
    yield f"open files: {', '.join(files)}"
    yield f"{rate:.1f} turns/s, {compactions} compactions"
    yield f"{indexed:,} of 40,000 messages indexed at the end, and the rest {caught_up}"


async def ingest():
    """Reply latency while 10,000 mails are ingested (target: p95 at most 3 times idle)"""
    for name, way in (("inbox folder", _dropped), ("tidings ingest", _by_command)):
        async with running(tidings) as bot:
            write_mailbox(bot.folder / "mail.mbox")
            await bot.world.crowd(20, 1)
            await asyncio.sleep(2)
            idle = [await _next_of_twenty(bot, turn) for turn in range(200)]
            count, busy = partial(count_rows, bot, "memory_items WHERE source_kind = 'email'"), []
            async with way(bot):
                await eventually(count)
                began = time.perf_counter()
                while count() < MAILS:
                    busy += [await _next_of_twenty(bot, turn) for turn in range(20)]
                took = time.perf_counter() - began
            unjudged = count_rows(bot, "evidence")
        yield f"{name}, idle: {milliseconds(idle)}"
        yield f"{name}, ingesting: {milliseconds(busy)}, over {len(busy)} turns in {took:.0f} s"
        ratio = p95(busy) / p95(idle)
        yield f"{name}, ratio of p95: {ratio:.1f}; {unjudged:,} mails were still to be triaged"


def _dropped(bot):
    (bot.folder / "mail.mbox").rename(bot.folder / "home/users/person-1000/inbox/mail.mbox")
    return nullcontext()


def _by_command(bot):
    def command(folder, url):
        return [TIDINGS, "ingest", "--user=telegram:1000", "mail.mbox"], tidings(folder, url)[1]

    return spawned(command, bot.folder, bot.world.url, {})


async def _next_of_twenty(bot, turn):
    """Many people, so that nobody's prompt grows much between the two halves."""
    await asyncio.sleep(0.1)
    return await bot.world.turn(1000 + turn % 20)


def write_mailbox(path, mails=MAILS):
    writer, now = Writer(1), datetime.now(UTC)
    with path.open("w") as mailbox:
        for number in range(mails):
            name = writer.random.choice(writer.people)
            mailbox.write(
                f"From someone {now.ctime()}\n"
                f"From: {name} <{name.split()[0].lower()}@example.org>\n"
                f"To: me@example.org\nSubject: {writer.words(5)}\n"
                f"Date: {format_datetime(now - timedelta(hours=number))}\n"
                f"Message-ID: <{number}@example.org>\n\n{writer.words(150)}\n\n"
            )


def count_rows(bot, rows):
    with closing(sqlite3.connect(bot.folder / "home/tidings.db")) as db:
        return db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0]


async def embeddings():
    """50 users x 10 turns, while earlier messages are being embedded"""
    async with running(tidings, TIDINGS_EMBEDDINGS="") as bot:
        (bot.folder / "home/models").symlink_to(CACHE)
        await asyncio.gather(*(_talk(bot, person, 20) for person in range(1, 51)))
        embedded = "memory_points WHERE model != ''"
        await eventually(lambda: count_rows(bot, embedded))
        before = count_rows(bot, embedded)
        _, line = await crowd(bot, warm=True)
        left = count_rows(bot, "memory_points WHERE model = ''")
        yield f"{line}; {count_rows(bot, embedded) - before:,} embedded meanwhile, {left:,} left"


async def _talk(bot, person, turns):
    for _ in range(turns):
        await bot.world.turn(person)


async def slow_model():
    """1,000 users x 3 turns, with a model that takes 2 s"""
    async with running(tidings, model_seconds=2) as bot:
        yield (await crowd(bot, 1000, 3))[1]
