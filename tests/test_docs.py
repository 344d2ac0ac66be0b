"""The manual names only commands, settings and files that exist."""

import re
from pathlib import Path

import pytest
from typer import Context
from typer.main import get_command

from bot.chat.commands.menu import COMMANDS
from bot.cli.main import app
from bot.settings.loading import NAMES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_OUR_CHAT = {"healthz", "metrics", "mcp", "tidings", "newbot", "home", "tmp", "data", "command"}
NOT_OUR_CHAT |= {"invite", "setprivacy"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_in(page):
    """Each line of a code block, and each code span."""
    pieces = re.split(r"^ *```.*\n?", page.read_text(), flags=re.MULTILINE)
    lines = [line for block in pieces[1::2] for line in block.splitlines()]
    spans = [span for prose in pieces[0::2] for span in re.findall(r"`([^`]+)`", prose)]
    return [" ".join(code.split()) for code in lines + spans]


@each_page
def test_settings_exist(page):
    named = re.findall(r"\b(?:TIDINGS|TELEGRAM|SLACK)_[A-Z_]*[A-Z]\b", page.read_text())
    assert {name for name in named if not name.startswith("TIDINGS_TEST_")} <= NAMES


@each_page
def test_command_lines_exist(page):
    for code in code_in(page):
        for line in re.findall(r"(?:^|bin/|\| |\$\()tidings ([^#|)]+)", code):
            command, words = get_command(app), line.split()
            while words and hasattr(command, "commands") and re.fullmatch("[a-z]+", words[0]):
                assert words[0] in command.commands, code
                command = command.commands[words.pop(0)]
            params = command.get_params(Context(command))
            options = {name for param in params for name in param.opts}
            assert set(re.findall(r"(?<!\S)--[a-z-]+", " ".join(words))) <= options, code


@each_page
def test_chat_commands_and_make_targets_exist(page):
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for code in code_in(page):
        if command := re.match(r"/([a-z]+)( |$)", code):
            assert command[1] in COMMANDS.keys() | NOT_OUR_CHAT, code
        if target := re.match(r"make ([a-z]+)", code):
            assert target[1] in targets, code


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings}, anchor


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
