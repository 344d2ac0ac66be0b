import json
import zipfile

import pytest

from tests.transfer import bombs
from tests.transfer.bombs import MB, OWNER

USERS = "tables/users.jsonl"
LISTS = json.dumps([[]] * 600_000)
BOMBS = {
    "zeros": (lambda path: bombs.with_zeros(path, 1100), "unpack to 1,100 MB"),
    "a header that lies": (lambda path: bombs.with_zeros(path, 1100, 1), "is damaged"),
    "another method": (lambda path: bombs.with_members(path, {}, zipfile.ZIP_BZIP2), "is damaged"),
    "members": (lambda path: bombs.with_long_listing(path, 17), "too many files"),
    "a row": (lambda path: bombs.with_members(path, {USERS: " " * 16 * MB + OWNER}), "16 MB"),
    "a row's values": (lambda path: bombs.with_members(path, {USERS: LISTS}), "values"),
    "the manifest's": (lambda path: bombs.with_members(path, {"backup.json": LISTS}), "values"),
    "nesting": (lambda path: bombs.with_members(path, {USERS: "[" * 9999}), "is damaged"),
}


@pytest.mark.parametrize("name", BOMBS)
async def test_a_bomb_is_refused_and_leaves_nothing(cli, name):
    build, cause = BOMBS[name]
    build(cli.folder / "bomb.zip")
    assert cause in await cli("restore", "bomb.zip", expect=1)
    assert {path.name for path in cli.home.glob("*")} <= {"locks"}


async def test_any_size_lifts_every_limit_but_the_disks(cli):
    bombs.with_zeros(cli.folder / "vast.zip", 1, claimed_megabytes=2**40)
    assert "MB free" in await cli("restore", "vast.zip", "--any-size", expect=1)
    bombs.with_members(cli.folder / "large.zip", {USERS: " " * 16 * MB + OWNER})
    assert "Restored" in await cli("restore", "large.zip", "--any-size")


async def test_a_backup_that_merely_packs_well_is_restored(cli):
    bombs.with_zeros(cli.folder / "zeros.zip", 50)
    await cli("restore", "zeros.zip")
    assert (cli.home / bombs.ZEROS).stat().st_size == 50 * MB
