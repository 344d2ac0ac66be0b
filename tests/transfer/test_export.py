import json
from datetime import UTC, datetime

import pytest

from bot.cli.transfer.records import FIRST_KINDS, FORMAT
from storage.stores import compactions, history, outbox, reminders
from tests.checks.support import form, texts
from tests.heartbeat.support import action, hear, live, verdict, write_tasks
from tests.rig import ADA, BEN
from tests.setup.support import write
from tests.support import evidence_of

CAROL = "telegram:3"
CALENDAR = """BEGIN:VCALENDAR
BEGIN:VEVENT
UID:swim
DTSTART:20260105T070000Z
RRULE:FREQ=WEEKLY
SUMMARY:Swimming
END:VEVENT
END:VCALENDAR
"""


def records(path):
    return [json.loads(line) for line in path.read_text().split("\n") if line]


async def test_an_export_is_whole_and_comes_back_the_same(lived_in, cli):
    rig, first, second = lived_in, cli.folder / "first", cli.folder / "second"
    write(cli.folder, {"swim.ics": CALENDAR, "notes/n.md": "x"})
    await cli("ingest", "swim.ics", "--user", ADA)
    await cli("sources", "add", "folder", "notes", "--user", ADA)
    token = (await cli("users", "token", "--user", ADA)).strip()

    counts = (await cli.json("export", first, "--user", ADA))["counts"]
    said = await cli("import", first, "--user", CAROL)
    await cli("export", second, "--user", CAROL)

    assert all(counts[kind] for kind in FIRST_KINDS)
    everything = "".join(path.read_text() for path in first.rglob("*") if path.is_file())
    assert not any(word in everything for word in ("ferret", token, rig.model.key, "gAAAA"))
    assert "## You, Mon 2026-12-07 10:00 CET\n\nI like the quokka" in everything
    assert "folder:folder: add this source again" in said
    same = ["history", "summaries", "memory", "alerts", "spend"]
    for name in (
        *(f"{kind}.jsonl" for kind in same),
        "MEMORY.md",
        "HEARTBEAT.md",
        "files/work/plan.txt",
    ):
        assert (second / name).read_text() == (first / name).read_text(), name
    assert "FREQ=WEEKLY" in (second / "memory.jsonl").read_text()
    assert all(
        one in records(second / "versions.jsonl") for one in records(first / "versions.jsonl")
    )
    carol = await rig.user(CAROL)
    assert carol.timezone == "Europe/Berlin"
    assert [one.text for one in await rig.db.read(reminders.coming, carol.id)] == [
        "feed the wombat"
    ]
    assert not await rig.db.read(evidence_of, carol.id)
    assert not await rig.db.read(outbox.of_user, carol.id)
    assert "quokka" in await cli("search", "quokka", "--user", CAROL)
    for user in (CAROL, ADA):
        assert "Added nothing new" in await cli("import", first, "--user", user)


async def test_tasks_due_dates_and_feedback_carry_on_after_a_move(rig, cli):
    # The command line runs on the real clock, so all of this must lie in its future.
    rig.clock.now = datetime(2099, 12, 7, 9, tzinfo=UTC)
    cli.env |= rig.env
    await rig.start(TIDINGS_ALLOW=f"{ADA},{CAROL}")
    for command in ("/timezone Berlin", "/quiet high on", "/addresses remove info@zoo.example"):
        await rig.say(command)
    await rig.say("/sites add zoo.example")
    rig.model.script({"lines": [form("watch", english="Tell me about my taxes")]})
    tasks = (
        "- Sag mir, wenn es um meine Steuern geht\n- Tell me if Dana hasn't replied by Thursday\n"
    )
    await write_tasks(rig, tasks)
    rig.model.script(
        verdict(action("File the form.", due="2099-12-14")), verdict(action("A sale."))
    )
    await hear(rig, "File it by 14 December.", id="tax")
    await live(rig, minutes=15)
    [needless] = await hear(rig, "Tax software on sale.", id="sale")
    await rig.press(needless, "Not useful")
    await cli("export", "ada", "--user", ADA)

    said = await cli("import", "ada", "--user", CAROL)
    await cli("export", "carol", "--user", CAROL)

    for kind in ("tasks", "task_forms", "judgments", "deadlines", "dealt_with"):
        hers = records(cli.folder / f"ada/{kind}.jsonl")
        assert hers and records(cli.folder / f"carol/{kind}.jsonl") == hers, kind
    ada, carol = (
        json.loads((cli.folder / one / "export.json").read_text()) for one in ("ada", "carol")
    )
    assert carol["profile"] == ada["profile"] | {"allowed_sites": []}
    assert ada["profile"]["wake_for_high"] and "zoo.example: to allow this site again" in said
    assert "Added nothing new" in await cli("import", "ada", "--user", CAROL)

    asked = len(rig.model.requests)
    await rig.say("/tasks", CAROL)
    await rig.wait(days=4)
    await rig.wait(seconds=31)
    heard = texts(rig.sent(CAROL)[1:])
    assert "Dec 2099: File the form." in heard and "Thu 10 Dec 2099" in heard
    assert len(rig.model.requests) == asked


async def test_an_expectation_whose_time_has_passed_is_named_and_not_raised(rig, cli):
    rig.clock.now = datetime(2020, 1, 6, 9, tzinfo=UTC)
    cli.env |= rig.env
    await rig.say("/watch Tell me if Dana hasn't replied by Thursday")
    await cli("export", "ada", "--user", ADA)

    said = await cli("import", "ada", "--user", BEN)

    assert "replied by Thursday”: its time has passed" in said
    await cli("export", "ben", "--user", BEN)
    [task] = [one for one in records(cli.folder / "ben/tasks.jsonl") if "Dana" in one["text"]]
    assert task["finished"] and not task["due_at"]


async def test_history_joins_an_existing_one_in_order_and_all_stays_covered(lived_in, cli):
    rig = lived_in
    ada, ben = await rig.user(ADA), await rig.user(BEN)
    texts = [row.text for user in (ben, ada) for row in await rig.db.read(history.rows, user.id)]
    await cli("export", "ada", "--user", ADA)

    await cli("import", "ada", "--user", BEN)

    assert [row.text for row in await rig.db.read(history.rows, ben.id)] == texts
    ranges = [(c.first_seq, c.last_seq) for c in await rig.db.read(compactions.of_user, ben.id)]
    assert ranges == [(1, 2), (3, 4)]
    await rig.say("And now?", BEN)
    prompt = json.dumps(rig.model.requests[-1].body)
    assert all(words in prompt for words in ("ferret", "Ada likes quokkas.", "Third"))


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("history.jsonl", lambda text: text.partition("\n")[2], "but export.json says"),
        ("history.jsonl", lambda text: text.replace('"text"', '"Text"'), "Line 1 of"),
        ("tasks.jsonl", lambda text: text.replace('"pause":null', '"pause":"x"'), "pause"),
        ("export.json", lambda text: text.replace('"tasks"', '"Tasks"'), "but export.json says"),
        ("export.json", lambda text: text.replace(f": {FORMAT},", ": 99,", 1), "newer Tidings"),
    ],
)
async def test_a_damaged_export_is_refused_whole(lived_in, cli, name, damage, cause):
    await cli("export", "ada", "--user", ADA)
    path = cli.folder / "ada" / name
    path.write_text(damage(path.read_text()))

    assert cause in await cli("import", "ada", expect=1)
    assert (cli.home / "users/owner/MEMORY.md").read_text() == ""
    assert "in the way" in await cli("export", "ada", expect=1)


@pytest.mark.parametrize(("name", "target"), [("files", "users/ben"), ("MEMORY.md", ".env")])
async def test_a_link_in_an_export_brings_in_nothing_from_this_machine(lived_in, cli, name, target):
    write(cli.home, {".env": "# A kookaburra\n", "users/ben/diary.txt": "A kookaburra"})
    await cli("export", "ada", "--user", ADA)
    (cli.folder / "ada" / name).rename(cli.folder / "original")
    (cli.folder / "ada" / name).symlink_to(cli.home / target)

    assert "is a link" in await cli("import", "ada", "--user", ADA, expect=1)
    hers = (path for path in (cli.home / "users/ada").rglob("*") if path.is_file())
    assert not any(b"kookaburra" in path.read_bytes() for path in hers)
