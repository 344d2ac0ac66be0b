import re
from dataclasses import replace
from pathlib import Path

import pytest

from bot.cli.setup.env_file import EnvFile
from bot.settings import SettingsError, load
from bot.settings.loading import NAMES
from bot.settings.schema import Models

EXAMPLE = (Path(__file__).parents[2] / ".env.example").read_text()
CAPS = [f"TIDINGS_{period}_BUDGET_USD" for period in ("TURN", "DAY", "MONTH", "TOTAL")]
CAPS += ["TIDINGS_MAX_ROUNDS", "TIDINGS_MODEL_TIMEOUT", "TIDINGS_CONTEXT_TOKENS"]
MAIN = {
    "TIDINGS_MODEL": "openai:big",
    "TIDINGS_MODEL_URL": "http://127.0.0.1:1/v1",
    "TIDINGS_MODEL_KEY": "sk-main-secret",
    "TIDINGS_MODEL_PRICE": "3,15",
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "home").mkdir()
    return lambda **given: load({"TIDINGS_HOME": "home", **given}, tmp_path)


@pytest.fixture
def refusal(read):
    def refuse(**given):
        with pytest.raises(SettingsError) as raised:
            read(**given)
        assert "\n" not in str(raised.value)
        return str(raised.value)

    return refuse


def test_the_environment_wins_over_this_folder_which_wins_over_the_data_folder(tmp_path):
    turn, day, month = CAPS[:3]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/.env").write_text(f"{turn}=3\n{day}=3\n{month}=3")
    (tmp_path / ".env").write_text(f"TIDINGS_HOME=data\n{turn}=2\n{day}=2\n{month}=")
    settings = load({turn: "1", day: ""}, tmp_path)
    assert (settings.turn_budget, settings.day_budget, settings.month_budget) == (1, 2, 3)


@pytest.mark.parametrize("value", ["nan", "inf", "-inf", "1e999", "0", "-1", "five", "1,5", "$5"])
@pytest.mark.parametrize("name", CAPS)
def test_no_value_switches_a_cap_off_by_accident(refusal, name, value):
    assert refusal(**{name: value}).startswith(f"{name} must")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("TIDINGS_USER_RATE", value) for value in ("nan", "-1")],
        *[("TIDINGS_HEARTBEAT_EVERY", value) for value in ("15", "0m", "soon")],
        *[("TIDINGS_HTTP", value) for value in ("8787", "localhost:70000", "hôte:80")],
        *[("TIDINGS_ALLOW", value) for value in ("*", "123", "telegram:@ada", "terminal:1-0")],
        *[("TIDINGS_MODEL", value) for value in ("gpt", "gemini:x", "ollama:", "compat:x")],
        *[("TIDINGS_MODEL_PRICE", value) for value in ("3", "nan,1", "-1,1")],
        ("TIDINGS_MODEL", "anthropic:needs-a-key"),
        ("TIDINGS_SEND_RATE", "inf"),
        ("TIDINGS_SHELL", "maybe"),
        ("TIDINGS_LOG_LEVEL", "loud"),
        ("TIDINGS_REPORT_TOKENS", "10"),
        ("TIDINGS_HOME", "~no-such-user/data"),
        ("TIDINGS_FETCH_ALLOW", "http://wiki.lan/"),
        ("TIDINGS_DATABASE_URL", "mysql://me:hunter2@db/x"),
        ("TELEGRAM_API_URL", "me:hunter2@proxy"),
        ("TELEGRAM_BOT_TOKEN", "“12:hunter2”"),
    ],
)
def test_a_bad_value_is_named_and_a_secret_is_not_repeated(refusal, name, value):
    message = refusal(**{name: value})
    assert message.startswith(f"{name} ") and "hunter2" not in message


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("TIDINGS_MODLE", "TIDINGS_MODEL"),
        ("tidings_model", "TIDINGS_MODEL"),
        ("TIDING_MODEL", "TIDINGS_MODEL"),
        ("TIDINGS_DAY_BUDGET", "TIDINGS_DAY_BUDGET_USD"),
        ("TELEGRAM_TOKEN", "TELEGRAM_BOT_TOKEN"),
        ("SLACK_BOT_TOKN", "SLACK_BOT_TOKEN"),
    ],
)
def test_a_misspelling_is_named_with_its_fix(refusal, tmp_path, written, meant):
    (tmp_path / ".env").write_text(f"{written}=x")
    assert refusal() == f"{written} is not a setting. Did you mean {meant}?"


def test_the_environment_is_checked_too_but_other_programs_variables_are_let_be(read, refusal):
    assert refusal(TIDINGS_COLOUR="red").startswith("TIDINGS_COLOUR is not a setting.")
    assert read(TELEGRAM_TOKEN="x", SLACK_API_TOKEN="x", SLACK_WEBHOOK_URL="x") == read()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_is_read_however_it_was_saved(read, tmp_path, encoding):
    text = 'export TIDINGS_SHELL = on # café\r\n\r\nTIDINGS_MODEL="ollama:qwen3:8b"\r\n'
    (tmp_path / ".env").write_bytes(text.encode(encoding))
    assert read().shell and read().models.main.name == "qwen3:8b"


@pytest.mark.parametrize("line", ["TIDINGS_SHELL: on", "hunter2", 'SLACK_BOT_TOKEN="hunter2'])
def test_a_broken_line_is_given_by_number_only(refusal, tmp_path, line):
    (tmp_path / ".env").write_text(f"# Mine\n\n{line}\n")
    assert refusal() == f"Line 3 of {tmp_path / '.env'} is not NAME=value."


def test_a_key_alone_enables_nothing(read):
    keys = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "OPENROUTER_API_KEY", "TIDINGS_TRIAGE_MODEL_KEY")
    assert read(**dict.fromkeys(keys, "sk-x")).models == Models()
    assert read(TIDINGS_MODEL="openai:x", OPENAI_API_KEY="sk-x").models.main.key == "sk-x"


def test_roles_follow_the_main_model_unless_set(read):
    models = read(**MAIN, TIDINGS_TRIAGE_MODEL="off", TIDINGS_COMPACTION_MODEL="openai:mini").models
    assert models.triage is None and models.escalation == models.main
    small = models.compaction
    assert (small.url, small.key, small.price) == (models.main.url, "sk-main-secret", None)


@pytest.mark.parametrize(
    "role",
    [{"TIDINGS_TRIAGE_MODEL": "ollama:tiny"}, {"TIDINGS_TRIAGE_MODEL_URL": "http://127.0.0.1:2"}],
)
def test_the_main_key_goes_to_no_other_server(read, role):
    assert read(**MAIN, **role).models.triage.key is None


def test_printing_the_settings_shows_no_secret(read):
    assert "-secret" not in repr(read(**MAIN, TELEGRAM_BOT_TOKEN="1:bot-secret"))


def test_the_example_lists_every_setting_once_and_with_its_default(read, tmp_path):
    lines = re.findall(r"^# (([A-Z_]+)=.*)", EXAMPLE, re.MULTILINE)
    assert sorted(name for _, name in lines) == sorted(NAMES)

    defaults = read()
    (tmp_path / ".env").write_text(EXAMPLE)
    assert read() == defaults
    (tmp_path / ".env").write_text("\n".join(line for line, _ in lines))
    assert replace(read(), models=Models()) == defaults


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TIDINGS_CONTEXT_TOKENS", "32,000"),
        ("TIDINGS_DAY_BUDGET_USD", "$5"),
        ("TIDINGS_DAY_BUDGET_USD", "2,50"),
        ("TIDINGS_MAX_ROUNDS", "1,000"),
    ],
)
def test_a_bad_number_is_refused_with_an_example_that_works(read, refusal, name, value):
    for example in refusal(**{name: value}).partition("such as ")[2].rstrip(".").split(" or "):
        assert example and read(**{name: example})


@pytest.mark.parametrize(
    "line",
    [
        "TIDINGS_HOME=$HOME/hunter2",
        "TIDINGS_HOME='${HOME}/hunter2'",
        "TELEGRAM_BOT_TOKEN=${hunter2}",
        "TELEGRAM_BOT_TOKEN=${TG:-hunter2}",
        'export TELEGRAM_BOT_TOKEN = "$hunter2" # mine',
        "TIDINGS_MODEL=$hunter2",
        "TIDINGS_DATABASE_URL=sqlite:///$HOME/hunter2.db",
        "TIDINGS_TRANSCRIPTION_MODEL=local:$HOME/hunter2",
        "OPENAI_API_KEY=$hunter2\nTIDINGS_MODEL=openai:x",
    ],
)
def test_a_reference_to_a_variable_is_refused(tmp_path, line):
    (tmp_path / ".env").write_text(f"TIDINGS_HOME=home\n{line}")
    with pytest.raises(SettingsError, match=r"^[A-Z_]+ .* a \$variable") as raised:
        load({}, tmp_path)
    assert str(raised.value).split()[0] in line and "hunter2" not in str(raised.value)


def test_a_reference_that_is_not_used_is_let_be(read, tmp_path):
    (tmp_path / ".env").write_text("OTHER=$A\nOPENAI_API_KEY=$B\nTELEGRAM_BOT_TOKEN=${TG}")
    assert read(TELEGRAM_BOT_TOKEN="$x").channel_values["TELEGRAM_BOT_TOKEN"] == "$x"


@pytest.mark.parametrize("key", ["ab$cd", "ab${cd}", "$2b$12$abc", "$ab-cd", "$"])
def test_a_secret_may_hold_a_dollar(read, tmp_path, key):
    (tmp_path / ".env").write_text(f"TELEGRAM_BOT_TOKEN={key}")
    assert read().channel_values["TELEGRAM_BOT_TOKEN"] == key


@pytest.mark.parametrize("key", ["$abcd", "${ab}", "$ab/c'd\\"])
def test_what_the_wizard_saves_reads_back(read, tmp_path, key):
    EnvFile(tmp_path / "home/.env").update({"TELEGRAM_BOT_TOKEN": key})
    assert read().channel_values["TELEGRAM_BOT_TOKEN"] == key
