import asyncio
import logging
import traceback
from dataclasses import replace

import pytest

from bot.agent.models.protocol import ContextOverflow, ModelError, Request
from bot.agent.models.wire import WireError
from bot.settings.models import ModelSpec
from tests.fakes.model import Fail, Hang, Raw
from tests.models.samples import TOOL_TURN, WEATHER, ask
from tests.support import eventually


async def test_passing_trouble_is_retried(fake, model):
    fake.script(Fail(429, "Slow down.", retry_after=0), Fail(529, retry_after=0), "At last.")
    assert (await model.complete(ask())).message.text == "At last."


async def test_retries_are_bounded(fake, model):
    fake.default = Fail(500, retry_after=0)
    with pytest.raises(ModelError, match="having trouble"):
        await model.complete(ask())
    assert len(fake.requests) == 3


async def test_a_long_retry_after_is_not_waited_for(fake, model):
    fake.default = Fail(429, "Slow down.", retry_after=3600)
    with pytest.raises(ModelError, match="too many requests"):
        await model.complete(ask())
    assert len(fake.requests) == 1


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("-1", 0), ("nan", None), ("soon", None), ("Mon, 01 Jan 2001 00:00:00 GMT", 0)],
)
def test_retry_after(header, seconds):
    assert WireError(429, retry_after=header).retry_after == seconds


async def test_lasting_failures_say_what_to_do_and_are_not_retried(fake, model):
    cases = [
        (Fail(429, "insufficient_quota", code="insufficient_quota"), "out of credit"),
        (Fail(429, "enforced_spend_limit_reached"), "out of credit"),
        (Fail(400, "Your credit balance is too low to access the API."), "out of credit"),
        (Fail(402), "out of credit"),
        (Fail(403), "TIDINGS_MODEL_KEY"),
        (Fail(404, "model 'x' not found"), "not found|ollama pull fake-model"),
        (Fail(500, "model requires more system memory (9 GiB)"), "TIDINGS_CONTEXT_TOKENS"),
        (Fail(400, "Something new."), "rejected"),
        (Raw("<html>Welcome to nginx</html>"), "TIDINGS_MODEL_URL"),
    ]
    for count, (answer, advice) in enumerate(cases, 1):
        fake.script(answer)
        with pytest.raises(ModelError, match=advice):
            await model.complete(ask())
        assert len(fake.requests) == count


async def test_no_key_or_message_text_gets_out(fake, model, open_model, caplog):
    caplog.set_level(logging.INFO)
    key, text = "sk-wrong-secret", "my-private-words"
    stranger = open_model(replace(model.spec, key=key, setting="TIDINGS_TRIAGE_MODEL"))
    with pytest.raises(ModelError, match="TIDINGS_TRIAGE_MODEL_KEY") as refused:
        await stranger.complete(ask())
    fake.script(Fail(400, f"Cannot parse {text}"))
    with pytest.raises(ModelError) as rejected:
        await model.complete(ask(text))
    told = [*traceback.format_exception(refused.value), *traceback.format_exception(rejected.value)]
    assert key not in caplog.text + "".join(told)
    assert text not in caplog.text + "".join(told)


async def test_overflow(fake, model):
    fake.window = 100
    with pytest.raises(ContextOverflow) as caught:
        await model.complete(ask("word " * 200))
    assert len(fake.rejected) == 1
    if model.spec.provider not in ("openai", "ollama"):
        assert caught.value.window == await model.window() == 100


@pytest.mark.parametrize(
    ("status", "message", "window"),
    [
        (400, "request (9000 tokens) exceeds the available context size (4096 tokens)", 4096),
        (400, "This endpoint's maximum context length is 8192 tokens. However, you", 8192),
        (400, "the model is loaded with context length of only 4096 tokens", 4096),
        (400, "input length and `max_tokens` exceed context limit: 199000 + 4096 > 200000", 200000),
        (500, "Context size has been exceeded.", None),
        (413, "Payload Too Large", None),
    ],
)
async def test_overflow_as_other_servers_word_it(fake, compat, status, message, window):
    fake.script(Fail(status, message))
    with pytest.raises(ContextOverflow) as caught:
        await compat.complete(ask())
    assert caught.value.window == window


@pytest.mark.parametrize(
    "refusal",
    [
        Fail(500, "tools param requires --jinja flag"),
        Fail(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        Fail(404, "No endpoints found that support tool use."),
        Fail(400, "`tool calling` is not supported with this model"),
    ],
)
async def test_lack_of_tools_as_other_servers_word_it(fake, compat, refusal):
    fake.script(refusal)
    await compat.complete(ask(tools=[WEATHER]))
    assert [seen.tools for seen in fake.requests] == [["weather"], []]


async def test_a_server_that_wants_the_newer_name_for_the_limit(fake, compat):
    fake.script(Fail(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."))
    await compat.complete(ask(max_output_tokens=9))
    assert fake.requests[-1].body["max_completion_tokens"] == 9


@pytest.mark.parametrize("provider", ["openrouter", "compat"])
async def test_an_error_inside_a_200(fake, open_model, provider):
    fake.script(Raw({"error": {"code": 402, "message": "Insufficient credits"}}))
    with pytest.raises(ModelError, match="out of credit"):
        await open_model(fake.spec(provider)).complete(ask())


async def test_a_hung_call_times_out(fake, model, open_model):
    fake.default = Hang()
    with pytest.raises(ModelError, match="TIDINGS_MODEL_TIMEOUT"):
        await open_model(model.spec, timeout_seconds=0.1).complete(ask())
    assert len(fake.requests) <= 1


async def test_a_call_can_be_cancelled_and_the_next_one_works(fake, model):
    fake.script(Hang())
    call = asyncio.create_task(model.complete(ask()))
    await eventually(lambda: fake.requests)
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (await model.complete(ask())).message.text == "OK."


async def test_a_server_that_is_down(fake, open_model):
    models = [open_model(fake.spec(name)) for name in ("openai", "anthropic", "ollama", "compat")]
    await fake.stop()
    errors = await asyncio.gather(*(m.complete(ask()) for m in models), return_exceptions=True)
    assert all(isinstance(e, ModelError) and "could not reach" in str(e) for e in errors)


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        (ModelSpec("openai", "gpt"), "TIDINGS_MODEL_KEY"),
        (ModelSpec("compat", "llama"), "TIDINGS_MODEL_URL"),
        (ModelSpec("compat", "llama", "http://127.0.0.1:port"), "TIDINGS_MODEL_URL"),
        (ModelSpec("openrouter", "no-vendor", "http://127.0.0.1", "k"), "TIDINGS_MODEL"),
    ],
)
async def test_bad_settings(open_model, spec, advice):
    model = open_model(spec)
    assert await model.window() is None
    with pytest.raises(ModelError, match=advice):
        await model.complete(ask())


@pytest.mark.parametrize("lost", [1, 2])
async def test_the_fake_rejects_an_unpaired_call_or_result(fake, model, lost):
    history = TOOL_TURN[:lost] + TOOL_TURN[lost + 1 :]
    with pytest.raises(ModelError, match="rejected"):
        await model.complete(Request("", [*history[:2], *TOOL_TURN[:1]], [WEATHER]))
    assert fake.rejected
