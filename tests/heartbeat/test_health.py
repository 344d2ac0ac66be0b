"""Standing conditions, with a real mail server to break."""

import pytest

from bot.heartbeat import conditions
from bot.sources.kinds.imap import Imap
from tests.heartbeat.support import add_source, alert_on, live, poll, state, write_tasks


@pytest.fixture
async def broken(rig, dovecot):
    await add_source(rig, Imap(), "post", dovecot.settings)
    dovecot.deliver("Roof", "The roof leaks.", at=rig.clock.now)
    dovecot.stop()
    assert await poll(rig) == []  # One failure is a hiccup.


async def test_a_failing_mailbox_is_no_success_and_its_mail_comes_later(
    rig, model, dovecot, broken
):
    await live(rig, minutes=15)
    assert (await state(rig))["last_decision"] == "failed"
    await rig.app.ticks.trigger((await rig.user()).id)
    [notice] = await rig.wait()
    assert "“post” is not working" in notice.text
    assert not model.requests

    dovecot.start()
    model.default = alert_on("roof")
    [alert] = await poll(rig)
    assert "The roof leaks." in alert.text
    assert (await state(rig))["problems"] == []


async def test_it_is_raised_daily_until_acknowledged(rig, broken):
    assert len(await poll(rig)) == 1
    await rig.start()
    assert await live(rig, hours=23, step=60) == []
    [again] = await live(rig, hours=1) + await rig.wait(minutes=1)
    await rig.press(again, "Done")
    assert await live(rig, hours=72, step=360) == []


async def test_flapping_is_not_news(rig, dovecot, broken):
    assert len(await poll(rig)) == 1
    dovecot.start()
    await poll(rig)
    dovecot.stop()
    assert await poll(rig) + await poll(rig) == []


async def test_what_mends_during_quiet_hours_is_never_mentioned(rig, dovecot, broken):
    await rig.say("/quiet 08:00-10:00")
    await poll(rig)
    dovecot.start()
    assert await poll(rig) + await live(rig, hours=2) == []
    dovecot.stop()
    assert len(await poll(rig) + await poll(rig)) == 1


async def test_without_the_health_task_only_status_shows_it(rig, broken):
    await write_tasks(rig, "")
    assert await poll(rig) == []
    assert "Problem: post:" in await rig.ask("/heartbeat")


async def test_a_broken_tool_server_is_raised(rig):
    await conditions.watch_health(rig.db, lambda _: {"notes": "It exited."})
    await rig.app.ticks.queue.run_until_idle()
    await rig.settle()
    assert "tool server “notes” is not working" in rig.sent()[-1].text


async def test_a_notice_in_the_outbox_is_dropped_when_its_problem_ends(rig):
    await conditions.watch_health(rig.db, lambda _: {"notes": "It exited."})
    await rig.app.ticks.queue.run_until_idle()
    await conditions.watch_health(rig.db, lambda _: {})
    assert await rig.wait() == []
