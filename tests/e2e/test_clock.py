"""The real service, on a wall clock that is set back and forward for its process alone."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest
from sqlalchemy import text

from storage.stores import outbox
from tests.e2e.process import heard
from tests.postgres import on_both
from tests.support import eventually

HOUR, WEEK = 3600, 7 * 24 * 3600


@pytest.fixture
def set_clock(tidings, telegram, model):
    tidings.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": "telegram:1"}
    return tidings.with_settable_clock()


@on_both
async def test_set_back_an_hour_reminders_and_rule_alerts_go_on(tidings, telegram, set_clock):
    service = await tidings.start()
    telegram.say("1", '/watch "invoice"')
    telegram.say("1", "/remind in 1 second tea")
    await heard(telegram, "1", "⏰ tea")

    set_clock(-HOUR)
    await eventually(lambda: "clock.set_back" in service.log)
    telegram.say("1", "/remind in 1 second cake")
    (tidings.home / "users/ada/inbox/mail.txt").write_text("Your invoice 42 is due.")
    await heard(telegram, "1", "⏰ cake")
    await heard(telegram, "1", "invoice 42")
    assert sum("⏰" in message.text for message in telegram.sent("1")) == 2


@on_both
async def test_set_back_while_it_is_down_what_waited_goes_out(tidings, telegram, set_clock, db):
    service = await tidings.start()
    telegram.fail_next_send("rate_limit", retry_after=3)
    telegram.say("1", "hello")
    await eventually(lambda: "send.failed" in service.log)
    await service.kill()
    assert await db.read(lambda tx: tx.get(outbox.OutboxRow, 1)) and not telegram.sent("1")

    set_clock(-HOUR)
    await tidings.start()
    await heard(telegram, "1", "OK.")


async def test_set_forward_by_years_it_catches_up_once(tidings, telegram, set_clock):
    """Listing each timer's missed runs would take over an hour, with nothing answered."""
    await tidings.start()
    soon = datetime.now(UTC) + timedelta(hours=2)
    telegram.say("1", f"/remind every day at {soon:%H:%M} pills")
    await heard(telegram, "1", "Reminder set")

    set_clock(250 * WEEK)
    assert "late" in (await heard(telegram, "1", "⏰ pills")).text
    telegram.say("1", "hello")
    await heard(telegram, "1", "OK.")
    assert sum("⏰" in message.text for message in telegram.sent("1")) == 1


async def test_health_fails_while_a_timer_has_stopped(tidings, db):
    url = tidings.with_http()
    await tidings.start()

    async def answer_with(status):
        async with httpx.AsyncClient(trust_env=False, timeout=60) as http:
            answer = await http.get(f"{url}/healthz")
        return answer.status_code == status and answer.json()

    await eventually(lambda: answer_with(200))
    await db.write_global(lambda tx: tx.run(text("ALTER TABLE reminders RENAME TO away")))
    failing = await eventually(lambda: answer_with(503))
    assert "reminders" in failing["channels"]["timers"]["detail"]
    await db.write_global(lambda tx: tx.run(text("ALTER TABLE away RENAME TO reminders")))
    await eventually(lambda: answer_with(200))
