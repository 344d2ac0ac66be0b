"""`make chaos`. The kills are shared out among shards, each with its own seed, data and servers."""

import argparse
import asyncio
import json
import math
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests import postgres, servers
from tests.chaos.action_run import MISSED, ActionRun
from tests.chaos.calendar_run import CalendarRun
from tests.chaos.run import Outcome, Run
from tests.e2e.process import Installation

SHARES = {"chat": 56, "actions": 40, "calendar": 4}
MOST_KILLS_IN_A_SHARD = 120


@dataclass(frozen=True)
class Shard:
    run: str
    kills: int
    seed: int
    database: str

    def __str__(self):
        return f"RUNS={self.run} KILLS={self.kills} SEED={self.seed} DATABASE={self.database}"


def share_out(runs, kills, seed, database):
    left, shares_left = kills, sum(SHARES[run] for run in runs)
    for run in runs:
        of_run = round(left * SHARES[run] / shares_left)
        left, shares_left = left - of_run, shares_left - SHARES[run]
        count = math.ceil(of_run / MOST_KILLS_IN_A_SHARD)
        for index in range(count):
            yield Shard(run, (of_run + index) // count, seed + index, database)


async def play(shard, folder):
    with ExitStack() as stack:
        url = f"sqlite:///{folder}/tidings.db"
        if shard.database == "postgresql":
            server = stack.enter_context(postgres.new_server())
            server.run("CREATE DATABASE tidings OWNER tidings")
            url = server.url("tidings")
        tidings = Installation(folder, url)
        if shard.run == "chat":
            run = Run(tidings, shard.seed)
        else:
            dovecot = stack.enter_context(contextmanager(servers.dovecot.__wrapped__)())
            run = {"actions": ActionRun, "calendar": CalendarRun}[shard.run]
            run = run(tidings, dovecot, shard.seed)
        try:
            outcome = await run.play(shard.kills)
        finally:
            await tidings.close()
            (folder / "seen.json").write_text(json.dumps(run.chats(), indent=1, ensure_ascii=False))
        if outcome.problems and shard.database == "postgresql":
            server.dump("tidings", folder / "tidings.sql")
    if Counter(outcome.figures["Kills"])[MISSED] > shard.kills / 2:
        outcome.problems.append("showed little: most kills missed their step. Lower JOBS")
    return replace(outcome, records={})


def play_in_new_folder(shard):
    """A shard that fails keeps its folder, with the database and every process's log."""
    folder, began = Path(tempfile.mkdtemp(prefix="tidings-chaos-")), time.monotonic()
    try:
        outcome = asyncio.run(play(shard, folder))
    except Exception:
        outcome = Outcome(shard.seed, {}, [f"broke off: {traceback.format_exc()}"], {})
    if not outcome.problems:
        shutil.rmtree(folder)
    verdict = f"FAILED, see {folder}" if outcome.problems else "passed"
    heading = f"{shard}: {verdict}, after {time.monotonic() - began:.0f} s"
    print("\n  ".join([heading, *outcome.problems[:20]]), flush=True)
    return outcome


def main(jobs, **plan):
    began, problems = time.monotonic(), 0
    figures = defaultdict(Counter)
    with ProcessPoolExecutor(jobs) as pool:
        # The slowest kind comes last in SHARES, and should not be left to run alone.
        shards = {pool.submit(play_in_new_folder, one): one for one in [*share_out(**plan)][::-1]}
        for future in as_completed(shards):
            problems += len(future.result().problems)
            for title, counts in future.result().figures.items():
                figures[shards[future].run, title].update(counts)
    print("\n| Run | What | Total | Of which |\n|---|---|---|---|")
    for (run, title), counts in sorted(figures.items()):
        parts = "; ".join(f"{count:,} {what}" for what, count in sorted(counts.items()))
        total = "" if title == "Results" else f"{counts.total():,}"
        print(f"| {run} | {title} | {total} | {parts} |")
    kills = sum(counts.total() for (_, title), counts in figures.items() if title == "Kills")
    seconds = time.monotonic() - began
    print(f"\n{kills:,} kills on {plan['database']} in {seconds:.0f} s, with {problems} problems")
    return bool(problems)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", nargs="+", choices=SHARES, default=[*SHARES])
    parser.add_argument("--kills", type=int, required=True)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.add_argument("--jobs", type=int, default=1)
    sys.exit(main(**vars(parser.parse_args())))
