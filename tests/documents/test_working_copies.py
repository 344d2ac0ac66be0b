import pytest

from bot.memory.documents import lines
from storage.stores import versions
from tests.conversation.support import meet, memory_file, results, stored
from tests.fakes.model import Call

TEXT = "- Café at 8\n- 喜欢茶\n"


async def remember(rig, fact):
    rig.model.script(Call("remember", {"fact": fact}))
    return await rig.say("note that")


async def history_of(rig):
    return [v.text for v in await stored(rig, versions.of_user) if v.name == "MEMORY.md"]


async def test_every_way_of_saving_reads_the_same_and_makes_one_version(rig, model):
    folder = await meet(rig)
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        for newline in ("\n", "\r\n"):
            (folder / "MEMORY.md").write_text(TEXT, encoding, newline=newline)
            (folder / "SOUL.md").write_text("You are Zoë.\n", encoding, newline=newline)
            await rig.say("hello")
            assert f"[MEMORY.md:]\n{TEXT}[End" in model.requests[-1].last
            assert model.requests[-1].system.startswith("You are Zoë.\n\n")

    assert await history_of(rig) == ["", TEXT]


async def test_an_edit_made_during_a_turn_and_the_turns_own_both_stay(rig, model):
    path = await meet(rig) / "MEMORY.md"

    def edit_meanwhile(_):
        path.write_text("- By hand\n")
        return Call("remember", {"fact": "By the model"})

    model.script(edit_meanwhile)
    await rig.say("note that")

    assert path.read_text() == "- By hand\n- By the model\n"


async def test_saving_a_stale_copy_offers_back_what_it_dropped(rig):
    path = await meet(rig, "- Old\n") / "MEMORY.md"
    await remember(rig, "First")
    await remember(rig, "Second")
    path.write_text("- Old\n- By hand\n")
    offer, _ = await rig.say("hello")
    await rig.press(offer, "Undo")

    assert path.read_text() == "- Old\n- By hand\n- First\n- Second\n"


async def test_deleting_a_fact_by_hand_is_taken_as_meant(rig):
    await remember(rig, "First")
    (await memory_file(rig)).write_text("")

    assert await rig.ask("hello") == "OK."


@pytest.mark.parametrize(
    "data", [b"Caf\xe9", b"one\0two three four", b"x" * (2**20 + 1)], ids=["latin", "nul", "huge"]
)
async def test_an_unreadable_file_is_kept_aside_and_reported_once(rig, data):
    folder = await meet(rig, TEXT)
    await rig.say("hello")
    (folder / "MEMORY.md").write_bytes(data)

    assert "could not read your MEMORY.md" in await rig.ask("hello")
    assert await rig.ask("hello") == "OK."
    assert (folder / "MEMORY.md").read_text() == TEXT
    assert [path.read_bytes() for path in folder.glob("MEMORY.md.unreadable-*")] == [data]


async def test_a_deleted_copy_comes_back_and_a_link_stays_a_link(rig, tmp_path):
    await remember(rig, "First")
    path, notes = await memory_file(rig), tmp_path / "notes.md"
    path.unlink()
    assert "First" in await rig.ask("/memory")

    path.rename(notes)
    path.symlink_to(notes)
    await remember(rig, "Second")
    assert notes.read_text() == "- First\n- Second\n"


async def test_a_fact_with_control_characters_leaves_the_file_readable(rig):
    await remember(rig, "one\0 two\r\nthree")

    assert await rig.ask("/memory") == "- one two three"


async def test_undo_goes_back_one_change_at_a_time(rig):
    assert "is empty" in await rig.ask("/memory")
    await remember(rig, "**First**")
    await remember(rig, "Second")

    assert "Removed: Second" in await rig.ask("/undo")
    assert await rig.ask("/memory") == "- **First**"
    await rig.say("/undo")
    assert "no change to undo" in await rig.ask("/undo")
    assert len(await history_of(rig)) == 5


async def test_the_forget_tool_removes_one_line_and_never_guesses(rig, model):
    path = await meet(rig, "- Likes tea\n- Likes coffee\n") / "MEMORY.md"
    model.script(Call("forget", {"fact": "likes"}), Call("forget", {"fact": "COFFEE"}))
    await rig.say("forget that")

    assert "not exactly one line" in results(model.requests[-1])[0]
    assert path.read_text() == "- Likes tea\n"


def test_a_diff_counts_repeats_and_is_blind_to_order():
    assert not lines.diff("a\nb\n", "b\n\na")
    assert lines.diff("a\na\nb", "b\nb\na") == lines.LineChange(["b"], ["a"])


@pytest.mark.parametrize("by_hand", ["", "- Written by hand\n"])
async def test_a_change_that_was_never_committed_is_no_edit(rig, by_hand):
    folder, user = await meet(rig), await rig.user()
    await remember(rig, "Likes tea")
    before = (folder / "MEMORY.md").read_text()
    (folder / "MEMORY.md").write_text(before + by_hand)

    def change_twice_and_crash(tx):
        for edit in (lambda text: text.replace(before, ""), lambda text: f"{text}- Likes coffee\n"):
            rig.app.documents.change(tx, user, "MEMORY.md", edit, "remember")
        raise RuntimeError

    with pytest.raises(RuntimeError):
        await rig.db.write(user.id, change_twice_and_crash)
    now = await rig.app.documents.sync(rig.db, user, "MEMORY.md")

    assert now.text == (folder / "MEMORY.md").read_text()
    if by_hand:
        assert by_hand in now.text
    else:
        assert now.text == before and await rig.wait(seconds=1) == []
