"""How long ingest, search, browse and recall take as one user's memory grows.

python -m tests.benchmarks.search [--chunks 100000] [--keep FOLDER]
"""

import argparse
import asyncio
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from itertools import accumulate, product
from pathlib import Path
from statistics import median, quantiles

from bot.memory.embeddings import AUTO, search_models
from bot.memory.ingest import remember
from bot.memory.item import Item
from bot.memory.search import Memory
from bot.memory.terms import STOP_WORDS
from storage.database import Database
from storage.stores import users
from storage.stores.memory import chunks, points
from tests.memory.model import CACHE

BATCH = 500
QUERIES = 200
START = datetime(2020, 1, 1, tzinfo=UTC)
KINDS = ("email", "conversation", "feed", "note")


class Writer:
    """Invented text whose words follow Zipf's law, with English stop words at the top."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        syllables = ["".join(pair) for pair in product("bdfgklmnprtvz", "aou")]
        invented = ["".join(word) for word in product(syllables, repeat=3)]
        self.vocabulary = sorted(STOP_WORDS) + invented
        self.weights = list(accumulate(1 / rank for rank in range(1, len(self.vocabulary) + 1)))
        self.people = [f"{word.title()} Smith" for word in invented[:500]]

    def words(self, count):
        return " ".join(self.random.choices(self.vocabulary, cum_weights=self.weights, k=count))

    def item(self, number):
        """Always one chunk, which is the dearest way to store that many."""
        kind = KINDS[number % len(KINDS)]
        name = self.random.choice(self.people)
        return Item(
            id=str(number),
            source_kind=kind,
            source_id=f"{kind}-{number % 3}",
            text=self.words(self.random.randint(10, 140)),
            timestamp=START + timedelta(minutes=30 * number),
            title="" if kind == "conversation" else self.words(4),
            author=f"{name} <{name.split()[0].lower()}@example.org>",
        )


def store(tx, user_id, items):
    for item in items:
        remember(tx, user_id, item)


async def ingest(db, user_id, total):
    writer, tenths = Writer(1), [0.0] * 10
    for first in range(0, total, BATCH):
        items = [writer.item(number) for number in range(first, min(first + BATCH, total))]
        began = time.perf_counter()
        await db.write_global(store, user_id, items)
        tenths[10 * first // total] += time.perf_counter() - began
    print(f"ingest: {sum(tenths):.0f} s; by tenths:", *(f"{seconds:.1f}" for seconds in tenths))


async def invent_vectors(db, embedder):
    """Real ones would take most of an hour to make, and no less time to search."""
    (sample,) = await embedder.run(["sample"])
    while waiting := await db.read(points.unembedded, embedder.name, 5000):
        vectors = {row: random.randbytes(len(sample)) for _, row in waiting}
        await db.write_global(points.set_vectors, embedder.name, vectors)


async def report(name, call, before=None, queries=QUERIES):
    times = []
    for _ in range(queries):
        if before:
            await before()
        began = time.perf_counter()
        await call()
        times.append(1000 * (time.perf_counter() - began))
    print(f"{name:34} median {median(times):6.1f} ms   p95 {quantiles(times, n=20)[-1]:6.1f} ms")


async def measure(db, total):
    models, _ = search_models(AUTO, AUTO, CACHE)
    memory = Memory(db, models)
    for model in vars(models).values():
        if not await model.ready():
            raise SystemExit(model.problem)
    user = await db.read(users.named, "ada") or await db.write_global(users.create, "ada")
    user_id = user.id
    if not await db.read(chunks.count, user_id):
        await ingest(db, user_id, total)
    await invent_vectors(db, models.embedder)
    writer = Writer(2)
    choice = writer.random.choice

    def question():
        return writer.words(writer.random.randint(1, 12))

    def browse(**filters):
        return memory.browse(user_id, **filters)

    def write():
        return db.write_global(remember, user_id, writer.item(random.randrange(total)))

    await report("search", lambda: memory.search(user_id, question()))
    await report("search, one stop word", lambda: memory.search(user_id, "a"))
    await report("browse", browse)
    await report("browse, a deep page", lambda: browse(offset=total // 2))
    await report("browse by kind", lambda: browse(source_kinds=[choice(KINDS)]))
    await report("browse by entity", lambda: browse(entity_ids=[f"person:{choice(writer.people)}"]))
    await report("browse by query", lambda: browse(query=question()))
    await report("browse by kind and query", lambda: browse(source_kinds=KINDS, query=question()))
    began = time.perf_counter()
    await memory.recall(user_id, question())
    print(f"first recall, which loads the vectors: {time.perf_counter() - began:.1f} s")
    await report("recall", lambda: memory.recall(user_id, question()), queries=30)
    await report("recall after an edit", lambda: memory.recall(user_id, question()), write, 30)

    def unasked():
        return memory.bearing_on(user, writer.words(writer.random.randint(5, 30)))

    await report("unasked recall after an edit", unasked, write)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chunks", type=int, default=100_000)
    parser.add_argument("--keep", help="a folder for the database, to skip the ingest next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(options.keep or scratch, "tidings.db")
        db = Database(f"sqlite:///{path}", lambda: datetime.now(UTC))
        asyncio.run(db.migrate())
        asyncio.run(measure(db, options.chunks))
        db.close()
        print(f"database: {path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
