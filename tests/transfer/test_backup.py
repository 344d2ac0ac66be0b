import asyncio
import json
import stat
import zipfile

from storage.stores import history, reminders
from tests.rig import ADA
from tests.setup.support import write


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content)


def elsewhere(cli):
    return {"TIDINGS_HOME": str(cli.folder / "new"), "TIDINGS_DATABASE_URL": ""}


async def test_a_restored_installation_is_the_same_and_goes_on(lived_in, cli):
    rig, new = lived_in, cli.folder / "new"
    write(cli.folder, {"notes/n.md": "A bilby", "linked.md": "Be linked.\n"})
    await cli("sources", "add", "folder", "notes")
    settings = f"TIDINGS_MAX_ROUNDS=7\nTIDINGS_DATABASE_URL=sqlite:///{cli.folder}/other.db\n"
    write(
        cli.home, {".env": settings, "mcp.json": '{"mcpServers": {}}', "users/ada/\udcff.txt": "x"}
    )
    (cli.home / "users/ben/SOUL.md").unlink()
    (cli.home / "users/ben/SOUL.md").symlink_to(cli.folder / "linked.md")
    (cli.home / "users/ben/outside").symlink_to(cli.folder / "notes")
    (old,) = await rig.db.read(reminders.coming, (await rig.user()).id)
    await rig.db.write_global(lambda tx: tx.delete(reminders.get(tx, old.user_id, old.id)))

    saved = await cli.json("backup", "one.zip")
    await cli("restore", "one.zip", env=elsewhere(cli))
    await cli("backup", "two.zip", env=elsewhere(cli))

    assert stat.S_IMODE((cli.folder / "one.zip").stat().st_mode) == 0o600
    assert len(saved["skipped"]) == 1 and "outside" in saved["skipped"][0]
    one, two = members("one.zip"), members("two.zip")
    assert {name for name in {*one, *two} if one[name] != two[name]} == {
        "backup.json",
        "files/.env",
    }
    assert (new / ".env").read_text() == "TIDINGS_MAX_ROUNDS=7\n"
    assert (new / "users/ben/SOUL.md").read_text() == "Be linked.\n"
    assert "folder: OK" in await cli("sources", "test", env=elsewhere(cli))
    await rig.start(**elsewhere(cli))
    assert "platypus" in await rig.ask("/search platypus")
    await rig.say("/remind in 5 minutes stretch")
    assert (await rig.db.read(reminders.coming, old.user_id))[0].id > old.id


async def test_a_backup_made_during_writes_is_from_one_moment(lived_in, cli):
    rig, ada = lived_in, await lived_in.user(ADA)

    backing_up = asyncio.create_task(cli("backup", "one.zip"))
    while not backing_up.done():
        await rig.db.write_global(history.append, ada.id, history.Kind.NOTE, "Meanwhile")
    await backing_up

    def rows(table):
        return list(map(json.loads, members("one.zip")[f"tables/{table}.jsonl"].splitlines()))

    assert sum(row["last_seq"] for row in rows("conversations")) == len(rows("history"))


async def test_existing_data_goes_only_by_force_and_is_kept_even_if_damaged(cli):
    assert "nothing to back up" in await cli("backup", expect=1)
    write(cli.folder, {"MEMORY.md": "- Before\n"})
    await cli("import", "MEMORY.md")
    await cli("backup", "one.zip")
    assert "exists already" in await cli("backup", "one.zip", expect=1)
    url = f"TIDINGS_DATABASE_URL=sqlite:///{cli.folder}/kept.db\n"
    write(cli.home, {"users/owner/MEMORY.md": "- After\n", ".env": url, "written/1-SOUL.md": "x 1"})
    write(cli.folder, {"kept.db": "damaged"})

    assert "--force" in await cli("restore", "one.zip", expect=1)
    await cli("restore", "one.zip", "--force")

    (aside,) = cli.home.glob("before-restore-*")
    assert (aside / "users/owner/MEMORY.md").read_text() == "- After\n"
    assert not (cli.home / "written").exists()  # Its notes were true of the other database.
    assert (aside / "tidings.db").read_text() == "damaged"
    assert (cli.home / "users/owner/MEMORY.md").read_text() == "- Before\n"
    assert (cli.home / ".env").read_text() == url
    assert "owner" in await cli("users")


async def test_a_running_service_can_be_backed_up_but_not_restored_over(cli, tidings):
    await tidings.start()

    await cli("backup", "one.zip", env=tidings.env)

    said = await cli("restore", "one.zip", "--force", env=tidings.env, expect=1)
    assert "stop it first" in said


def with_file(name):
    def damage(contents, manifest):
        contents[f"files/{name}"] = b"x"
        manifest["files"][name] = {"mode": 0, "modified_ns": 0}

    return damage


def with_rows(table, rewrite):
    name = f"tables/{table}.jsonl"
    return lambda contents, _: contents.update({name: rewrite(contents[name])})


DAMAGE = [
    (with_file("users/../../escaped"), "unsafe"),
    (with_file("users/%2E%2E/%2E%2E/escaped"), "unsafe"),
    (with_file("tidings.db"), "unsafe"),
    (lambda _, manifest: manifest.update(format=2), "newer Tidings"),
    (lambda _, manifest: manifest.update(revision="9999"), "newer Tidings"),
    (lambda contents, _: contents.pop("files/users/owner/SOUL.md"), "damaged"),
    (with_rows("document_versions", lambda rows: rows.partition(b"\n")[2]), "damaged"),
    (with_rows("users", lambda rows: rows.replace(b'"id": 1', b'"id": 5')), "cannot be loaded"),
]


async def test_a_damaged_or_unsafe_archive_touches_nothing(cli):
    def state():
        files = (path for path in cli.folder.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if path.suffix not in (".zip", ".lock")}

    await cli("users")
    await cli("backup", "good.zip")
    before, good = state(), (cli.folder / "good.zip").read_bytes()

    for damage, cause in DAMAGE:
        contents = members("good.zip")
        damage(contents, manifest := json.loads(contents["backup.json"]))
        repack("bad.zip", contents | {"backup.json": json.dumps(manifest)})
        assert cause in await cli("restore", "bad.zip", "--force", expect=1)
    flipped = good.replace(good[80:84], bytes(byte ^ 1 for byte in good[80:84]), 1)
    for data in (good[: len(good) // 2], flipped, b""):
        write(cli.folder, {"bad.zip": data})
        assert "damaged" in await cli("restore", "bad.zip", "--force", expect=1)

    assert state() == before


async def test_a_backup_of_an_older_version_is_migrated(cli):
    owner = {"id": 1, "name": "owner", "timezone": "Asia/Tokyo", "created_at": "2026-01-01T00:00Z"}
    tables = {"users": {"rows": 1, "last_id": 4}}
    manifest = {
        "format": 1,
        "revision": "0002",
        "created_at": owner["created_at"],
        "tables": tables,
    }
    repack(
        "old.zip", {"backup.json": json.dumps(manifest), "tables/users.jsonl": json.dumps(owner)}
    )

    await cli("restore", "old.zip")

    checks = {check["part"]: check for check in (await cli.json("doctor"))["checks"]}
    assert (checks["database"]["status"], checks["owner"]["detail"]) == ("ok", "Asia/Tokyo")


async def test_a_backup_that_cannot_be_written_names_the_path_given(cli):
    await cli("users")
    write(cli.folder, {"file": "x"})
    missing = await cli("backup", "nope/x.zip", expect=1)
    assert missing == "Cannot write nope/x.zip: there is no folder nope.\n"
    assert (await cli("backup", "file/x.zip", expect=1)).startswith("Cannot write file/x.zip: ")
