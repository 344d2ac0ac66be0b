import asyncio
import threading

from sqlalchemy import Engine, event

from bot.memory.ingest import remember
from bot.memory.item import Item
from storage.stores.memory import points
from tests.conversation.support import edits, meet, memory_file
from tests.fakes.model import Call, Hang
from tests.memory.model import CACHE, real_embedder
from tests.rig import BEN
from tests.support import eventually

SECRET = "zanzibar4711"


def holding(rig, text=SECRET):
    """The database's files lie beside the data folder."""
    files = (path for path in rig.home.parent.rglob("*") if path.is_file())
    return [path.name for path in files if text.encode() in path.read_bytes().lower()]


async def forget(rig, phrase):
    (question,) = await rig.say(f"/forget {phrase}")
    assert "Forgotten" in (await rig.press(question, "Erase"))[-1].text


async def test_the_bytes_go_from_everywhere_and_a_later_sync_does_not_bring_them_back(rig, model):
    folder = await meet(rig, "- Likes tea\n")
    sentence = f"The door code is {SECRET.title()}."
    (folder / "SOUL.md").write_bytes(f"Caf\xe9\n{sentence}\n".encode("latin-1"))
    model.script(Call("remember", {"fact": sentence}), f"Saved. {sentence}", edits(sentence))
    await rig.say(f"Hello there. {sentence} Keep it safe.")
    await rig.say("/new")
    await rig.compact()
    await rig.say(f"/remind tomorrow 9am try {SECRET}")
    await rig.say(f'/watch "{SECRET}"')
    await rig.wait(seconds=5)
    await rig.news(f"Welcome home. {sentence}", id="mail-1")
    assert any(SECRET in alert.text.lower() for alert in await rig.wait(minutes=15))
    model.script(Call("file_write", {"path": "code.txt", "content": sentence}))
    (approval,) = await rig.say("write it down")
    assert {"MEMORY.md", "HEARTBEAT.md"} <= set(holding(rig))

    await forget(rig, SECRET)
    assert holding(rig) == []
    assert (await memory_file(rig)).read_text() == "- Likes tea\n"
    assert "not open to you" in (await rig.press(approval, "Approve"))[0].text

    await rig.news(f"Welcome home. {sentence}", id="mail-1")
    await rig.news(f"Again: {sentence}", id="mail-2")
    await rig.wait(days=1)
    await rig.say("/undo")
    await rig.say("first")
    await rig.say("second")
    assert holding(rig) == []
    assert "first" in model.requests[-1].text
    assert "Keep it safe" in await rig.ask("/search safe")
    assert model.rejected == []


async def test_the_vector_goes_too_and_what_is_left_is_embedded_afresh(rig):
    real_embedder()
    (rig.home / "models").symlink_to(CACHE)
    await rig.start(TIDINGS_EMBEDDINGS=None)
    await rig.say("/start")
    await rig.news(f"Welcome home. The door code is {SECRET}.")
    user_id = (await rig.user()).id

    async def vectors():
        await rig.app.memory.embed_pending(64)
        return await rig.db.read(lambda tx: [row[-1] for row in points.starting_at(tx, user_id, 0)])

    await rig.app.memory.recall(user_id, "how do I get in?")
    (before,) = await vectors()
    await forget(rig, SECRET)
    (after,) = await vectors()
    assert before and after and after != before
    assert not any(before[:64] in path.read_bytes() for path in rig.home.parent.glob("tidings.db*"))


async def test_it_shows_the_matches_and_erases_nothing_until_confirmed(rig):
    await rig.say(f"Hello. My door code is {SECRET}. Bye.")
    (question,) = await rig.say("/forget DOOR  code")
    assert f"My door code is {SECRET}." in question.text
    assert "Hello" not in question.text

    await rig.press(question, "Erase", BEN)
    await rig.press(question, "Cancel")
    assert SECRET in await rig.ask("/search door")
    assert "nothing with those words" in await rig.ask("/forget door code", BEN)
    assert "Which words" in await rig.ask("/forget")


async def test_a_compaction_in_flight_does_not_store_it_again(rig, model):
    await rig.say(f"The door code is {SECRET}. I like tea.")
    await rig.say("/new")
    model.script(Hang(edits(f"Code: {SECRET}", [f"Code: {SECRET}"])), edits(add=["Likes tea"]))
    compacting = asyncio.create_task(rig.compact())
    await eventually(lambda: len(model.requests) == 2)
    await forget(rig, "door code")
    model.release()
    await compacting

    assert holding(rig) == []
    assert SECRET not in model.requests[-1].text
    assert (await memory_file(rig)).read_text() == "- Likes tea\n"


async def test_a_stand_in_that_quotes_half_of_the_sentence_loses_it_too(rig):
    await rig.start(TIDINGS_CONTEXT_TOKENS="4000")
    await rig.say(f"{SECRET}, " + "as I was saying, " * 10 + "is the door code.")
    for _ in range(2):
        await rig.say("so on " * 2000)
    await forget(rig, "door code")

    assert holding(rig) == []


async def test_a_message_that_waits_behind_the_erasure_loses_it_too(rig, model):
    await rig.say(f"The door code is {SECRET}.")
    (question,) = await rig.say("/forget door code")
    await rig.receive(question.commands["Erase"])
    await rig.say(f"The door code was {SECRET}. Is it gone?")

    assert model.requests[-1].last.endswith("[forgotten] Is it gone?")
    assert holding(rig) == []


async def test_undo_passes_over_a_change_that_was_erased(rig, model):
    for fact in ("Likes tea", f"Has the code {SECRET}"):
        model.script(Call("remember", {"fact": fact}))
        await rig.say("note this")
    await forget(rig, SECRET)

    assert "Removed: Likes tea" in await rig.ask("/undo")
    assert "no change to undo" in await rig.ask("/undo")


async def test_a_preview_shows_the_sentences_of_remembered_items(rig):
    await rig.say("hello")
    mail = Item("m1", "email", "inbox", "Welcome. The door code is 4711. Bye.", title="Door code")
    await rig.db.write_global(remember, (await rig.user()).id, mail)
    answer = await rig.ask("/forget DOOR  code")
    assert "2 sentences" in answer and "The door code is 4711." in answer


async def test_a_preview_searches_outside_the_write_lock_and_counts_only_so_far(rig):
    await rig.say("hello")
    await rig.news(" ".join(f"The code is {number}." for number in range(1200)))
    scanners = set()

    def note(connection, cursor, statement, *_):
        if "FROM evidence" in statement:
            scanners.add(threading.current_thread().name.rpartition("_")[0])

    event.listen(Engine, "before_cursor_execute", note)
    try:
        answer = await rig.ask("/forget the code")
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert scanners == {"db-read"}
    assert "over 1,000 sentences" in answer
