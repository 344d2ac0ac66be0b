"""Slow work holds up no alert."""

import asyncio

import pytest

from tests.fakes.model import Hang
from tests.heartbeat.support import action, entries, flood, logged, verdict, waiting, write_tasks
from tests.support import eventually


def judge(request):
    """A mail says what it wants, as in "high notify". Work on "slow" hangs."""
    if not request.schema:
        return Hang("Worked out at last.") if "slow" in request.last else "Worked out."
    wishes = {label: text.splitlines()[-1] for label, text in entries(request).items()}
    return verdict(
        *(
            action(wish, label, priority=wish.split()[0], type=wish.split()[1])
            for label, wish in wishes.items()
        )
    )


@pytest.fixture
async def tick(rig, model):
    """Starts a tick that may hang."""
    model.default = judge

    async def start():
        rig.clock.advance(seconds=2)
        await rig.app.ticks.beat()

    return start


async def gets(rig, words, count=1):
    async def has_come():
        await rig.settle()
        return sum(words in message.text for message in rig.sent()) == count

    await eventually(has_come)


@pytest.mark.parametrize(
    ("urgent", "alert"), [("high notify", "high notify"), ("high escalate_to_agent", "Worked out.")]
)
async def test_a_high_alert_waits_for_no_other_escalation(rig, model, tick, urgent, alert):
    await flood(rig, ["medium escalate_to_agent slow", "high escalate_to_agent slow", urgent])
    await tick()
    await gets(rig, alert)
    await eventually(lambda: sum("slow" in request.last for request in model.requests[1:]) == 2)
    model.release()
    await gets(rig, "at last", 2)
    await rig.wait()
    assert await waiting(rig) == []
    [entry] = await logged(rig)
    assert len(entry["actions"]) == 3


@pytest.mark.parametrize("slow", ["escalation", "scheduled task"])
async def test_news_that_comes_during_slow_work_is_judged(rig, model, tick, slow):
    if slow == "escalation":
        await rig.news("medium escalate_to_agent slow")
    else:
        await write_tasks(rig, "- Urgent mail\n- In 1 minute, draft the slow report\n")
        rig.clock.advance(minutes=1)
    await tick()
    await eventually(lambda: any(not request.schema for request in model.requests))
    await rig.news("high notify")
    await gets(rig, "high notify")
    model.release()
    await gets(rig, "at last")


async def test_a_high_alert_goes_plain_rather_than_wait_its_turn(rig, tick):
    await flood(rig, [f"high escalate_to_agent slow {number}" for number in range(4)])
    await tick()
    await gets(rig, "high escalate_to_agent slow")


async def test_an_escalation_that_is_cut_short_is_done_again_alone(rig, model, tick):
    await flood(rig, ["medium escalate_to_agent slow", "high notify"])
    await tick()
    await gets(rig, "high notify")
    await eventually(lambda: len(model.requests) == 2)
    await rig.start()
    again = asyncio.create_task(rig.wait(seconds=2))
    await eventually(lambda: len(model.requests) == 4)
    model.release()
    [alert] = await again
    assert "at last" in alert.text
    assert len(entries(model.requests[2])) == 1


async def test_findings_that_share_an_item_are_both_told(rig, model):
    both = action("Two things.", "e1", "e2")
    model.script(verdict(both, action(type="escalate_to_agent")), "Worked out.")
    await flood(rig, ["One", "Two"])
    got = sorted(message.text for message in await rig.wait(seconds=2))
    assert ["Two things." in got[0], "Worked out." in got[1]] == [True, True]
