import json

import pytest

from channels.messages import Button, File, Quote, Text, Unsupported
from channels.protocol import SendError
from tests.channels.rigs import telegram_rig
from tests.fakes.telegram import OTHER_POLLER, WEBHOOK
from tests.support import eventually

FILE = {"file_id": "f", "file_unique_id": "f"}


@pytest.mark.parametrize(
    ("conflict", "cause"), [(OTHER_POLLER, "another program"), (WEBHOOK, "webhook")]
)
async def test_a_conflict_shows_in_health_for_as_long_as_it_lasts(telegram, conflict, cause):
    telegram.fake.conflict = conflict
    async with telegram.listening():
        await eventually(lambda: telegram.fake.polls > 5)
        assert not telegram.channel.health().ok
        assert cause in telegram.channel.health().detail
        telegram.say("hello")
        telegram.fake.conflict = None
        await telegram.inbox.holds(1)
        assert telegram.channel.health().ok


@pytest.mark.parametrize("token", ["1:wrong-secret", "", "wrong-secret/with space"])
async def test_a_bad_token_names_the_setting(telegram, token):
    async with telegram_rig(telegram.fake, token=token) as rig, rig.listening():
        await rig.unhealthy("TELEGRAM_BOT_TOKEN")
        with pytest.raises(SendError) as raised:
            await rig.reply("hello")
        assert raised.type is SendError
        assert "wrong-secret" not in rig.channel.health().detail + str(raised.value)


async def test_a_command_loses_the_bots_name(telegram):
    telegram.say("/watch@tidings_test_bot from:a@b.org")
    telegram.say("see /a@b")
    async with telegram.listening():
        await telegram.inbox.holds(2)
    assert telegram.inbox.contents == [Text("/watch from:a@b.org"), Text("see /a@b")]


async def test_what_cannot_be_read_is_named_and_notices_are_skipped(telegram):
    send = telegram.fake.send_content
    send(telegram.user, forum_topic_created={"name": "Plans", "icon_color": 7322096})
    send(telegram.user, location={"latitude": 1, "longitude": 2})
    send(telegram.user, contact={"phone_number": "1", "first_name": "Sam"})
    send(telegram.user, dice={"emoji": "🎲", "value": 3})
    async with telegram.listening():
        await telegram.inbox.holds(3)
    kinds = ["locations", "contacts", "messages of this kind"]
    assert telegram.inbox.contents == [Unsupported(kind) for kind in kinds]


async def test_an_update_that_the_library_cannot_parse_blocks_nothing(telegram):
    telegram.fake.send_content(telegram.user, text="first", quote={"new_shape": True})
    telegram.fake.update(callback_query={"new_shape": True})
    telegram.fake.update(stopped_message_generation={"new_shape": True})
    telegram.say("second")
    async with telegram.listening():
        await telegram.inbox.holds(2)
    assert telegram.inbox.contents == [Text("first"), Text("second")]


async def test_a_tap_is_answered_so_that_the_button_stops_spinning(telegram):
    await telegram.reply("Sure?", buttons=[Button("Yes", "/yes")])
    telegram.fake.press(telegram.user, telegram.sent[0], "Yes")
    async with telegram.listening():
        await eventually(lambda: telegram.fake.answered_taps)


async def test_link_previews_are_off_even_in_plain_text(telegram):
    await telegram.reply("https://example.com")
    telegram.fake.fail_next_send("bad_formatting")
    await telegram.reply("https://example.com")
    options = [json.loads(message.request["link_preview_options"]) for message in telegram.sent]
    assert options == [{"is_disabled": True}] * 2


async def test_the_menu_is_registered_once_telegram_can_be_reached(telegram):
    await telegram.fake.stop()
    async with telegram_rig(telegram.fake, menu={"help": "this list"}) as rig, rig.listening():
        await rig.unhealthy("cannot reach")
        await telegram.fake.start()
        assert await eventually(lambda: telegram.fake.menu) == {"help": "this list"}


async def test_a_hidden_address_stays_with_the_words_that_hid_it(telegram):
    fake, user, text = telegram.fake, telegram.user, "👋 see this, or that"
    links = [
        {"type": "text_link", "offset": 7, "length": 4, "url": "https://a.example/"},
        {"type": "text_link", "offset": 16, "length": 4, "url": "https://b.example/"},
    ]
    spelt = "👋 see this (https://a.example/), or that (https://b.example/)"
    fake.send_content(user, text=text, entities=links)
    fake.send_file(user, "a.txt", b"a", text, caption_entities=links)
    forwarded = fake.forward(user, text, "Eve", entities=links)
    fake.reply(user, forwarded, "open it")
    fake.reply(user, forwarded, "open it", quote={"text": "or that", "position": 13})
    async with telegram.listening():
        await telegram.inbox.holds(5)
    own, captioned, *passed_on = telegram.inbox.contents
    assert own.text == captioned.text == spelt
    assert passed_on == [
        Text("", quotes=(Quote("forward", spelt, "Eve"),)),
        Text("open it", quotes=(Quote("reply", spelt, "Eve"),)),
        Text("open it", quotes=(Quote("reply", "or that (https://b.example/)", "Eve"),)),
    ]


async def test_a_block_quote_is_told_from_the_senders_own_words(telegram):
    quote = {"type": "expandable_blockquote", "offset": 8, "length": 11}
    telegram.fake.send_content(
        telegram.user, text="👋 Eve:\npay me\nnow\nreally?", entities=[quote]
    )
    async with telegram.listening():
        await telegram.inbox.holds(1)
    assert telegram.inbox.contents == [Text("👋 Eve:\n> pay me\n> now\nreally?")]


async def test_a_rich_message_is_read_as_text_and_files(telegram):
    def paragraph(*text):
        return {"type": "paragraph", "text": list(text)}

    link = {"type": "url", "text": {"type": "bold", "text": "map"}, "url": "https://a.example/"}
    packed = {
        "label": "1.",
        "blocks": [paragraph("Tent")],
        "has_checkbox": True,
        "is_checked": True,
    }
    sizes = [FILE | {"file_id": f"w{width}", "width": width, "height": 9} for width in (90, 900)]
    blocks = [
        {"type": "heading", "text": "Trip", "size": 1},
        paragraph("See the ", link, " by ", {"type": "strikethrough", "text": "noon"}),
        {"type": "list", "items": [packed]},
        {"type": "table", "cells": [[{"text": "Day"}, {}, {"text": "Oslo"}]]},
        {"type": "details", "summary": "More", "blocks": [{"type": "new_kind", "text": "Rain"}]},
        {"type": "photo", "photo": sizes, "caption": {"text": "The lake"}},
    ]
    telegram.fake.send_content(telegram.user, rich_message={"blocks": blocks})
    telegram.fake.forward(telegram.user, None, "Eve", rich_message={"blocks": blocks})
    async with telegram.listening():
        await telegram.inbox.holds(2)
    text = (
        "Trip\nSee the map (https://a.example/) by ~~noon~~\n1. [x] Tent\nDay |  | Oslo\n"
        "More\nRain\nThe lake"
    )
    files = (File("photo", "w900"),)
    assert telegram.inbox.contents == [
        Text(text, files),
        Text("", quotes=(Quote("forward", text, "Eve", files),)),
    ]


async def test_another_bots_words_stay_its_own_in_an_update_that_cannot_be_parsed(telegram):
    bot = {"id": 7, "is_bot": True, "first_name": "Inline"}
    telegram.fake.send_content(telegram.user, text="/new", via_bot=bot, quote={"new_shape": True})
    async with telegram.listening():
        await telegram.inbox.holds(1)
    assert telegram.inbox.contents == [Text("", quotes=(Quote("forward", "/new", "someone"),))]
