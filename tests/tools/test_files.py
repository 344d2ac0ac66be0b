import json
import os
import re
from dataclasses import asdict

import pytest

from bot.agent.results import SUMMARISE_ABOVE
from bot.agent.taint import Approval
from bot.agent.tool import OwnText, ToolError
from bot.net.guard import Guard
from bot.tools import files
from bot.tools.web import web_fetch

read, write, glob, grep = files.FILE_TOOLS


@pytest.fixture
def neighbour(folder):
    other = folder.with_name(folder.name + "-2")
    other.mkdir()
    (other / "diary.txt").write_text("private")
    (folder / "file-link").symlink_to(other / "diary.txt")
    (folder / "folder-link").symlink_to(other)
    (folder / "dangling").symlink_to(other / "new.txt")
    (folder / "loop").symlink_to("loop")
    return other


def test_declarations():
    for tool in (read, glob, grep):
        assert (tool.read_only, tool.concurrent, tool.approval) == (True, True, Approval.NEVER)
    assert (write.read_only, write.concurrent) == (False, False)
    assert write.approval == Approval.WHEN_TAINTED
    assert read.cap is None and glob.cap and grep.cap
    specs = [asdict(tool.spec) for tool in (*files.FILE_TOOLS, web_fetch(Guard()))]
    assert len(json.dumps(specs)) < 1800


async def test_what_was_written_is_read_back_as_outside_text(call, folder):
    assert isinstance(await call(write, path="notes/café.md", content="old"), OwnText)
    (folder / "notes/café.md").chmod(0o600)
    await call(write, path="notes/café.md", content="thé")
    result = await call(read, path="notes/../notes/café.md")
    assert result == "thé" and not isinstance(result, OwnText)
    assert [path.stat().st_mode & 0o777 for path in (folder / "notes").iterdir()] == [0o600]


async def test_offsets_page_through_a_long_file_exactly(call, folder):
    text = "".join(f"line {n}\n" for n in range(1, 5001))
    (folder / "long.txt").write_text(text, encoding="utf-16")
    assert await call(read, path="long.txt") == text
    seen, page = "", "[continue at offset 0]"
    while more := re.search(r"offset (\d+)\]$", page):
        page = await call(read, path="long.txt", offset=int(more[1]))
        assert len(page) <= SUMMARISE_ABOVE
        seen += page.partition("[")[0]
    assert seen == text
    with pytest.raises(ToolError, match="ends at line 5000"):
        await call(read, path="long.txt", offset=5001)


async def test_no_path_leads_out_of_the_folder(call, neighbour):
    paths = [f"../{neighbour.name}/diary.txt", str(neighbour / "diary.txt"), "file-link"]
    paths += ["folder-link/diary.txt", "dangling", "loop/../file-link", "loop", "a\0b"]
    for path in paths:
        for tool, more in ((read, {}), (write, {"content": "x"}), (grep, {"pattern": "."})):
            with pytest.raises(ToolError) as caught:
                await call(tool, path=path, **more)
            assert neighbour.name not in str(caught.value)
    assert await call(glob, pattern="**") == "No files match."
    assert await call(glob, pattern="folder-link/*") == "No files match."
    assert await call(grep, pattern="private") == "No lines match."
    with pytest.raises(ToolError, match="cannot leave"):
        await call(glob, pattern="../*/*")
    assert [path.read_text() for path in neighbour.iterdir()] == ["private"]


@pytest.mark.parametrize(
    "path",
    [
        *("SOUL.md", "memory.MD", "./a/../Heartbeat.md", "ſoul.md", "SOUL.md. ", "SOUL.md/x"),
        *("inbox", "INBOX/a/b.txt", ".SOUL.md.new", "alias", "notes/facts.md"),
    ],
)
async def test_documents_and_the_inbox_are_not_written(call, folder, path):
    (folder / "alias").symlink_to("SOUL.md")
    (folder / "MEMORY.md").symlink_to("notes/facts.md")
    with pytest.raises(ToolError, match=r"cannot be written|the user adds"):
        await call(write, path=path, content="x")
    assert await call(write, path="notes/MEMORY.md", content="x")


async def test_what_is_not_a_text_file_gets_a_clear_error(call, folder):
    os.mkfifo(folder / "pipe")
    (folder / "photo").write_bytes(b"\x89PNG\0\0\1")
    (folder / "huge").write_bytes(b"x" * (5 * 2**20 + 1))
    causes = {"pipe": "regular", "photo": "cannot be read", "huge": "5 MB", ".": "folder"}
    for path, cause in (causes | {"gone": "No such file", "x" * 300: "too long"}).items():
        with pytest.raises(ToolError, match=cause) as caught:
            await call(read, path=path)
        assert str(folder) not in str(caught.value)
    for path in ("pipe", "", "photo/x"):
        with pytest.raises(ToolError):
            await call(write, path=path, content="x")
    with pytest.raises(ToolError, match="1 MB"):
        await call(write, path="big", content="é" * 2**20)
    assert await call(grep, pattern="x|PNG") == "No lines match."


@pytest.mark.parametrize(
    ("pattern", "found"),
    [
        ("*.md", "a.md notes/B.MD notes/old/c.md"),
        ("./*.md", "a.md"),
        ("notes/*", "notes/B.MD notes/d.txt"),
        ("notes/old/", "notes/old/c.md"),
        ("**/c.md", "notes/old/c.md"),
        ("**/" * 50 + "?.txt", "notes/d.txt"),
    ],
)
async def test_glob(call, pattern, found):
    for path in ("a.md", "notes/B.MD", "notes/old/c.md", "notes/d.txt"):
        await call(write, path=path, content="")
    assert (await call(glob, pattern=pattern)).split() == found.split()


async def test_grep(call):
    await call(write, path="a.txt", content="tea\nCafé noir\n")
    await call(write, path="b/c.txt", content="x" * 9000 + "café")
    first, second = (await call(grep, pattern="caf[é]")).split("\n")
    assert first == "a.txt:2: Café noir"
    assert second.startswith("b/c.txt:1: x") and second.endswith("café") and len(second) < 300
    assert await call(grep, pattern="café", path="a.txt") == first
    with pytest.raises(ToolError, match="not a valid"):
        await call(grep, pattern="(")


async def test_long_listings_say_that_they_are_cut(call, folder):
    for n in range(201):
        (folder / str(n)).write_text("x")
    assert (await call(glob, pattern="*")).endswith("first 200 files are shown]")
    assert (await call(grep, pattern="x")).endswith("first 100 matches are shown]")


async def test_a_catastrophic_regex_is_stopped(call):
    await call(write, path="a.txt", content="a" * 80 + "!")
    with pytest.raises(ToolError, match="was stopped"):
        await call(files.grep(seconds=1), pattern="(a+)+$")
