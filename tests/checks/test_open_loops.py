from storage.stores import task_states
from tests.checks.support import book, texts, until
from tests.heartbeat.support import poll, write_tasks
from tests.mail.support import BOB
from tests.postgres import on_both


@on_both
async def test_waiting_lists_both_ways_and_leads_to_the_mail(ada, box, model):
    box.receive("Visit", "Can you do *Tuesday*?")
    box.send("Offer", "Here it is.", to=BOB)
    asked = box.receive("Lunch", "Friday?")
    agreed = box.send("Re: Lunch", "Friday works.", answers=asked)
    box.receive("Re: Lunch", "Great, thanks!", answers=agreed)
    box.receive("Sale", "Buy now?", sender="shop@shop.example", list_unsubscribe="<mailto:a@b.c>")
    await box.poll()
    [page] = await ada.say("/waiting")
    owed, awaited = page.text.split("They owe")
    assert "Dana Reyes: Visit" in owed and "bob@client.example: Offer" in awaited
    assert list(page.commands) == ["1", "2"] and not model.requests
    shown = await box.tap(page, "1")
    assert "*Tuesday*" in shown.text and "Reply" in shown.commands
    await box.tap(shown, "Done")
    assert "Visit" not in await ada.ask("/waiting")


async def test_another_user_cannot_be_shown_the_mail(ada, box):
    box.receive("Visit", "Secret?")
    await box.poll()
    [page] = await ada.say("/waiting")
    assert "Secret" not in await ada.ask(page.commands["1"], "telegram:2")


async def test_unanswered_mail_is_raised_once_without_a_model(ada, box):
    await ada.start(TIDINGS_MODEL=None, TIDINGS_MODEL_URL=None)
    answer = await ada.ask("/watch remind me of mail that I haven't answered in two days")
    assert "not answered in 2 days" in answer and "needs" not in answer
    box.receive("Visit", "Can you do Tuesday?")
    asked = box.receive("Lunch", "Friday?", sender=BOB)
    await box.poll()
    assert not await until(ada, "12-09 09:30")
    box.send("Re: Lunch", "Yes.", answers=asked, to=BOB)  # From the phone, since the last poll.
    [alert] = await until(ada, "12-09 10:05")
    assert "Visit" in alert.text and "Reply" in alert.commands
    assert not await until(ada, "12-11 12:00")


async def test_mail_that_had_no_answer(ada, box):
    await ada.say("/watch tell me about mail I sent with no reply after 3 days")
    box.send("Offer", "Will you sign?")
    await box.poll()
    [alert] = await until(ada, "12-10 10:05")
    assert "Dana Reyes has not answered" in alert.text and "Nudge" in alert.commands


async def test_the_day_fits_one_screen(ada, box, diary, model):
    await write_tasks(ada, "- [low] subject:newsletter\n")
    for hour in range(11, 19):
        book(diary, f"Meeting {hour}", f"12-07 {hour}:00")
    book(diary, "Dentist", "12-07 11:30", where="home")
    book(diary, "Tomorrow", "12-08 11:30")
    box.receive("Visit", "Can you do Tuesday?")
    box.receive("Newsletter", "News.", precedence="bulk", sender="news@shop.example")
    await poll(ada)
    await ada.say("/remind at 4pm call the bank")
    [page] = await ada.say("/today")
    wanted = "11:00–12:00 Meeting 11", "(3 more)", "Meeting 11 and Dentist", "bank", "Visit", "Held"
    assert all(part in page.text for part in wanted) and "Tomorrow" not in page.text
    assert len(page.text.splitlines()) <= 20 and not model.requests
    for label in page.commands:
        assert "no longer" not in texts(await ada.press(page, label))


async def test_the_brief_comes_on_a_schedule_without_a_model(ada, diary):
    await ada.start(TIDINGS_MODEL=None, TIDINGS_MODEL_URL=None)
    book(diary, "Review", "12-08 11:00")
    await write_tasks(ada, "- Every day at 7:30, /today\n- Every day at 9, brief me on my day\n")
    for time in ("07:30", "09:00"):
        [brief] = await until(ada, f"12-08 {time}")
        assert "11:00–12:00 Review" in brief.text and list(brief.commands) == ["1"]


async def test_a_line_from_before_the_upgrade_begins_to_run(ada, box):
    def as_it_was(tx, user_id):
        for state in task_states.of_user(tx, user_id).values():
            state.id, state.kind, state.plan, state.since, state.due_at = 0, "", "", None, None

    await ada.say("/watch remind me of mail that I haven't answered in two days")
    box.receive("Visit", "Can you do Tuesday?")
    await box.poll()
    await ada.db.write_global(as_it_was, (await ada.user()).id)
    await ada.say("/tasks")
    assert "Visit" in texts(await until(ada, "12-09 11:00"))
