"""What particular vendors demand, through the whole app. The fake enforces each rule."""

import asyncio
import json
from dataclasses import replace

import pytest

from bot.agent.usage import usage
from tests.fakes.model import Call, Hang, Raw, Say
from tests.support import eventually

LOOK = Say(thinking="I should look.", calls=[Call("glob", {"pattern": "*"})])
WRITE = Say(thinking="I should write.", calls=[Call("file_write", {"path": "a", "content": "b"})])

each_vendor = pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("compat", "gemini-3-pro"),
        ("compat", "deepseek-v4"),
        ("compat", "mistral-large"),
        ("compat", "kimi-k3"),
        ("openrouter", "google/gemini-3-pro"),
        ("openrouter", "moonshotai/kimi-k3"),
        ("openrouter", "mistralai/mistral-large"),
        ("anthropic", None),
        ("openai", None),
    ],
)


@pytest.fixture
def model(fake):
    """The rig's server."""
    return fake


async def spent(rig):
    return (await rig.db.read(usage, await rig.user(), rig.app.budgets))["today"]


async def until_it_hangs(rig, model):
    """Start a turn that makes one call, and then waits for the model."""
    asked = len(model.requests)
    model.script(LOOK, Hang())
    await rig.receive("look")
    turn = asyncio.create_task(rig.settle())
    await eventually(lambda: len(model.requests) == asked + 2)
    return turn


@each_vendor
async def test_reasoning_goes_back_within_a_turn(rig, model, provider, name):
    await rig.start(**model.env(provider, name=name))
    again = replace(LOOK, calls=[Call("glob", {"pattern": "*.md"})])
    model.script(LOOK, again, "Nothing there.")
    assert await rig.ask("look") == "Nothing there."
    assert model.rejected == []


@each_vendor
async def test_the_answer_follows_an_approval(rig, model, provider, name):
    await rig.start(**model.env(provider, name=name))
    model.script(LOOK, WRITE, LOOK, "Written.")
    [question] = await rig.say("write it")
    assert [message.text for message in await rig.press(question, "Approve")] == ["Written."]
    assert await rig.ask("thanks") == "OK."
    assert len(model.rejected) <= 1


@each_vendor
async def test_a_turn_goes_on_after_a_crash(rig, model, provider, name):
    await rig.start(**model.env(provider, name=name))
    turn = await until_it_hangs(rig, model)
    turn.cancel()
    await rig.start()
    model.script("Nothing there.")
    await rig.settle()
    assert [message.text for message in rig.sent()] == ["Nothing there."]
    assert model.requests[-1].messages[-1].role == "tool"


@each_vendor
async def test_a_stopped_turn_spoils_no_later_one(rig, model, provider, name):
    await rig.start(**model.env(provider, name=name))
    turn = await until_it_hangs(rig, model)
    await rig.receive("/stop")
    model.release()
    await turn
    assert await rig.ask("hello") == "OK."


@pytest.mark.parametrize(
    ("name", "thinking"), [(None, None), (None, "high"), (None, "off"), ("house-model", None)]
)
async def test_signed_thinking_survives_a_trim_in_mid_turn(rig, model, name, thinking):
    settings = {"TIDINGS_CONTEXT_TOKENS": "8000", "TIDINGS_THINKING": thinking}
    await rig.start(**model.env("anthropic", name=name), **settings)
    for word in ("first", "second", "third"):
        await rig.say(f"{word} " * 600)
    (await rig.folder() / "big.txt").write_text("line of text\n" * 2000)
    read = Say(thinking="I should read it.", calls=[Call("file_read", {"path": "big.txt"})])
    model.script(read, LOOK, "It is long.")
    assert await rig.ask("read it") == "It is long."
    before, after = (seen.messages[0].text for seen in model.requests[-3:-1])
    assert before != after


async def test_kimi_gets_its_own_id_and_reasoning_back(rig, model):
    await rig.start(**model.env("openrouter", name="moonshotai/kimi-k3"))
    model.script(LOOK)
    await rig.say("look")
    sent = model.requests[-1].body["messages"][-2]
    assert sent["tool_calls"][0]["id"] == "functions.glob:0"
    assert [detail["text"] for detail in sent["reasoning_details"]] == ["I should look."]


async def test_openrouter_gets_reasoning_back_that_came_without_details(rig, model):
    await rig.start(**model.env("openrouter"))
    model.script(LOOK)
    await rig.say("look")
    assert "I should look." in json.dumps(model.requests[-1].body)


@pytest.mark.parametrize(("provider", "name"), [("anthropic", None), ("compat", "mistral-large")])
async def test_a_history_of_kimis_calls_suits_the_next_model(rig, model, provider, name):
    await rig.start(**model.env(name="kimi-k3"))
    model.script(LOOK)
    await rig.say("look")
    await rig.start(**model.env(provider, name=name))
    model.script(LOOK, "Still nothing.")
    assert await rig.ask("again") == "Still nothing."


async def test_geminis_signature_outlives_a_replaced_id(rig, model):
    await rig.start(**model.env(name="gemini-3-pro"))
    model.script(Call("glob", {"pattern": "*"}, id=""))
    assert (await rig.ask("look"), model.rejected) == ("OK.", [])


async def test_geminis_thinking_is_booked(rig, model):
    await rig.start(**model.env(name="gemini-3-pro"))
    model.script(Say("Yes.", thinking="word" * 900, output_tokens=100))
    await rig.say("well?")
    assert (await spent(rig))["output_tokens"] == 1000


async def test_geminis_400_for_a_bad_key_names_the_key(rig, model):
    await rig.start(**model.env(name="gemini-3-pro") | {"TIDINGS_MODEL_KEY": "wrong"})
    assert "check TIDINGS_MODEL_KEY" in await rig.ask("hello")


@pytest.mark.parametrize(
    ("cached", "price", "usd"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 9000}}, None, 0.0072),
        ({"prompt_cache_hit_tokens": 9000}, None, 0.0072),
        ({"cached_tokens": 9000}, "2,10,0.5", 0.0075),
        ({"cached_tokens": 9000}, "2,10", 0.021),
    ],
)
async def test_cached_input_of_an_unlisted_model(rig, model, cached, price, usd):
    await rig.start(TIDINGS_MODEL_PRICE=price)
    counts = {"prompt_tokens": 10_000, "completion_tokens": 100, **cached}
    model.script(Raw({"choices": [{"message": {"content": "Hi."}}], "usage": counts}))
    await rig.say("hello")
    assert (await spent(rig))["usd"] == pytest.approx(usd)
