"""The outbox, emptied through the real channels."""

import asyncio
import re

import pytest

from bot.delivery.post import post
from bot.delivery.sender import LONGEST_WAIT_SECONDS, REFUSED
from bot.service.periodic_jobs import prune
from channels.messages import Button, Chat
from channels.protocol import RESENT_MARK
from tests.rig import ADA, BEN
from tests.support import eventually

ADA_ON_SLACK = "slack:U1"
LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 150 for number in range(40))


def texts(messages):
    return [message.text for message in messages]


@pytest.fixture(params=[ADA, ADA_ON_SLACK])
async def who(request, rig):
    await rig.start(TIDINGS_ALLOW=f"{request.param},{BEN}")
    return request.param


@pytest.fixture
def service(rig, who):
    return rig.fakes[who.partition(":")[0]]


async def link_slack(rig):
    code = re.search(r"\w{4}-\w{4}-\w{4}", await rig.ask("/link"))[0]
    rig.clock.advance(seconds=1)
    await rig.say(code, ADA_ON_SLACK)


async def test_a_429_is_waited_out_and_then_the_reply_goes_once(rig, who, service):
    service.fail_next_send("rate_limit", retry_after=30)
    rig.model.script("One.", "Two.")
    assert await rig.say("first", who) == await rig.say("second", who) == []
    assert await rig.wait(who, seconds=29) == []
    assert service.send_attempts == 1
    assert await rig.ask("hello", BEN) == "OK."
    assert texts(await rig.wait(who, seconds=1)) == ["One.", "Two."]


async def test_a_429_without_a_wait_is_not_hammered(rig, telegram):
    telegram.fail_next_send("rate_limit", times=5, retry_after=0)
    await rig.say("hello")
    assert telegram.send_attempts == 1


async def test_a_chat_keeps_its_wait_and_its_order_when_a_stranger_becomes_a_user(rig, telegram):
    code = re.search(r"\w{4}-\w{4}-\w{4}", await rig.ask("/link"))[0]
    telegram.fail_next_send("rate_limit", "9", retry_after=30)
    await rig.say("hello", "telegram:9")
    assert await rig.say(code, "telegram:9") == []
    refusal, linked = texts(await rig.wait("telegram:9", seconds=30))
    assert "private" in refusal and "Linked" in linked


async def test_failures_back_off_up_to_a_limit_and_never_give_up(rig, telegram):
    telegram.fail_next_send("server_error", times=6)
    await rig.say("hello")
    tried_at = []
    for second in range(1, 32):
        before = telegram.send_attempts
        rig.clock.advance(seconds=1)
        await rig.outbox_sender.queue.run_until_idle()
        tried_at += [second] * (telegram.send_attempts - before)
    assert tried_at == [1, 3, 7, *range(15, 32, LONGEST_WAIT_SECONDS)]
    assert texts(rig.sent()) == ["OK."]


@pytest.mark.parametrize("fault", ["drop_after_storing", "gateway_error_after_storing"])
async def test_a_part_in_doubt_is_sent_again_with_a_mark(rig, who, service, fault):
    service.fail_next_send(fault)
    service.fail_next_send("rate_limit")
    await rig.say("hello", who)
    await rig.wait(seconds=1)
    await rig.wait(seconds=1)
    assert texts(rig.sent(who)) == ["OK.", f"{RESENT_MARK}OK."]


async def test_a_long_reply_resumes_where_it_stopped_after_a_restart(rig, who, service):
    await rig.say("/help", who)
    await rig.db.write_global(post, (await rig.user(who)).id, LONG, None, [Button("Done", "/help")])
    sending = asyncio.create_task(rig.settle())
    while len(rig.sent(who)) < 3:
        await asyncio.sleep(0)  # No real wait, or the rest could slip through meanwhile.
    service.fail_next_send("rate_limit")
    await sending
    assert len(rig.sent(who)[1:]) == 2

    await rig.start()
    await rig.wait(seconds=1)
    parts = rig.sent(who)[1:]
    assert " ".join(texts(parts)).split() == LONG.split()
    assert [part.buttons for part in parts] == [[]] * (len(parts) - 1) + [["Done"]]


async def test_a_hanging_chat_delays_no_other(rig, telegram):
    telegram.fail_next_send("hang", "1")
    await rig.receive("/help")
    await rig.outbox_sender.queue.start_ready()
    await eventually(lambda: telegram.send_attempts)
    await rig.receive("/help", BEN)
    await rig.outbox_sender.queue.start_ready()
    await eventually(lambda: rig.sent(BEN))
    assert rig.sent(ADA) == [] and telegram.send_attempts == 2


async def test_a_blocked_chat_is_left_alone_until_its_person_writes_again(rig, telegram):
    telegram.block("1")
    rig.model.script("Kept.")
    await rig.say("hello")
    assert await rig.ask("hello", BEN) == "OK."
    await rig.wait(minutes=5)
    assert telegram.send_attempts == 2

    telegram.unblock("1")
    assert sorted(texts(await rig.say("back"))) == ["Kept.", "OK."]


async def test_a_blocked_chats_messages_go_to_the_persons_other_account(rig, telegram):
    await link_slack(rig)
    telegram.block("1")
    await rig.say("hello")
    assert rig.sent(ADA_ON_SLACK)[-1].text == "OK."


async def test_a_refused_message_is_owned_up_to_and_holds_up_no_other(rig, telegram):
    telegram.fail_next_send("refuse", times=2)
    assert await rig.ask("hello") == REFUSED
    assert await rig.ask("again") == "OK."
    assert "refused 1 message" in await rig.ask("/status")

    rig.clock.advance(days=8)
    await rig.db.write_global(prune)
    assert "refused" not in await rig.ask("/status")


async def test_a_chat_that_refuses_everything_is_not_tried_for_ever(rig, telegram):
    telegram.fail_next_send("refuse", times=100)
    assert await rig.say("hello") == []
    assert telegram.send_attempts == 4


async def test_pruning_spares_what_is_still_to_be_sent(rig, telegram):
    telegram.open_chat("1")
    await rig.db.write_global(post, None, "Old.", Chat("telegram", "1"))
    rig.clock.advance(days=100)
    await rig.db.write_global(prune)
    assert texts(await rig.wait(seconds=0)) == ["Old."]


async def test_an_alert_reaches_its_owner_once_where_they_wrote_last(rig):
    await rig.say('/watch "invoice"')
    await link_slack(rig)
    rig.clock.advance(seconds=1)
    await rig.say("I spoke last", BEN)
    await rig.news("The invoice is due.")
    await rig.wait(seconds=5)
    await rig.wait(minutes=30)

    alerts = {who: sum("🔔" in m.text for m in rig.sent(who)) for who in (ADA, ADA_ON_SLACK, BEN)}
    assert alerts == {ADA: 0, ADA_ON_SLACK: 1, BEN: 0}


async def test_an_alert_avoids_a_channel_that_is_no_longer_served(rig):
    await rig.say('/watch "invoice"')
    await link_slack(rig)
    await rig.start(SLACK_BOT_TOKEN=None, SLACK_APP_TOKEN=None)
    await rig.news("The invoice is due.")
    [alert] = await rig.wait(seconds=5)
    assert "invoice" in alert.text
