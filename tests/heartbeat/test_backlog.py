"""A flood of news and a paid triage model."""

import asyncio

import pytest

from bot.heartbeat.ticks import LOOK_AGAIN_SECONDS
from bot.memory.item import Item
from bot.sources.news import take_in
from storage.stores import ledger
from tests.fakes.model import Hang
from tests.heartbeat.support import (
    NOOP,
    action,
    alert_on,
    entries,
    flood,
    hear,
    live,
    shown,
    state,
    verdict,
    waiting,
)
from tests.support import eventually

LONG = "Some filler. " * 300


def offers(count, filler=""):
    return [f"Offer {number}. {filler}" for number in range(count)]


def told(messages, words):
    return [message.text for message in messages if words in message.text]


async def spent(rig):
    rows = await rig.db.read(ledger.since, (await rig.user()).id, rig.clock().date())
    return sum(row.charged_usd + row.estimated_usd for row in rows)


@pytest.fixture(autouse=True)
async def paid(rig, model):
    await rig.start(TIDINGS_MODEL_PRICE="1,1")
    model.default = alert_on("flooding")


@pytest.mark.parametrize("waves", [(45, 30), (3, 45, 2)], ids=str)
async def test_a_backlog_that_has_begun_is_finished(rig, model, waves):
    for count in waves:
        await flood(rig, offers(count))
        await rig.wait(seconds=2)
    assert len(await hear(rig, "The house is flooding.")) == 1
    assert len(shown(model)) == sum(waves) + 1

    await rig.wait(minutes=2)
    assert await hear(rig, "More flooding, but the backlog is over.") == []
    assert len(await rig.wait(minutes=3)) == 1


async def test_a_flood_is_ranked_whole_but_cannot_put_triage_off(rig, model):
    await flood(rig, offers(40))
    for _ in range(29):
        await rig.news("More.")
        await rig.wait(seconds=1)
    assert model.requests == []
    await rig.wait(seconds=1)
    assert len(shown(model)) == 69


async def test_known_senders_come_first_then_the_newest_and_bulk_last(rig, model):
    await rig.start(TIDINGS_REPORT_TOKENS="2000")
    sent = Item("s", "email", "sent", "Hello.", recipients=("Grace <grace@example.com>",))
    await rig.db.write_global(take_in, (await rig.user()).id, sent, news=False)
    senders = {
        "known": "grace@example.com",
        "older": "lin@example.com",
        "newer": "Grace <borrowed.name@example.net>",
        "robot": "Shop <no-reply@example.com>",
    }
    filler = "Some filler. " * 180  # One to a report.
    for name, author in senders.items():
        await rig.news(f"{filler}\n{name}", author=author)
    await flood(rig, [f"{filler}{n}\ncrowd" for n in range(11)], author="ci@example.com")
    await rig.wait(seconds=2)
    order = [text.splitlines()[-1] for text in shown(model)]
    assert order == ["known", "newer", "older", *["crowd"] * 11, "robot"]


async def test_later_news_goes_ahead_of_the_backlog(rig, model):
    await rig.start(TIDINGS_REPORT_TOKENS="4000")
    await flood(rig, offers(12, LONG))
    model.script(Hang(NOOP))
    tick = asyncio.create_task(rig.wait(seconds=2))
    await eventually(lambda: model.requests)
    await rig.say('/watch "sign"')
    await rig.news("The house is flooding.")
    await rig.news("A sign that the rules have had their look.")

    async def is_ruled():
        return not any("A sign" in text for text in await waiting(rig))

    await eventually(is_ruled)
    model.release()
    await tick
    assert "flooding" in model.requests[1].last


async def test_a_short_budget_reads_the_start_of_everything(rig, model):
    await rig.start(TIDINGS_DAY_BUDGET_USD="0.08")
    await flood(rig, [f"The house is flooding. {LONG}", *offers(60, LONG)])
    [alert] = await rig.wait(seconds=2)
    assert "🔔" in alert.text
    assert len(shown(model)) == 61
    assert all(text.endswith("[only the start is shown]") for text in shown(model))
    assert await waiting(rig) == (await state(rig))["problems"] == []
    assert await spent(rig) < 0.03


async def test_an_ample_budget_reads_everything_whole_past_one_ticks_share(rig, model):
    await rig.start(TIDINGS_TURN_BUDGET_USD="0.002", TIDINGS_REPORT_TOKENS="4000")
    await flood(rig, offers(12, LONG))
    assert await rig.wait(seconds=2) == []
    assert [LONG.strip() in text for text in shown(model)] == [True] * 12


async def test_what_the_budget_leaves_unread_is_counted_once_and_read_later(rig, model):
    await rig.start(TIDINGS_DAY_BUDGET_USD="0.008", TIDINGS_REPORT_TOKENS="2000")
    await flood(rig, [*offers(45, LONG), "The house is flooding."])
    got = await rig.wait(seconds=2)
    unread = f"That leaves {46 - len(shown(model))} items unread."
    assert len(told(got, "flooding")) == len(told(got, unread)) == 1
    assert unread in await rig.ask("/heartbeat")

    assert told(await live(rig, hours=72, step=360), "unread") == []
    assert len(set(shown(model))) == len(shown(model)) == 46
    assert await waiting(rig) == (await state(rig))["problems"] == []
    assert all(entries(request) for request in model.requests)


async def test_a_flood_leaves_some_of_the_budget_for_what_comes_after_it(rig, model):
    await rig.start(TIDINGS_DAY_BUDGET_USD="0.05")
    await flood(rig, offers(250, LONG))
    assert len(told(await rig.wait(seconds=2), "items unread")) == 1
    await rig.wait(minutes=5)
    await rig.news("The house is flooding.")
    got = await rig.wait(seconds=20)
    assert (len(told(got, "flooding")), told(got, "unread")) == (1, [])


async def test_a_ticks_spent_budget_is_no_failure_while_its_escalation_runs(rig, model):
    def judge(request):
        if not request.schema:
            return Hang("Worked out.")
        return verdict(action(type="escalate_to_agent")) if len(model.requests) == 1 else NOOP

    await rig.start(TIDINGS_TURN_BUDGET_USD="0.004", TIDINGS_REPORT_TOKENS="3000")
    model.default = judge
    await flood(rig, offers(40, LONG))
    rig.clock.advance(seconds=2)
    await rig.app.ticks.beat()
    await eventually(lambda: any(not request.schema for request in model.requests))
    await asyncio.sleep(2 * LOOK_AGAIN_SECONDS)
    model.release()
    [alert] = await rig.wait(seconds=2) + await rig.wait(seconds=2)
    assert "Worked out." in alert.text
    assert await waiting(rig) == (await state(rig))["problems"] == []
