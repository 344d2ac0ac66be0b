"""From a received message to its answer: order, bursts, the rate, failures and bad input."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from bot.chat.commands.menu import COMMANDS
from channels.messages import Unsupported
from storage.errors import DatabaseOutage
from storage.stores import inbox
from tests.fakes.model import Call, Fail, Hang
from tests.rig import ADA, BEN
from tests.support import eventually


def texts(messages):
    return [message.text for message in messages]


def run_sql(database_url, statement):
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
        connection.execute(statement)


@pytest.mark.parametrize("text", ["hello", "/help", Unsupported("stickers")])
async def test_a_redelivery_gets_no_call_and_no_reply_even_after_a_restart(rig, text):
    assert len(await rig.say(text, key="same")) == 1
    calls = len(rig.model.requests)
    await rig.start()
    assert await rig.say(text, key="same") == []
    assert len(rig.model.requests) == calls


async def test_a_burst_gets_one_answer(rig):
    for text in ("first", "second", "third"):
        await rig.receive(text)
    await rig.settle()
    [request] = rig.model.requests
    assert request.text.index("third") > request.text.rindex("second")
    assert texts(rig.sent()) == ["OK."]


async def test_a_message_during_a_turn_is_answered_next_while_other_users_go_ahead(rig):
    rig.model.script(Hang("One."), "For Ben.", "Two.")
    await rig.receive("aardvark")
    await rig.turns.queue.start_ready()
    await eventually(lambda: rig.model.requests)
    await rig.receive("buffalo")
    await rig.receive("caribou", BEN)
    await rig.turns.queue.start_ready()

    async def ben_is_answered():
        await rig.outbox_sender.queue.run_until_idle()
        return rig.sent(BEN)

    assert texts(await eventually(ben_is_answered)) == ["For Ben."]
    assert len(rig.model.requests) == 2
    rig.model.release()
    await rig.settle()

    last = rig.model.requests[-1]
    assert texts(rig.sent()) == ["One.", "Two."]
    assert [message.role for message in last.messages] == ["user", "assistant", "user"]
    assert [last.text.count(word) for word in ("aardvark", "buffalo", "caribou")] == [1, 1, 0]


@pytest.mark.parametrize("thread", [None, "1700000000.000100"])
async def test_a_thread_shares_the_history_and_is_answered_in_place(rig, thread):
    await rig.start(TIDINGS_ALLOW="slack:U1")
    rig.model.script("Tea or coffee?")
    await rig.say("offer me a drink", "slack:U1")
    [reply] = await rig.say("the second", "slack:U1", thread=thread)
    assert reply.thread == thread
    assert "Tea or coffee?" in rig.model.requests[-1].text


async def test_over_the_rate_messages_wait_and_none_is_dropped(rig):
    await rig.start(TIDINGS_USER_RATE="2")
    answers = [await rig.ask(f"note-{number}") for number in range(5)]
    assert answers[:2] == ["OK.", "OK."] and answers[3:] == ["", ""]
    assert "in a minute" in answers[2]
    assert "/watch" in await rig.ask("/help")
    assert await rig.ask("hello", BEN) == "OK."

    assert texts(await rig.wait(minutes=1)) == ["OK."]
    assert [rig.model.requests[-1].text.count(f"note-{n}") for n in range(5)] == [1] * 5


async def test_commands_over_the_rate_are_refused_with_one_notice_but_stop_never_is(rig):
    await rig.start(TIDINGS_USER_RATE="2")
    answers = [await rig.ask(f"/remind in 1 hour task {number}") for number in range(8)]
    assert all("Reminder set" in answer for answer in answers[:4])
    assert "did not run that one" in answers[4]
    assert answers[5:] == ["", "", ""]
    assert await rig.ask("/stop") == "Nothing is running."
    assert await rig.ask("hello") == "OK."
    assert "/watch" in await rig.ask("/help", BEN)

    await rig.wait(minutes=1)
    assert (await rig.ask("/reminders")).count("task") == 4


@pytest.mark.parametrize(
    ("failures", "advice"),
    [
        ([Fail(401, "secret detail")], "TIDINGS_MODEL_KEY"),
        ([Fail(500, "secret detail")] * 3, "try again"),
        ([Hang()], "TIDINGS_MODEL_TIMEOUT"),
    ],
)
async def test_a_model_failure_is_one_sentence_and_the_message_stays(rig, failures, advice):
    await rig.start(TIDINGS_MODEL_TIMEOUT="4")
    rig.model.script(*failures)
    [notice] = texts(await rig.say("my cat is Miso"))
    assert advice in notice and ". " not in notice and "secret detail" not in notice

    assert await rig.ask("again") == "OK."
    prompt = rig.model.requests[-1].text
    assert prompt.count("Miso") == 1 and notice not in prompt


async def test_a_tool_loop_and_a_model_without_tools_both_end_in_a_reply(rig):
    rig.model.script(Call("memory_search", {"query": "cat"}), "Nothing found.")
    assert await rig.ask("look up my cat") == "Nothing found."
    rig.model.supports_tools = False
    assert await rig.ask("and now?") == "OK."


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        (Unsupported("stickers"), "I cannot read stickers"),
        ("/frobnicate now", "I do not know the command"),
        ("/set-alarm2", "I do not know the command"),
        ("x" * 100_001, "too long"),
        (" \n\0 ", ""),
    ],
    ids=["sticker", "command", "odd command", "oversize", "blank"],
)
async def test_bad_input_gets_a_short_answer_and_blocks_nothing(rig, content, answer):
    said = await rig.ask(content)
    assert answer in said and bool(said) == bool(answer) and len(said) < 100
    assert rig.model.requests == []
    assert await rig.ask("hello") == "OK."


@pytest.mark.parametrize(
    "text", ["/etc/hosts is odd", "half \ud83d pair\0", "word " * 20_000], ids=range(3)
)
async def test_awkward_text_still_reaches_the_model(rig, text):
    assert await rig.ask(text) == "OK."


@pytest.mark.parametrize("name", COMMANDS)
async def test_no_argument_breaks_a_command(rig, name, caplog):
    many_words = " ".join(f"w{number}" for number in range(10_000))
    for argument in ("", "9" * 30, "cancel ²", "\"'*( OR %_ ../", "\ud83d", many_words):
        answer = await rig.ask(f"/{name} {argument}")
        assert answer and "went wrong" not in answer, argument[:30]
    assert "ERROR" not in caplog.text
    assert rig.model.requests == []


async def test_a_message_that_the_database_rejects_does_not_block_its_channel(rig, database_url):
    refuse = "WHEN NEW.text = 'poison' BEGIN SELECT RAISE(ABORT, 'no'); END"
    run_sql(database_url, f"CREATE TRIGGER picky BEFORE INSERT ON inbox {refuse}")
    run_sql(database_url, f"CREATE TRIGGER pickier BEFORE UPDATE ON inbox {refuse}")
    assert "went wrong" in await rig.ask("poison")
    assert await rig.ask("hello") == "OK."


async def test_while_the_database_is_out_nothing_is_acknowledged(rig, database_url):
    await rig.db.write_global(lambda tx: tx.connection().exec_driver_sql("PRAGMA busy_timeout = 1"))
    with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseOutage):
            await rig.receive("hello", key="same")
    assert texts(await rig.say("hello", key="same")) == ["OK."]


async def test_the_same_message_arriving_twice_at_once_is_stored_once(rig):
    await asyncio.gather(*(rig.receive("hello", key="same") for _ in range(5)))
    assert len(await rig.db.read(inbox.waiting, (await rig.user(ADA)).id)) == 1
