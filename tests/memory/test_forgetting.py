import random

import pytest

from bot.memory import forgetting
from bot.memory.ingest import remember
from bot.memory.item import CONVERSATION, Item
from bot.text.phrase import Phrase
from tests.memory.support import on_disk, refs, store

MAIL = "Welcome. The door code is xq4711z. Bins go out on Monday."
KEPT = "Welcome. [forgotten] Bins go out on Monday."


async def test_erases_the_sentence_for_this_user_alone(db, ada, bob, memory):
    for user in (ada, bob):
        await store(db, user, "m1", MAIL, title="Flat")
    phrase = Phrase("DOOR  code")
    assert await db.write_global(forgetting.erase, ada, phrase) == 1
    assert not await memory.search(ada, "xq4711z")
    assert (await memory.search(ada, "bins"))[0].content == KEPT
    assert (await store(db, bob, "m1", MAIL, title="Flat")).text == MAIL


async def test_no_byte_of_it_stays_on_disk(db, ada, tmp_path):
    chance = random.Random(1)

    def fill(tx):
        for number in range(400):
            words = " ".join(f"w{chance.randrange(5000)}" for _ in range(chance.randrange(200)))
            secret = " Ask Xylo Graph about #xylograph." if number % 3 == 0 else ""
            remember(tx, ada, Item(str(chance.randrange(300)), "note", "n", f"{words}.{secret}"))

    await db.write_global(fill)
    everywhere = {"title": "Xylo", "author": "Al <xylo@example.org>", "thread": "xylo"}
    await store(db, ada, "xylo.md", "Hello", recipients=("Xylo Graph",), **everywhere)
    assert b"xylo" in on_disk(tmp_path)
    await db.write_global(forgetting.erase, ada, Phrase("xylo"))
    assert on_disk(tmp_path).count(b"xylo") == 0
    again = await store(db, ada, "xylo.md", "Hello", recipients=("Xylo Graph",), **everywhere)
    assert again.status == "unchanged"


async def test_no_byte_stays_in_the_slack_of_a_rebalanced_page(db, ada, tmp_path):
    chance = random.Random(2)

    def fill(tx):
        for _ in range(600):
            tags = (f"#t{chance.randrange(999)}{chance.choice(['.', 'xylo.'])}" for _ in range(9))
            remember(tx, ada, Item(str(chance.randrange(400)), "note", "n", " ".join(tags)))

    await db.write_global(fill)
    await db.write_global(forgetting.erase, ada, Phrase("xylo"))
    assert on_disk(tmp_path).count(b"xylo") == 0


async def test_words_of_an_older_version_leave_the_index_too(db, ada, tmp_path):
    await store(db, ada, "m1", MAIL)
    await store(db, ada, "m1", "Never mind.")
    assert await db.write_global(forgetting.erase, ada, Phrase("xq4711z")) == 0
    assert on_disk(tmp_path).count(b"xq4711z") == 0


async def test_a_later_sync_does_not_bring_it_back(db, ada):
    await store(db, ada, "m1", MAIL)
    await db.write_global(forgetting.erase, ada, Phrase("door code"))
    same = await store(db, ada, "m1", MAIL)
    edited = await store(db, ada, "m1", "Welcome. New DOOR\ncode: 99! Bye.")
    quoted = await store(db, ada, "m2", MAIL)
    assert (same.status, same.text) == ("unchanged", KEPT)
    assert (edited.status, edited.text) == ("changed", "Welcome. [forgotten] Bye.")
    assert quoted.text == KEPT


@pytest.mark.parametrize(
    ("phrase", "text"),
    [("istanbul", "İSTANBUL"), ("οδος", "ΟΔΟΣ"), ("密码", "门的密码是九"), ("oo", "door")],
)
async def test_a_tombstone_matches_what_the_phrase_did(db, ada, phrase, text):
    await store(db, ada, "m1", text)
    assert await db.write_global(forgetting.erase, ada, Phrase(phrase)) == 1
    assert (await store(db, ada, "m1", text)).status == "unchanged"


async def test_a_phrase_cut_between_chunks_is_found(db, ada):
    await store(db, ada, "m1", "word " * 199 + "door code 4711")
    assert await db.write_global(forgetting.erase, ada, Phrase("door code")) == 1


async def test_the_user_may_say_it_again(db, ada, memory):
    await store(db, ada, "old", MAIL, CONVERSATION)
    await db.write_global(forgetting.erase, ada, Phrase("door code"))
    for ref in ("old", "new", "new"):
        await store(db, ada, ref, MAIL, CONVERSATION)
    assert refs(await memory.search(ada, "xq4711z")) == ["new"]


async def test_a_blank_phrase_erases_nothing(db, ada):
    await store(db, ada, "m1", MAIL)
    assert await db.write_global(forgetting.erase, ada, Phrase(" ")) == 0
