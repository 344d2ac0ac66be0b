from datetime import UTC, datetime, timedelta

import pytest

from bot.heartbeat import reminding
from tests.dashboard.support import signed_in
from tests.fakes.model import Call
from tests.rig import ADA, BEN


async def fires_at(rig, moment, who=ADA):
    """Gives the one message, having checked that it did not come a second sooner."""
    rig.clock.now = datetime.fromisoformat(moment).astimezone(UTC) - timedelta(seconds=1)
    assert await rig.wait(who, seconds=0) == []
    (message,) = await rig.wait(who, seconds=1)
    return message


async def test_it_goes_out_once_verbatim_and_with_no_model(rig, model):
    text = "remind me in 1 minute: *pay* <b> [x](y) /stop"
    assert "09:20" in await rig.ask(f"/remind in 20 min {text}")
    message = await fires_at(rig, "2026-12-07T09:20Z")

    assert (message.text, message.buttons) == (f"⏰ {text}", ["Done", "Snooze"])
    assert await rig.wait(hours=1) == []
    assert "no reminders" in await rig.ask("/reminders")
    assert model.requests == []


async def test_the_tool_does_the_arithmetic_in_slacks_zone_for_the_chat_that_asked(rig, model):
    await rig.start(TIDINGS_ALLOW="slack:U1")
    rig.clock.now = datetime(2026, 12, 8, 2, 18, tzinfo=UTC)
    model.script(Call("remind", {"when": "in 2 minutes", "text": "tea"}))
    receipt, _ = await rig.say("remind me", "slack:U1", timezone="Asia/Shanghai")

    assert "10:20" in receipt.text
    assert "tea" in (await fires_at(rig, "2026-12-08T10:20+08:00", "slack:U1")).text


async def test_a_daily_one_follows_the_zone_that_slack_tells_later(rig):
    await rig.start(TIDINGS_ALLOW="slack:U1")
    await rig.say("/remind every day at 20:00 tea", "slack:U1")
    await rig.say("/help", "slack:U1", timezone="Asia/Shanghai")
    assert "tea" in (await fires_at(rig, "2026-12-07T20:00+08:00", "slack:U1")).text


@pytest.mark.parametrize(
    ("zone", "now", "when", "moments"),
    [
        (
            "Berlin",
            "2026-10-22T12:00Z",
            "0 9 * * 1-5",
            ["2026-10-23T09:00+02:00", "2026-10-26T09:00+01:00"],
        ),
        (
            "Berlin",
            "2027-03-25T12:00Z",
            "every weekday at 9",
            ["2027-03-26T09:00+01:00", "2027-03-29T09:00+02:00"],
        ),
        ("New York", "2026-03-01T12:00Z", "1 April 09:00", ["2026-04-01T13:00Z"]),
    ],
)
async def test_it_keeps_its_hour_across_a_clock_change(rig, zone, now, when, moments):
    rig.clock.now = datetime.fromisoformat(now)
    await rig.say(f"/timezone {zone}")
    await rig.say(f"/remind {when} stand-up")
    for moment in moments:
        assert (await fires_at(rig, moment)).text == "⏰ stand-up"


async def test_a_recurring_one_moves_with_its_user_and_a_one_off_keeps_its_moment(rig):
    await rig.say("/remind every day at 8 pills")
    await rig.say("/remind tomorrow 9am call")

    assert "check /reminders" in await rig.ask("/timezone Tokyo")
    assert "pills" in (await fires_at(rig, "2026-12-08T08:00+09:00")).text
    assert "call" in (await fires_at(rig, "2026-12-08T09:00Z")).text


async def test_after_downtime_it_is_sent_once_and_marked_late(rig):
    await rig.say("/remind every day at 10 pills")
    await rig.start()
    (late,) = await rig.wait(days=3, hours=3)

    assert "late" in late.text
    assert (await fires_at(rig, "2026-12-11T10:00Z")).text == "⏰ pills"


async def test_a_restart_between_firing_and_sending_loses_nothing(rig):
    await rig.say("/remind in 1 min tea")
    rig.clock.advance(minutes=1)
    await reminding.fire_due(rig.db, rig.app.router)
    await rig.start()

    assert [message.text for message in await rig.wait(seconds=1)] == ["⏰ tea"]


async def test_snooze_repeats_it_and_done_leaves_a_series_running(rig):
    await rig.say("/remind every day at 10 pills")
    await rig.press(await fires_at(rig, "2026-12-07T10:00Z"), "Snooze")
    await rig.press(await fires_at(rig, "2026-12-07T10:10Z"), "Done")
    await rig.press(await fires_at(rig, "2026-12-08T10:00Z"), "Done")

    assert (await fires_at(rig, "2026-12-09T10:00Z")).text == "⏰ pills"


async def test_only_its_user_lists_and_cancels_it(rig):
    await rig.say("/remind tomorrow 9am rent")
    assert "no reminders" in await rig.ask("/reminders", BEN)
    assert "no such reminder" in await rig.ask("/reminders cancel 1", BEN)
    assert "rent" in await rig.ask("/reminders")

    assert await rig.ask("/reminders cancel 1") == "Cancelled: rent"
    assert await rig.wait(days=2) == []


@pytest.mark.parametrize("where", ["chat", "dashboard"])
async def test_cancelling_takes_back_what_waits_in_the_outbox(rig, where):
    browser = await signed_in(rig, ADA)
    await rig.say("/remind every 10 minutes tea")
    await rig.say("/remind in 20 min cake")
    for _ in range(2):
        rig.clock.advance(minutes=10)
        await reminding.fire_due(rig.db, rig.app.router)
    rig.fakes["telegram"].fail_next_send("rate_limit", retry_after=30)
    await rig.settle()

    if where == "chat":
        await rig.say("/reminders cancel 1")
    else:
        await browser.post("/reminders/cancel", id="1")
    await rig.wait(hours=1)
    assert [message.text for message in rig.sent() if "⏰" in message.text] == ["⏰ cake"]


async def test_undo_takes_back_what_waits_in_the_outbox(rig, model):
    model.script(Call("remind", {"when": "in 2 minutes", "text": "tea"}))
    receipt, _ = await rig.say("remind me of tea in 2 minutes")
    rig.clock.advance(minutes=2)
    await reminding.fire_due(rig.db, rig.app.router)

    assert [message.text for message in await rig.press(receipt, "Undo")] == ["Undone."]


async def test_an_unclear_request_sets_nothing(rig):
    for words in ("", "in 20 min", "some day call Sam", "30 February 9am rent"):
        assert "Reminder set" not in await rig.ask(f"/remind {words}")
    assert "no reminders" in await rig.ask("/reminders")


@pytest.mark.parametrize(
    ("when", "start"),
    [
        ("last Friday of the month", "Reminder set for every month on the last Friday at 09:00"),
        ("0 9 1 1,7 *", "Reminder set at 09:00 on"),
    ],
)
async def test_the_confirmation_is_a_sentence(rig, when, start):
    assert (await rig.ask(f"/remind {when} rent")).startswith(start)
