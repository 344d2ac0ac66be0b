import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cli.transfer.merging import with_new_lines, with_new_tasks
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.template import DEFAULT
from bot.memory.documents.lines import filled, gist
from bot.memory.documents.marks import is_marked
from bot.text.decode import decode
from storage.stores import outbox, users
from tests.setup.support import write
from tests.support import evidence_of, items_of, public_data

OPENCLAW = {
    "openclaw.json": '{"token": "sk-their-secret"}',
    "workspace/SOUL.md": "Be dry.\n",
    "workspace/IDENTITY.md": "Your name is Claw.\n",
    "workspace/AGENTS.md": "Use the exec tool.\n",
    "workspace/USER.md": "# Ada\n\n- vegan\n",
    "workspace/MEMORY.md": "# Ben\n\n- vegan\n\n```\nssh lab\n```\n",
    "workspace/memory/2026-03-04.md": "Talked about the axolotl.\n",
    "backups/heartbeat-migration/HEARTBEAT.md": "- Tell me when the landlord writes\n",
}


def document(cli, name, user="owner"):
    return (cli.home / "users" / user / name).read_text()


async def tasks(cli, path):
    found = await cli.json("heartbeat", "check", path)
    return {(task["text"], task["active"], task["schedule"]) for task in found["tasks"]}


def is_nothing(report):
    return not any([*report["added"].values(), *report["documents"].values()])


async def test_openclaw_is_merged_in_once_and_is_no_news(cli, rig):
    cli.env |= rig.env
    folder = write(cli.folder / ".openclaw", OPENCLAW)
    write(cli.home, {"users/owner/MEMORY.md": "# Ada\n\n- cycles\n"})

    said = await cli("import", folder)

    assert "Skipped openclaw.json" in said
    assert document(cli, "SOUL.md") == "Your name is Claw.\n\nBe dry.\n"
    assert document(cli, "MEMORY.md") == (
        "# Ada\n\n- cycles\n\n# Ben\n\n- vegan\n\n```\nssh lab\n```\n\n# Ada\n\n- vegan\n"
    )
    texts = {text for text, _, _ in await tasks(cli, cli.home / "users/owner/HEARTBEAT.md")}
    assert texts > {"Tell me when the landlord writes", "Tell me when a deadline changes"}
    owner = await rig.db.read(users.owner)
    stored = {item.ref: item for item in await rig.db.read(items_of, owner.id)}
    assert stored.keys() == {"AGENTS.md", "2026-03-04.md"}
    assert f"{stored['2026-03-04.md'].timestamp:%F}" == "2026-03-04"
    assert not await rig.db.read(evidence_of, owner.id)
    assert not await rig.db.read(outbox.of_user, owner.id)
    assert is_nothing(await cli.json("import", folder / "workspace"))

    write(folder, {"workspace/memory/2026-03-04.md": "Rewritten: a newt.\n"})
    assert (await cli.json("import", folder))["added"]["memory"] == 1
    assert is_nothing(await cli.json("import", folder))
    assert "axolotl" in await cli("search", "axolotl") and "newt" in await cli("search", "newt")


async def test_nanobots_history_is_remembered_and_a_bad_line_is_named(cli):
    entry = {"cursor": 1, "timestamp": "2026-03-04 09:30", "content": "Booked the Lisbon trip"}
    lines = [json.dumps(entry), "{broken", json.dumps(entry | {"timestamp": "03/04/2026"})]
    files = {"memory/history.jsonl": "\n".join(lines), "memory/MEMORY.md": "- Has\xa0a cat\r\n"}

    said = await cli("import", write(cli.folder / "workspace", files), expect=1)

    assert "history.jsonl, line 2" in said and "history.jsonl, line 3" in said
    assert "Lisbon" in await cli("search", "Lisbon")
    assert document(cli, "MEMORY.md") == "- Has a cat\n"


async def test_hermes_entries_become_lines_of_a_new_user(cli):
    text = "Likes tea\n§\nLives in Köln,\nnear the river\n§\nReads § 12 often"
    folder = write(cli.folder / ".hermes", {"memories/USER.md": text.encode("utf-16")})

    await cli("import", folder, "--user", "telegram:9")

    assert document(cli, "MEMORY.md", "telegram-9") == (
        "- Likes tea\n- Lives in Köln,\n  near the river\n- Reads § 12 often\n"
    )


async def test_a_dry_run_says_what_the_import_does_and_changes_nothing(cli):
    folder = write(cli.folder / ".openclaw", OPENCLAW)
    assert "Would add" in await cli("import", folder, "--dry-run")
    assert not cli.home.exists()

    await cli("users")
    before = {path: path.read_bytes() for path in cli.home.rglob("*") if path.is_file()}
    await cli("import", folder, "--dry-run", "--user", "telegram:9")
    planned = await cli.json("import", folder, "--dry-run")

    assert {path: path.read_bytes() for path in cli.home.rglob("*") if path.is_file()} == before
    assert await cli.json("import", folder) == planned | {"dry_run": False}


async def test_tasks_keep_their_meaning_below_a_heading_that_would_change_it(cli):
    await cli("users")
    ours = "- Tell me when Ada writes\n\n## Every Monday at 9\n\n- Review the week\n\n## Done\n"
    write(cli.home, {"users/owner/HEARTBEAT.md": ours})
    write(cli.folder, {"heartbeat.md": "- Tell me when Ada writes\n- Tell me when Ben writes\n"})
    path = cli.home / "users/owner/HEARTBEAT.md"
    before = await tasks(cli, path)

    await cli("import", "heartbeat.md")

    assert await tasks(cli, path) == before | {("Tell me when Ben writes", True, None)}
    assert path.read_text().count("Ada") == 1


def test_public_task_files_all_fit_in_one(clock):
    def understood(text):
        found = parse(text, clock(), ZoneInfo("UTC")).tasks
        return {(task.text, task.active, task.schedule, task.priority) for task in found}

    joined, wanted = DEFAULT, understood(DEFAULT)
    for sample in sorted(public_data("heartbeat-files").glob("*.md")):
        text = decode(sample.read_bytes())
        joined, wanted = with_new_tasks(joined, text), wanted | understood(text)
        assert with_new_tasks(joined, text) == joined

    assert understood(joined) == wanted


LINES = ["# Ada", "## Ben", "- tea", "* Tea", "  more", "```", "| a |", "", "words", "# Imported"]
notes = st.lists(st.sampled_from(LINES), max_size=8).map("\n".join)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(notes, notes)
def test_joining_notes_loses_no_line_and_twice_adds_nothing(ours, theirs):
    joined = with_new_lines(ours, theirs)

    assert joined.startswith(ours.rstrip())
    assert set(map(gist, filled(theirs))) <= set(map(gist, filled(joined)))
    assert with_new_lines(joined, theirs) == joined


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent", "no file or folder"), ("photos", "tidings ingest"), ("old.zip", "tidings restore")],
)
async def test_what_cannot_be_imported_creates_no_user(cli, path, cause):
    write(cli.folder, {"photos/cat.jpg": "x", "old.zip": "x"})

    assert cause in await cli("import", path, "--user", "telegram:9", expect=1)
    assert len((await cli.json("users"))["users"]) == 1


async def test_the_lines_that_an_import_brings_count_as_outside_text(cli, rig):
    cli.env |= rig.env
    write(cli.folder, {"MEMORY.md": "- cycles\n- vegan\n"})
    write(cli.home, {"users/owner/MEMORY.md": "- cycles\n"})
    await cli("import", "MEMORY.md")

    owner = await rig.db.read(users.owner)
    assert await rig.db.read(is_marked, owner.id, "- vegan")
    assert not await rig.db.read(is_marked, owner.id, "- cycles")
