"""What the heartbeat's tests share: a triage model that reads its report, and ways to pass time."""

import re
from uuid import uuid4

from bot.heartbeat import status
from bot.memory.item import Item
from bot.sources import manage
from bot.sources.ingestion import Ingestion
from bot.sources.news import take_in
from bot.sources.readers import read
from bot.sources.readers.base import Origin
from tests.rig import ADA
from tests.support import evidence_of

NOOP = {"decision": "noop", "reason": "Nothing matters.", "actions": []}


def action(description="It matters.", *labels, **fields):
    usual = {"type": "notify", "priority": "medium", "task": "t1", "evidence": [*labels] or ["e1"]}
    return usual | {"description": description} | fields


def verdict(*actions):
    escalates = any(one["type"] == "escalate_to_agent" for one in actions)
    decision = "escalate" if escalates else "act"
    return (
        {"decision": decision, "reason": "It matters.", "actions": [*actions]} if actions else NOOP
    )


def entries(request):
    """What a report shows under each evidence label."""
    return dict(
        re.findall(r"^\[(e\d+)\][^\n]*\n<outside>\n(.*?)\n</outside>", request.last, re.S | re.M)
    )


def alert_on(word, **fields):
    """A model that raises an alert for each entry with the word, quoting its last line."""

    def judge(request):
        found = {label: text for label, text in entries(request).items() if word in text}
        return verdict(
            *(action(text.splitlines()[-1][:200], label, **fields) for label, text in found.items())
        )

    return judge


async def write_tasks(rig, text, who=ADA):
    (await rig.folder(who) / "HEARTBEAT.md").write_text(text)
    await rig.wait()


async def hear(rig, text, who=ADA, **fields):
    """One item arrives. Gives what the user gets within seconds."""
    await rig.news(text, who, **fields)
    return await rig.wait(who, seconds=2)


async def flood(rig, texts, **fields):
    """Many mails arrive at once, each from a sender of its own unless one is given."""

    def store(tx, user_id):
        for text in texts:
            key = uuid4().hex
            mail = Item(key, "email", "inbox", text, **{"author": f"{key}@example.org"} | fields)
            take_in(tx, user_id, mail, news=True)

    await rig.db.write_global(store, (await rig.user()).id)


def shown(model):
    return [text for request in model.requests for text in entries(request).values()]


async def live(rig, *, minutes=0, hours=0, step=15):
    """Pass time in steps, since one leap would be downtime."""
    got = []
    for _ in range((minutes + 60 * hours) // step):
        got += await rig.wait(minutes=step)
    return got


async def state(rig):
    return await rig.db.read(status.status, rig.app.gate, (await rig.user()).id)


async def logged(rig):
    return (await rig.db.read(status.actions, (await rig.user()).id, 20))["entries"]


async def waiting(rig):
    return [row.text for row in await rig.db.read(evidence_of, (await rig.user()).id)]


async def add_calendar(rig, ics, *, news=False):
    reading = read(ics.encode(), Origin("work.ics", "work"))
    await Ingestion(rig.db, await rig.user()).store(reading, lambda _: news)


async def add_source(rig, kind, name, settings):
    app, user = rig.app, await rig.user()
    await manage.add(app.db, app.locks, app.vault, user.id, kind, name, settings)


async def poll(rig):
    await rig.app.poller.poll_user((await rig.user()).id)
    return await rig.wait(seconds=2)
