"""Kills, outages and signals delay things, and lose nothing."""

import asyncio
import signal
from contextlib import AsyncExitStack

import pytest

from channels.protocol import RESENT_MARK
from storage.locks import Locks
from storage.stores import outbox, users
from tests.e2e.process import heard
from tests.fakes.model import Hang
from tests.support import eventually

OUTAGE_SECONDS = 20


@pytest.fixture
def chats(tidings, telegram, slack, model):
    """Each platform with the prefix of its people's ids."""
    tidings.env |= telegram.env | slack.env | model.env()
    tidings.env |= {"TIDINGS_ALLOW": "telegram:*,slack:*"}
    return [(telegram, ""), (slack, "U")]


def texts(service, person):
    return [message.text for message in service.sent(person)]


async def test_a_kill_at_each_stage_leaves_every_message_answered(tidings, chats, model, db):
    """Persons 1 to 4 are caught as stored, model in flight, reply stored, and sending."""
    model.default = lambda request: Hang() if "stage 2" in request.last else "Answered."
    first = await tidings.start()
    events = []
    async with AsyncExitStack() as turn_locks:
        for service, prefix in chats:
            service.say(f"{prefix}1", "/help")
            await heard(service, f"{prefix}1", "watch –")
            account = await db.read(users.account, service.name, f"{prefix}1")
            locks = Locks(tidings.home / "locks")
            assert await turn_locks.enter_async_context(locks.attempt(f"turn-{account.user_id}"))
            service.fail_next_send("rate_limit", f"{prefix}3", retry_after=5)
            service.fail_next_send("hang_after_storing", f"{prefix}4")
        for service, prefix in chats:
            events += [service.say(f"{prefix}{n}", f"stage {n}") for n in (1, 2, 3, 4)]
        await eventually(lambda: all(event.acked for event in events) and len(model.requests) == 6)
        await eventually(lambda: all(service.sent(f"{prefix}4") for service, prefix in chats))
        await eventually(lambda: db.read(both_waiting))
        await first.kill()

    model.default = "Answered."
    for (service, _), event in zip(chats, events[3::4], strict=True):
        service.redeliver(event)
    second = await tidings.start()
    for service, prefix in chats:
        for number, count in enumerate([1, 1, 1, 2], start=1):
            await heard(service, f"{prefix}{number}", "Answered.", count)
    await eventually(lambda: all(event.acked for event in events))
    assert await second.terminate() == 0

    for service, prefix in chats:
        assert texts(service, f"{prefix}1")[1:] == ["Answered."]
        assert texts(service, f"{prefix}2") == texts(service, f"{prefix}3") == ["Answered."]
        assert texts(service, f"{prefix}4") == ["Answered.", f"{RESENT_MARK}Answered."]
    assert sorted(request.last[-1] for request in model.requests[6:]) == ["1", "1", "2", "2"]
    assert all(request.text.count("stage ") == 1 for request in model.requests)


def both_waiting(tx):
    rows = [row for user in users.everyone(tx) for row in outbox.of_user(tx, user.id)]
    return sum(row.failures == 1 for row in rows) == 2


async def test_a_platform_outage_loses_no_reply(tidings, chats, model):
    running = await tidings.start()
    model.script(Hang("Before."), Hang("Before."))
    for service, prefix in chats:
        service.say(f"{prefix}1", "hello")
    await eventually(lambda: len(model.requests) == 2)
    for service, prefix in chats:
        await service.stop()
        service.say(f"{prefix}1", "anyone there?")
    model.release()

    await asyncio.sleep(OUTAGE_SECONDS)
    for service, _ in chats:
        await service.start()

    for service, prefix in chats:
        await heard(service, f"{prefix}1", "OK.")
        replies = [text.removeprefix(RESENT_MARK) for text in texts(service, f"{prefix}1")]
        assert replies == ["Before.", "OK."]
    assert "ERROR" not in running.log and chats[0][0].token not in running.log


async def test_sigterm_finishes_the_turn_and_its_reply_and_nohup_is_respected(
    tidings, telegram, model
):
    tidings.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": "telegram:1"}
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A child inherits it, as from nohup.
    try:
        running = await tidings.start()
    finally:
        signal.signal(signal.SIGHUP, usual)
    running.process.send_signal(signal.SIGHUP)
    telegram.say("1", "/help")
    await heard(telegram, "1", "watch –")
    assert "stopping" not in running.log

    model.script(Hang("Just in time."))
    telegram.say("1", "hello")
    await eventually(lambda: model.requests)
    running.process.send_signal(signal.SIGTERM)
    await eventually(lambda: "INFO stopping" in running.log)
    model.release()
    assert await running.process.wait() == 0
    assert texts(telegram, "1")[1:] == ["Just in time."]


async def test_a_second_ctrl_c_does_not_wait_and_the_next_chat_gets_the_answer(tidings, model):
    tidings.env |= model.env()
    model.script(Hang(), "Better late.")
    chat = await tidings.spawn("chat")
    await chat.type("hello")
    await eventually(lambda: model.requests)
    chat.process.send_signal(signal.SIGINT)
    await eventually(lambda: "stopping" in (tidings.home / "tidings.log").read_text())
    chat.process.send_signal(signal.SIGINT)
    assert await chat.process.wait() == -signal.SIGINT

    assert (await tidings.cli("chat")).output == "Better late.\n"
