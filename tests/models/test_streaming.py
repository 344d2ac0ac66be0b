"""Streams and photos, on every wire."""

import asyncio
import json

import pytest

from bot.agent.models import client
from bot.agent.models.messages import AssistantMessage, ToolResult, UserMessage
from bot.agent.models.partial import PartialAnswer
from bot.agent.models.protocol import ModelError, Request
from tests.fakes.model import Call, Fail, Hang, Raw, Say
from tests.models.samples import WEATHER, ask
from tests.support import eventually

JPEG = b"\xff\xd8\xff\xe0 a picture"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_SECONDS", 0.001)


def events(*deltas):
    chunks = [json.dumps({"choices": [{"delta": delta}]}, ensure_ascii=False) for delta in deltas]
    body = "".join(f": alive\r\n\r\ndata: {data}\r\n\r\n" for data in [*chunks, "[DONE]"])
    return Raw(body, content_type="text/event-stream")


def piece(name=None, arguments=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **fields}]}


async def test_words_show_before_the_answer_ends(model, fake):
    pause, partial = Hang(), PartialAnswer()
    fake.script(Say("It is sleeting in Oslo.", thinking="Hm.", pauses={"sleeting": pause}))
    answering = asyncio.create_task(model.complete(ask(), partial))
    await eventually(lambda: partial.text == "It is sleeting")
    pause.release()
    assert (await answering).message.text == partial.text == "It is sleeting in Oslo."


@pytest.mark.parametrize("cut_off", [False, True])
async def test_a_stream_gives_what_one_piece_would(model, fake, cut_off):
    calls = [] if cut_off else [Call("weather", {"city": city}, city) for city in ("Oslo", "Rio")]
    figures = {"input_tokens": 900, "cached_tokens": 700, "output_tokens": 40, "cost": 0.25}
    fake.default = Say("Let me see.", cut_off, calls=calls, **figures)
    request = ask(tools=[WEATHER])
    streamed, whole = await model.complete(request, PartialAnswer()), await model.complete(request)
    assert fake.requests[0].body["stream"]
    assert streamed == whole
    assert (streamed.usage.input_tokens, streamed.usage.output_tokens) == (900, 40)


async def test_streamed_thinking_goes_back_intact(model, fake):
    fake.script(Say(thinking="I need the forecast.", calls=[Call("weather", {"city": "Oslo"})]))
    first = (await model.complete(ask(tools=[WEATHER]), PartialAnswer())).message
    messages = [UserMessage("Hello"), first, ToolResult(first.calls[0], "Sleet.")]
    await model.complete(Request("Be brief.", messages, [WEATHER]), PartialAnswer())
    assert (len(fake.requests), fake.rejected) == (2, [])


async def test_half_a_stream_is_asked_for_again(model, fake):
    partial = PartialAnswer()
    fake.script(Say("It is not safe to go.", breaks_after="It is"), "Stay in.")
    assert (await model.complete(ask(), partial)).message.text == partial.text == "Stay in."


async def test_errors_are_read_as_they_are_without_a_stream(model, fake):
    fake.script(Fail(429, retry_after=0), Fail(401))
    with pytest.raises(ModelError, match="TIDINGS_MODEL_KEY"):
        await model.complete(ask(), PartialAnswer())
    assert len(fake.requests) == 2


async def test_a_server_that_refuses_to_stream_is_asked_once(model, fake):
    fake.supports_streams = False
    for _ in range(2):
        assert (await model.complete(ask(), PartialAnswer())).message.text == "OK."
    assert len(fake.rejected) == 1


async def test_a_server_that_answers_in_one_piece(model, fake):
    fake.ignores_streams = True
    assert (await model.complete(ask(), PartialAnswer())).message.text == "OK."


@pytest.mark.parametrize("provider", ["compat", "openrouter"])
async def test_a_stream_that_repeats_itself_gives_one_call(fake, open_model, provider):
    fake.script(Say(calls=[Call("weather", {"city": "Oslo"})], repeats=True))
    response = await open_model(fake.spec(provider)).complete(ask(tools=[WEATHER]), PartialAnswer())
    calls = [(call.name, json.loads(call.arguments)) for call in response.message.calls]
    assert calls == [("weather", {"city": "Oslo"})]


@pytest.mark.parametrize(
    ("deltas", "cities"),
    [
        ([piece("wea", index=0, id="a"), piece("ther", '{"city": "A"}', index=0)], "A"),
        ([piece("weather", '{"city"', id="a"), piece(None, ': "A"}', id="b")], "A"),
        ([piece("weather", f'{{"city": "{c}"}}', index=0, id=c) for c in "AB"], "AB"),
        ([piece("weather", {"city": "A"})], "A"),
    ],
)
async def test_calls_as_stray_servers_stream_them(compat, fake, deltas, cities):
    fake.script(events(*deltas))
    calls = (await compat.complete(ask(tools=[WEATHER]), PartialAnswer())).message.calls
    assert {call.name for call in calls} == {"weather"}
    assert "".join(json.loads(call.arguments)["city"] for call in calls) == cities


async def test_a_unicode_line_separator_is_not_the_end_of_an_event(compat, fake):
    fake.script(events({"content": "one\u2028two\x85"}, {"content": "three"}))
    assert (await compat.complete(ask(), PartialAnswer())).message.text == "one\u2028two\x85three"


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<think>secret</think>Hello", "Hello"),
        ("[THINK]secret[/THINK] Hello", "Hello"),
        ('Hello <tool_call>{"name": "secret"}</tool_call>', "Hello"),
        ("Hello <function=secret><parameter=a>1</parameter></function>", "Hello"),
        ('Hello [TOOL_CALLS]secret[ARGS]{"a": 1}', "Hello"),
        ("Hello <｜tool▁calls▁begin｜>secret", "Hello"),
        ('{"name": "secret", "arguments": {}}', ""),
        ('```json\n[{"name": "secret", "arguments": {}}]\n```', ""),
    ],
)
def test_no_thinking_or_markup_shows_at_any_point(written, shown):
    partial = PartialAnswer()
    for character in written:
        partial.add(character)
        assert shown.startswith(partial.text)
    assert partial.text == shown


async def test_thinking_that_the_template_opens_is_held_back_once_it_is_known(compat, fake):
    partial, seen = PartialAnswer(), []
    add = partial.add
    partial.add = lambda *delta: (add(*delta), seen.append(partial.text))
    fake.default = "They greet me.\n</think>\nHello"
    await compat.complete(ask())
    await compat.complete(ask(), partial)
    assert seen[-1] == "Hello"
    assert all("Hello".startswith(text) for text in seen)


async def test_photos_reach_the_model(model, fake):
    photos = [UserMessage("One", (JPEG,)), UserMessage("Two", (JPEG + b"2",))]
    await model.complete(ask("Which?", after=[UserMessage("Hi"), AssistantMessage("Hi"), *photos]))
    assert fake.requests[0].images == [JPEG, JPEG + b"2"]
    assert "Which?" in fake.requests[0].last


async def test_a_model_that_cannot_see_says_so(model, fake):
    fake.supports_images = False
    with pytest.raises(ModelError, match="cannot see photos"):
        await model.complete(Request("", [UserMessage("Look", (JPEG,))]), PartialAnswer())
    assert (await model.complete(ask())).message.text == "OK."
