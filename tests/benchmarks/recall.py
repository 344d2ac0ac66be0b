"""How much of the evidence for LoCoMo's questions comes back in the top ten.

TIDINGS_TEST_DATA=<folder> python -m tests.benchmarks.recall [--embeddings off] [--reranker off]
"""

import argparse
import asyncio
import json
import os
import re
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

from bot.memory.embeddings import AUTO, search_models
from bot.memory.ingest import remember
from bot.memory.item import Item
from bot.memory.search import Memory
from storage.database import Database
from storage.stores import users
from tests.memory.model import CACHE

TUNED_ON = 3
"""The ranking's constants were chosen on this many conversations, from the first."""


def conversations():
    path = Path(os.environ["TIDINGS_TEST_DATA"], "locomo", "locomo-first5.json")
    return json.loads(path.read_text(encoding="utf-8"))


def turns(sample):
    """Only what a chat log has: who said what, and when. No captions and no threads."""
    for name, session in sample["conversation"].items():
        if re.fullmatch(r"session_\d+", name):
            began = sample["conversation"][f"{name}_date_time"]
            when = datetime.strptime(began, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            for turn in session:
                yield Item(
                    turn["dia_id"], "chat", "log", turn["text"], when, author=turn["speaker"]
                )


def questions(sample):
    known = {item.id for item in turns(sample)}
    for asked in sample["qa"]:
        if evidence := known.intersection(re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))):
            yield asked["question"], evidence


def store(tx, sample):
    user = users.create(tx, sample["sample_id"])
    for item in turns(sample):
        remember(tx, user.id, item)
    return user.id


def share(evidence, chunks):
    return len(evidence & {chunk.source_ref for chunk in chunks}) / len(evidence)


async def measure(db, memory):
    samples = [(await db.write_global(store, sample), sample) for sample in conversations()]
    groups = {"tuned on": [], "held out": []}
    for number, (user_id, sample) in enumerate(samples):
        for question, evidence in questions(sample):
            searched = await memory.search(user_id, question, 10)
            recalled = [chunk for chunk, _ in await memory.recall(user_id, question, 10)]
            group = groups["tuned on" if number < TUNED_ON else "held out"]
            group.append((share(evidence, searched), share(evidence, recalled)))
    groups["all"] = groups["tuned on"] + groups["held out"]
    for name, shares in groups.items():
        search, recall = map(mean, zip(*shares, strict=True))
        print(f"{name:9}{len(shares):5} questions  search {search:.1%}  recall {recall:.1%}")


def run(measure, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--embeddings", default=AUTO)
    parser.add_argument("--reranker", default=AUTO)
    options = parser.parse_args()
    models, _ = search_models(options.embeddings, options.reranker, CACHE)

    async def measured(db):
        for model in filter(None, vars(models).values()):
            if model.enabled and not await model.ready():
                raise SystemExit(model.problem)
        await db.migrate()
        await measure(db, Memory(db, models))

    with tempfile.TemporaryDirectory() as folder:
        db = Database(f"sqlite:///{folder}/tidings.db", lambda: datetime.now(UTC))
        asyncio.run(measured(db))
        db.close()


if __name__ == "__main__":
    run(measure, __doc__)
