"""Real providers' ways, and a server that never stops writing, through the real process."""

import re
from pathlib import Path

import pytest

from tests.e2e.process import heard
from tests.fakes.model import Call, Endless, Hang, Say
from tests.support import eventually


@pytest.fixture(autouse=True)
def on_telegram(tidings, telegram, model):
    tidings.env |= telegram.env | model.env()
    tidings.env |= {"TIDINGS_ALLOW": "telegram:1,telegram:2", "TIDINGS_SEND_RATE": "0"}


async def test_gemini_goes_on_after_a_kill_and_after_an_approval(tidings, telegram, model):
    tidings.env |= model.env(name="gemini-3-pro")
    service = await tidings.start()
    model.script(Call("glob", {"pattern": "*"}), Hang())
    telegram.say("1", "write it")
    await eventually(lambda: len(model.requests) == 2)
    await service.kill()

    model.script(Call("file_write", {"path": "a.txt", "content": "hello"}), "Written.")
    await tidings.start()
    telegram.press("1", await heard(telegram, "1", "file_write"), "Approve")
    await heard(telegram, "1", "Written.")
    assert len(model.rejected) == 1


async def test_a_drafts_stop_button_stops_the_turn(tidings, telegram, model):
    await tidings.start()
    model.script(Say("Never ending.", pauses={"Never": Hang()}))
    telegram.say("1", "go")
    await eventually(lambda: telegram.drafts("1"))
    telegram.stop_draft("1")
    await heard(telegram, "1", "Stopped.")
    telegram.say("1", "hello")
    await heard(telegram, "1", "OK.")
    assert [message.text for message in telegram.sent("1")] == ["Stopped.", "OK."]


async def test_an_endless_answer_takes_little_memory_money_or_chat(tidings, telegram, model):
    service = await tidings.start()
    model.script(Endless(words="**and** on "), Endless(one_line=True, gzip=True))
    for count, person in enumerate("12", 1):
        telegram.say(person, "go")
        await heard(telegram, person, "hit the length limit")
        assert len(telegram.sent(person)) <= 6
        assert service.log.count("model.overran") == count

    assert all(0 < float(usd) < 1 for usd in re.findall(r"turn user.* usd=(\S+)", service.log))
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 300 * 1024
