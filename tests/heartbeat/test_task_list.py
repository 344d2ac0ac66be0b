"""Tasks from chat, the agent and the file, and when each runs."""

import asyncio

import pytest

from bot.memory.item import Item
from bot.sources.news import take_in
from storage.stores import task_states
from tests.fakes.model import Call, Fail, Hang
from tests.heartbeat.support import alert_on, entries, hear, live, logged, state, write_tasks
from tests.support import eventually


async def test_chat_the_agent_and_the_file_edit_one_list(rig, model):
    file = await rig.folder() / "HEARTBEAT.md"
    assert "a rule, free and instant" in await rig.ask("/watch from:ada")
    assert "already" in await rig.ask("/watch from:ada")
    model.script(Call("watch", {"task": "anything about my flights"}), "Watching.")
    await rig.say("Keep an eye on my flights")
    file.write_text(file.read_text() + "- Every morning at 8, brief me on my day\n")
    listed = await rig.ask("/tasks")
    texts = "urgent mail", "deadline changes", "health", "from:ada", "my flights", "brief me"
    assert all(text in listed and text in file.read_text() for text in texts)
    assert "Removed: from:ada" in await rig.ask("/tasks remove 4")
    assert "from:ada" not in file.read_text()
    assert "a number from /tasks" in await rig.ask("/tasks remove 99")


async def test_tasks_say_what_they_lack(rig):
    await rig.start(TIDINGS_TRIAGE_MODEL="off")
    assert "needs a triage model and a source of email items" in await rig.ask("/tasks")
    await rig.news("Hello.")
    assert "source of email" not in await rig.ask("/tasks")


async def test_a_new_task_looks_once_at_the_last_days_news(rig, model):
    await hear(rig, "An old flight.")
    await live(rig, hours=24, step=240)
    backlog = Item("b", "email", "inbox", "A flight in the backlog.")
    await rig.db.write_global(take_in, (await rig.user()).id, backlog, news=False)
    await hear(rig, "A recent flight.")
    model.default = alert_on("flight")
    await hear(rig, "A flight that was told.")
    await rig.wait(minutes=1)
    model.requests.clear()

    await rig.say("/watch anything about my flights")
    await rig.say("/watch anything about airports")
    [alert] = await rig.wait(seconds=2) + await live(rig, hours=1)
    [request] = model.requests
    assert "A recent flight." in alert.text
    assert len(entries(request)) == 1
    assert "urgent mail" not in request.last


@pytest.mark.parametrize("settles", [False, True])
async def test_a_new_rule_and_a_waiting_change_give_one_alert(rig, settles):
    await hear(rig, "Notes", id="n")
    await rig.news("Notes\nThe invoice came.", id="n", settles=settles)
    await rig.say('/watch "invoice"')
    assert len(await rig.wait(seconds=2) + await rig.wait(minutes=2)) == 1


async def test_a_removed_task_never_fires_again(rig, model):
    await write_tasks(rig, '- "invoice"\n- Every hour, tell me a joke\n- Mail about the roof\n')
    model.script(Hang(alert_on("roof")))
    judging = asyncio.create_task(hear(rig, "The roof leaks."))
    await eventually(lambda: model.requests)
    for _ in range(3):
        await rig.say("/tasks remove 1")
    model.release()
    await judging
    await rig.start()
    await hear(rig, "An invoice for the roof.")
    await live(rig, hours=2)
    assert not any("🔔" in message.text for message in rig.sent())
    assert len(model.requests) == 1


async def test_a_scheduled_task_goes_straight_to_the_escalation_model(rig, model):
    await rig.start(TIDINGS_ESCALATION_MODEL="ollama:large")
    await rig.say("/timezone Europe/Berlin")
    await rig.say("/watch every morning at 7, brief me on my day")
    model.default = "A calm day."
    assert await live(rig, hours=20, step=60) == []
    [brief] = await live(rig, hours=1)
    [request] = model.requests
    assert "A calm day." in brief.text
    assert (request.model, request.schema) == ("large", None)
    assert {"memory_recall", "calendar"} <= set(request.tools)

    assert len(await rig.wait(days=3) + await live(rig, minutes=30)) == 1


@pytest.mark.parametrize("when", ["In 20 minutes", "Today at 9:20", "On 2026-12-07 at 09:20"])
async def test_a_one_off_is_done_once(rig, model, when):
    text = f"- {when}, draft the report\n"
    await write_tasks(rig, text)
    model.default = "The report."
    assert len(await live(rig, hours=1)) == 1
    await write_tasks(rig, "")
    await write_tasks(rig, text)
    await rig.start()
    assert await hear(rig, "Mail") + await live(rig, hours=26, step=120) == []
    assert len(model.requests) == 1
    assert "done" in await rig.ask("/tasks")
    assert (await state(rig))["total_ticks"] < 25


async def test_a_scheduled_task_may_be_silent_but_a_failed_one_is_not(rig, model):
    await rig.say("/watch every day at 9:30, draft a note on my week")
    model.script("NOTHING_TO_REPORT", Fail(401))
    assert await live(rig, hours=1) == await logged(rig) == []
    [alert] = await rig.wait(days=1)
    assert "This task is due" in alert.text
    assert "TIDINGS_MODEL_KEY" in alert.text


@pytest.mark.parametrize(
    "answer", ["HEARTBEAT_OK", "All is well. **HEARTBEAT_OK**", r"NOTHING\_TO\_REPORT"]
)
async def test_an_all_clear_is_not_sent(rig, model, answer):
    await write_tasks(rig, "- Every hour check the weather\n\nIf all is well, say HEARTBEAT_OK.\n")
    model.default = answer
    assert await live(rig, hours=1) == []
    model.default = "A storm comes at noon, so bring the washing in. Otherwise HEARTBEAT_OK"
    assert len(await live(rig, hours=1)) == 1


async def test_a_routine_is_shown_what_it_has_said_but_a_reminder_is_not(rig, model):
    await write_tasks(rig, "- Every hour check the weather\n- Every hour remind me to stretch\n")
    model.script("Rain at noon.", "Stretch!")
    await live(rig, hours=2)
    *_, weather, stretch = model.requests
    assert "<outside>\nRain at noon." in weather.last
    assert "last messages" not in stretch.last


async def test_a_routine_that_keeps_failing_says_so_once_a_day(rig, model):
    await write_tasks(rig, "- Every 3 hours check the weather\n")
    model.default = Fail(401)
    assert len(await live(rig, hours=24, step=180)) == 1
    assert (await state(rig))["last_decision"] == "failed"
    assert len(await live(rig, hours=3, step=180) + await rig.wait(minutes=1)) == 1


async def test_a_list_of_senders_is_confirmed_and_matched_as_either(rig):
    answer = await rig.ask("/watch from:ada@example.org, from:bob@example.org")
    assert "from “ada@example.org” or from “bob@example.org”" in answer
    [alert] = await hear(rig, "Lunch?", author="bob@example.org")
    assert "New item (from “ada@example.org” or from “bob@example.org”): Lunch?" in alert.text


async def test_quotes_are_not_advised_around_a_prohibition(rig):
    answer = await rig.ask("/watch from:bank Never newsletters")
    assert "mixes a filter with other words" in answer and "put the phrase" not in answer


async def test_chat_shows_a_warning_beside_its_task_with_no_line_number(rig):
    for answer in (await rig.ask("/watch subject:card lost"), await rig.ask("/tasks")):
        assert answer.count('put the phrase in quotes: subject:"card lost"') == 1
        assert "Line" not in answer
    await write_tasks(rig, "- Watch the shop\n- Watch the shop\n")
    assert "HEARTBEAT.md: Line 2: this repeats line 1." in await rig.ask("/tasks")


@pytest.mark.parametrize(("day", "runs"), [("Sunday", 1), ("Christmas", 0)])
async def test_a_stored_schedule_gives_way_to_what_the_words_say(rig, model, day, runs):
    def misread(tx, user_id):
        for task in task_states.of_user(tx, user_id).values():
            if task.active:
                task.schedule, task.due_at = "cron 15 9 * * *", tx.now.replace(minute=15)

    await write_tasks(rig, f"- Every day except {day} at 10 brief me\n")
    await rig.db.write_global(misread, (await rig.user()).id)
    model.default = "A calm day."
    assert await live(rig, minutes=45) == []
    assert len(await live(rig, minutes=15)) == runs
    assert not await rig.db.read(task_states.users_with_due)


async def test_the_model_hears_what_was_not_understood_in_a_task_that_it_adds(rig, model):
    model.script(Call("watch", {"task": "Expect from:dana by 2020-01-01"}))
    await rig.say("expect Dana's mail")
    assert "has passed" in model.requests[-1].last
