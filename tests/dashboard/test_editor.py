"""The editor of tasks, facts and personality, and the history behind it."""

import pytest
from playwright.async_api import expect

from bot.memory.documents import lines, marks
from bot.memory.documents.store import HEARTBEAT, MEMORY, SOUL
from tests.dashboard.browsing import go, look, press, rows
from tests.dashboard.support import field, words

DOCUMENTS = [("/tasks", HEARTBEAT), ("/facts", MEMORY), ("/personality", SOUL)]


async def remember(rig, fact, *, is_marked=False):
    user = await rig.user()

    def write(tx):
        rig.app.documents.change(tx, user, MEMORY, lambda t: lines.with_fact(t, fact), "remember")
        marks.mark(tx, user.id, [fact] if is_marked else [])

    await rig.db.write(user.id, write)


async def test_saving_one_line_over_all_tasks_shows_what_went_and_can_be_undone(rig, page):
    await go(page, "Tasks")
    file = await rig.folder() / HEARTBEAT
    before = file.read_text()
    await page.get_by_label(HEARTBEAT).fill("- from:bank")
    await press(page, "Save", "Saved.")
    removed = page.get_by_role("region", name="What changed").get_by_role("deletion")
    await expect(removed.last).to_have_text("Watch the health of my sources and tools")
    await look(page, "tasks-saved")
    await press(page, "Undo", "Undone.")
    assert file.read_text() == before
    await expect(rows(page, "Tasks")).to_have_count(3)

    await page.get_by_role("link", name="Compare and restore").first.click()
    await look(page, "version")
    await press(page, "Restore", "Restored.")
    assert file.read_text() == "- from:bank"


async def test_whichever_button_is_pressed_the_other_fields_keep_their_text(rig, page):
    await go(page, "Tasks")
    file, editor = await rig.folder() / HEARTBEAT, page.get_by_label(HEARTBEAT)
    await editor.fill("- from:bank\n")
    await page.get_by_label("New task").fill("from:school")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status")).to_contain_text("Added. What you typed")
    await expect(editor).to_have_value("- from:bank\n- from:school\n")
    assert "from:school" in file.read_text() and "- from:bank" not in file.read_text()

    await page.get_by_label("New task").fill("half a thought")
    await press(page, "Save", "Saved.")
    assert file.read_text() == "- from:bank\n- from:school\n"
    await expect(page.get_by_label("New task")).to_have_value("half a thought")

    await editor.fill("- Typed before Undo\n")
    await press(page, "Undo", "Undone. What you typed")
    await expect(editor).to_have_value("- Typed before Undo\n")


async def test_a_fact_is_corrected_while_the_assistant_adds_another(rig, page):
    await remember(rig, "Lives in Leeds", is_marked=True)
    await remember(rig, f"Reads https://example.org/{'a' * 80}")
    await go(page, "Facts")
    file, editor = await rig.folder() / MEMORY, page.get_by_label(MEMORY)
    await editor.fill("- Is in a choir\n" + file.read_text().replace("Leeds", "York"))
    await remember(rig, "Has a cat")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("changed while you were editing")
    assert "York" not in file.read_text()
    await look(page, "facts-clash")
    await press(page, "Save", "Saved.")
    facts = ["Is in a choir", "Lives in York Outside text", f"Reads https://example.org/{'a' * 80}"]
    await expect(rows(page, "Facts")).to_have_text([*facts, "Has a cat"])

    await remember(rig, "Rides a bike")
    await press(page, "Undo", "Undone.")
    assert "Leeds" in file.read_text() and "bike" in file.read_text()


async def test_lines_that_swap_headings_differ(rig, page):
    file = await rig.folder() / MEMORY
    for liked, disliked in (("Tea", "Coffee"), ("Coffee", "Tea")):
        file.write_text(f"## Likes\n- {liked}\n\n## Dislikes\n- {disliked}\n")
        await go(page, "Facts")
    await look(page, "facts")
    await page.get_by_role("link", name="Compare and restore").first.click()
    likes = ["Under: ## Likes", "Removed: Coffee", "Added: Tea"]
    dislikes = ["Under: ## Dislikes", "Removed: Tea", "Added: Coffee"]
    await expect(page.get_by_role("main").get_by_role("listitem")).to_have_text(likes + dislikes)
    await go(page, "Facts")
    await page.get_by_role("link", name="Personality").click()
    await look(page, "personality")


@pytest.mark.parametrize(("path", "name"), DOCUMENTS)
async def test_a_disk_that_fails_costs_no_text(rig, ada, path, name):
    base, folder = field(await ada.get(path), "base"), await rig.folder()
    before = (folder / name).read_text()
    (folder / f".{name}.new").mkdir()
    for action in ("save", "add") if name == HEARTBEAT else ("save",):
        failed = await ada.post(f"{path}/{action}", base=base, file="- My words", task="from:x")
        assert failed.status_code == 507 and "could not be written" in words(failed)
        assert "- My words</textarea>" in failed.text
    assert (folder / name).read_text() == before
    (folder / f".{name}.new").rmdir()
    await ada.post(f"{path}/save", base=field(failed, "base"), file="- My words")
    assert (folder / name).read_text() == "- My words"


async def test_undo_refuses_when_the_same_line_has_changed_again(rig, ada):
    await remember(rig, "Lives in Leeds")
    base = field(await ada.get("/facts"), "base")
    saved = await ada.post("/facts/save", base=base, file="- Lives in York\n")
    (file := await rig.folder() / MEMORY).write_text("- Lives in Hull\n")
    assert (await ada.post("/facts/undo", id=field(saved, "id"))).status_code == 409
    assert (await ada.post("/tasks/undo", id=field(saved, "id"))).status_code == 404
    assert file.read_text() == "- Lives in Hull\n"


async def test_facts_and_versions_have_counts_and_pages(rig, ada):
    for number in range(21):
        await remember(rig, f"Fact {number}.")
    first = words(await ada.get("/facts"))
    assert "21 facts, page 1 of 2" in first and "22 versions, page 1 of 3" in first
    assert "Added: Fact 0." in words(await ada.get("/facts", history=3))


async def test_each_line_is_shown_as_what_it_does_here_and_in_chat(rig, page):
    does = {
        "from:bank": "rule, free and instant",
        "Quiet hours: 23:00-07:00": "hours, 23:00-07:00",
        "subject:": "follows “subject:”, so it does nothing",
        "Never send me statements": "your filters alert whatever it says",
        "Never tell me about the shop": "filters pass over items about “shop”",
        "Quiet hours: 21:00-06:00": "An earlier line sets 23:00-07:00",
        "Tell me about flights. Never ping me between 23:00 and 7:00": "item; quiet hours, 23:00",
    }
    await go(page, "Tasks")
    await page.get_by_label(HEARTBEAT).fill("".join(f"- {line}\n" for line in does))
    await press(page, "Save", "Saved.")
    await expect(rows(page, "Tasks")).to_contain_text(list(does.values()))
    in_chat = await rig.ask("/tasks")
    assert [words for words in does.values() if words not in in_chat] == []
    await rig.say("/quiet off")
    await go(page, "Tasks")
    await expect(rows(page, "Tasks").nth(1)).to_contain_text("Not in force: /quiet is set to off")
    await look(page, "tasks-lines")


async def test_add_and_undo_beside_a_draft_happen_once_and_a_repeat_keeps_it(rig, ada):
    file, base = await rig.folder() / HEARTBEAT, field(await ada.get("/tasks"), "base")
    before = file.read_text()
    form = {"once": "a", "base": base, "file": f"- Unsaved\n{before}", "task": "from:school"}
    for _ in range(2):
        page = await ada.post("/tasks/add", **form)
        assert "Added. What you typed" in words(page)
        assert "- Unsaved\n" in page.text and "- from:school\n</textarea>" in page.text

    saved = await ada.post("/tasks/save", base=field(await ada.get("/tasks"), "base"), file="- x")
    form = {"once": "b", "base": field(saved, "base"), "file": "- Mine", "id": field(saved, "id")}
    for _ in range(2):
        page = await ada.post("/tasks/undo", **form)
        assert "Undone. What you typed" in words(page) and "- Mine" in page.text
    file.write_text("- x")
    await ada.post("/tasks/undo", **form)
    assert file.read_text() == "- x"


async def test_a_line_that_does_nothing_has_a_row_that_says_so(rig, ada):
    text = "- from:bank\n- TODO\n\n## Paused\n- Never wake me for newsletters\n- from:bank\n"
    (await rig.folder() / HEARTBEAT).write_text(text)
    shown = words(await ada.get("/tasks"))
    assert "TODO It asks for nothing" in shown and "4 lines" in shown
    assert "newsletters It is paused" in shown and "from:bank It is paused" in shown
