"""The reply limit: what each provider is told, and what happens when one ignores it."""

import json
from dataclasses import replace

import pytest

from bot.agent.models.partial import PartialAnswer
from bot.agent.models.protocol import ModelError
from bot.agent.usage import usage
from tests.fakes.model import NAMES, Call, Endless, Fail, Say
from tests.models.samples import WEATHER, ask

THOUGHT_ONLY = Say(thinking="On the other hand", cut_off=True, output_tokens=4096)
each_provider = pytest.mark.parametrize("provider", NAMES)


@pytest.fixture
def model(fake):
    """The rig's server. The providers come by `each_provider`."""
    return fake


async def spent(rig):
    return (await rig.db.read(usage, await rig.user(), rig.app.budgets))["today"]


@pytest.mark.parametrize(
    ("provider", "limit", "low", "off"),
    [
        ("openai", '"max_output_tokens": 9000', '"effort": "low"', '"effort": "none"'),
        ("anthropic", '"max_tokens": 9000', '"effort": "low"', '"type": "between_tools"'),
        ("openrouter", 'tokens": 9000', '"effort": "low"', '"effort": "none"'),
        ("ollama", '"num_ctx": 41000, "num_predict": 9000', '"think": "low"', '"think": false'),
        ("compat", '"max_tokens": 9000', '"reasoning_effort": "low"', '"reasoning_effort": "none"'),
    ],
)
async def test_both_settings_reach_every_provider(rig, fake, provider, limit, low, off):
    for level in (None, "low", "off"):
        await rig.start(**fake.env(provider), TIDINGS_REPLY_TOKENS="9000", TIDINGS_THINKING=level)
        assert await rig.ask("hello") == "OK."
        body = json.dumps(fake.requests[-1].body)
        assert (limit in body, low in body, off in body) == (True, level == "low", level == "off")


async def test_a_level_that_the_model_refuses_is_left_out_from_then_on(rig, fake):
    await rig.start(**fake.env(name="gemini-3-pro"), TIDINGS_THINKING="off")
    assert [await rig.ask("hello"), await rig.ask("again")] == ["OK.", "OK."]
    assert len(fake.rejected) == 1


async def test_a_limit_that_the_model_refuses_names_the_setting(rig, fake):
    fake.script(Fail(400, "max_tokens: 99000 > 64000, which is the maximum allowed"))
    assert "change TIDINGS_REPLY_TOKENS" in await rig.ask("hello")


@each_provider
async def test_a_model_that_only_thinks_is_asked_once_more_without(rig, fake, provider):
    await rig.start(**fake.env(provider))
    fake.script(THOUGHT_ONLY, "42.")
    assert await rig.ask("well?") == "42."
    assert fake.requests[0].body != fake.requests[1].body

    fake.script(THOUGHT_ONLY, THOUGHT_ONLY)
    assert "4,096 tokens on thinking" in await rig.ask("and?")
    assert (await spent(rig))["calls"] == 4


async def test_a_chosen_level_of_thinking_is_not_overridden(rig, fake):
    await rig.start(TIDINGS_THINKING="high")
    fake.script(Say("<think>On the other hand", cut_off=True))
    assert "raise TIDINGS_REPLY_TOKENS or lower TIDINGS_THINKING" in await rig.ask("well?")
    assert len(fake.requests) == 1


@each_provider
@pytest.mark.parametrize(
    ("endless", "streamed"),
    [
        (Endless("text"), True),
        (Endless("thinking"), True),
        (Endless("arguments"), True),
        (Endless("text", one_line=True), True),
        (Endless("text", gzip=True), True),
        (Endless("text"), False),
        (Endless("arguments", gzip=True), False),
    ],
    ids=str,
)
async def test_an_endless_answer_is_cut_off(fake, open_model, provider, endless, streamed):
    fake.script(replace(endless, words="and on " * 10))
    model = open_model(replace(fake.spec(provider), reply_tokens=500))
    request = ask(tools=[WEATHER], max_output_tokens=500)
    response = await model.complete(request, PartialAnswer() if streamed else None)

    assert (response.cut_off, response.message.calls, len(fake.requests)) == (True, (), 1)
    assert len(response.message.text) < 2000
    assert 500 < response.usage.output_tokens < 10_000
    if endless.part == "text" and streamed and not endless.one_line:
        assert response.message.text.startswith("and on and on")
    assert (await model.complete(ask())).message.text == "OK."


@each_provider
async def test_a_stream_of_nothing_is_cut_off(fake, open_model, provider):
    fake.script(Endless("comments"))
    model = open_model(replace(fake.spec(provider), reply_tokens=16))
    assert (await model.complete(ask(max_output_tokens=16), PartialAnswer())).overran


@each_provider
@pytest.mark.parametrize("gzip", [False, True])
async def test_an_endless_error_is_an_error(fake, open_model, provider, gzip):
    fake.script(Endless("error", gzip=gzip, words="unknown "))
    with pytest.raises(ModelError, match="rejected the request"):
        await open_model(fake.spec(provider)).complete(ask(), PartialAnswer())


@each_provider
async def test_an_answer_that_fills_the_limit_is_whole(fake, open_model, provider):
    text = "Широкая электрификация " * 4096
    fake.default = Say(text[: 4 * 4096].strip(), output_tokens=4096)
    for partial in (None, PartialAnswer()):
        response = await open_model(fake.spec(provider)).complete(ask(), partial)
        assert (response.message.text, response.cut_off) == (fake.default.text, False)


@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.parametrize("words", [10_000, 200_000])
async def test_a_huge_reply_is_a_few_messages_and_within_the_budget(rig, fake, words, streams):
    fake.ignores_streams = not streams
    fake.script(Say("word " * words, calls=[Call("remember", {"fact": "Likes noise"})]))
    *parts, notice = await rig.say("hello")

    assert 1 <= len(parts) <= 4
    assert "hit the length limit" in notice.text
    assert 0.1 < (await spent(rig))["usd"] < 0.7
    assert "noise" not in (await rig.folder() / "MEMORY.md").read_text()


async def test_a_runaway_with_no_words_says_so_and_is_not_asked_again(rig, fake):
    fake.script(Endless("arguments", words="and on " * 10))
    assert "ran far past the reply limit" in await rig.ask("hello")
    assert (await spent(rig))["calls"] == 1


@pytest.mark.parametrize(
    "absurd", [{"input_tokens": 10**9}, {"output_tokens": 10**9}, {"cost": 1e300}]
)
async def test_absurd_usage_gives_way_to_an_estimate(rig, fake, absurd):
    fake.script(Say("Hi.", **absurd))
    await rig.say("hello")
    assert 0 < (await spent(rig))["usd"] < 0.05
