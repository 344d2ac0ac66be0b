import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tidings(tmp_path):
    def run(*words, stdin="", **settings):
        own = {"TIDINGS_HOME": str(tmp_path / "home"), "TIDINGS_EMBEDDINGS": "off"}
        return subprocess.run(
            [sys.executable, "-c", "from bot.cli.main import main; main()", *words],
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT), **own, **settings},
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            text=True,
        )

    return run


def test_ingest_takes_the_good_and_fails_for_the_bad(tidings, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "Hello"}\n{"text": 5}\n')
    done = tidings("ingest", "a.jsonl", "--user", "telegram:123", "--json")
    told = json.loads(done.stdout)
    assert (done.returncode, told["new"]) == (1, 1)
    assert told["failures"] == [{"name": "a.jsonl, line 2", "cause": '"text" must be a string'}]


def test_the_life_of_a_mailbox(tidings, dovecot):
    add = ["sources", "add", "imap", f"127.0.0.1:{dovecot.port}", "--security", "plain"]
    add += ["--username", dovecot.username]
    refused = tidings(*add, stdin="wrong\n")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "app password" in refused.stderr

    model = {"TIDINGS_MODEL": "ollama:small", "TIDINGS_MODEL_URL": "http://127.0.0.1:1"}
    assert "ollama:small at 127.0.0.1" in tidings(*add, stdin=dovecot.password, **model).stdout
    [listed] = json.loads(tidings("sources", "list", "--json").stdout)["sources"]
    assert (listed["name"], listed["source_kind"]) == ("imap", "email")

    dovecot.stop()
    tested = tidings("sources", "test")
    assert (tested.returncode, "cannot be reached" in tested.stdout) == (1, True)
    assert "stay in memory" in tidings("sources", "remove", "imap").stdout


def test_a_password_is_never_taken_from_an_argument(tidings):
    refused = tidings("sources", "add", "feed", "https://ada:secret@127.0.0.1:1/feed")
    assert "take the password out" in refused.stderr


def test_the_help_lists_each_kind_by_its_label(tidings):
    assert "imap Mailbox (IMAP)" in " ".join(tidings("sources", "add", "--help").stdout.split())


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["imap", "127.0.0.1:1"], 2, "a mailbox needs --username"),
        (["folder", "~no-such-user/notes"], 1, "not a path"),
        (["folder", " "], 1, "Give its address"),
    ],
)
def test_what_a_kind_needs_is_checked_first(tidings, words, status, cause):
    refused = tidings("sources", "add", *words)
    assert refused.returncode == status and cause in refused.stderr
