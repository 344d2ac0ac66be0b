"""What is stored, after the clock has been set back."""

from contextlib import closing
from datetime import timedelta

import pytest
from sqlmodel import SQLModel
from sqlmodel.sql.sqltypes import UTCDateTime

from bot.chat import codes
from bot.delivery.post import post
from storage.database import Database
from storage.stores import outbox, users
from storage.waits import WAITS
from tests.fakes.model import Call

NOT_WAITS = {
    "created_at", "received_at", "fired_at", "finished_at", "checked_at", "changed_at", "stored_at",
    "first_at", "last_at", "last_tick_at", "tick_at", "at", "timestamp", "starts_at", "ends_at",
    "known_since", "failing_since", "reminders.due_at", "task_states.due_at", "approved_at",
    "ended_at", "arrived_at", "dated", "stale_at", "unused_since", "deadlines.due_at",
}  # fmt: skip


def test_every_stored_time_is_known_to_be_a_wait_or_not():
    waits = {f"{table.__tablename__}.{name}" for table, names in WAITS.items() for name in names}
    times = {
        str(column)
        for table in SQLModel.metadata.tables.values()
        for column in table.columns
        if isinstance(column.type, UTCDateTime) and not {column.name, str(column)} & NOT_WAITS
    }
    assert times == waits - {"task_states.checked_at", "past_news.at"}  # Others have those names.


async def test_a_step_moves_the_waits_once_even_if_its_first_write_fails(db, database_url, clock):
    user = await db.write_global(users.create, "Ada")
    with closing(Database(database_url, clock)) as other_process:
        await other_process.write_global(post, user.id, "waiting")
        clock.advance(hours=-1)
        with pytest.raises(ZeroDivisionError):
            await db.write_global(lambda _: 1 / 0)
        for database in (db, other_process):
            [row] = await database.write_global(outbox.ready)
            assert row.ready_at == clock.now


async def test_a_machine_whose_clock_is_slow_moves_them_only_when_it_starts(
    db, database_url, clock
):
    user = await db.write_global(users.create, "Ada")
    with closing(Database(database_url, lambda: clock.now - timedelta(minutes=1))) as slow:
        await slow.write_global(users.everyone)
        clock.advance(seconds=0.5)
        await db.write_global(post, user.id, "waiting")
        [row] = await slow.write_global(outbox.of_user, user.id)
    assert row.ready_at == clock.now


async def test_a_wall_time_is_kept_and_fires_once_while_an_interval_goes_on(rig):
    for words in ("every day at 9:30 pills", "at 10:00 call", "every 45 minutes stretch"):
        await rig.say(f"/remind {words}")
    assert [message.text for message in await rig.wait(minutes=30)] == ["⏰ pills"]

    assert await rig.wait(hours=-1) == []
    came = [(await rig.wait(minutes=15), f"{rig.clock.now:%H:%M}") for _ in range(6)]
    assert [(at, message.text) for messages, at in came for message in messages] == [
        ("09:15", "⏰ stretch"),
        ("10:00", "⏰ call"),
        ("10:00", "⏰ stretch"),
    ]


async def test_after_a_wrong_date_is_corrected_a_daily_reminder_skips_no_day(rig):
    await rig.say("/remind every day at 10 pills")
    assert len(await rig.wait(days=365)) == 1
    assert await rig.wait(days=-365) == []
    assert [message.text for message in await rig.wait(hours=1)] == ["⏰ pills"]


async def test_a_snoozed_alert_and_unjudged_news_wait_no_longer(rig):
    await rig.say('/watch "invoice"')
    await rig.news("Your invoice 1 is due.")
    [alert] = await rig.wait(seconds=10)
    await rig.press(alert, "Snooze")
    await rig.news("Your invoice 2 is due.")

    await rig.wait(hours=-3)
    assert ["invoice 2" in message.text for message in await rig.wait(seconds=10)] == [True]
    assert ["invoice 1" in message.text for message in await rig.wait(hours=1)] == [True]


async def test_a_message_over_the_rate_waits_only_its_minute(rig):
    await rig.start(TIDINGS_USER_RATE="1")
    await rig.say("one")
    assert "in a minute" in await rig.ask("two")
    await rig.wait(hours=-1)
    assert [message.text for message in await rig.wait(minutes=1)] == ["OK."]


async def test_an_approval_lasts_no_longer_than_its_hour(rig, model):
    await rig.start(TIDINGS_SHELL="on")
    owner = "telegram:9"
    await rig.say(await rig.db.write_global(lambda tx: codes.issue(tx, users.owner(tx))), owner)
    model.script(Call("shell", {"command": "true"}))
    *_, question = await rig.say("go", owner)
    await rig.wait(days=-1)
    await rig.wait(minutes=61)
    assert "expired" in (await rig.press(question, "Approve", owner))[0].text


async def test_messages_from_before_the_step_do_not_count_towards_the_rate(rig):
    await rig.start(TIDINGS_USER_RATE="1")
    await rig.say("one")
    await rig.wait(hours=-1)
    assert await rig.ask("two") == "OK."
