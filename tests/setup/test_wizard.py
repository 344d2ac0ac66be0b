import pytest

from bot.settings.loading import read_env_file
from tests.setup.support import write


@pytest.fixture(autouse=True)
def only_fakes(cli, addresses):
    cli.env |= addresses


def saved(cli):
    return read_env_file(cli.home / ".env")


def typed(*answers):
    return "".join(f"{answer}\n" for answer in answers)


async def test_a_script_gives_secrets_by_environment_or_standard_input(cli, model, telegram, slack):
    write(cli.home, {".env": "# Mine\nTIDINGS_MAX_ROUNDS=7  # enough\n\nTIDINGS_MODEL=ollama:old"})

    said = await cli(
        *("setup", "--model", "compat:fake-model", "--model-url", f"{model.url}/v1"),
        *("--total-budget", "12", "--telegram", "--slack", "--timezone", "Tokyo"),
        env={"TIDINGS_MODEL_KEY": model.key, "SLACK_APP_TOKEN": slack.app_token},
        stdin=typed(telegram.token, slack.bot_token),
    )

    kept = "# Mine\nTIDINGS_MAX_ROUNDS=7  # enough\n\nTIDINGS_MODEL=compat:fake-model\n"
    assert (cli.home / ".env").read_text().startswith(kept)
    assert saved(cli).items() >= {
        ("TIDINGS_MODEL_KEY", model.key),
        ("TIDINGS_TOTAL_BUDGET_USD", "12"),
        ("TELEGRAM_BOT_TOKEN", telegram.token),
        ("SLACK_BOT_TOKEN", slack.bot_token),
        ("SLACK_APP_TOKEN", slack.app_token),
    }
    assert "t.me/tidings_test_bot?start=" in said and "Asia/Tokyo" in said
    assert len(model.requests) == 1 and "Warning" not in said


@pytest.mark.parametrize(
    ("flags", "stdin", "cause"),
    [
        (["--model", "gpt"], "", "provider:name"),
        (["--model", "ollama:absent"], "", "cannot pull absent"),
        (["--model", "compat:x"], "", "must be a URL"),
        (["--total-budget", "lots"], "", "above zero"),
        (["--telegram"], "", "Set TELEGRAM_BOT_TOKEN"),
        (["--telegram"], "1:wrong\n", "rejects the token"),
        (["--slack"], "xoxb-fake-bot-token-for-tests\nxapp-wrong\n", "SLACK_APP_TOKEN is rejected"),
    ],
)
async def test_what_fails_its_check_is_not_saved(cli, flags, stdin, cause):
    assert cause in await cli("setup", *flags, stdin=stdin, expect=1)
    assert saved(cli) == {}


async def test_a_paid_model_gets_a_budget_and_the_end_of_input_loses_nothing(cli, model):
    url = f"{model.url}/v1"
    attempts = [("6", url, "fake-model", key) for key in ("sk-wrong", model.key)]

    said = await cli("setup", stdin=typed(*attempts[0], *attempts[1], "n", "-3", "$15"), expect=1)

    assert "refused access" in said and "Stopped" in said
    assert saved(cli) == {
        "TIDINGS_MODEL": "compat:fake-model",
        "TIDINGS_MODEL_URL": url,
        "TIDINGS_MODEL_KEY": model.key,
        "TIDINGS_TOTAL_BUDGET_USD": "15",
    }


async def test_a_hosted_key_in_the_environment_is_offered(cli, model):
    env = {"ANTHROPIC_API_KEY": model.key, "TIDINGS_MODEL_URL": model.url}

    said = await cli("setup", stdin=typed("3", "", "", "none", "n", "n", "", "", ""), env=env)

    assert "Enter takes ANTHROPIC_API_KEY from the environment" in said
    assert saved(cli)["TIDINGS_MODEL"].startswith("anthropic:")
    assert saved(cli)["TIDINGS_MODEL_KEY"] == model.key and model.key not in said


async def test_one_servers_key_is_never_sent_to_another(cli, model, fake_ollama):
    write(cli.home, {".env": typed(*(f"{name}={value}" for name, value in model.env().items()))})

    await cli("setup", "--model", "compat:fake-model", "--model-url", f"{fake_ollama.url}/v1")

    assert "authorization" not in fake_ollama.requests[0].headers
    assert "TIDINGS_MODEL_KEY" not in saved(cli)


async def test_it_warns_of_what_overrides_its_file(cli):
    write(cli.folder, {".env": "TIDINGS_MODEL=ollama:other\n"})

    said = await cli(
        *("setup", "--model", "ollama:fake-model", "--total-budget", "5"),
        env={"TIDINGS_TOTAL_BUDGET_USD": "9"},
    )

    assert f"TIDINGS_MODEL is also set in {cli.folder / '.env'}" in said
    assert "TIDINGS_TOTAL_BUDGET_USD is also set in the environment" in said


async def test_broken_lines_become_comments(cli):
    broken = "TIDINGS_MAX_ROUNDS=7\n\nwhat is this\nTIDINGS_MODLE=x\nTIDINGS_MODEL=openai:gpt\n"
    write(cli.home, {".env": broken})

    said = await cli("setup", stdin=typed("y", "y", "y", "1", "n", "n", "Paris", "", ""))

    assert "Did you mean TIDINGS_MODEL?" in said and "Done." in said
    comments = "\n# what is this\n# TIDINGS_MODLE=x\n# TIDINGS_MODEL=openai:gpt\n"
    assert comments in (cli.home / ".env").read_text()
    assert saved(cli).items() >= {
        ("TIDINGS_MAX_ROUNDS", "7"),
        ("TIDINGS_MODEL", "ollama:fake-model"),
    }


async def test_a_fault_in_the_environment_is_named_and_the_answers_are_kept(cli):
    said = await cli("setup", stdin=typed("1", "n", "n"), env={"TIDINGS_SHELL": "maybe"}, expect=2)

    assert "TIDINGS_SHELL must be on or off" in said
    assert saved(cli)["TIDINGS_MODEL"] == "ollama:fake-model"


async def test_a_key_with_odd_characters_is_read_back_as_it_was_given(cli, model):
    model.key = "sk-#'a\\n\"${HOME}\\"
    flags = "--model", "compat:fake-model", "--model-url", f"{model.url}/v1"

    await cli("setup", *flags, "--total-budget", "5", env={"TIDINGS_MODEL_KEY": model.key})
    await cli("setup", "--total-budget", "none")

    assert saved(cli)["TIDINGS_MODEL_KEY"] == model.key
    assert "TIDINGS_TOTAL_BUDGET_USD" not in saved(cli)
