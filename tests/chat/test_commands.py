"""What commands answer."""

import pytest

ON_SLACK = "slack:U1"


async def test_help_spells_commands_as_each_app_takes_them(rig):
    assert "/watch – " in (on_telegram := await rig.ask("/help"))
    assert "Slack" not in on_telegram
    await rig.start(TIDINGS_ALLOW=ON_SLACK)
    assert "!watch – " in (on_slack := await rig.ask("/help", ON_SLACK))
    assert "/watch" not in on_slack


@pytest.mark.parametrize("command", ["/help", "/start"])
async def test_slack_users_are_told_how_to_type_a_command(rig, command):
    await rig.start(TIDINGS_ALLOW=ON_SLACK)
    assert "!help or /tidings help" in await rig.ask(command, ON_SLACK)


async def test_search_shows_an_alert_as_it_was_shown_and_other_text_as_it_is(rig):
    await rig.start(TIDINGS_TRIAGE_MODEL="off")
    await rig.say('/watch "invoice"')
    await rig.news("The invoice is _very_ late.", title="acme.txt")
    [alert] = await rig.wait(seconds=2)
    found = await rig.ask("/search invoice")
    assert " ".join(alert.text.split()) in found
    assert found.count("The invoice is _very_ late.") == 2
