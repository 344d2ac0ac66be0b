import subprocess
import sys
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.memory import chunking, ingest
from bot.memory.item import CONVERSATION, Item
from storage.stores import users
from storage.stores.memory import items
from tests.memory.support import on_disk, refs, store
from tests.support import items_of

LONG = "\n\n".join(f"Paragraph {n}. " + "Some more words here. " * 30 for n in range(6))


def remove(tx, user_id, *key):
    items.remove(tx, ingest.lookup(tx, user_id, *key))


async def test_storing_twice_adds_nothing(db, ada, memory, clock):
    first = await store(db, ada, "m1", LONG)
    before = await memory.browse(ada)
    clock.advance(days=1)
    second = await store(db, ada, "m1", LONG)
    assert (first.status, second.status, second.item_id) == ("new", "unchanged", first.item_id)
    assert await memory.browse(ada) == before
    assert (await db.read(items.get, ada, first.item_id)).stored_at < clock.now


async def test_a_changed_item_replaces_its_chunks_and_keeps_the_other_ids(db, ada, memory, clock):
    await store(db, ada, "m1", LONG + "walrus")
    old, _ = await memory.browse(ada)
    clock.advance(days=1)
    changed = await store(db, ada, "m1", LONG + "narwhal")
    new, _ = await memory.browse(ada)
    assert (changed.status, changed.previous_text) == ("changed", LONG + "walrus")
    assert new[0].id != old[0].id
    assert new[1:] == old[1:]
    assert not await memory.search(ada, "walrus")
    item = await db.read(items.get, ada, changed.item_id)
    assert item.stored_at == clock.now
    assert await db.read(items.text_of, item) == LONG + "narwhal"


async def test_a_new_date_is_stored_but_is_no_change(db, ada, memory):
    await store(db, ada, "m1", "Hello")
    again = await store(db, ada, "m1", "Hello", timestamp=datetime(1969, 12, 31, tzinfo=UTC))
    assert again.status == "unchanged"
    assert (await memory.search(ada, "hello"))[0].timestamp_ms == -86_400_000


async def test_equal_texts_stay_apart(db, ada, memory):
    await store(db, ada, "m1", "x" * 3000)
    await store(db, ada, "m2", "x" * 3000)
    await store(db, ada, "m2", "x" * 3000, source="other")
    chunks, total = await memory.browse(ada)
    assert total == len({chunk.id for chunk in chunks}) == 9


@pytest.mark.parametrize("text", ["", " \n", "?!", "a\0b \ud83d c"])
async def test_odd_text_does_no_harm(db, ada, memory, text):
    odd = {"source": text, "title": f"Walrus {text}", "author": text, "recipients": (text,)}
    await store(db, ada, text, text, **odd)
    assert (await store(db, ada, text, text, **odd)).status == "unchanged"
    assert len(await memory.search(ada, "walrus")) == 1
    await db.write_global(remove, ada, "email", text, text)
    assert not await memory.search(ada, "walrus")


@given(st.lists(st.sampled_from(["word ", "x" * 400, ". ", "\n", "\n\n", "\n# ", "字" * 90])))
def test_chunks_are_bounded_and_lose_nothing(parts):
    text = "".join(parts * 10)
    pieces = chunking.split(text)
    assert "".join(pieces) == text
    assert max(map(len, pieces)) <= chunking.LONGEST


async def test_removing_an_item_or_a_source(db, ada, bob, memory):
    for user in (ada, bob):
        await store(db, user, "m1", "walrus")
        await store(db, user, "n1", "walrus", "note", "vault")
    last = await store(db, ada, "m2", "walrus")
    await db.write_global(remove, ada, "email", "inbox", "m2")
    await db.write_global(ingest.remove_source, ada, "vault")
    assert refs(await memory.search(ada, "walrus")) == ["m1"]
    assert len(await db.read(items_of, bob)) == 2
    assert (await store(db, ada, "m2", "walrus")).item_id > last.item_id
    assert await db.read(items.get, bob, 1) is None


async def test_removing_a_user_leaves_nothing_of_theirs(db, ada, bob, memory, tmp_path):
    await store(db, ada, "m1", "xylograph", author="Zed Quark <zq@example.org>")
    await store(db, bob, "m1", "walrus")
    await db.write_global(lambda tx: tx.delete(users.get(tx, ada)))
    await db.write_global(setattr, "shred", True)
    assert b"xylograph" not in on_disk(tmp_path)
    assert b"quark" not in on_disk(tmp_path)
    assert await memory.search(bob, "walrus")


def test_importing_loads_no_heavy_library():
    check = (
        "import sys, bot.memory.queries, bot.memory.ingest, bot.memory.forgetting, "
        "bot.service.web.mcp_route;"
        "assert not {'numpy', 'fastembed', 'mcp'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


async def test_the_roles_in_a_conversation_are_not_people(db, ada, memory):
    turn = Item("1", CONVERSATION, "chat", "I met Grace Hopper.", author="user")
    await db.write_global(ingest.remember, ada, turn)
    assert [one.entity_id for one in await memory.top_entities(ada)] == ["person:grace hopper"]


async def test_the_words_of_a_removed_source_leave_the_index(db, ada, tmp_path):
    await db.write_global(ingest.remember, ada, Item("m1", "email", "inbox", "xylograph"))

    def remove(tx):
        ingest.remove_source(tx, ada, "inbox")
        tx.shred = True

    await db.write_global(remove)
    assert b"xylograph" not in on_disk(tmp_path)
