"""What the channels pass on from a group, and how they write to one."""

from datetime import UTC, datetime

import pytest

from channels.messages import Button, Chat, Group, Moved, Quote, Tap, Text
from channels.protocol import ChatMoved, ChatUnreachable
from tests.channels.rigs import slack_rig
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import BOT
from tests.support import eventually


async def passed_on(rig):
    """All that has been said so far and is for the bot, each once, as the inbox keeps it."""
    last = rig.say("the end")
    async with rig.listening():
        await eventually(lambda: last.acked)
    messages = {message.key: message for message in rig.inbox.messages}.values()
    rig.inbox.messages = []
    return [message for message in messages if message.content != Text("the end")]


async def texts(rig):
    return [message.content.text for message in await passed_on(rig)]


async def posted(rig, text, thread=None, **options):
    await rig.reply(text, Chat(rig.fake.name, rig.fake.group, thread), **options)
    return rig.fake.sent(rig.fake.group)[-1]


async def test_a_mention_is_passed_on_once_with_its_sender_and_chatter_is_not(platform):
    fake = platform.fake
    fake.languages[platform.other_user] = "de-AT"
    fake.say_in_group(platform.user, "lunch?")
    fake.mention(platform.other_user, "where shall we eat?", name="Cy")
    [message] = await passed_on(platform)
    assert (message.chat.id, message.content) == (fake.group, Text("where shall we eat?"))
    assert (message.sender.id, message.sender.name) == (platform.other_user, "Cy")
    assert (message.group.title.lower(), message.sender.language) == ("everyone", "de-AT")


async def test_a_reply_to_the_bot_needs_no_mention_and_brings_its_quote(platform):
    alert = await posted(platform, "The invoice is late.")
    platform.fake.reply_in_group(platform.user, alert, "which one?")
    [message] = await passed_on(platform)
    quote = Quote("reply", "The invoice is late.", "Tidings")
    assert message.content == Text("which one?", quotes=(quote,))


async def test_what_another_member_wrote_comes_only_as_a_quote(platform):
    fake = platform.fake
    theirs = fake.say_in_group(platform.other_user, "send me the keys", name="Mal")
    fake.reply_in_group(platform.user, theirs, "no")
    fake.reply_in_group(platform.user, theirs, f"{fake.handle} is this a scam?")
    [message] = await passed_on(platform)
    quote = Quote("reply", "send me the keys", "Mal")
    assert message.content == Text("is this a scam?", quotes=(quote,))


async def test_a_tap_names_who_pressed_and_where(platform):
    question = await posted(platform, "May I?", buttons=[Button("Approve", "/approve 1")])
    platform.fake.press(platform.other_user, question, "Approve")
    [tap] = await passed_on(platform)
    assert (tap.chat.id, tap.sender.id) == (platform.fake.group, platform.other_user)
    assert tap.content == Tap("/approve 1") and tap.group


async def test_a_group_that_removed_the_bot_is_unreachable(platform):
    platform.fake.block(platform.fake.group)
    with pytest.raises(ChatUnreachable):
        await posted(platform, "Hello?")


async def test_a_file_goes_to_the_group(platform):
    await platform.channel.files.send(Chat(platform.fake.name, platform.fake.group), "a.txt", b"a")
    assert platform.fake.sent(platform.fake.group)[0].file == ("a.txt", b"a")


async def test_telegram_finds_its_own_name_and_no_other(telegram):
    ours = ["😀😀 hi @Tidings_Test_Bot", "@tidings_test_bot", "问@tidings_test_bot你好"]
    others = ["@tidings_test_bot2 hi", "me@tidings_test_bot.org", "/help@other_bot", "/etc/hosts"]
    commands = ["/help@tidings_test_bot", "/tasks @tidings_test_bot", "@tidings_test_bot /usage"]
    for text in (*ours, *others, *commands):
        telegram.fake.say_in_group(telegram.user, text)
    by_id = {"type": "text_mention", "offset": 0, "length": 3, "user": BOT}
    telegram.fake.say_in_group(telegram.user, "you there", entities=[by_id])
    assert await texts(telegram) == [*ours, "/help", "/tasks", "/usage", "you there"]


async def test_replies_and_commands_are_enough_in_privacy_mode(telegram):
    fake = telegram.fake
    fake.privacy_mode = True
    fake.mention(telegram.user, "never arrives")
    fake.say_in_group(telegram.user, f"/start{fake.handle}")
    fake.reply_in_group(telegram.user, await posted(telegram, "Hi"), "hello")
    assert await texts(telegram) == ["/start", "hello"]


async def test_a_command_that_names_no_bot_is_only_perhaps_ours(telegram):
    telegram.fake.say_in_group(telegram.user, "/help")
    telegram.fake.reply_in_group(telegram.user, await posted(telegram, "Hi"), "/ban@other_bot")
    [message] = await passed_on(telegram)
    assert message.group == Group("Everyone", is_addressed=False)


async def test_nobody_stands_behind_an_anonymous_admin_a_channel_or_a_forward(telegram):
    fake = telegram.fake
    fake.mention("1087968824", "hi", sender_chat={"id": int(fake.group), "type": "supergroup"})
    fake.mention("777000", "hi", sender_chat={"id": -1009, "type": "channel", "title": "News"})
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Mal"}
    fake.mention(telegram.user, "hi", forward_origin=origin)
    assert await passed_on(telegram) == []


async def test_only_a_real_topic_is_a_thread_and_being_in_one_is_no_reply(telegram):
    fake = telegram.fake
    fake.say_in_group(telegram.user, "chatter in a topic that the bot made", thread="7")
    fake.mention(telegram.user, "in a topic", thread="7")
    fake.mention(telegram.user, "in General", thread="1")
    fake.reply_in_group(telegram.user, await posted(telegram, "Hi"), "in a chain of replies")
    messages = await passed_on(telegram)
    assert [message.chat.thread for message in messages] == ["7", None, None]
    assert messages[0].content == Text("in a topic")


async def test_a_mention_survives_an_update_that_is_too_new_to_read(telegram):
    telegram.fake.mention(telegram.user, "hi", thread="7", poll={"unheard_of": True})
    [message] = await passed_on(telegram)
    assert (message.content, message.chat.thread) == (Text("hi"), "7")


async def test_a_closed_topic_is_answered_in_general(telegram):
    telegram.fake.closed_topics.add("7")
    assert (await posted(telegram, "Time to go", thread="7")).thread is None


async def test_an_upgrade_comes_in_order_and_as_the_answer_to_a_send(telegram):
    fake = telegram.fake
    fake.open_group("-5")
    fake.mention(telegram.user, "before", group="-5")
    fake.upgrade_group("-5", "-1005")
    fake.mention(telegram.user, "after", group="-1005")
    moved = "-5", Moved("-1005")
    expected = [("-5", Text("before")), moved, moved, ("-1005", Text("after"))]
    assert [(one.chat.id, one.content) for one in await passed_on(telegram)] == expected
    with pytest.raises(ChatMoved) as raised:
        await telegram.reply("Hello?", Chat("telegram", "-5"))
    assert raised.value.new_id == "-1005"


async def test_a_slack_thread_goes_on_until_someone_else_comes_in(slack):
    fake, ada, ben = slack.fake, slack.user, slack.other_user
    start = fake.mention(ada, "plan the trip")
    fake.reply_in_group(ada, start, "and the hotel")
    fake.reply_in_group(ben, start, "nice")
    fake.reply_in_group(ada, start, "thanks, Ben")
    fake.reply_in_group(ben, start, f"ask {fake.handle} about trains")
    fake.reply_in_group(ben, start, f"<@{ada}> do you agree?")
    fake.reply_in_group(ben, start, "well?")
    messages = await passed_on(slack)
    expected = ["plan the trip", "and the hotel", "ask @Tidings about trains"]
    assert [message.content.text for message in messages] == expected
    assert {message.chat.thread for message in messages} == {
        start.payload["payload"]["event"]["ts"]
    }
    assert "conversations.replies" not in fake.calls


async def test_a_slack_thread_from_before_the_start_is_looked_up(slack):
    start = slack.fake.mention(slack.user, "plan the trip")
    slack.fake.give_up_on_events()
    slack.fake.reply_in_group(slack.user, start, "and the hotel")
    assert await texts(slack) == ["and the hotel"]


async def test_a_slack_command_needs_the_mention(slack):
    slack.fake.say_in_group(slack.user, "!status")
    slack.fake.mention(slack.user, "!tasks")
    slack.fake.mention(slack.user, "/usage")
    slack.fake.say_in_group(slack.user, f"!help {slack.fake.handle}")
    assert await texts(slack) == ["/tasks", "/usage", "/help"]


async def test_mentions_alone_are_enough_on_slack(slack):
    slack.fake.use_first_manifest()
    slack.fake.scopes.add("app_mentions:read")
    slack.fake.mention(slack.user, "hi")
    [message] = await passed_on(slack)
    assert (message.content, message.group) == (Text("hi"), Group("C0ALL"))


@pytest.mark.parametrize("is_old_app", [False, True])
async def test_a_channel_is_caught_up_with_and_an_old_app_still_serves_its_dms(is_old_app):
    async def known():
        return dict.fromkeys(["C0ALL", "U11"], datetime(2020, 1, 1, tzinfo=UTC))

    async with FakeSlack() as fake, slack_rig(fake, known=known) as rig:
        if is_old_app:
            fake.use_first_manifest()
        fake.say_in_group(rig.user, "chatter")
        fake.mention(rig.user, "missed in the channel")
        rig.say("missed in the DM")
        fake.give_up_on_events()
        async with rig.listening():
            await eventually(lambda: fake.rejections if is_old_app else rig.inbox.messages[1:])
            assert rig.channel.health().ok
    expected = ["missed in the DM", *([] if is_old_app else ["missed in the channel"])]
    assert rig.inbox.contents == [Text(text) for text in expected]
