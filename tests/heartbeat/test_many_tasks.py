"""Long task lists, and what a look back at the day's news costs."""

import asyncio

import pytest

from bot.heartbeat.tasks import parser, sections
from storage.stores.evidence import Evidence
from tests.fakes.model import Hang
from tests.heartbeat.support import (
    NOOP,
    alert_on,
    flood,
    hear,
    live,
    shown,
    state,
    waiting,
    write_tasks,
)
from tests.support import eventually


def filters(count):
    return "".join(f'- "word{number}x"\n' for number in range(count))


async def test_a_look_back_takes_one_row_for_each_item(rig, model):
    await flood(rig, [f"Mail {number} word{number * 10}x" for number in range(30)])
    await rig.wait(seconds=2)
    (await rig.folder() / "HEARTBEAT.md").write_text(filters(19))
    for number in (20, 21, 22):
        await rig.say(f'/watch "word{number}x"')
    assert len(await waiting(rig)) == 30
    assert len(await rig.wait(seconds=2)) == 3
    assert await waiting(rig) == []
    assert len(model.requests) == 1


async def test_a_later_look_back_is_only_for_the_later_task(rig, model):
    await hear(rig, "A flight.")
    for topic in ("trains", "boats"):
        await rig.say(f"/watch anything about {topic}")
        await rig.wait(seconds=2)
    assert "boats" in model.requests[2].last
    assert "trains" not in model.requests[2].last


async def test_a_task_added_during_a_look_back_gets_its_own_look(rig, model):
    await hear(rig, "A flight.")
    await rig.say("/watch anything about trains")
    model.script(Hang(NOOP), alert_on("flight"))
    looking = asyncio.create_task(rig.wait(seconds=2))
    await eventually(lambda: len(model.requests) == 2)
    await rig.say("/watch anything about flights")
    model.release()
    await looking
    await rig.wait(seconds=2)
    assert "about flights" in model.requests[2].last
    assert sum("🔔" in message.text for message in rig.sent()) == 1


async def test_second_looks_that_name_one_task_each_still_work(rig, model):
    """As an earlier release stored them."""
    text = '- "invoice"\n- Mail about the roof\n- Mail about the cellar\n- Mail about the car\n'
    await write_tasks(rig, text)
    await flood(rig, ["An invoice.", "The roof leaks."])
    user, now = await rig.user(), rig.clock()
    keys = [task.key for task in parser.parse(text, now, user.zone).tasks[:3]]

    def make_old(tx):
        for row in (tx.get(Evidence, 1), tx.get(Evidence, 2)):
            same = row.model_dump(exclude={"id", "only_task"})
            tx.put(*(Evidence(**same, only_task=key) for key in [*keys, "a removed task"]))
            tx.delete(row)

    await rig.db.write_global(make_old)
    model.default = alert_on("roof")
    assert len(await rig.wait(seconds=2)) == 2
    assert len(shown(model)) == 1
    assert "cellar" in model.requests[0].last
    assert "the car" not in model.requests[0].last
    assert await waiting(rig) == []


async def test_a_thousand_tasks_all_work_and_the_file_is_read_once(rig):
    await write_tasks(rig, filters(1000))
    readings = sections.read_file.cache_info().misses
    assert len(await hear(rig, "It says word999x.")) == 1
    await rig.app.ticks.trigger((await rig.user()).id)
    [first] = await rig.say("/tasks")
    assert "/tasks page 2" in first.text
    assert "word50x" not in first.text
    assert "1000. " in await rig.ask("/tasks page 20")
    assert sections.read_file.cache_info().misses == readings


@pytest.mark.parametrize(
    ("filling", "line"), [("\n" * 1_000_000, "2,001"), ("Some prose. " * 80_000, "2")], ids=len
)
async def test_a_file_past_the_limit_is_read_up_to_it_and_says_so_once(rig, filling, line):
    text = f'- "early"\n{filling}\n- "late"\n'
    await write_tasks(rig, text)
    assert f"none of your tasks from line {line} on" in rig.sent()[-1].text
    assert len(await hear(rig, "early")) == 1
    assert await hear(rig, "late") + await live(rig, hours=48, step=720) == []
    assert "nothing is read from here on" in await rig.ask("/tasks")
    assert "no room for another task" in await rig.ask("/watch from:ada")
    assert (await rig.folder() / "HEARTBEAT.md").read_text() == text

    await write_tasks(rig, '- "late"\n')
    assert (await state(rig))["problems"] == []


async def test_more_watches_than_a_report_holds_are_all_asked(rig, model):
    model.window = 4096
    await write_tasks(rig, "".join(f"- Tell me about project {n} at once\n" for n in range(400)))
    model.default = alert_on("roof")
    await flood(rig, ["The roof leaks. " + "Some filler. " * 50, "A newsletter."])
    [alert] = await rig.wait(seconds=2)
    assert "The roof leaks." in alert.text
    asked = "".join(request.last for request in model.requests)
    assert [asked.count(f"project {number} at once") for number in range(400)] == [1] * 400
    assert not model.rejected
