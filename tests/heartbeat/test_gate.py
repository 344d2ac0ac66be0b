"""When a tick goes on, and when it costs nothing."""

import asyncio

from bot.service.app import App
from tests.fakes.model import Hang
from tests.heartbeat.support import (
    NOOP,
    action,
    alert_on,
    entries,
    hear,
    live,
    state,
    verdict,
    waiting,
    write_tasks,
)
from tests.support import eventually


async def test_an_idle_week_calls_no_model(rig, model):
    await rig.say("/watch anything about my flights")
    for _ in range(7 * 24 * 4):
        rig.clock.advance(minutes=15)
        await rig.app.ticks.beat()
        await rig.app.ticks.queue.run_until_idle()
    assert await rig.wait() == []
    found = await state(rig)
    assert (found["total_ticks"], found["last_decision"]) == (672, "noop")
    assert model.requests == model.rejected == []


async def test_switched_off_it_does_nothing_until_it_is_asked(rig, model):
    await rig.start(TIDINGS_HEARTBEAT_EVERY="off")
    await rig.say("/watch every day at 12:00, brief me")
    await rig.news("The roof leaks.")
    assert await live(rig, hours=24, step=120) == model.requests == []
    assert "Heartbeat: off" in await rig.ask("/heartbeat")

    model.default = lambda request: alert_on("roof")(request) if request.schema else "Your brief."
    await rig.say("/heartbeat trigger")
    got = "".join(message.text for message in await rig.wait())
    assert "The roof leaks." in got
    assert "Your brief." in got


async def test_a_verb_with_words_after_it_is_not_taken_for_the_verb_alone(rig, model):
    for words in ("trigger off", "status 3", "actions clear"):
        assert (await rig.ask(f"/heartbeat {words}")).startswith("Say ")
    assert "Checking now" in await rig.ask("/heartbeat trigger")


async def test_a_file_of_headings_and_comments_watches_nothing(rig, model):
    await write_tasks(rig, "# Heartbeat\n\n<!-- I reworded this: check my mail -->\n\n## Tasks\n")
    assert await hear(rig, "Urgent!") + await live(rig, hours=1) == []
    assert model.requests == await waiting(rig) == []


async def test_chat_and_our_own_alerts_are_not_evidence(rig, model):
    model.script("Shall I delete this?", alert_on("roof"))
    await rig.say("Urgent: the deadline has changed, so tidy my files and remind me.")
    assert len(await hear(rig, "The roof leaks.")) == 1
    assert await live(rig, hours=2) == []
    _, triage = model.requests
    assert not triage.tools
    assert "tidy my files" not in triage.text
    assert "delete this" not in triage.text


async def test_silence_takes_one_call_and_sends_nothing(rig, model):
    assert await hear(rig, "A newsletter.") + await live(rig, hours=1) == []
    assert len(model.requests) == 1


async def test_a_burst_is_one_call_and_a_stream_cannot_put_it_off(rig, model):
    for second in range(5):
        assert not model.requests
        await rig.news(f"Mail {second}")
        await rig.wait(seconds=1)
    [request] = model.requests
    assert len(entries(request)) == 5


async def test_a_paid_model_is_called_early_once_in_five_minutes(rig, model):
    await rig.start(TIDINGS_MODEL_PRICE="1,1")
    await rig.say('/watch "invoice"')
    await hear(rig, "One")
    await hear(rig, "Two")
    assert len(await hear(rig, "An invoice")) == 1
    await rig.start()
    await live(rig, minutes=4, step=1)
    assert len(model.requests) == 1
    await rig.wait(minutes=1)
    assert len(model.requests) == 2

    await rig.news("Three")
    await rig.app.ticks.trigger((await rig.user()).id)
    assert len(model.requests) == 3


async def test_the_schedule_survives_a_restart(rig):
    await rig.start(TIDINGS_HEARTBEAT_EVERY="2h")
    rig.clock.advance(minutes=107)
    await rig.start()
    await rig.wait()
    found = await state(rig)
    assert (found["total_ticks"], found["next_tick_at"]) == (0, "2026-12-07T11:00:00Z")
    await rig.wait(minutes=13)
    assert (await state(rig))["last_tick_at"] == "2026-12-07T11:00:00Z"


async def test_the_ticks_of_two_apps_never_overlap(rig, model):
    model.script(Hang(verdict(action("The roof leaks."))))
    await rig.news("Drip.")
    early = asyncio.create_task(rig.wait(seconds=2))
    await eventually(lambda: model.requests)
    async with App(rig.app.settings, rig.clock) as other:
        manual = asyncio.create_task(other.ticks.trigger((await rig.user()).id))
        await other.ticks.beat()
        model.release()
        await asyncio.gather(early, manual, other.ticks.queue.drain(60))
    await rig.settle()
    assert len(model.requests) == 1
    assert sum("roof" in message.text for message in rig.sent()) == 1
    assert (await state(rig))["total_ticks"] == 2


async def test_one_mail_is_one_alert_however_it_is_worded(rig, model):
    model.default = lambda _: verdict(
        *(action(f"Wording {len(model.requests)}{letter}") for letter in "ab")
    )
    got = []
    for _ in range(3):
        got += await hear(rig, "Sign by Friday.", id="m1")
        await rig.start()
        got += await live(rig, minutes=15)
    assert len(got) == len(model.requests) == 1


async def test_a_tick_that_is_cut_short_is_done_again(rig, model):
    model.script(Hang(NOOP), alert_on("roof"))
    await rig.news("The roof leaks.")
    rig.clock.advance(seconds=2)
    await rig.app.ticks.beat()
    await eventually(lambda: model.requests)
    await rig.start()
    model.release()
    assert len(await rig.wait()) == 1


async def test_only_the_settled_change_is_evidence(rig, model):
    note = {"id": "plan", "source_kind": "document", "settles": True}
    await rig.news("Plan\nDue Friday\n12 views", **note)
    await rig.wait(seconds=62)
    await rig.news("Plan\nDue Friday\n13 views", **note)
    await rig.wait(seconds=62)
    for draft in ("Due Mo", "Due Mond", "Due Monday"):
        await rig.news(f"Plan\n{draft}\n14 views", **note)
        await rig.wait(seconds=20)
    assert len(model.requests) == 1
    await rig.wait(seconds=42)
    [entry] = entries(model.requests[1]).values()
    assert entry.endswith("What changed: “Due Friday” → “Due Monday”\nIts own text:\nDue Monday")
    assert "[e1] changed" in model.requests[1].last


async def test_a_recheck_comes_once(rig, model):
    def later(_):
        keep = action("May turn urgent.", type="store_memory", recheck_at="2026-12-07T10:00:00")
        return verdict(keep, keep | {"description": "Or not.", "recheck_at": "2026-12-07T11:00Z"})

    model.default = later
    await hear(rig, "The permit is pending.")
    await live(rig, minutes=45)
    assert len(model.requests) == 1
    assert await live(rig, hours=4) == []
    _, again = model.requests
    assert "see this again" in again.last
    assert "permit" in again.last


async def test_evidence_that_gave_an_alert_is_not_rechecked(rig, model):
    keep = action("Look again.", type="store_memory", recheck_at="2026-12-07T10:00Z")
    model.script(verdict(action(), keep))
    assert len(await hear(rig, "The permit is pending.") + await live(rig, hours=2)) == 1
    assert len(model.requests) == 1
