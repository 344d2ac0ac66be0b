"""Removing a source with its items: none stays, in any form, and no other source loses one."""

import asyncio
import json
from datetime import timedelta

import pytest
from sqlalchemy import text
from sqlmodel import SQLModel

from bot.memory.item import Item
from bot.service.periodic_jobs import prune
from bot.sources import manage
from bot.sources.contract import Batch
from bot.sources.kinds import all_kinds
from bot.sources.polling import Poller
from channels.messages import Tap
from storage.stores import alerts, sources
from storage.stores.memory import sources as memory_sources
from tests.fakes.model import Call
from tests.heartbeat.support import action, add_source, entries, poll, verdict, write_tasks
from tests.sources.samples import calendar, event
from tests.sources.website import Site


def feed(*titles):
    items = [{"id": n, "title": t, "content_text": f"{t}!"} for n, t in enumerate(titles, 1)]
    return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": items})


async def tables_holding(db, word):
    def search(tx):
        tables = SQLModel.metadata.tables
        rows = {name: tx.execute(text(f"SELECT * FROM {name}")).all() for name in tables}
        return {name for name in tables if word in repr([*map(tuple, rows[name])]).lower()}

    return await db.read(search)


async def forget(rig, name):
    source = await rig.db.read(sources.named, (await rig.user()).id, name)
    await rig.db.write_global(manage.remove, source, forget=True)


@pytest.fixture
async def other():
    async with Site() as site:
        yield site


@pytest.fixture
async def two_feeds(rig, site, other):
    await rig.say("/help")
    for name, server in (("secret", site), ("public", other)):
        server.body = feed()
        await add_source(rig, all_kinds()["feed"], name, {"address": server.address})


async def test_an_alert_goes_from_everywhere(rig, two_feeds, site, other, model):
    await write_tasks(rig, "- subject:news")
    site.body, other.body = feed("Zebra_* news; more"), feed("Walrus news")
    got = await poll(rig)
    await rig.wait()
    model.script(Call("memory_search", {"query": "news"}), "Two things.")
    await rig.say("What was that?")
    for message in got:
        await rig.receive(Tap(message.commands["Why"]))
    await rig.receive("/heartbeat actions")
    copies = {"alerts", "ticks", "history", "outbox", "memory_chunks"}
    assert await tables_holding(rig.db, "zebra") >= copies

    await forget(rig, "secret")

    assert await tables_holding(rig.db, "zebra") == set()
    assert await tables_holding(rig.db, "walrus") >= copies
    assert await rig.app.memory.search((await rig.user()).id, "zebra", 5) == []
    assert not any(b"ebra" in file.read_bytes() for file in rig.home.parent.glob("tidings.db*"))


@pytest.mark.parametrize("others", [0, 20])
async def test_an_alert_that_is_waiting_is_not_sent(rig, two_feeds, site, other, others):
    await write_tasks(rig, "- subject:news")
    site.body, other.body = feed("Zebra news"), feed(*(f"Walrus news {n}" for n in range(others)))
    user, before = await rig.user(), len(rig.sent())
    await rig.app.ticks.trigger(user.id)
    assert "outbox" in await tables_holding(rig.db, "zebra")
    await forget(rig, "secret")
    await rig.settle()
    said = "\n".join(message.text for message in rig.sent()[before:])
    assert "Zebra" not in said and bool(said) == bool(others) == ("Walrus news 19" in said)


async def test_an_old_alert_goes_from_the_history(rig, two_feeds, site, other):
    await write_tasks(rig, "- subject:news")
    site.body, other.body = feed("Zebra news"), feed(*(f"Walrus news {n}" for n in range(20)))
    await poll(rig)
    await rig.wait(days=91)
    await rig.db.write_global(prune)
    assert "alerts" not in await tables_holding(rig.db, "zebra")
    await forget(rig, "secret")
    assert await tables_holding(rig.db, "zebra") == set()
    assert "history" in await tables_holding(rig.db, "walrus news 19")


async def test_what_the_triage_model_made_of_it_goes(rig, two_feeds, site, other, model):
    def judge(request):
        zebra = next(label for label, said in entries(request).items() if "Zebra" in said)
        both = action("A zebra met a walrus.", *entries(request), priority="low")
        note = action("The zebra is back.", zebra, type="store_memory", recheck_at="2026-12-20")
        return verdict(both, note) | {"reason": "Because of the zebra."}

    await write_tasks(rig, "- Tell me about animals")
    model.script(judge)
    site.body, other.body = feed("Zebra"), feed("Walrus")
    await rig.app.ticks.trigger((await rig.user()).id)
    assert await tables_holding(rig.db, "zebra") >= {"alerts", "ticks"}
    await forget(rig, "secret")
    assert await tables_holding(rig.db, "zebra") == set()
    [held] = await rig.db.read(alerts.held, (await rig.user()).id)
    assert "Walrus" in held.origin


async def test_the_notice_of_an_event_goes(rig, site, model):
    await rig.say("/help")
    start = f"DTSTART:{rig.clock.now + timedelta(minutes=10):%Y%m%dT%H%M%SZ}"
    site.body = calendar(event("e1", "Zebra\\, again", start, "LOCATION:Zoo"))
    await add_source(rig, all_kinds()["ics"], "work", {"address": site.address})
    assert "Zebra" in (await rig.wait(seconds=2))[0].text
    model.script(Call("calendar", {}), "One thing.")
    await rig.say("What is on?")
    await rig.wait()
    await forget(rig, "work")
    assert await tables_holding(rig.db, "zebra") == set()


async def test_a_folder_s_items_go_whatever_source_they_name(db, add, poller, user, seen, tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "a.jsonl").write_text(
        '{"text": "a", "source_id": "x"}\n{"text": "b", "source_kind": "y"}'
    )
    source = await add("folder", address=str(folder))
    await poller.poll_user(user.id)
    assert len(await seen.items()) == 2
    await db.write_global(manage.remove, source, forget=True)
    assert await seen.items() == []


async def test_a_poll_stores_nothing_once_its_source_is_removed(db, locks, vault, add, user, seen):
    class Removing(list):
        """Has the source removed once some of the batch is stored."""

        def __iter__(self):
            for number, item in enumerate(super().__iter__()):
                if number == 30:
                    removal.append(
                        asyncio.ensure_future(db.write_global(manage.remove, source, forget=True))
                    )
                yield item

    class Hundred:
        name = source_kind = "hundred"
        every = timedelta(minutes=1)

        async def poll(self, poll):
            items = [Item(str(n), "hundred", poll.source_id, f"Item {n}") for n in range(100)]
            yield Batch(news=Removing(items) if poll.cursor else [], cursor={"begun": ""})

    removal, source = [], await add(Hundred())
    await Poller(db, locks, vault, [Hundred()]).poll_user(user.id)
    await removal[0]
    assert (await seen.items(), await seen.news()) == ([], [])


@pytest.mark.parametrize("name", ["", "blog"])
@pytest.mark.parametrize("kind", ["feed", "page"])
async def test_a_reused_name_leaves_the_kept_items_alone(
    db, add, site, other, user, seen, kind, name
):
    site.body, other.body = feed("Kept"), feed("Second")
    first = await add(kind, name, address=site.address)
    await db.write_global(manage.remove, first)
    kept = await seen.memory()
    second = await add(kind, name, address=other.address)
    assert second.name == first.name and len(await seen.items()) == 2
    assert not await db.write_global(manage.forget_kept, user.id, "unknown", [kind])

    assert "tidings sources forget" in await db.write_global(manage.remove, second, forget=True)
    assert await seen.memory() == kept
    assert await db.write_global(manage.forget_kept, user.id, first.name, [kind])
    assert await seen.items() == []


async def test_the_same_account_carries_on(db, add, site, seen):
    site.body = feed("Old")
    await db.write_global(manage.remove, await add("feed", address=site.address))
    site.body = feed()
    await db.write_global(manage.remove, await add("feed", address=site.address), forget=True)
    assert await seen.items() == []


@pytest.mark.parametrize("change", ["address", "release"])
async def test_nothing_is_stored_twice_after_a_change_of(db, add, site, other, user, seen, change):
    def as_stored_before_accounts(tx):
        memory_sources.find(tx, user.id, "feed", "feed:mine").account = None

    site.body = other.body = feed("One", "Two")
    await db.write_global(manage.remove, await add("feed", address=site.address))
    ids = [item.id for item in await seen.items()]
    if change == "release":
        await db.write_global(as_stored_before_accounts)
    again = await add("feed", address=(other if change == "address" else site).address)
    assert [item.id for item in await seen.items()] == ids
    assert "earlier" not in await db.write_global(manage.remove, again, forget=True)
    assert await seen.items() == []
