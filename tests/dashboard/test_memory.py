"""Finding an item in Memory, and reading it whole."""

import html
import re
from email.message import EmailMessage

from playwright.async_api import expect

from bot.sources.files import ingest_paths
from tests.dashboard.browsing import go, look, rows
from tests.dashboard.support import words

FILLER = "The survey of the roof found nothing that needs work this year. " * 22
LONG = f"Dear Ada, a boiler is on order.\n\n{FILLER}\n\n{FILLER}\n\nThe boilers come on Friday."


def mail(number, subject, text, **headers):
    message = EmailMessage()
    headers = {"From": "Marta Keller <marta@example.org>", "To": "ada@example.org"} | headers
    headers |= {"Subject": subject, "Date": f"{number} Nov 2026 10:00 +0000"}
    for name, value in (headers | {"Message-ID": f"<{number}@example.org>"}).items():
        message[name] = value
    message.set_content(text)
    return message.as_bytes()


async def ingest(rig, content):
    (file := await rig.folder() / "saved.eml").write_bytes(content)
    await ingest_paths(rig.db, await rig.user(), [file])


async def search(page, query):
    await go(page, "Memory")
    await page.get_by_label("Search for").fill(query)
    await page.keyboard.press("Enter")


async def test_a_hit_opens_the_whole_mail_in_its_thread(rig, page):
    reply = {"In-Reply-To": "<1@example.org>", "Cc": "Bo Lind <bo@example.org>"}
    await ingest(rig, mail(1, "The flat", "Is the heating fixed?", From="ada@example.org"))
    await ingest(rig, mail(2, "Re: The flat", LONG, **reply))
    await search(page, "boiler")
    await expect(rows(page, "Results")).to_have_count(1)
    await search(page, "order friday")  # These are in different chunks.
    await look(page, "memory-search")
    await rows(page, "Results").get_by_role("link").click()
    opened = page.get_by_role("article")
    await expect(opened).to_contain_text(re.compile("To\\s*ada@example.org\\s*Cc\\s*Bo Lind"))
    await expect(opened).to_contain_text(LONG)
    await expect(opened.locator("mark")).to_have_text(["order", "Friday"])
    await expect(rows(page, "Thread")).to_contain_text(["Is the heating fixed?", "Dear Ada"])
    await look(page, "item")


async def test_a_common_word_has_a_true_count_and_a_rare_sender_can_be_picked(rig, page):
    for number in range(45):
        author = f"Sender{number // 2} Often <s{number // 2}@example.org>"
        await rig.news(f"Your invoice is ready ({number}).", title=f"Bill {number}", author=author)
    await rig.news("See you soon.", title="A postcard", author="Zoë Müller <zoe@example.org>")
    await search(page, "invoices")
    await expect(page.get_by_role("heading", name="Best matches")).to_contain_text("45 items")
    titles = []
    for number in (1, 2, 3):
        await expect(page.get_by_role("main")).to_contain_text(f"page {number} of 3")
        titles += await rows(page, "Results").get_by_role("link").all_inner_texts()
        if number < 3:
            await page.get_by_role("link", name="Next").click()
    assert sorted(titles) == sorted(f"Bill {number}" for number in range(45))

    await go(page, "Memory")
    await look(page, "memory")
    await page.get_by_label("Name or address").fill("muller")
    await page.keyboard.press("Enter")
    await expect(rows(page, "Names")).to_have_count(1)
    await look(page, "browse")
    await page.get_by_role("link", name="Zoë Müller").click()
    await expect(rows(page, "Results")).to_contain_text(["A postcard"])


async def test_a_document_opens_whole_from_any_of_its_chunks(rig, ada):
    await rig.news(LONG, source_kind="document", title="Survey")
    [last] = await rig.app.memory.search((await rig.user()).id, "Friday")
    assert " ".join(LONG.split()) in words(await ada.get("/memory/chunk", id=last.id))


async def test_a_chat_message_opens_among_those_of_its_day(rig, ada):
    rig.model.script("Noted, with thanks.")
    await rig.say("我的房东叫 Marta")
    await rig.ask("/search Marta")
    found = await ada.get("/memory", q="房东")
    opened = await ada.get("/memory/item", id=re.search(r"id=(\d+)", found.text)[1], q="房东")
    assert re.search("我的<mark[^>]*>房东</mark>叫", opened.text)
    assert "Noted, with thanks." in words(opened)


async def test_a_long_thread_opens_at_the_page_of_the_item(rig, ada):
    for number in range(21):
        rig.clock.advance(minutes=1)
        await rig.news(f"Remark {number}.", source_kind="feed", thread="one")
    newest = re.search(r"item\?id=(\d+)", (await ada.get("/memory")).text)[1]
    shown = words(await ada.get("/memory/item", id=newest))
    assert "Remark 20." in shown and "21 items, page 2 of 2" in shown


async def test_the_bots_own_words_are_shown_without_their_markup(rig, model, ada):
    model.script("The **okapi** belongs to Marco \\<marco@print.example\\>.")
    await rig.say("Whose is *it*?")
    await rig.wait(seconds=5)
    found = await ada.get("/memory", q="okapi")
    whole = await ada.client.get(
        html.unescape(re.search(r'"([^"]*/memory/item[^"]*)"', found.text)[1])
    )
    for page in (found, whole):
        assert "The okapi belongs to Marco <marco@print.example>." in words(page)
    assert "Whose is *it*?" in words(whole)
