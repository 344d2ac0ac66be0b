"""An item that always fails, and a model that is down."""

import pytest

from tests.fakes.model import Fail, Hang
from tests.heartbeat.support import alert_on, entries, flood, hear, live, state, waiting


def choking(failure):
    def judge(request):
        poison = any("poison" in text for text in entries(request).values())
        return failure if poison else alert_on("flooding")(request)

    return judge


def alerted(messages):
    return sum("flooding" in message.text for message in messages)


@pytest.mark.parametrize(("place", "failure"), [(0, Fail(400)), (17, "Hmm."), (31, Fail(400))])
async def test_an_item_that_always_fails_delays_no_other(rig, model, place, failure):
    await rig.start(TIDINGS_MODEL_PRICE="1,1")
    model.default = choking(failure)
    mails = [f"Offer {number}" for number in range(30)]
    mails.insert(16, "The house is flooding.")
    mails.insert(place, "poison")
    await flood(rig, mails)
    assert alerted(await rig.wait(seconds=2)) == 1
    assert await waiting(rig) == ["poison"]
    assert len(model.requests) <= 20


async def test_an_item_that_has_long_been_failing_delays_no_later_news(rig, model):
    model.default = choking("Hmm.")
    await hear(rig, "poison", title="The bad one")
    await live(rig, hours=1)
    await rig.wait(minutes=1)
    alert, notice = await hear(rig, "The house is flooding.")
    assert alerted([alert]) == 1
    assert "The bad one" in notice.text
    assert await waiting(rig) == (await state(rig))["problems"] == []


@pytest.mark.parametrize("price", ["0,0", "3,15"])
async def test_after_a_long_outage_one_whole_batch_goes_within_five_minutes(rig, model, price):
    await rig.start(TIDINGS_MODEL_PRICE=price)
    model.default = Fail(402)
    await flood(rig, ["The house is flooding.", *(f"Offer {number}" for number in range(20))])
    [notice] = await rig.wait(seconds=2) + await live(rig, hours=12, step=60)
    assert "That leaves 21 items unread." in notice.text

    model.default = alert_on("flooding")
    model.requests.clear()
    assert await live(rig, minutes=3, step=1) == model.requests == []
    assert alerted(await rig.wait(minutes=1)) == 1
    assert [len(entries(request)) for request in model.requests] == [21]
    assert (await state(rig))["problems"] == []


async def test_a_paid_model_that_hangs_is_also_tried_within_five_minutes(rig, model):
    await rig.start(TIDINGS_MODEL_PRICE="10,15", TIDINGS_MODEL_TIMEOUT="0.1")
    model.default = lambda _: Hang()
    await flood(rig, ["The house is flooding.", "An offer."])
    await rig.wait(seconds=2)
    await live(rig, minutes=15, step=5)
    assert {len(entries(request)) for request in model.requests[-3:]} == {1}

    await rig.start(TIDINGS_MODEL_TIMEOUT=None)
    model.default = alert_on("flooding")
    assert alerted(await rig.wait(minutes=4)) == 1


async def test_a_paid_model_that_answers_nonsense_costs_cents(rig, model):
    await rig.start(TIDINGS_MODEL_PRICE="3,15")
    model.default = "Nonsense. " * 400
    await flood(rig, [f"Offer {number}. " + "Some filler. " * 50 for number in range(20)])
    await rig.wait(seconds=2)
    await live(rig, hours=3, step=5)
    whole, *singles = model.requests
    assert len(entries(whole)) == 20
    assert {len(entries(request)) for request in singles} == {1}
    # Each costs 1.7 cents. Four come quickly, and then two cents' worth an hour.
    assert len(singles) <= 4 + 3

    model.default = alert_on("flooding")
    model.requests.clear()
    await live(rig, hours=1)
    assert [len(entries(request)) for request in model.requests] == [1, 4, 15]
