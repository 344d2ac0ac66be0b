from tests.rig import ADA, BEN
from tests.setup.support import write

WORDS = (b"quokka", b"wombat", b"platypus", b"numbat", b"echidna", b"zookeeper")


def traces(folder):
    data = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).lower()
    return [word for word in WORDS if word in data]


async def test_a_removed_person_leaves_no_byte_and_others_lose_nothing(lived_in, cli):
    await cli("users", "remove", "ada", stdin="n\n", expect=1)
    await cli("users", "remove", "ada", expect=1)
    assert traces(cli.folder) == list(WORDS) or lived_in.db.shared  # A server keeps its own files.

    notes = [*cli.home.glob(f"written/{(await lived_in.user()).id}-*")]

    said = await cli("users", "remove", ADA, stdin="y\n")

    assert notes and not any(note.exists() for note in notes)
    assert traces(cli.folder) == [] and not (cli.home / "users/ada").exists()
    assert f"TIDINGS_ALLOW still lets {ADA} in" in said
    assert "ferret" in await lived_in.ask("/search ferret", BEN)
    assert "numbat" not in await lived_in.ask("/memory")


async def test_the_owner_stays(cli):
    assert "cannot be removed" in await cli("users", "remove", "owner", "--yes", expect=1)
    assert "no user nobody" in await cli("users", "remove", "nobody", "--yes", expect=1)
    assert (cli.home / "users/owner/SOUL.md").exists()


async def test_what_a_restore_kept_aside_is_named(cli):
    write(cli.folder, {"MEMORY.md": "- Keeps a numbat\n"})
    await cli("import", "MEMORY.md", "--user", ADA)
    await cli("backup", "one.zip")
    kept_in = (await cli.json("restore", "one.zip", "--force"))["kept_in"]

    assert kept_in in await cli("users", "remove", ADA, "--yes")
