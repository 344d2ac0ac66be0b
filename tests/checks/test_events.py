from tests.checks.support import book, texts, until
from tests.heartbeat.support import alert_on, poll, write_tasks
from tests.postgres import on_both

DANA = "dana@client.example"


@on_both
async def test_a_prep_note_follows_its_event(ada, box, diary, model):
    await write_tasks(ada, "- 30 minutes before each client meeting, send me a prep note\n")
    box.receive("Pricing", "Can you do 900 a day?")
    book(diary, "Acme sync", "12-08 11:00", guest=DANA)
    book(diary, "Team lunch", "12-08 12:00", guest="ben@example.org")
    await poll(ada)
    await until(ada, "12-08 10:00")
    book(diary, "Acme sync", "12-08 15:00", guest=DANA)  # No poll sees this before 10:30.
    assert not await until(ada, "12-08 10:30")
    assert "Team lunch" in texts(await until(ada, "12-08 11:45"))
    assert not await until(ada, "12-08 14:29")
    [note] = await until(ada, "12-08 14:30")
    assert all(part in note.text for part in ("Acme sync", "15:00", "900 a day", "not answered"))
    assert not await until(ada, "12-08 14:46") and not model.requests


async def test_a_day_before_leaves_the_usual_notice(ada, diary):
    await write_tasks(ada, "- Remind me a day before every dentist appointment\n")
    book(diary, "Dentist", "12-09 11:00")
    book(diary, "Review", "12-09 14:00")
    await poll(ada)
    assert "Dentist" in texts(await until(ada, "12-08 11:00"))
    assert not await until(ada, "12-08 14:00")
    assert "Coming up at 11:00" in texts(await until(ada, "12-09 10:45"))


async def test_a_clash_across_calendars_is_one_alert(ada, diary, model):
    model.default = alert_on("Pitch")
    await write_tasks(ada, "- Tell me when two meetings clash\n- Tell me about sales\n")
    book(diary, "School play", "12-15 15:00", where="home")
    book(diary, "School play", "12-15 15:00", uid="copy")
    book(diary, "Next door", "12-15 16:00")
    book(diary, "Focus", "12-15 15:00", "TRANSP:TRANSPARENT")
    assert not await poll(ada)
    book(diary, "Pitch", "12-15 14:30")
    [alert] = await poll(ada)
    assert "“Pitch”" in alert.text and "clashes with “School play”" in alert.text
    assert not await until(ada, "12-14 12:00")


async def test_series_clash_once_and_far_ahead_too(ada, diary):
    await write_tasks(ada, "- Warn me about calendar conflicts\n")
    book(diary, "Standup", "12-08 09:00", "RRULE:FREQ=WEEKLY")
    book(diary, "Yoga", "12-08 09:30", "RRULE:FREQ=WEEKLY;COUNT=20", where="home")
    [alert] = await poll(ada)
    assert "more times" in alert.text
    book(diary, "Surgery", "2027-06-08 08:30", where="home")
    [alert] = await poll(ada)
    assert "“Surgery”" in alert.text and "2027-06-08 09:00" in alert.text
    assert not await until(ada, "12-20 12:00")


async def test_a_clash_that_is_mended_in_the_night_is_not_told(ada, diary):
    await write_tasks(ada, "- Tell me about clashes\n")
    await until(ada, "12-07 23:00")
    book(diary, "One", "12-15 15:00")
    book(diary, "Two", "12-15 15:00")
    await poll(ada)
    book(diary, "Two", "12-15 17:00")
    assert not await poll(ada) and not await until(ada, "12-08 08:00")
    book(diary, "Two", "12-15 15:00")
    assert len(await poll(ada)) == 1


async def test_neither_a_second_task_nor_a_new_title_repeats_a_notice(ada, diary):
    tasks = (
        "- 30 minutes before each meeting, remind me\n- Prep me 30 minutes before each meeting\n"
    )
    await write_tasks(ada, tasks)
    book(diary, "Review", "12-07 12:00", guest=DANA)
    await poll(ada)
    [note] = await until(ada, "12-07 11:30")
    book(diary, "Review Q4", "12-07 12:00", guest=DANA, uid="Review")
    assert "With dana" in note.text and not await poll(ada)
