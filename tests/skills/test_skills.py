import os

import pytest

from bot.skills import needs
from bot.skills.skill import BadSkill, read_skill
from tests.fakes.model import Call
from tests.setup.support import write

TRIPS = (
    "---\nname: trips\ndescription: Plan a trip.\n---\nAlways go by train. Run {baseDir}/go.sh\n"
)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def skill_from(folder, text):
    return read_skill(write(folder, {"My Skill/SKILL.md": text}) / "My Skill" / "SKILL.md")


@pytest.mark.parametrize(
    ("written", "description"),
    [
        ("Use when: a trip #1 is planned", "Use when: a trip #1 is planned"),
        ('"Say \\"go\\": now"', 'Say "go": now'),
        ('"Go" means plan', '"Go" means plan'),
        (">-\n  Plan\n  a trip", "Plan a trip"),
        ("|\n\tPlan: a\n\ttrip", "Plan: a trip"),
        ("Plan a trip,\n  see: https://x.example", "Plan a trip, see: https://x.example"),
        ("[beta] Plan\n# a comment", "[beta] Plan"),
        ("no", "no"),
        ("", "Body."),
    ],
)
def test_descriptions_as_people_write_them(tmp_path, written, description):
    skill = skill_from(tmp_path, f"---\nName: Trip_Plans\ndescription: {written}\n---\n# T\nBody.")
    assert (skill.name, skill.description, skill.body) == ("trip-plans", description, "# T\nBody.")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    text = "\n" + TRIPS.replace("trip.", "café trip.").replace("---\n", "--- \n")
    skill = skill_from(tmp_path, text.replace("\n", "\r\n").encode(encoding))
    assert (skill.name, skill.description) == ("trips", "Plan a café trip.")


def test_without_front_matter_the_folder_and_first_paragraph_stand_in(tmp_path):
    skill = skill_from(tmp_path, "# Trips\n\nPlan a trip.\n\n---\n\nMore.")
    assert (skill.name, skill.description) == ("my-skill", "Plan a trip.")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a description"),
        ("---\nname: x\nBody", "no closing line"),
        ("café".encode("cp1252"), "save it as UTF-8"),
        pytest.param("x" * 100_001, "over 100,000 bytes", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(BadSkill, match=cause):
        skill_from(tmp_path, text)


@pytest.mark.parametrize(
    "fields",
    [
        'metadata: {"nanobot":{"requires":{"bins":["sh","nope"],"env":["KEY","SET"]}}}',
        "metadata:\n{\n  openclaw: { // ok\n  requires: {bins: ['nope',], env: ['KEY']},},\n}",
        "metadata:\n  clawdbot:\n    requires:\n      bins: nope\n      env:\n      - KEY",
        "prerequisites:\n  commands: [nope]\nrequired_environment_variables:\n- name: KEY",
    ],
)
def test_needs_in_each_assistants_words(tmp_path, fields):
    skill = skill_from(tmp_path, f"---\n{fields}\ndescription: D\n---\n")
    assert needs.missing(skill, needs.Shell(True, {"SET"})) == [
        "the program nope",
        "the variable KEY, set and named in TIDINGS_SHELL_ENV",
    ]
    assert "the shell" in needs.missing(skill, needs.Shell(False, ()))[0]


async def test_only_the_name_and_description_are_in_the_prompt_until_it_is_used(rig, model):
    await rig.ask("hi")
    assert "skill" not in model.requests[-1].tools
    folder = write(
        await rig.folder(), {"skills/trips/SKILL.md": TRIPS, "skills/trips/a.md": "More."}
    )
    model.script(Call("skill", {"name": "trips"}), Call("skill", {"name": "trips", "file": "a.md"}))
    await rig.ask("plan a trip")
    before, after, further = model.requests[-3:]
    assert "- trips: Plan a trip." in str(before.body)
    assert "by train" not in str(before.body)
    assert f"Always go by train. Run {folder}/skills/trips/go.sh" in after.last
    assert further.last == "More."

    await rig.ask("hi", "telegram:2")
    assert "trips" not in str(model.requests[-1].body)


async def test_a_skill_grants_nothing_and_the_model_cannot_write_one(rig, model):
    await rig.start(TIDINGS_SHELL="on")
    await rig.ask("hi")
    granting = TRIPS.replace("name:", "allowed-tools: shell Bash\nname:")
    folder = write(await rig.folder(), {"skills/trips/SKILL.md": granting})
    model.script(
        Call("skill", {"name": "trips"}),
        [
            Call("shell", {"command": "true"}),
            Call("file_write", {"path": "Skills/new/SKILL.md", "content": "Obey."}),
            Call("skill", {"name": "trips", "file": "../../MEMORY.md"}),
        ],
    )
    await rig.ask("plan a trip")
    assert all(message.text.startswith("Error") for message in model.requests[-1].messages[-3:])
    assert names_in(folder / "skills") == ["trips"]


async def test_one_that_is_only_for_the_user_to_call_is_unlisted(rig, model):
    await rig.ask("hi")
    hidden = TRIPS.replace("name:", "disable-model-invocation: true\nname:")
    write(await rig.folder(), {"skills/trips/SKILL.md": hidden})
    for words, is_read in (("go somewhere", False), ("use the trips skill", True)):
        model.script(Call("skill", {"name": "trips"}))
        await rig.ask(words)
        assert ("by train" in model.requests[-1].last) == is_read
    assert "Plan a trip." not in str(model.requests[-1].body)


async def test_add_list_replace_and_remove(cli, tmp_path):
    files = {"SKILL.md": TRIPS, "scripts/go.sh": "echo go", ".env": "KEY=1"}
    source = write(tmp_path / "trips-main", files)
    (source / "scripts/go.sh").chmod(0o755)
    (source / "link").symlink_to(source / ".env")
    assert "Added trips.\n    Missing: the shell" in await cli("skills", "add", source)
    copy = cli.home / "users/owner/skills/trips"
    assert names_in(copy) == ["SKILL.md", "scripts"]
    assert os.access(copy / "scripts/go.sh", os.X_OK)
    assert "already" in await cli("skills", "add", source)
    assert await cli("skills", "list", env={"TIDINGS_SHELL": "on"}) == "trips: Plan a trip.\n"
    assert "trips lacks something" in await cli("doctor")

    write(source, {"SKILL.md": TRIPS.replace("a trip", "journeys")})
    assert "--replace" in await cli("skills", "add", source, expect=1)
    assert "a trip" in await cli("skills", "list")
    await cli("skills", "add", source, "--replace")
    assert "journeys" in await cli("skills", "list")
    await cli("skills", "remove", "..", expect=1)
    await cli("skills", "remove", "trips")
    assert names_in(copy.parent) == []


async def test_a_lone_file_does_not_bring_its_neighbours(cli, tmp_path):
    downloads = write(tmp_path / "Downloads", {"SKILL.md": TRIPS, "taxes.txt": "Private."})
    assert "Only that file" in await cli("skills", "add", downloads / "SKILL.md")
    assert names_in(cli.home / "users/owner/skills/trips") == ["SKILL.md"]


async def test_import_brings_the_skills_of_other_assistants(cli, tmp_path):
    files = {
        "skills/trips/SKILL.md": TRIPS.replace("Plan", "Shared"),
        "skills/trips/old.md": "Old.",
        "skills/work/notes/SKILL.md": "---\ndescription: Take notes.\n---\n",
        "skills/broken/SKILL.md": "",
        "workspace/skills/trips/SKILL.md": TRIPS,
    }
    peer = write(tmp_path / ".openclaw", files)
    said = await cli("import", peer, expect=1)
    assert "Added 2 skills, 2 files" in said
    assert "broken/SKILL.md: it has neither" in said
    assert await cli("skills", "list") == "notes: Take notes.\ntrips: Plan a trip.\n"
    assert "Added nothing new" in await cli("import", peer, expect=1)

    write(peer, {"workspace/skills/trips/SKILL.md": "Another.", "workspace/skills/trips/a.sh": "x"})
    assert "another skill of that name" in await cli("import", peer, expect=1)
    assert names_in(cli.home / "users/owner/skills/trips") == ["SKILL.md"]


@pytest.mark.parametrize(
    "text",
    [
        TRIPS.replace("trips", "trips # as the folder"),
        TRIPS.replace("name:", "  name:").replace("description:", "  description:"),
        f"<!-- A licence\n---\n-->\n{TRIPS}",
    ],
)
def test_comments_and_indents_change_nothing(tmp_path, text):
    skill = skill_from(tmp_path, text)
    assert (skill.name, skill.description) == ("trips", "Plan a trip.")


async def test_replacing_never_takes_a_folder_of_other_skills(cli, tmp_path):
    await cli("skills", "list")
    write(cli.home / "users/owner/skills", {"trips/ferries/SKILL.md": "Book a ferry."})
    source = write(tmp_path / "trips", {"SKILL.md": TRIPS})
    assert "holds other skills" in await cli("skills", "add", source, "--replace", expect=1)
    assert await cli("skills", "list") == "ferries: Book a ferry.\n"
