"""The measures that Tidings, nanobot and the floor all take."""

import asyncio
import tempfile
from pathlib import Path
from statistics import median, quantiles

import httpx

from tests.benchmarks.bots import floor, nanobot, running, tidings

BOTS = tidings, nanobot, floor
HEALTH = "http://127.0.0.1:8787/healthz"
STARTS = 10
PAUSE_SECONDS = 0.35
"""Between one person's turns. Any sooner, and nanobot is still waiting for more of the last."""


def p95(seconds):
    return quantiles(seconds, n=20)[-1]


def milliseconds(seconds):
    return f"p50 {1000 * median(seconds):,.1f} ms, p95 {1000 * p95(seconds):,.1f} ms"


async def unhurried(world, turns, pause=PAUSE_SECONDS):
    seconds = []
    for _ in range(turns):
        await asyncio.sleep(pause)
        seconds.append(await world.turn(1))
    return seconds


async def crowd(bot, people=50, turns=10, warm=False):
    """Turns a second, and a line about it. The people are new, but the process is warm."""
    if not warm:
        await bot.world.turn(1)
        await asyncio.sleep(2)
    before = bot.cpu_seconds()
    rate, seconds = await bot.world.crowd(people, turns)
    cpu = 1000 * (bot.cpu_seconds() - before) / len(seconds)
    cost = f"{cpu:.1f} ms of CPU a turn, {bot.mebibytes():.0f} MiB after"
    return rate, f"{rate:.1f} turns/s, {milliseconds(seconds)}, {cost}"


async def _three_runs(workload):
    runs = {bot: [] for bot in BOTS}
    for bot in BOTS * 3:  # By turns, so that any noise falls on all.
        async with running(bot) as started:
            runs[bot].append(await workload(started))
    return runs


async def _one_person(bot):
    await unhurried(bot.world, 3)
    return await unhurried(bot.world, 30)


async def throughput():
    """50 users x 10 turns"""
    runs, rates = await _three_runs(crowd), {}
    for bot, its in runs.items():
        rates[bot], line = sorted(its)[1]
        yield f"{bot.__name__}: {line}; runs: {', '.join(f'{rate:.1f}' for rate, _ in its)}"
    yield f"tidings / nanobot: {rates[tidings] / rates[nanobot]:.1f} (target: at least 10)"


async def latency():
    """One user, message to reply, 30 turns"""
    runs, middle = await _three_runs(_one_person), {}
    for bot, its in runs.items():
        seconds = sorted(its, key=median)[1]
        middle[bot] = median(seconds)
        each = ", ".join(f"{1000 * median(run):.1f}" for run in its)
        yield f"{bot.__name__}: {milliseconds(seconds)}; runs: {each}"
    yield f"tidings / nanobot: 1/{middle[nanobot] / middle[tidings]:.1f} (target: at most 1/10)"


async def request():
    """The request for a first "hi", with all default tools (target: at most 7 KB)"""
    for bot in BOTS:
        async with running(bot) as started:
            await started.world.turn(1, "hi")
        yield f"{bot.__name__}: {started.world.request_bytes:,} bytes"


async def start():
    """Start to first poll, and idle memory 12 s later (target: no more than nanobot)"""
    seconds, idle = {bot: [] for bot in BOTS}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for bot in BOTS * STARTS:  # By turns, so that any noise falls on all.
            (folder := Path(scratch, bot.__name__)).mkdir(exist_ok=True)
            defaults = {"TIDINGS_EMBEDDINGS": ""} if bot is tidings else {}
            async with running(bot, folder, **defaults) as started:
                seconds[bot].append(started.start_seconds)
                if len(seconds[bot]) == STARTS:
                    idle[bot] = await _idle_memory(started, serves_http=bot is tidings)
    for bot, (first, *later) in seconds.items():
        spread = f"{min(later):.2f} to {max(later):.2f}; {first:.2f} on an empty folder"
        yield f"{bot.__name__}: {median(later):.2f} s ({spread}), {idle[bot]}"


async def _idle_memory(bot, serves_http):
    await asyncio.sleep(12)
    idle = f"{bot.mebibytes():.0f} MiB"
    if serves_http:
        await asyncio.to_thread(httpx.get, HEALTH, trust_env=False, timeout=30)
        idle += f" ({bot.mebibytes():.0f} MiB once it has served HTTP)"
    return idle
