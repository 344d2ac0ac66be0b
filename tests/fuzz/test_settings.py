"""Whatever the settings' files hold, they are understood or refused in one line."""

import json

from hypothesis import example
from hypothesis import strategies as st

from bot.cli.setup.env_file import EnvFile
from bot.settings import SettingsError, load
from bot.settings.loading import NAMES, read_env_file
from bot.tools.mcp_config import read_config
from tests.fuzz.support import NUMBERS, encoded, for_any, made_of, nearly

SECRET = "s3cret"
SETTINGS = st.sampled_from(sorted(NAMES - {"TIDINGS_HOME"}))
VALUES = made_of(
    *["http://", "https://", "sqlite:///", "postgresql://", "compat:", "openai:", "telegram:"],
    *[*NUMBERS, *"[]:/@,%~*#='\"\\$mh", "off", "localhost"],
    most=4,
)
ENV_FILES = made_of(*"='\"#\\ \n\n", "export ", "TIDINGS_MODEL_KEY", "NAME=", "A=1\n", SECRET)


def is_one_line(error):
    return len(str(error).splitlines()) == 1 and SECRET not in str(error)


@for_any(given=st.dictionaries(SETTINGS, VALUES, min_size=1, max_size=2), examples=300)
def test_a_value_is_taken_or_its_setting_is_named(tmp_path, given):
    try:
        settings = load(given | {"TIDINGS_HOME": "home"}, tmp_path)
    except SettingsError as error:
        assert is_one_line(error) and any(str(error).startswith(name) for name in NAMES)
    else:
        assert 0 < settings.turn_budget < float("inf") and settings.context_tokens >= 1000


@for_any(text=ENV_FILES, examples=200)
def test_an_env_file_is_read_or_refused_without_its_values(tmp_path, text):
    (tmp_path / ".env").write_bytes(encoded(text.replace(SECRET, f"={SECRET}")))
    try:
        found = read_env_file(tmp_path / ".env")
    except SettingsError as error:
        assert is_one_line(error)
    else:
        assert all(value == value.strip() != "" for value in found.values())


@for_any(
    text=made_of(*"='\"#\\ \n\n", "export ", "A=1\n", "B=", "C", awkward=["\r\n", "é"]),
    value=made_of(*"'\"#\\$= a", "${A}", awkward=["é"], most=5).filter(str.strip),
)
def test_a_saved_setting_reads_back_from_any_file(tmp_path, text, value):
    file = EnvFile(tmp_path / ".env")
    file.path.write_text(text)
    file.update({"TIDINGS_MODEL_KEY": value})
    assert file.values()["TIDINGS_MODEL_KEY"] == value.strip()


NAME = made_of("box", ".", most=3)
SERVERS = nearly(
    command=st.sampled_from(["", SECRET]),
    url=st.sampled_from(["", SECRET, f"http://localhost/{SECRET}"]),
    args=st.lists(st.just(SECRET), max_size=1),
    env=st.dictionaries(NAME, st.just(SECRET), max_size=1),
    users=st.lists(NAME, max_size=2),
    disabled=st.booleans(),
)
MCP_FILES = nearly(mcpServers=st.dictionaries(NAME, SERVERS, max_size=2)).map(json.dumps)


@for_any(text=MCP_FILES | made_of(*'{}[]":,', '"mcpServers"', "[" * 100_000, *NUMBERS, most=4))
@example(text="[" * 100_000)
@example(text="9" * 5000)
def test_mcp_json_gives_usable_servers_or_one_line(tmp_path, text):
    (tmp_path / "mcp.json").write_bytes(encoded(text))
    try:
        servers = read_config(tmp_path / "mcp.json")
    except ValueError as error:
        assert is_one_line(error) and str(error).startswith("mcp.json: ")
    else:
        assert all(bool(one.command) != bool(one.url) for one in servers.values())
