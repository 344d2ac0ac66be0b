"""One contract, kept by all five providers."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from bot.agent.models.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from bot.agent.models.protocol import Request
from tests.fakes.model import Call, Raw, Say
from tests.models.samples import SCHEMA, TOOL_TURN, WEATHER, ask


async def test_chats(fake, model):
    fake.script(Say("Hej då 👋", input_tokens=30, output_tokens=4))
    response = await model.complete(ask("Hello"))
    assert response.message == AssistantMessage("Hej då 👋")
    assert (response.usage.input_tokens, response.usage.output_tokens) == (30, 4)
    assert response.usage.charged_usd is None
    assert not response.cut_off
    [seen] = fake.requests
    assert (seen.model, seen.system, seen.last) == (model.spec.name, "Be brief.", "Hello")


async def test_runs_a_tool_loop(fake, model):
    calls = [Call("weather", {"city": "Oslo"}), Call("weather", {"city": "Rome"})]
    fake.script(Say("Looking.", calls=calls, thinking="Two cities."), "Sleet, and sun.")
    request = ask(tools=[WEATHER])
    message = (await model.complete(request)).message
    assert message.text == "Looking."
    assert [json.loads(call.arguments)["city"] for call in message.calls] == ["Oslo", "Rome"]

    results = map(ToolResult, message.calls, ["Sleet.", ""])
    await model.complete(replace(request, messages=[*request.messages, message, *results]))
    seen = fake.requests[-1]
    assert seen.tools == ["weather"]
    assert [m.role for m in seen.messages] == ["user", "assistant", "tool", "tool"]
    assert seen.messages[1].calls == calls
    returned = {"anthropic": "signed:Two", "openai": "sealed:Two", "ollama": "Two cities."}
    assert returned.get(model.spec.provider, "") in json.dumps(seen.body)


async def test_a_broken_call_in_the_history_spoils_nothing(fake, model):
    call = ToolCall("a", "weather", '{"city": "Os')
    history = [UserMessage("Hi"), AssistantMessage("", (call,)), ToolResult(call, "Bad JSON.")]
    await model.complete(Request("", history, [WEATHER]))
    assert isinstance(fake.requests[0].messages[1].calls[0].arguments, dict)


async def test_says_when_an_answer_was_cut_off(fake, model):
    fake.script(Say("Once upon a", cut_off=True))
    response = await model.complete(ask())
    assert (response.message.text, response.cut_off) == ("Once upon a", True)


async def test_an_empty_answer_keeps_its_usage(fake, model):
    fake.script(Say("", cut_off=True, output_tokens=4096))
    response = await model.complete(ask())
    assert (response.message.text, response.usage.output_tokens) == ("", 4096)


async def test_asks_for_json(fake, model):
    fake.script({"city": "Oslo"})
    response = await model.complete(ask(schema=SCHEMA))
    assert json.loads(response.message.text) == {"city": "Oslo"}
    assert fake.requests[0].schema["required"] == ["city"]


async def test_a_refused_schema_is_put_into_words_from_then_on(fake, model):
    fake.supports_schema = False
    for _ in range(2):
        await model.complete(ask(schema=SCHEMA))
    assert len(fake.rejected) == 1
    assert all(json.dumps(SCHEMA) in seen.system for seen in fake.requests)


async def test_a_model_without_tools_still_chats(fake, model):
    fake.supports_tools = False
    for _ in range(2):
        response = await model.complete(ask(after=TOOL_TURN, tools=[WEATHER]))
        assert response.message.text == "OK."
    assert len(fake.rejected) == 1
    assert "Sleet." in fake.requests[-1].text


async def test_tool_rounds_are_retold_when_no_tools_are_offered(fake, model):
    await model.complete(ask(after=TOOL_TURN))
    [seen] = fake.requests
    assert [m.role for m in seen.messages] == ["user", "assistant", "user"]
    assert "Sleet." in seen.messages[0].text


async def test_untidy_histories_are_accepted(fake, model):
    history = [AssistantMessage("An alert."), AssistantMessage("Another."), UserMessage("One")]
    history += [AssistantMessage(" "), UserMessage(""), UserMessage("Two")]
    await model.complete(Request("", history))
    [seen] = fake.requests
    assert seen.messages[0].role == "user"
    assert "An alert." in seen.text
    assert seen.last == "One\n\nTwo"


@pytest.mark.parametrize("provider", ["openai", "anthropic", "openrouter", "compat"])
async def test_input_tokens_include_cached_ones(fake, open_model, provider):
    fake.script(Say("Hi", input_tokens=165_000, cached_tokens=158_000))
    usage = (await open_model(fake.spec(provider)).complete(ask())).usage
    assert (usage.input_tokens, usage.cached_tokens) == (165_000, 158_000)


@pytest.mark.parametrize("provider", ["openrouter", "compat"])
async def test_reports_only_a_sane_charge(fake, open_model, provider):
    model = open_model(fake.spec(provider))
    for sent, kept in [(0.0123, 0.0123), (0, 0), (-1, None), (float("nan"), None), (None, None)]:
        fake.script(Say("Hi", cost=sent))
        assert (await model.complete(ask())).usage.charged_usd == kept


async def test_anthropic_caches_the_stable_prefix(fake, open_model):
    model = open_model(fake.spec("anthropic"))
    history = [*TOOL_TURN, UserMessage("It is 09:00.")]
    await model.complete(ask(after=history, tools=[WEATHER], stable_messages=len(TOOL_TURN)))
    body = fake.requests[0].body
    blocks = [block for message in body["messages"] for block in message["content"]]
    assert [block["text"] for block in blocks if "cache_control" in block] == ["It is sleeting."]
    assert "cache_control" in body["system"][-1]

    await model.complete(ask("A one-off."))
    assert "cache_control" not in json.dumps(fake.requests[1].body)


@pytest.mark.parametrize(
    ("provider", "name"),
    [("anthropic", None), ("openai", None), ("openrouter", "anthropic/claude-sonnet-5.5")],
)
async def test_the_stable_prefix_may_end_anywhere(fake, open_model, provider, name):
    model = open_model(fake.spec(provider, name))
    history = [*TOOL_TURN, UserMessage("And?"), AssistantMessage("No."), AssistantMessage("Alert!")]
    for stable in range(len(history) + 3):
        await model.complete(ask(after=history, tools=[WEATHER], stable_messages=stable))
    assert len({seen.text for seen in fake.requests}) == 1


async def test_what_follows_the_stable_prefix_never_changes_it(fake, model):
    stable = [*TOOL_TURN, UserMessage("Unanswered")]
    for clock in ("09:00", "09:05"):
        history = [*stable, UserMessage(clock)]
        await model.complete(ask(after=history, tools=[WEATHER], stable_messages=len(stable)))
    first, second = (json.dumps(seen.body) for seen in fake.requests)
    assert first.index("Unanswered") < first.index("09:00")
    assert first.replace("09:00", "09:05") == second


@pytest.mark.parametrize(("trained", "window"), [(8192, 8192), (131_072, 36_096)])
async def test_ollama_is_given_its_context_size(fake, open_model, trained, window):
    fake.window = trained
    model = open_model(replace(fake.spec("ollama"), url=f"{fake.url}/v1/"))
    await model.complete(ask())
    body = fake.requests[0].body
    assert (body["options"]["num_ctx"], body["truncate"]) == (window, False)
    assert await model.window() == window


async def test_windows(fake, open_model):
    assert await open_model(fake.spec("anthropic")).window() >= 200_000
    assert await open_model(fake.spec("compat")).window() is None
    fake.window, fake.lists_window = 8192, True
    model = open_model(fake.spec("compat"))
    await fake.stop()
    assert await model.window() is None
    await fake.start()
    assert await model.window() == 8192


async def test_keys_and_addresses_in_the_environment_are_ignored(fake, model, monkeypatch):
    for vendor in ("OPENAI", "ANTHROPIC", "OPENROUTER", "OLLAMA"):
        for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{name}", "ambient")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{fake.url}/ambient")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Secret: ambient")
    await model.complete(ask())
    assert "ambient" not in str(dict(fake.requests[0].headers))


async def test_first_calls_may_overlap(fake, model):
    fake.default = lambda seen: seen.last
    responses = await asyncio.gather(*(model.complete(ask(word)) for word in "abc"))
    assert [response.message.text for response in responses] == list("abc")


async def test_compat_returns_the_reasoning_fields_it_was_given(fake, compat):
    call = {"id": "a", "function": {"name": "weather"}, "extra_content": {"signature": "s"}}
    fake.script(Raw({"choices": [{"message": {"reasoning_content": "Hm", "tool_calls": [call]}}]}))
    message = (await compat.complete(ask(tools=[WEATHER]))).message
    history = [UserMessage("Hi"), message, ToolResult(message.calls[0], "Sleet.")]
    await compat.complete(Request("", history, [WEATHER]))
    sent = fake.requests[-1].body["messages"][1]
    assert sent["reasoning_content"] == "Hm"
    assert sent["tool_calls"][0]["extra_content"] == {"signature": "s"}


def test_connecting_imports_no_sdk():
    script = """if True:
        import sys
        import bot.agent.models.prices
        from bot.agent.models.connect import connect
        from bot.agent.models.protocol import ModelSpec
        connect(ModelSpec("openai", "gpt"), context_tokens=1, timeout_seconds=1)
        assert not {"openai", "anthropic", "pydantic_ai", "genai_prices", "httpx"} & {*sys.modules}
    """
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
