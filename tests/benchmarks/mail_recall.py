"""Recall on mail that the chat has talked about, and what comes unasked.

python -m tests.benchmarks.mail_recall [--embeddings off] [--reranker off]
"""

import json
from pathlib import Path
from statistics import mean

from bot.memory.ingest import remember
from bot.memory.item import CONVERSATION, QUOTING, Item
from bot.service.evaluation import cases
from storage.stores import users
from tests.benchmarks.recall import run

ASKED = json.loads(Path(__file__).with_name("mail_questions.json").read_text())


def store(tx):
    """One person has all 90 items. Each has been in two digests, and each question asked before."""
    user = users.create(tx, "ada")
    items = [item for case in cases.read(cases.BUNDLED) for item in case.items]
    for one in items:
        fields = {"title": one.title, "author": one.author}
        remember(tx, user.id, Item(one.id, one.source_kind, one.source_id, one.text, **fields))
    talk = [("assistant", f"🔔 {one.author} wrote about {one.title}.") for one in items] * 2
    for question, _ in ASKED["questions"]:
        talk += [("user", question), ("assistant", f"You asked: {question} I could not find that.")]
    for number, (author, text) in enumerate(talk):
        remember(tx, user.id, Item(str(number), CONVERSATION, QUOTING, text, author=author))
    return user


async def measure(db, memory):
    user = await db.write_global(store)
    await memory.recall(user.id, "This embeds it all.")
    places, unasked = [], []
    for question, answer in ASKED["questions"]:
        refs = [chunk.source_ref for chunk, _ in await memory.recall(user.id, question, 10)]
        places.append(refs.index(answer) if answer in refs else 10)
        shown = (await memory.bearing_on(user, question))[:3]
        unasked.append(answer in [chunk.source_ref for chunk in shown])
    needless = [bool(await memory.bearing_on(user, one)) for one in ASKED["needing_nothing"]]
    print(*(f"in the top {k}: {mean(place < k for place in places):.0%};" for k in (1, 3, 10)))
    print(f"unasked, the answer came for {sum(unasked)} of {len(unasked)} questions")
    print(f"and something came for {sum(needless)} of {len(needless)} that needed nothing")


if __name__ == "__main__":
    run(measure, __doc__)
