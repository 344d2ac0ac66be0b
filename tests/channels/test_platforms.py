"""What Telegram and Slack both do, faults included."""

import contextlib
import logging
import traceback

import pytest

from channels.messages import Button, Chat, Tap, Text, Unsupported
from channels.protocol import ChatUnreachable, MaybeSent, RateLimited, Refused, SendError
from tests.channels.rigs import rig_for, running
from tests.support import eventually

BUTTONS = [Button("Approve", "/approve 7"), Button("Deny", "/deny 7")]


async def test_a_message_is_acknowledged_only_once_stored(platform):
    platform.inbox.broken = True
    event = platform.say("hello")
    async with platform.listening():
        await eventually(lambda: platform.inbox.attempts > 2)
    assert not platform.fake.acked(event)

    platform.inbox.broken = False
    async with platform.listening():
        await eventually(lambda: platform.fake.acked(event))
    assert platform.inbox.contents == [Text("hello")]


async def test_a_redelivered_message_has_the_same_key(platform):
    async with platform.listening():
        event = platform.say("hello")
        await eventually(lambda: platform.fake.acked(event))
        platform.fake.redeliver(event)
        first, second = await platform.inbox.holds(2)
    assert first == second


async def test_a_groups_chatter_and_edits_are_acknowledged_and_ignored(platform):
    fake = platform.fake
    events = [fake.say_in_group(platform.user, "all"), fake.edit(platform.say("helo"), "hello")]
    async with platform.listening():
        await eventually(lambda: all(map(fake.acked, events)))
    assert platform.inbox.contents == [Text("helo")]


async def test_media_is_named_as_unsupported(platform):
    platform.fake.send_sticker(platform.user)
    async with platform.listening():
        await platform.inbox.holds(1)
    expected = {"telegram": "stickers", "slack": "messages without text"}[platform.fake.name]
    assert platform.inbox.contents == [Unsupported(expected)]


async def test_a_thread_is_answered_in_that_thread(platform):
    platform.say("B", thread="77")
    platform.say("top")
    async with platform.listening():
        for message in await platform.inbox.holds(2):
            await platform.reply("ok", message.chat)
    assert [message.thread for message in platform.sent] == ["77", None]


async def test_buttons_stay_until_a_tap_settles_them(platform):
    text = "Run it? " + "да " * 400 + "<ok>"
    await platform.reply(text, buttons=BUTTONS)
    [message] = platform.sent
    async with platform.listening():
        event = platform.fake.press(platform.other_user, message, "Approve")
        await eventually(lambda: platform.fake.acked(event))
        assert message.buttons == ["Approve", "Deny"]
        platform.inbox.buttons_spent = True
        platform.fake.press(platform.user, message, "Deny")
        await eventually(lambda: not message.buttons)
    assert [(tap.sender.id, tap.content) for tap in platform.inbox.messages] == [
        (platform.other_user, Tap("/approve 7")),
        (platform.user, Tap("/deny 7")),
    ]
    assert message.text == text


async def test_typing_shows(platform):
    platform.say("hello")
    async with platform.listening():
        await platform.inbox.holds(1)
        async with running(platform.channel.show_typing(platform.chat)):
            await eventually(lambda: platform.fake.typing_seen(platform.user))


@pytest.mark.parametrize(
    ("fault", "kind", "copies"),
    [
        ("rate_limit", RateLimited, 0),
        ("server_error", SendError, 0),
        ("drop_after_storing", MaybeSent, 1),
        ("gateway_error_after_storing", MaybeSent, 1),
    ],
)
async def test_a_failed_send_says_what_is_known_and_is_not_repeated(platform, fault, kind, copies):
    await platform.reply("this opens the connection")
    platform.fake.fail_next_send(fault, retry_after=30)
    with pytest.raises(SendError) as raised:
        await platform.reply("hello")
    assert raised.type is kind
    assert getattr(raised.value, "seconds", 30) == 30
    assert (platform.fake.send_attempts, len(platform.sent)) == (2, 1 + copies)


async def test_a_send_without_an_answer_may_have_arrived(platform):
    platform.fake.fail_next_send("hang_after_storing")
    async with rig_for(platform.fake, timeout=0.1) as impatient:
        with pytest.raises(MaybeSent):
            await impatient.reply("hello")


async def test_a_blocked_or_unknown_chat_is_unreachable(platform):
    platform.fake.block(platform.user)
    for chat in (platform.chat, Chat(platform.fake.name, "999")):
        with pytest.raises(ChatUnreachable):
            await platform.reply("hello", chat)


async def test_refused_formatting_goes_as_plain_text(platform):
    platform.fake.fail_next_send("bad_formatting")
    chat = Chat(platform.fake.name, platform.user, "77")
    await platform.reply("**See** [this](https://example.com/a) <!here>", chat)
    [message] = platform.sent
    assert message.text == "See this (https://example.com/a) <!here>"
    assert (message.styled, message.thread) == ([], "77")


async def test_a_reply_to_a_deleted_thread_goes_to_the_chat(platform):
    platform.fake.fail_next_send("thread_gone")
    await platform.reply("hello", Chat(platform.fake.name, platform.user, "77"))
    assert [(message.text, message.thread) for message in platform.sent] == [("hello", None)]


async def test_a_message_refused_even_as_plain_text_is_given_up(platform):
    platform.fake.fail_next_send("refuse", times=2)
    with pytest.raises(Refused):
        await platform.reply("**hello**")


async def test_hung_chats_delay_no_other(platform):
    hung = 110
    platform.fake.fail_next_send("hang", platform.other_user, times=hung)
    slow_chat = Chat(platform.fake.name, platform.other_user)
    async with contextlib.AsyncExitStack() as stack:
        sends = [
            await stack.enter_async_context(running(platform.reply("hi", slow_chat)))
            for _ in range(hung)
        ]
        await eventually(lambda: platform.fake.send_attempts == hung)
        await platform.reply("hello")
        assert not any(send.done() for send in sends)


async def test_an_outage_shows_in_health_and_loses_nothing(platform):
    async with platform.listening():
        await platform.healthy()
        await platform.fake.stop()
        await platform.unhealthy("cannot reach")
        with pytest.raises(SendError) as raised:
            await platform.reply("hello")
        assert raised.type is SendError
        platform.say("anyone there?")
        await platform.fake.start()
        await platform.inbox.holds(1)
        await platform.healthy()


@pytest.mark.parametrize("url", ["not a url", "ftp://127.0.0.1", "http://127.0.0.1:port"])
async def test_a_bad_address_is_a_fault_and_not_a_crash(platform, url):
    async with rig_for(platform.fake, api_url=url) as rig, rig.listening():
        await rig.unhealthy("_API_URL")


async def test_logs_and_errors_hold_no_token_and_no_message_text(platform, caplog):
    caplog.set_level(logging.DEBUG)
    secret, told = "swordfish", []
    async with rig_for(platform.fake) as rig, rig.listening():
        rig.inbox.broken = True
        rig.say(secret)
        await rig.unhealthy("cannot store")
        told.append(rig.channel.health().detail)
        rig.inbox.broken = False
        await rig.reply(secret)
        for fault in ("server_error", "drop_after_storing", "rate_limit"):
            rig.fake.fail_next_send(fault)
            with pytest.raises(SendError) as raised:
                await rig.reply(secret)
            told += traceback.format_exception(raised.value)
    for private in (secret, "token-for-tests", "ticket="):
        assert private not in caplog.text + "".join(told)
