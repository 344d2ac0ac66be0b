import shutil

import pytest

from bot.sources import manage
from storage.stores import sources
from tests.servers import mail


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "vault"
    (folder / "deep").mkdir(parents=True)
    (folder / "plan.md").write_text("Plan")
    (folder / "deep/plan.md").write_text("Other plan")
    (folder / "photo.jpg").write_text("not read")
    return folder


@pytest.fixture
async def source(folder, add):
    return await add("folder", address=str(folder))


@pytest.fixture
def poll(source, poller, user):
    return lambda: poller.poll_user(user.id)


async def test_only_what_changes_after_adding_is_news(folder, poll, seen, tmp_path):
    (folder / "new.md").write_text("New")
    await poll()
    (folder / "plan.md").write_text("Plan\nCall the bank")
    await poll()
    assert await seen.news() == ["New", "Call the bank"]
    assert sorted(await seen.memory()) == ["deep/plan.md", "new.md", "plan.md"]
    assert tmp_path.name not in repr(await seen.items())


async def test_deleted_files_leave_memory_and_moved_ones_are_no_news(folder, poll, seen):
    (folder / "a.eml").write_bytes(mail("Hi", "Hello", message_id="<m@x>").as_bytes())
    (folder / "draft.md").write_text("Oops")
    await poll()
    (folder / "draft.md").unlink()
    (folder / "plan.md").rename(folder / "deep/renamed.md")
    (folder / "a.eml").rename(folder / "deep/a.eml")
    await poll()
    assert sorted(await seen.memory()) == ["deep/plan.md", "deep/renamed.md", "m@x"]
    assert await seen.news() == ["Hello"]


async def test_a_note_caught_half_saved_loses_nothing(folder, poll, seen):
    await poll()
    for text in ("", "Plan"):
        (folder / "plan.md").write_text(text)
        await poll()
    assert (await seen.news(), await seen.chat()) == ([], [])


async def test_an_unreadable_file_is_reported_once(folder, poll, seen):
    for text in ("words", "more words"):
        (folder / "scan.pdf").write_text(text)
        await poll()
    [told] = await seen.chat()
    assert "scan.pdf" in told


async def test_an_unmounted_folder_is_a_problem_and_not_a_deletion(folder, poll, db, seen):
    for number in range(10):
        (folder / f"{number}.md").write_text("words")
    await poll()
    shutil.rmtree(folder)
    for _ in ("missing", "empty"):
        await poll()
        assert len(await db.read(sources.failing)) == 1
        folder.mkdir(exist_ok=True)
    assert len(await seen.items()) == 12


@pytest.mark.parametrize(("forget", "left"), [(False, 3), (True, 0)])
async def test_removing_a_source(folder, source, poll, db, user, seen, forget, left):
    (folder / "new.md").write_text("New")
    await poll()
    await db.write_global(manage.remove, source, forget=forget)
    assert await db.read(sources.of_user, user.id) == []
    assert len(await seen.items()) == left
    assert await seen.news() == ([] if forget else ["New"])
