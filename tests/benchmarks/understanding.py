"""Score how task lines are understood, with the model that TIDINGS_MODEL names.

python -m tests.benchmarks.understanding [tuning|scoring]
"""

import asyncio
import os
import re
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from zoneinfo import ZoneInfo

from bot.agent.work import Work
from bot.heartbeat.listing import understood
from bot.heartbeat.tasks.parser import parse
from bot.service.app import App
from bot.settings import load
from storage.stores import users

NOW, ZONE = datetime(2026, 12, 7, 9, tzinfo=UTC), ZoneInfo("Europe/Berlin")


def cases(name):
    rows = (Path(__file__).with_name("task_lines") / f"{name}.tsv").read_text().splitlines()
    return [row.split("\t") for row in rows if not row.startswith("#")]


async def score(app, name):
    work, marks, seconds = Work(await app.db.read(users.owner)), Counter(), []
    for language, line, wanted in cases(name):
        forms, file = {}, f"- {line}\n"
        if questions := parse(file, NOW, ZONE).unanswered:
            began = time.monotonic()
            forms = await app.line_reader.read(work, questions)
            seconds.append(time.monotonic() - began)
        listed = parse(file, NOW, ZONE, forms)
        [shown] = (understood(one, ZONE) for one in (*listed.tasks, *listed.notes))
        mark = "right" if re.search(wanted, shown) else "warned" if listed.warnings else "wrong"
        marks[mark] += 1
        marks[f"{language} {mark}"] += 1
        print(f"{mark:6} {line} → {shown}", flush=True)
    print(dict(sorted(marks.items())))
    print(f"{len(seconds)} calls, median {median(seconds):.0f} s, longest {max(seconds):.0f} s")


async def main(name="scoring"):
    with tempfile.TemporaryDirectory() as home:
        env = {key: value for key, value in os.environ.items() if key.startswith("TIDINGS_MODEL")}
        async with App(load(env | {"TIDINGS_HOME": home}, Path(home))) as app:
            await score(app, name)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
