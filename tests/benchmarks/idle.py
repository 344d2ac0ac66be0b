"""The CPU time of one heartbeat round in which every user is due and none has news.

python -m tests.benchmarks.idle [--users 1000]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

from bot.chat import people
from bot.service.app import App
from bot.service.periodic_jobs import chat_jobs, service_jobs
from bot.settings import load
from storage.stores import heartbeats
from tests.fakes.model import FakeModel
from tests.support import FakeClock

ROUNDS = 20
HEARTBEAT_JOBS = {"heartbeat", "tasks", "health", "drops", "sources", "held alerts"}


def add_users(tx, documents, count):
    for number in range(count):
        account = people.ensure_account(tx, documents, "telegram", str(number), f"Person {number}")
    return account.user_id


async def measure(folder, users):
    clock, seconds = FakeClock(), []
    async with FakeModel() as model:
        env = {"TIDINGS_HOME": str(folder), "TIDINGS_EMBEDDINGS": "off", **model.env("ollama")}
        async with App(load(env, folder), clock) as app:
            last_user = await app.db.write_global(add_users, app.documents, users)
            jobs = [*chat_jobs(app), *service_jobs(app)]
            for _ in range(ROUNDS):
                clock.advance(minutes=15)
                started = time.process_time()
                for job in jobs:
                    if job.name in HEARTBEAT_JOBS:
                        await job.run()
                await app.ticks.queue.run_until_idle()
                seconds.append(time.process_time() - started)
            assert (await app.db.read(heartbeats.of_user, last_user)).total_ticks == ROUNDS
    print(f"{users:,} idle users, {ROUNDS} rounds, {len(model.requests)} model calls")
    print(f"CPU per round: median {median(seconds):.3f} s, worst {max(seconds):.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=1000)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(Path(scratch), parser.parse_args().users))
