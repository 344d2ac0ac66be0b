import pytest

from storage.stores import task_states
from tests.checks.support import form, texts, until
from tests.fakes.model import Fail
from tests.heartbeat.support import NOOP, hear, live, write_tasks
from tests.postgres import on_both

FRIDAY = "Jeden Freitag um 16 Uhr: Wochenrückblick"
AS_FRIDAY = form("schedule", "every Friday at 4 pm", english="Every Friday at 4 pm: weekly review")


@pytest.fixture
async def hosted(ada, model):
    return await ada.start(**model.env())


@on_both
async def test_a_file_costs_one_call_an_edit_one_and_an_idle_day_none(hosted, model):
    rig, others = (
        hosted,
        "- Sag mir, wenn der Vermieter schreibt\n## Regeln\n- Mich niemals duzen\n",
    )
    answers = [
        AS_FRIDAY,
        form("watch", english="Tell me when the landlord writes", line=2),
        form("guidance", english="Never use the informal address", line=3),
    ]
    model.script({"lines": answers})
    await write_tasks(rig, f"- {FRIDAY}\n- Tell me about my flights\n{others}")
    [request] = model.requests
    assert (
        "flights" not in request.last and "Heading: Regeln\n3. Mich niemals duzen" in request.last
    )
    assert "scheduled every Friday at 16:00" in rig.sent()[-1].text
    await rig.start()
    await live(rig, hours=24, step=240)
    listed = await rig.ask("/tasks")
    assert len(model.requests) == 1 and "Warning" not in listed and "Guidance: Mich" in listed

    model.script({"lines": [AS_FRIDAY]})
    await write_tasks(rig, f"- {FRIDAY}, kurz\n- Tell me about my flights\n{others}")
    assert len(model.requests) == 2 and "Vermieter" not in model.requests[-1].last
    model.script("Das war die Woche.")
    assert "Das war die Woche." in texts(await until(rig, "12-11 16:00"))


async def test_a_new_line_is_not_first_tried_as_a_watch(hosted, model):
    await hear(hosted, "Some news.")
    model.script({"lines": [AS_FRIDAY]})
    assert "asking the model" in await hosted.ask(f"/watch {FRIDAY}")
    await hosted.wait(seconds=2)
    await hosted.wait(minutes=20)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "answer",
    [
        NOOP,
        "I cannot.",
        {"lines": [AS_FRIDAY | {"kind": "other"}]},
        {"lines": [AS_FRIDAY | {"when": "every Monday at 4 pm"}]},
        {"lines": [AS_FRIDAY | {"when": "every Friday at 6 pm"}]},
        {"lines": [AS_FRIDAY | {"when": "every Friday"}]},
        {"lines": [AS_FRIDAY | {"when": "Friday at 4 pm"}]},
        {"lines": [form("watch", english="Tell me about the review")]},
        {"lines": [form("expectation", "every Friday at 16:00", "Mallory", english="If no mail")]},
    ],
)
async def test_an_answer_that_does_not_fit_gives_a_warning_and_no_second_call(
    hosted, model, answer
):
    model.script(answer)
    await write_tasks(hosted, f"- {FRIDAY}\n")
    await live(hosted, hours=12, step=240)
    listed = await hosted.ask("/tasks")
    assert "Warning" in listed and "scheduled" not in listed and len(model.requests) == 1


async def test_an_outage_is_told_once_and_tried_again(hosted, model):
    model.default = Fail("auth")
    await write_tasks(hosted, f"- {FRIDAY}\n")
    await live(hosted, minutes=30)
    assert texts(hosted.sent()).count("has not read some of your tasks") == 1
    model.default = {"lines": [AS_FRIDAY]}
    assert "every Friday at 16:00" in texts(await live(hosted, minutes=30))


async def test_without_a_model_the_line_has_a_warning(ada):
    await ada.start(TIDINGS_MODEL=None, TIDINGS_MODEL_URL=None)
    assert "seems to need a clock" in await ada.ask(f"/watch {FRIDAY}")


@pytest.mark.parametrize(
    "line",
    [
        '[high] "fire"',
        '[paused] "x"',
        "Never tell me about the shop",
        "Don't message me between 11pm and 6am",
        "No alerts until 4 January",
        "Keep it short",
    ],
)
async def test_a_line_means_the_same_from_chat_as_from_the_file(ada, line):
    await write_tasks(ada, f"- {line}\n")
    from_file = await ada.ask("/tasks")
    await write_tasks(ada, "")
    await ada.say(f"/watch {line}")
    assert await ada.ask("/tasks") == from_file and "judges" not in from_file


async def test_a_reworded_pause_holds_while_the_model_reads_it(hosted, model):
    model.default = {"lines": [form("pause", "for 2 days", english="No alerts for 2 days")]}
    await write_tasks(hosted, '- "fire"\n- Keine Meldungen für 2 Tage\n')
    await until(hosted, "12-08 10:00")
    assert not await hear(hosted, "A fire")
    await write_tasks(hosted, '- "fire"\n- Bitte keine Meldungen für 2 Tage\n')
    assert "A fire" not in texts(hosted.sent())
    assert "A fire" in texts(await until(hosted, "12-09 10:00"))


async def test_forgetting_a_line_takes_its_translation_too(hosted, model):
    model.script({"lines": [AS_FRIDAY]})
    await write_tasks(hosted, f"- {FRIDAY}\n")
    [question] = await hosted.say("/forget Wochenrückblick")
    await hosted.press(question, "Erase")
    assert not await hosted.db.read(task_states.forms, (await hosted.user()).id)


@pytest.mark.parametrize(
    "line",
    [
        "Remind me of mail from clients that I haven't answered in two days",
        "1 hour before my first meeting, remind me",
        "Remind me 30 minutes before each important meeting",
        "Stop telling me about Acme unless it is urgent",
        "Tell me if the backups stop",
        "No alerts during meetings",
        f"stop telling me about {'a' * 370}, x y z, p q r",
    ],
)
async def test_what_code_cannot_do_has_a_warning(ada, line):
    await ada.start(TIDINGS_MODEL=None, TIDINGS_MODEL_URL=None)
    assert "Warning" in await ada.ask(f"/watch {line}")
