import logging
import math

import pytest

from bot.agent import usage
from bot.agent.events import CostUpdated, ToolFinished, ToolStarted, Writing
from bot.agent.hooks import Budgets, dollars
from bot.agent.meter import Meter
from bot.agent.work import Work
from bot.settings import SettingsError
from storage.stores import outbox, users
from tests.agent import probes
from tests.conversation.support import edits, meet, pending_compactions, results
from tests.fakes.model import Call, Hang, Say
from tests.rig import BEN
from tests.support import eventually


def costing(usd, text="OK.", calls=()):
    return Say(text, cost=usd, calls=list(calls))


async def report(rig):
    return await rig.db.read(usage.usage, await rig.user(), rig.app.budgets)


@pytest.mark.parametrize(
    ("provider", "price", "charge", "charged", "estimated"),
    [
        ("openrouter", "10,20", 0.5, 0.5, 0),
        ("anthropic", "10,20", None, 0, 0.03),
        ("ollama", None, None, 0, 0),
        ("compat", None, None, 0, 0.018),
    ],
)
async def test_whose_price_counts(rig, model, provider, price, charge, charged, estimated):
    await rig.start(**model.env(provider), TIDINGS_MODEL_PRICE=price)
    model.script(Say("Hi.", input_tokens=1000, output_tokens=1000, cost=charge))
    await rig.say("hello")

    today = (await report(rig))["today"]
    assert (today["charged_usd"], today["estimated_usd"]) == (charged, estimated)


async def test_a_listed_price_makes_cached_tokens_cheaper(rig, model):
    await rig.start(**model.env("anthropic"))
    spent = []
    for cached in (0, 1900):
        model.script(Say("Hi.", input_tokens=2000, cached_tokens=cached))
        await rig.say("hello")
        spent.append((await report(rig))["today"]["usd"])

    assert 0 < spent[1] - spent[0] < spent[0] / 2
    assert "4,000 tokens in (1,900 cached)" in await rig.ask("/usage")


async def test_a_server_that_reports_no_usage_is_still_charged(rig, model):
    model.script(Say("Hi.", input_tokens=0, output_tokens=0))
    await rig.say("hello")

    assert (await report(rig))["today"]["estimated_usd"] > 0


async def test_a_call_that_is_stopped_or_times_out_is_still_charged(rig, model):
    model.script(Hang(), Hang())
    await rig.receive("hello")
    await rig.turns.queue.start_ready()
    await eventually(lambda: model.requests)
    assert await rig.ask("/stop") == "Stopped."
    stopped = (await report(rig))["today"]
    await rig.start(TIDINGS_MODEL_TIMEOUT="0.2")
    assert "too long" in await rig.ask("hello")
    model.release()

    both = (await report(rig))["today"]
    assert (stopped["calls"], both["calls"]) == (1, 2)
    assert 0 < stopped["estimated_usd"] < both["estimated_usd"]


async def test_usage_counts_every_purpose_by_day_and_model(rig, model, caplog):
    caplog.set_level(logging.INFO, "bot")
    (await meet(rig) / "big.txt").write_text("word " * 5000)
    await rig.say("/watch anything about the lease")
    model.script(costing(0.1, "", [Call("delegate", {"task": "read big.txt"})]))
    model.script(costing(0.1, "", [Call("file_read", {"path": "big.txt"})]))
    model.script(costing(0.05), costing(0.1), costing(0.2), edits())
    await rig.say("what is in it?")
    await rig.say("/new")
    rig.clock.advance(days=1)
    await rig.compact()
    model.script({"decision": "noop", "reason": "Nothing.", "actions": []})
    await rig.news("The weather is fine.")
    await rig.wait(minutes=15)

    purposes = {entry["purpose"]: entry["calls"] for entry in (await report(rig))["by_purpose"]}
    assert purposes == {"turn": 2, "sub-agent": 2, "summary": 1, "compaction": 1, "triage": 1}
    shown = await rig.ask("/usage")
    for part in ("2026-12-07: $0.55", "2026-12-08:", "$0.55 charged", "compat:fake-model"):
        assert part in shown
    assert any(line.startswith("turn ") and "usd=0.550000" in line for line in caplog.messages)
    assert "This month: $0.00" in await rig.ask("/usage", BEN)


async def test_the_loop_reports_each_tool_and_the_cost_after_each_call(rig, model):
    await meet(rig)
    events = []
    agent = await rig.app.agents.for_turn(Work(await rig.user(), emit=events.append))
    model.script(costing(0.25, "", [Call("calendar")]), costing(0.5))
    await agent.solve("Be brief.", "what is on?")

    first, *tool, last = (event for event in events if not isinstance(event, Writing))
    assert tool == [ToolStarted("calendar"), ToolFinished("calendar", failed=False)]
    assert isinstance(first, CostUpdated)
    assert (first.so_far.usd, last.call.usd, last.so_far.usd) == (0.25, 0.5, 0.75)


async def test_the_turn_budget_stops_the_turn_and_keeps_its_work(rig, model, caplog):
    caplog.set_level(logging.INFO, "bot")
    model.script(costing(1, "", [Call("remember", {"fact": "Likes tea"})]))

    assert "this turn's budget of $1.00" in (await rig.say("I like tea"))[-1].text
    assert "stop user=2 hook=turn_budget threshold=1" in caplog.messages
    assert await rig.ask("go on") == "OK."
    assert results(model.requests[-1]) == ["Saved."]


@pytest.mark.parametrize(
    ("usd", "limit", "days"), [(5, "today's budget of $5.00", 1), (50, "month's budget", 25)]
)
async def test_a_budget_holds_one_user_until_it_renews(rig, model, usd, limit, days):
    model.script(costing(usd))
    await rig.say("hello")
    rig.clock.advance(days=days - 1)
    await rig.start()

    assert limit in await rig.ask("again")
    assert len(model.requests) == 1
    assert await rig.ask("hello", BEN) == "OK."
    rig.clock.advance(days=1)
    assert await rig.ask("again") == "OK."


async def test_the_total_budget_holds_everyone_and_warns_the_owner(rig, model):
    await rig.start(TIDINGS_TOTAL_BUDGET_USD="1")
    model.default = costing(0.5)
    await rig.say("hello")
    await rig.say("hello", BEN)

    assert "TIDINGS_TOTAL_BUDGET_USD" in await rig.ask("again")
    (warning,) = await rig.db.read(lambda tx: outbox.of_user(tx, users.owner(tx).id))
    assert "Over 80% of everyone's" in warning.text


@pytest.mark.parametrize(("budget", "days"), [("DAY", 1), ("MONTH", 25)])
async def test_background_work_gets_half_and_chat_the_rest(rig, model, budget, days):
    await rig.start(**{"TIDINGS_DAY_BUDGET_USD": "40", f"TIDINGS_{budget}_BUDGET_USD": "5"})
    for answer in (costing(2.5, '{"summary": "They talked."}'), edits()):
        await rig.say("hello")
        await rig.say("/new")
        model.script(answer)
        await rig.compact()

    assert len(model.requests) == 3
    rig.clock.advance(days=days - 1)
    await rig.compact()
    assert await pending_compactions(rig) == 1
    rig.clock.advance(days=1)
    await rig.compact()
    assert await pending_compactions(rig) == 0


async def test_the_warning_comes_once_even_across_a_restart(rig, model):
    model.default = costing(0.5)
    warned = []
    for turn in range(1, 11):
        if "Over 80% of today's budget" in await rig.ask("hello"):
            warned.append(turn)
            await rig.start()

    assert warned == [8]


async def test_a_free_model_is_exempt_until_its_provider_charges(rig, model):
    model.script(Say("OK.", output_tokens=400_000))
    await rig.say("hello")
    assert "today's budget" in await rig.ask("again")

    await rig.start(TIDINGS_MODEL_PRICE="0,0")
    model.script(costing(0.01))
    assert await rig.ask("again") == "OK."
    assert "today's budget" in await rig.ask("again")


async def test_the_iteration_cap(rig, model):
    model.default = lambda _: Call("glob", {"pattern": f"{len(model.requests)}"})

    assert "limit of 20 rounds" in await rig.ask("look")
    assert len(model.requests) == 20


async def test_a_repeated_call_is_known_however_it_is_spelt(rig, model):
    spellings = ['{"pattern":"a","path":"."}', '{"path": ".", "pattern": "a"}'] * 2
    model.script(*(Call("grep", spelling) for spelling in spellings))

    assert "repeated the same tool call 3 times" in await rig.ask("look")
    assert len(model.requests) == 3


@pytest.mark.parametrize("cap", [math.nan, math.inf, 0, -1])
async def test_a_senseless_cap_fails_closed_and_is_refused_at_start_up(rig, model, cap):
    rig.app.agents.meter = Meter(rig.db, Budgets(1, cap, 50), [])
    assert "I stopped at today's budget" in await rig.ask("hello")
    assert model.requests == []

    budgets = [f"TIDINGS_{name}_BUDGET_USD" for name in ("TURN", "DAY", "MONTH", "TOTAL")]
    for setting in [*budgets, "TIDINGS_MAX_ROUNDS"]:
        with pytest.raises(SettingsError, match=setting):
            await rig.start(**{setting: str(cap)})
        del rig.env[setting]


@pytest.mark.parametrize("hook", ["raising", "truthful"])
async def test_a_broken_hook_fails_closed(rig, model, extend, hook):
    await extend({"tidings.stop_hooks": {hook: f"{probes.__name__}:{hook}"}})

    assert "a stop hook failed" in await rig.ask("hello")
    assert model.requests == []


def test_small_amounts_stay_readable():
    shown = [dollars(usd) for usd in (0, 0.00001, 0.0012, 0.005, 0.05, 1)]

    assert shown == ["$0.00", "under $0.0001", "$0.0012", "$0.005", "$0.05", "$1.00"]
