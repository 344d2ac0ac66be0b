import pytest

from bot.agent.models.locality import keeps_mail_as_private
from bot.settings.models import ModelSpec, Price
from bot.sources.ingestion import Ingestion
from tests.fakes.model import Call, Fail, FakeModel, Hang, Say
from tests.heartbeat.support import action, hear, live, verdict, write_tasks
from tests.sources.samples import read_one

FALLBACK = "TIDINGS_FALLBACK_MODEL"
NO_CREDIT = Fail(402, "Insufficient credit.")


@pytest.fixture
async def second(rig):
    async with FakeModel() as fake:
        fake.default = "From the second."
        prices = {"TIDINGS_MODEL_PRICE": "1,1", f"{FALLBACK}_PRICE": "10,10"}
        await rig.start(**fake.env("compat", FALLBACK, "second"), **prices)
        yield fake


@pytest.mark.parametrize("trouble", [Fail(503), Fail(429, retry_after=50), NO_CREDIT, Hang()])
async def test_the_second_takes_over_for_a_while_and_that_is_said_once(rig, model, second, trouble):
    await rig.start(TIDINGS_MODEL_TIMEOUT="2")
    model.default = trouble
    notice, answer = await rig.say("hi")
    assert notice.text.startswith("I am using compat:second until compat:fake-model works again.")
    assert answer.text == "From the second."
    tries = len(model.requests)
    assert await rig.ask("and now?") == "From the second."
    assert len(model.requests) == tries

    await rig.wait(minutes=6)
    model.default = NO_CREDIT
    assert await rig.ask("and now?") == "From the second."
    await rig.wait(minutes=6)
    model.default = "From the first."
    assert await rig.ask("and now?") == "From the first."


async def test_in_mid_turn_no_tool_runs_twice_and_each_call_has_its_own_price(rig, model, second):
    remind = Call("remind", {"when": "in 5 min", "text": "tea"})
    model.script(Say(calls=[remind], input_tokens=100_000, output_tokens=1), NO_CREDIT)
    second.script(Say("Set.", input_tokens=50_000, output_tokens=1))
    assert (await rig.ask("remind me in 5 min: tea")).endswith("Set.")
    assert second.requests[0].last.startswith("Set for")
    assert len(await rig.wait(minutes=5)) == 1
    usage = await rig.ask("/usage")
    assert "compat:fake-model: $0.10, 1 call" in usage
    assert "compat:second: $0.50, 1 call" in usage


@pytest.mark.parametrize(
    ("one", "other"),
    [("anthropic", "openai"), ("openai", "anthropic"), ("ollama", "ollama")],
)
async def test_one_models_reasoning_is_not_sent_to_another(rig, model, second, one, other):
    await rig.start(**model.env(one), **second.env(other, FALLBACK))
    model.script(Say(calls=[Call("glob", {"pattern": "*"})], thinking="Musings."), NO_CREDIT)
    assert (await rig.ask("files?")).endswith("From the second.")
    assert "Musings." in str(model.requests[-1].body)
    assert "Musings." not in str(second.requests[-1].body)
    assert second.rejected == []


@pytest.mark.parametrize("refusal", [Fail(401, "Bad key."), Fail(400, "content_filter")])
async def test_a_refusal_is_no_outage(rig, model, second, refusal):
    model.default = refusal
    assert "TIDINGS_MODEL" in await rig.ask("hi")
    assert second.requests == []


async def test_with_both_down_both_are_named_and_the_first_is_tried_again(rig, model, second):
    model.script(NO_CREDIT, NO_CREDIT)
    second.script(NO_CREDIT, "From the second.", NO_CREDIT)
    said = await rig.ask("hi")
    assert "change TIDINGS_MODEL. The fallback failed too." in said
    assert said.endswith(f"change {FALLBACK}.")
    assert (await rig.ask("hi")).endswith("From the second.")
    assert await rig.ask("hi") == "OK."


async def test_a_paid_fallback_is_held_to_the_budget_that_a_free_model_ignores(rig, model, second):
    await rig.start(TIDINGS_MODEL_PRICE="0,0", TIDINGS_DAY_BUDGET_USD="0.001")
    model.default = NO_CREDIT
    await rig.ask("hi")
    assert "today's budget" in await rig.ask("hi")
    assert len(second.requests) == 1


async def test_the_prompt_is_made_again_for_a_smaller_window(rig, model, second):
    for _ in range(6):
        await rig.ask("word " * 2000)
    model.default, second.window = NO_CREDIT, 8000
    assert (await rig.ask("hi")).endswith("From the second.")
    await rig.wait(minutes=6)
    model.default = "OK."
    await rig.ask("word " * 10_000)
    assert model.requests[-1].tokens > 12_000


@pytest.mark.parametrize("parameters", [3 * 10**9, 30 * 10**9])
@pytest.mark.parametrize("consent", ["off", "on"])
async def test_mail_for_a_local_model_leaves_only_by_consent(
    rig, model, second, consent, parameters
):
    await rig.start(**model.env("ollama"), TIDINGS_MODEL_PRICE=None)
    await rig.start(TIDINGS_FALLBACK_FOR_MAIL=consent)
    await rig.ask("/help")
    model.parameters, model.default = parameters, Fail(503, retry_after=600)
    second.default = verdict(action("The boiler leaks."))
    said = "\n".join(message.text for message in await hear(rig, "Urgent: the boiler leaks."))
    assert model.requests
    assert len(second.requests) == (consent == "on")
    assert ("The boiler leaks." in said) == ("I am using" in said) == (consent == "on")


@pytest.mark.parametrize(
    ("second", "is_private"),
    [
        (ModelSpec("ollama", "qwen3"), True),
        (ModelSpec("compat", "m", "http://192.168.1.5:8080/v1"), True),
        (ModelSpec("compat", "m", "http://gpu.lan/v1"), True),
        (ModelSpec("ollama", "gpt-oss:120b-cloud"), False),
        (ModelSpec("ollama", "m", "https://ollama.com"), False),
        (ModelSpec("compat", "m", "https://api.example.com/v1", price=Price(0, 0)), False),
        (ModelSpec("compat", "m", "http://localhost:4000/v1", price=Price(3, 15)), False),
        (ModelSpec("openai", "m", "http://localhost:4000/v1"), False),
    ],
)
def test_which_fallbacks_count_as_local(second, is_private):
    assert keeps_mail_as_private(ModelSpec("ollama", "small"), second) == is_private
    assert keeps_mail_as_private(ModelSpec("anthropic", "large"), second)


@pytest.mark.parametrize("has_mail", [False, True])
async def test_a_local_models_scheduled_task_falls_back_only_with_no_mail_to_read(
    rig, model, second, has_mail
):
    await rig.start(**model.env("ollama"), TIDINGS_MODEL_PRICE=None)
    await rig.ask("/help")
    if has_mail:
        mail = read_one("a.eml", "From: kim@example.org\nSubject: Hi\n\nHello.")
        await Ingestion(rig.db, await rig.user()).store([mail], lambda _: False)
    await write_tasks(rig, "- In 20 minutes, send me a poem\n")
    model.default = Fail(503, retry_after=600)
    said = "\n".join(message.text for message in await live(rig, minutes=45))
    assert ("From the second." in said) != ("could not do it" in said) == has_mail
