import json

import pytest

from storage.stores import compactions, history
from tests.conversation.support import meet, results, stored, talk_until_trimmed
from tests.fakes.model import Call, Fail, Say


@pytest.fixture
async def small(rig, model):
    model.window, model.lists_window = 4096, True
    return await rig.start()


async def test_a_reply_row_expands_into_its_calls_results_and_words(rig, model):
    model.script([Call("calendar"), Call("glob", {"pattern": "*.md"})], "Nothing on.")
    await rig.say("what is on?")
    await rig.start()
    await rig.say("thanks")

    roles = [message.role for message in model.requests[-1].messages]
    assert roles == ["user", "assistant", "tool", "tool", "assistant", "user"]
    assert [row.kind for row in await stored(rig, history.rows)] == ["user", "reply"] * 2


async def test_gaps_and_new_days_are_marked_in_local_time(rig, model):
    await rig.say("/timezone Asia/Tokyo")
    for minutes, text in [(0, "one"), (5, "two"), (350, "three"), (10, "four"), (0, "five")]:
        rig.clock.advance(minutes=minutes)
        await rig.say(text)

    assert [m.text for m in model.requests[-1].messages if m.role == "user"][:4] == [
        "[Mon 2026-12-07 18:00 JST]\none",
        "two",
        "[Mon 2026-12-07 23:55 JST]\nthree",
        "[Tue 2026-12-08 00:05 JST]\nfour",
    ]


@pytest.mark.parametrize("provider", ["compat", "anthropic"])
async def test_the_prefix_is_the_same_across_a_memory_edit_a_day_and_a_restart(
    rig, model, provider
):
    await rig.start(**model.env(provider))
    model.script(Call("calendar"), "Nothing.", Call("remember", {"fact": "Likes tea"}), "Noted.")
    await rig.say("what is on?")
    await rig.say("I like tea")
    rig.clock.advance(days=1)
    await rig.start()
    await rig.say("hello")

    before, after = model.requests[2], model.requests[-1]
    assert "- Likes tea" in after.last
    assert (before.system, before.messages[:-1]) == (after.system, after.messages[:4])
    assert json.dumps(before.body["tools"]) == json.dumps(after.body["tools"])
    assert ("cache_control" in json.dumps(after.body["messages"])) == (provider == "anthropic")


async def test_after_a_trim_more_messages_and_a_restart_cause_no_other(small):
    await talk_until_trimmed(small)
    for _ in range(2):
        await small.say("and another thing")
        await small.say("and one more")
        await small.start()

    assert len(await stored(small, compactions.of_user)) == 1


async def test_cached_tokens_count_towards_a_trim_even_after_a_restart(rig, model):
    await rig.start(**model.env("anthropic"))
    model.script("One.", "Two.", Say("Three.", input_tokens=165_000, cached_tokens=158_000))
    for text in ("first", "second", "third"):
        await rig.say(text)
    await rig.start()
    await rig.say("fourth")

    assert (await stored(rig, history.conversation)).watermark == 4


async def test_an_overflow_trims_and_retries_unseen(rig, model):
    for _ in range(6):
        await rig.say("so on " * 1000)
    model.window = 6000

    assert await rig.ask("still there?") == "OK."
    assert len(model.rejected) == 1
    assert await stored(rig, compactions.of_user)


async def test_an_overflow_that_names_no_window_shrinks_a_prompt_that_we_overestimate(rig, model):
    model.default = lambda request: Say("OK.", input_tokens=int(request.tokens * 0.7))
    for _ in range(6):
        await rig.say("so on " * 1000)
    most = model.requests[-1].tokens
    too_long = Fail(400, "Your input exceeds the context window.", code="context_length_exceeded")
    model.default = lambda request: too_long if request.tokens >= most else "Yes."

    assert await rig.ask("still there?") == "Yes."


async def test_an_overflow_that_never_ends_gets_one_notice(rig, model):
    model.default = Fail(400, "Too long.", code="context_length_exceeded")

    assert "too much for the model" in await rig.ask("hello")
    assert len(model.requests) == 5


async def test_oversize_texts_are_cut_visibly_and_the_last_question_stays(small, model):
    folder = await meet(small, "".join(f"- Fact number {n}\n" for n in range(5000)))
    (folder / "long.txt").write_text("A line of a file.\n" * 800)
    model.script(Call("file_read", {"path": "long.txt"}), "Shall I book the 9:40 train?")
    await small.say("start " + "filler " * 10_000 + "finish")
    await small.say("yes")

    request = model.requests[-1]
    message, result = request.messages[0].text, results(request)[0]
    assert all("[cut to fit:" in text for text in (message, result, request.last))
    assert message.endswith("finish")
    assert result.endswith("</outside>")
    assert "Shall I book the 9:40 train?" in request.text
    assert request.last.endswith("yes")
    assert model.rejected == []


async def test_the_last_question_stays_behind_a_few_reminders(small, model):
    model.script("Shall I book it?")
    await small.say("filler " * 2000)
    for n in range(4):
        await small.say(f"/remind in 1 min chore {n}")
    await small.wait(minutes=1)
    await small.say("yes")

    assert "Shall I book it?" in model.requests[-1].text


async def test_more_calls_than_a_small_window_holds_do_not_break_the_conversation(small, model):
    rounds = [[Call("file_read", {"path": f"{r}-{n}" * 30}) for n in range(8)] for r in range(12)]
    model.script(*rounds, "None of them exists.")

    assert await small.ask("read them all") == "None of them exists."
    assert await small.ask("thanks") == "OK."
    assert "earlier tool calls not shown" in model.requests[-1].text
    assert "None of them exists." in model.requests[-1].text
    assert model.rejected == []
