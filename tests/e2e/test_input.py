"""What the end of standard input ends."""

import asyncio

import pytest

from tests.e2e.process import heard
from tests.support import eventually


async def test_the_bare_command_answers_piped_input_and_exits(tidings, model):
    tidings.env |= model.env()
    model.script("First.", "Second.")
    ended = await asyncio.wait_for(tidings.cli(stdin="one\ntwo\n"), 60)
    assert ended.output.endswith("First.\nSecond.\n")


@pytest.mark.parametrize("command", [["run"], []], ids=["run", "bare"])
async def test_with_no_input_at_all_the_service_goes_on(tidings, telegram, command):
    tidings.env |= telegram.env | {"TIDINGS_ALLOW": "telegram:1"}
    running = await tidings.spawn(*command, stdin=asyncio.subprocess.DEVNULL)
    await eventually(lambda: running.output)
    telegram.say("1", "/remind in 2 seconds tea")
    await heard(telegram, "1", "⏰ tea")
    assert await running.terminate() == 0
