"""What a person reads is in their language, and what code and models read is not."""

import pytest

from storage.stores import task_states, users
from tests.fakes.model import Call
from tests.heartbeat.support import NOOP, alert_on, hear, logged, state, write_tasks
from tests.rig import ADA, BEN

ON_SLACK = "slack:U1"


@pytest.fixture
async def ada(rig, model):
    """Ada reads German, and the model is free."""
    await rig.start(**model.env("ollama"))
    model.default = NOOP
    await rig.say("/timezone Berlin", language="de-AT")
    return rig


async def test_the_language_is_chosen_without_a_model_and_for_one_person(rig, model):
    [question] = await rig.say("/language")
    assert [*question.commands] == ["English", "Deutsch", "Español", "简体中文"]
    [answer] = await rig.press(question, "Español")
    assert "es Español" in answer.text and "traducción automática" in answer.text

    assert "No tengo ese idioma" in await rig.ask("/language klingon")
    assert await rig.ask("/stop", language="de") == "No hay nada en marcha."
    assert await rig.ask("/stop", BEN) == "Nothing is running."
    assert await rig.ask("/language English") == "From now on my language is English."
    assert model.requests == []


async def test_a_held_alert_and_a_reminder_come_in_the_persons_language(ada):
    await ada.say('/watch "roof"')
    await ada.say("/remind in 20 min {call} Sam")
    assert "Meldungen warten" in await ada.ask("/pause for 1 hour")
    assert await hear(ada, "The roof {leaks}.") + await hear(ada, "The roof is gone.") == []

    [reminder] = await ada.wait(minutes=30)
    assert reminder.text.startswith("⏰ {call} Sam\n(verspätet: fällig war es am Mo., 7. Dez. 2026")
    [digest] = await ada.wait(minutes=31)
    assert "Sammelmeldung: 2 Punkte" in digest.text
    assert "Neuer Eintrag (erwähnt „roof“): The roof {leaks}." in digest.text
    assert [answer.text for answer in await ada.press(digest, "Erledigt")] == ["Erledigt."]


async def test_what_goes_into_the_file_stays_english_and_a_task_outlives_a_change(ada):
    assert "samstags und sonntags" in await ada.ask("/pause on weekends")
    assert "No alerts on Saturdays and Sundays" in (await ada.folder() / "HEARTBEAT.md").read_text()

    await ada.say("/expect from:dana in 2 hours")
    await hear(ada, "Here it is.", author="Dana <dana@example.org>")
    assert "erledigt: es kam am Mo., 7. Dez. 2026" in await ada.ask("/tasks")
    await ada.say("/language en")
    assert "done: it came Mon 7 Dec 2026" in await ada.ask("/tasks")


async def test_a_check_speaks_the_language_and_its_state_does_not_depend_on_it(ada):
    await ada.say("/expect from:dana in 2 hours")
    user = await ada.user()

    def since(tx):
        return [one.since for one in task_states.of_user(tx, user.id).values()]

    before = await ada.db.read(since)
    await ada.wait(minutes=1)
    await ada.say("/language es")
    await ada.say("/tasks")
    assert await ada.db.read(since) == before

    [alert] = await ada.wait(hours=2) + await ada.wait(seconds=31)
    assert "Lo que esperabas (de «dana») no ha llegado antes del lun, 7 dic 2026" in alert.text


async def test_only_for_another_language_is_triage_told_to_write_in_it(ada, model):
    model.default = alert_on("roof")
    await ada.say("/help", BEN)
    for who in (ADA, BEN):
        await write_tasks(ada, "- Tell me about the house\n", who)
        assert await hear(ada, "The roof leaks.", who)
    hers, his = (request.last for request in model.requests)
    assert "will read in German" in hers and "will read in" not in his


async def test_a_tool_tells_the_model_in_english_and_the_person_in_their_language(ada, model):
    model.script(Call("remind", {"when": "every Monday at 8", "text": "Müll"}), "Gut.")
    receipt, _reply = await ada.say("Erinnere mich montags um 8 an den Müll")
    assert receipt.text.startswith("Erinnerung gestellt (jeden Montag um 08:00")
    assert [*receipt.commands] == ["Rückgängig"]
    assert "Set for every Monday at 08:00, next Mon 14 Dec" in model.requests[-1].last

    model.script(Call("manage", {"action": "quiet", "to": "off"}), "Gut.")
    receipt, _reply = await ada.say("Keine Ruhezeit mehr")
    assert receipt.text == "Die Ruhezeit ist aus."
    assert "Quiet hours are off." in model.requests[-1].last


async def test_a_problem_is_stored_in_english_and_shown_in_the_language(ada, model):
    await write_tasks(ada, "- Tell me about the house\n")
    model.default = "No verdict."
    [notice] = await hear(ada, "The roof leaks.")
    for text in (notice.text, await ada.ask("/status")):
        assert "kein gültiges Urteil; tidings heartbeat eval" in text
        assert "Damit bleibt 1 Eintrag ungelesen." in text
    assert (await state(ada))["problems"][0].endswith("That leaves 1 item unread.")


async def test_the_owner_hears_of_a_stranger_in_their_own_language(rig):
    def make_owner(tx):
        owner = users.owner(tx)
        owner.language = "es"
        users.attach(tx, owner, "telegram", "1")

    await rig.db.write_global(make_owner)
    await rig.say("/stop")
    assert "这个助手是私人的" in await rig.ask("hi", "telegram:9", language="zh-hans")
    request = rig.sent()[-1]
    assert "pide entrar" in request.text and [*request.commands] == ["Aprobar", "Denegar"]


async def test_on_slack_our_commands_are_respelt_and_nobody_elses(rig, model):
    await rig.start(TIDINGS_ALLOW=ON_SLACK)
    assert await rig.ask("/tasks remove x", ON_SLACK) == (
        "Say !tasks remove and a number from !tasks. pause and resume work too."
    )
    answer = await rig.ask("/remind in 20 min clear /tmp and see /tasks", ON_SLACK)
    assert "clear /tmp and see /tasks\nSet your time zone with !timezone" in answer
    assert "such as /help, type !help" in await rig.ask("/help", ON_SLACK)

    model.script("See /tasks.")
    assert await rig.ask("hi", ON_SLACK) == "See /tasks."


async def test_a_scheduled_task_is_asked_for_in_the_language_and_so_is_its_failure(ada, model):
    await write_tasks(ada, "- Every day at 10:30, send me a poem. Keep it short.\n")
    model.default = ""
    [alert] = await ada.wait(minutes=31) + await ada.wait(seconds=31)
    assert "will read in German" in model.requests[-1].last
    assert "Keep it short.\nIch konnte sie nicht selbst erledigen. Das Modell hat" in alert.text
    assert (await logged(ada))[0]["actions"][0]["description"].startswith("This task is due:")
