import asyncio
import json
import os
import threading

import pytest

from bot.memory.item import Item
from bot.sources.drops import Drops
from bot.sources.files import ingest_paths
from bot.sources.ingestion import Ingestion
from storage.stores import users
from storage.stores.memory import chunks
from tests.sources.samples import Observer, calendar, event
from tests.support import events_of, eventually


def write(path, text, at=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    if at:
        os.utime(path, (at.timestamp(), at.timestamp()))
    return path


async def test_ingest_keeps_namesakes_apart_and_tells_no_path(db, user, seen, tmp_path):
    paths = [write(tmp_path / folder / "notes.md", folder) for folder in ("work", "home")]
    assert (await ingest_paths(db, user, paths)).new == 2
    assert (await ingest_paths(db, user, [tmp_path / "work", tmp_path / "home"])).unchanged == 2
    assert tmp_path.name not in repr(await seen.items())


async def test_only_what_is_recent_is_news(db, user, seen, clock, tmp_path):
    old = clock.now.replace(day=4)
    dated = [("old item", old.isoformat()), ("new item", clock.now.isoformat()), ("undated", None)]
    lines = [json.dumps({"text": text, "timestamp": at}) for text, at in dated]
    write(tmp_path / "in/a.jsonl", "\n".join(lines))
    write(tmp_path / "in/b.md", "old note", old)
    write(tmp_path / "in/c.md", "new note", clock.now)
    assert (await ingest_paths(db, user, [tmp_path / "in"])).new == 5
    assert await seen.news() == ["new item", "undated", "new note"]


async def test_failures_are_named_and_the_rest_go_in(db, user, tmp_path):
    for name in ("good.md", "bad.pdf", "photo.jpg", ".git/config.md"):
        write(tmp_path / "in" / name, "words")
    os.mkfifo(tmp_path / "pipe.txt")
    paths = [tmp_path / name for name in ("in", "absent.md", "pipe.txt")]
    report = await ingest_paths(db, user, paths)
    assert (report.new, report.skipped) == (1, ["photo.jpg"])
    assert list(map(str, report.failures)) == [
        "bad.pdf: it is not a PDF",
        "absent.md: no such file or directory",
        "pipe.txt: it is not a regular file",
    ]


@pytest.fixture
def inbox(tmp_path, user):
    return tmp_path / "users" / user.name / "inbox"


@pytest.fixture
def drops(db, tmp_path):
    return Drops(db, tmp_path / "users")


async def settle(drops):
    await drops.scan()
    await drops.scan()


async def test_a_drop_is_news_whatever_its_date_and_only_once(db, drops, inbox, seen, clock):
    path = write(inbox / "old.md", "From long ago", clock.now.replace(year=2001))
    await settle(drops)
    await settle(Drops(db, inbox.parent.parent))
    assert await seen.news() == ["From long ago"]
    assert path.exists()


async def test_a_growing_file_is_waited_for(drops, inbox, seen):
    for size in (1, 2, 3):
        write(inbox / "a.txt", "word " * size)
        await drops.scan()
    assert await seen.news() == []
    await drops.scan()
    assert await seen.news() == ["word word word"]


async def test_an_edit_in_place_is_noticed(drops, inbox, seen):
    write(inbox / "deep/a.txt", "One")
    await settle(drops)
    write(inbox / "deep/a.txt", "One\nTwo")
    await settle(drops)
    assert await seen.news() == ["One", "Two"]


async def test_hidden_partial_and_outside_files_are_ignored(drops, inbox, seen, tmp_path):
    for name in (".a.md", "b.pdf.crdownload", "c.md.part", "~$d.docx"):
        write(inbox / name, "words")
    write(inbox / "placeholder.pdf", "")
    (inbox / "link.md").symlink_to(write(tmp_path / "private/secret.md", "secret"))
    (inbox / "folder").symlink_to(tmp_path / "private")
    await settle(drops)
    assert (await seen.memory(), await seen.chat()) == ({}, [])


async def test_an_unreadable_drop_is_reported_once(db, drops, inbox, seen):
    write(inbox / "scan.pdf", "words")
    await settle(drops)
    await settle(drops)
    await settle(Drops(db, inbox.parent.parent))
    [told] = await seen.chat()
    assert "`scan.pdf`" in told
    assert "not a PDF" in told


async def test_a_drop_belongs_to_the_folder_s_user(db, drops, inbox, seen, tmp_path):
    other = await db.write_global(users.create, "Grace")
    write(tmp_path / "users/grace/inbox/a.ics", calendar(event()))
    write(tmp_path / "users/nobody/inbox/a.md", "words")
    await settle(drops)
    assert await seen.memory() == {}
    assert len(await Observer(db, other).news()) == 1
    assert [one.title for one in await db.read(events_of, other.id)] == ["Dentist"]


async def test_a_store_that_is_cut_short_for_a_reply_loses_and_repeats_nothing(db, user):
    loop, order = asyncio.get_running_loop(), []

    def is_news(item):
        order.append(item.id)
        if item.id == "2":
            loop.call_soon_threadsafe(arrived.set)
            assert waits.wait(60)
        return False

    async def reply():
        await arrived.wait()
        loop.call_soon(waits.set)
        await db.write_global(lambda _: order.append("reply"))

    arrived, waits, ingestion = asyncio.Event(), threading.Event(), Ingestion(db, user)
    items = [Item(str(number), "note", "notes", "text") for number in range(1, 6)]
    await asyncio.gather(ingestion.store(items, is_news), reply())
    assert order == ["1", "2", "reply", "3", "4", "5"]
    assert ingestion.counts == {"new": 5}


async def test_a_long_drop_holds_up_nobody_elses(db, drops, inbox, user, tmp_path):
    other = await db.write_global(users.create, "Ben")
    write(inbox / "long.jsonl", "\n".join(json.dumps({"text": f"n{n}"}) for n in range(20_000)))
    await drops.scan()
    long = asyncio.create_task(drops.scan())
    await eventually(lambda: db.read(chunks.count, user.id))

    write(tmp_path / "users/ben/inbox/one.txt", "One")
    await settle(drops)
    write(tmp_path / "users/ben/inbox/two.txt", "Two")
    await drops.scan_user(other.id)
    assert await db.read(chunks.count, other.id) == 2 and not long.done()
    long.cancel()
    await asyncio.wait([long])
