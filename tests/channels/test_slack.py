import re
from pathlib import Path

import pytest
import yaml

from channels.messages import Button, Sender, Text
from channels.protocol import MaybeSent, SendError
from channels.slack.description import GROUP_SCOPES
from tests.channels.rigs import running, slack_rig
from tests.fakes.slack import FakeSlack
from tests.support import eventually


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bot_token": None}, "SLACK_BOT_TOKEN is not set"),
        ({"app_token": None}, "SLACK_APP_TOKEN is not set"),
        ({"bot_token": "xoxb-wrong"}, "SLACK_BOT_TOKEN is rejected"),
        ({"app_token": "xapp-wrong"}, "SLACK_APP_TOKEN is rejected"),
        ({"app_token": FakeSlack.bot_token}, "SLACK_APP_TOKEN is rejected"),
    ],
)
async def test_a_missing_or_rejected_token_shows_in_health(slack, changes, words):
    async with slack_rig(slack.fake, **changes) as rig, rig.listening():
        await rig.unhealthy(words)


async def test_a_token_revoked_while_connected_shows_in_health(slack):
    async with slack.listening():
        await slack.healthy()
        slack.fake.errors["chat.postMessage"] = "token_revoked"
        with pytest.raises(SendError):
            await slack.reply("hello")
        await slack.unhealthy("token_revoked")
        slack.fake.errors.clear()
        await slack.reply("hello")
        assert slack.channel.health().ok


async def test_a_dm_that_could_not_be_opened_leaves_no_doubt_about_the_message(slack):
    slack.fake.errors["conversations.open"] = "internal_error"
    with pytest.raises(SendError) as caught:
        await slack.reply("hello")
    assert not isinstance(caught.value, MaybeSent)

    slack.say("hello")  # An event names the DM, so it need not be opened.
    async with slack.listening():
        await slack.inbox.holds(1)
        await slack.reply("hello")
    assert [message.text for message in slack.sent] == ["hello"]


async def test_an_app_that_may_not_open_dms_still_writes_first(slack):
    slack.fake.errors["conversations.open"] = "missing_scope"
    await slack.reply("hello")
    assert [message.text for message in slack.sent] == ["hello"]


async def test_the_environment_has_no_say(slack, monkeypatch, tmp_path):
    for name in ("SLACK_BOT_TOKEN", "SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET"):
        monkeypatch.setenv(name, "from-the-environment")
    monkeypatch.setenv("HOME", str(tmp_path))
    async with FakeSlack() as decoy:
        for name in ("HTTPS_PROXY", "SLACK_API_URL"):
            monkeypatch.setenv(name, decoy.url)
        async with slack_rig(slack.fake) as rig, rig.listening():
            rig.say("hello")
            await rig.inbox.holds(1)
            await rig.reply("hello")
    assert not slack.fake.rejections
    assert not decoy.calls
    assert not list(tmp_path.iterdir())


async def test_both_spellings_of_a_command_get_a_slash(slack):
    for text in ('/tidings watch "a & b"', "/tidings", "!status", "!!!", "wow!"):
        slack.say(text)
    async with slack.listening():
        messages = await slack.inbox.holds(5)
    expected = ['/watch "a & b"', "/help", "/status", "!!!", "wow!"]
    assert slack.inbox.contents == [Text(text) for text in expected]
    assert {message.chat for message in messages} == {slack.chat}


async def test_a_command_in_a_channel_gets_only_a_private_note(slack):
    event = slack.fake.slash(slack.user, "memory", channel="C0ALL")
    async with slack.listening():
        await eventually(lambda: event.acked)
    assert "direct messages" in event.answer["text"]
    assert not slack.inbox.messages


async def test_slacks_markup_is_turned_back_into_what_was_typed(slack):
    text = (
        "from:<mailto:a@b.org|a@b.org> <http://b.org|b.org> <https://b.org/?x=1&amp;y=2> "
        "<https://b.org|the site> <@U9> <#C1|news> <!here> &lt;@U9&gt; &amp;lt;"
    )
    slack.fake.message(slack.user, text=text)
    async with slack.listening():
        [message] = await slack.inbox.holds(1)
    assert message.content.text == (
        "from:a@b.org b.org https://b.org/?x=1&y=2 "
        "the site (https://b.org) @U9 #news @here <@U9> &lt;"
    )


async def test_the_sender_is_looked_up_once(slack):
    slack.fake.timezones[slack.user] = "Europe/Berlin"
    slack.say("one", name="Grace")
    slack.say("two", name="Grace")
    async with slack.listening():
        messages = await slack.inbox.holds(2)
    assert {m.sender for m in messages} == {Sender(slack.user, "Grace", "Europe/Berlin")}
    assert slack.fake.calls.count("users.info") == 1


async def test_a_failed_look_up_loses_no_message(slack):
    slack.fake.errors["users.info"] = "missing_scope"
    slack.say("hello")
    async with slack.listening():
        [message] = await slack.inbox.holds(1)
    assert message.sender == Sender(slack.user, slack.user)


async def test_the_bots_own_posts_and_edits_are_not_messages(slack):
    await slack.reply("hello")
    own = slack.fake.message("U0BOT", bot_id="B0BOT", text="hello")
    edit = slack.fake.edit(own, "hello again")
    unwanted = slack.fake.message(slack.user, type="app_home_opened")
    async with slack.listening():
        await eventually(lambda: own.acked and edit.acked and unwanted.acked)
    assert not slack.inbox.messages


async def test_the_reaction_is_taken_off_when_the_work_ends(slack):
    slack.say("hello")
    async with slack.listening():
        await slack.inbox.holds(1)
        async with running(slack.channel.show_typing(slack.chat)):
            await eventually(lambda: slack.fake.reactions)
        await eventually(lambda: not slack.fake.reactions)


async def test_text_never_pings_or_unfurls(slack):
    text = "<!channel> <@U22> @here &lt;!everyone&gt; `<!here>` [<@U22>](https://example.com)"
    await slack.reply(text)
    slack.fake.fail_next_send("bad_formatting")
    await slack.reply(text, buttons=[Button("<!here>", "/yes 1")])
    assert not slack.fake.pings
    assert slack.sent[1].text.endswith("\n<!here>: !yes 1")
    for message in slack.sent:
        assert message.text.startswith("<!channel> <@U22> @here <!everyone>")
        assert message.request["unfurl_links"] is message.request["unfurl_media"] is False


async def test_reconnecting_many_times_leaves_one_socket(slack):
    async with slack.listening():
        for count in range(1, 16):
            event = slack.say(str(count))
            await eventually(lambda event=event: event.acked)
            if count % 3:
                slack.fake.drop_sockets()
            else:
                await slack.fake.ask_to_reconnect()
            await eventually(lambda count=count: slack.fake.connections > count)
        await eventually(lambda: len(slack.fake.sockets) == 1)
        await slack.healthy()
    await eventually(lambda: not slack.fake.sockets)
    assert len(slack.inbox.messages) == 15


async def test_a_half_open_socket_is_noticed_and_replaced(slack):
    fake = slack.fake
    async with slack_rig(fake, ping_seconds=0.3) as rig, rig.listening():
        await rig.healthy()
        fake.errors["apps.connections.open"] = "service_unavailable"
        fake.silence_sockets()
        rig.say("hello")
        await eventually(lambda: not rig.channel.health().ok and not fake.sockets)
        fake.errors.clear()
        await rig.inbox.holds(1)
        await rig.healthy()


async def test_socket_mode_switched_off_is_named(slack, caplog):
    async with slack.listening():
        await slack.healthy()
        await slack.fake.ask_to_reconnect("link_disabled")
        await eventually(lambda: "Socket Mode is off" in caplog.text)


def test_the_manifest_has_a_scope_for_each_call_that_we_make():
    root = Path(__file__).parents[2]
    manifest = yaml.safe_load((root / "deploy/slack-manifest.yaml").read_text())
    source = "".join(path.read_text() for path in (root / "channels/slack").glob("*.py"))
    scopes = {"chat": "chat:write", "reactions": "reactions:write", "users": "users:read"}
    scopes |= {"conversations": "im:history", "files": "files:write"}
    families = set(re.findall(r"client\.([a-z]+)_\w+\(", source)) - {"auth", "apps"}
    assert {scopes[name] for name in families} <= set(manifest["oauth_config"]["scopes"]["bot"])
    assert "files:read" in manifest["oauth_config"]["scopes"]["bot"]
    assert manifest["features"]["slash_commands"][0]["command"] == "/tidings"
    assert manifest["settings"]["socket_mode_enabled"]
    assert set(GROUP_SCOPES) <= set(manifest["oauth_config"]["scopes"]["bot"])
    events = {"app_mention", "message.channels", "message.groups", "message.im"}
    assert set(manifest["settings"]["event_subscriptions"]["bot_events"]) == events
