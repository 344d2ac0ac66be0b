from importlib.metadata import version

import pytest


@pytest.mark.parametrize("group", [[], ["users"], ["sources"], ["heartbeat"]])
async def test_help_cuts_no_description_short(cli, group):
    listed = (await cli(*group, "--help")).partition("Commands:")[2]
    assert listed and "..." not in listed


async def test_version_starts_nothing(cli):
    assert await cli("--version") == f"tidings {version('tidings')}\n"
    assert not cli.home.exists()


@pytest.mark.parametrize("command", [["users"], ["setup"], ["setup", "--total-budget", "5"]])
async def test_no_folder_is_named_after_a_variable(cli, command):
    (cli.folder / ".env").write_text("TIDINGS_HOME=$HOME/tid\n")
    assert "~/tid" in await cli(*command, env={"TIDINGS_HOME": ""}, expect=2)
    assert [path.name for path in cli.folder.iterdir()] == [".env"]
