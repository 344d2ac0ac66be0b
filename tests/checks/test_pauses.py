import pytest

from tests.checks.support import book, texts, until
from tests.heartbeat.support import alert_on, hear, poll, write_tasks
from tests.postgres import on_both


@on_both
async def test_a_pause_holds_everything_for_one_digest(ada, diary, model):
    model.default = alert_on("Lease")
    await write_tasks(ada, '- [high] "fire"\n- [low] "sale"\n- Tell me about the flat\n')
    assert "until Thu 10 Dec 2026 09:00" in await ada.ask("/pause until Thursday")
    await ada.say("/remind tomorrow 9am pills")
    book(diary, "Review", "12-08 11:00")
    got = await poll(ada)
    for text in ("A fire", "A sale", "Lease signed"):
        got += await hear(ada, text)
    await ada.start()
    got += await until(ada, "12-08 10:50") + await until(ada, "12-10 08:55")
    assert ["pills" in one.text for one in got] == [True]
    [digest] = await until(ada, "12-10 09:00")
    assert "Digest: 3 things" in digest.text and "Review" not in digest.text
    assert len(await hear(ada, "Another fire")) == 1


async def test_weekends_end_with_the_quiet_hours(ada):
    await write_tasks(ada, '- "fire"\n- not on weekends\n')
    await until(ada, "12-12 12:00")
    assert not await hear(ada, "A fire") + await hear(ada, "Second fire")
    assert not await until(ada, "12-14 07:55")
    assert "Digest: 2" in texts(await until(ada, "12-14 08:00"))


async def test_ending_it_early(ada):
    await write_tasks(ada, '- "fire"\n- No alerts until 4 January\n')
    assert not await hear(ada, "A fire")
    assert "Mon 4 Jan 2027" in await ada.ask("/pause")
    await ada.say("/pause off")
    assert "A fire" in texts(await ada.wait(seconds=1))


async def test_a_line_that_stays_does_not_pause_again_next_year(ada):
    await write_tasks(ada, '- "fire"\n- No alerts until 9 December\n')
    await until(ada, "12-11 12:00")
    await ada.say('/watch "flood"')
    assert len(await hear(ada, "A fire")) == 1
    assert "Warning" not in await ada.ask("/tasks")


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("for 2 hours", "until Mon 7 Dec 2026 12:00"),
        ("2h", "until Mon 7 Dec 2026 12:00"),
        ("today", "until Tue 8 Dec 2026 00:00"),
        ("this weekend", "from Sat 12 Dec 2026 00:00 CET until Mon 14 Dec 2026 00:00"),
        ("from 20 December until 4 January", "from Sun 20 Dec 2026 00:00 CET until Mon 4 Jan"),
        ("on Sundays", "on Sundays"),
        ("until 1 December", "100 days at most"),
        ("until whenever", "could not read"),
    ],
)
async def test_what_the_command_says(ada, words, answer):
    assert answer in await ada.ask(f"/pause {words}")


async def test_snooze_takes_any_time(ada):
    await write_tasks(ada, '- "fire"\n')
    [alert] = await hear(ada, "A fire")
    snooze = alert.commands["Snooze"]
    assert "could not read" in await ada.ask(f"{snooze} whenever")
    assert "Tue 8 Dec 2026 08:00" in await ada.ask(f"{snooze} 11pm")  # Quiet hours.
    assert "Fri 11 Dec 2026 15:00" in await ada.ask(f"{snooze} Friday 3pm")
    assert not await until(ada, "12-11 14:55")
    assert "A fire" in texts(await until(ada, "12-11 15:00"))
