"""The gate's part in every form: one effect however often it comes, and no typed word lost."""

import asyncio
import re
from types import SimpleNamespace

import httpx
from playwright.async_api import expect
from sqlalchemy import text

from bot.service.app import App
from bot.service.web.dashboard.routes import PAGES
from storage.stores import reminders, signins, sources, tokens
from tests.dashboard.browsing import go, rows
from tests.dashboard.support import BASE, Browser, field, link_for, signed_in, words
from tests.rig import ADA


async def double_click(page, label):
    """As when the second click comes before the first answer, which the browser then drops."""

    async def twice(route):
        if route.request.method == "POST":
            request, headers = route.request, await route.request.all_headers()
            async with httpx.AsyncClient(trust_env=False) as first:
                await first.post(request.url, content=request.post_data, headers=headers)
        await route.continue_()

    await page.route("**/dashboard/**", twice, times=1)
    await page.get_by_role("button", name=label, exact=True).click()


async def test_a_double_click_has_one_effect_and_the_page_says_so(rig, tab, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    await tab.goto((await link_for(rig, ADA)).removeprefix(BASE))
    await double_click(tab, "Sign in")
    await expect(tab.get_by_text("Signed in as ada")).to_be_visible()
    notice, user_id = tab.get_by_role("status"), (await rig.user()).id

    await go(tab, "Reminders")
    await tab.get_by_label("When and what").fill("in 2 hours tea")
    await double_click(tab, "Set")
    await expect(notice).to_contain_text("Reminder set")
    assert len(await rig.db.read(reminders.coming, user_id)) == 1
    await double_click(tab, "Cancel tea")
    await expect(notice).to_contain_text("Cancelled")

    await go(tab, "Sources")
    await tab.get_by_label("Kind").select_option("page")
    await tab.get_by_role("textbox", name="Address").fill(site.address)
    await double_click(tab, "Test and add")
    await expect(notice).to_contain_text("Added page.")
    assert len(await rig.db.read(sources.of_user, user_id)) == 1

    await go(tab, "Tokens")
    await tab.get_by_label("What it is for").fill("Laptop")
    await double_click(tab, "Create")
    token = await tab.get_by_label("Copy your new token").input_value()
    assert await rig.db.read(tokens.user_of, token) == user_id
    await tab.reload()
    await expect(rows(tab, "Tokens")).to_have_count(1)
    assert token not in await tab.content()


async def test_a_form_that_two_workers_get_at_once_has_one_effect(rig, ada):
    form = {"csrf": ada.csrf, "once": field(await ada.get("/tokens"), "once"), "label": "Laptop"}
    async with App(rig.app.settings, rig.clock) as app:
        other = Browser(SimpleNamespace(app=app))
        other.client.cookies = ada.client.cookies
        posts = (
            one.client.post("/dashboard/tokens/add", data=form, follow_redirects=False)
            for one in (ada, other, ada, other)
        )
        assert [answer.status_code for answer in await asyncio.gather(*posts)] == [303] * 4
    stored = repr(await rig.db.read(signins.session, ada.client.cookies["tidings_session"]))
    token = re.search(r"tidings_[\w-]{40,}", (await ada.get("/tokens")).text)[0]
    assert token not in stored and "new token" not in stored
    user_id = await rig.db.read(tokens.user_of, token)
    assert len(await rig.db.read(tokens.of_user, user_id)) == 1

    await ada.post("/tokens/add", once=field(await ada.get("/tokens"), "once"), label="Laptop")
    assert len(await rig.db.read(tokens.of_user, user_id)) == 2


async def test_a_refused_form_can_be_sent_again(rig, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    ada, site.status = await signed_in(rig, ADA), 503
    form = {"once": "same", "kind": "page", "address": site.address, "security": "tls"}
    assert "Not added" in words(await ada.post("/sources/add", **form))
    site.status = 200
    assert "Added page." in words(await ada.post("/sources/add", **form))


async def test_every_form_on_every_page_can_be_told_from_its_repeat(owner):
    for page in (page for page in PAGES if page.method == "GET"):
        html = (await owner.get(page.path)).text
        assert html.count('method="post"') == html.count('name="once"'), page


async def test_a_spent_link_signs_in_no_other_browser(rig):
    link, first, second = await link_for(rig, ADA), Browser(rig), Browser(rig)
    csrf = field(await second.client.get(link), "csrf")
    once = field(page := await first.client.get(link), "once")
    await first.client.post(link, data={"csrf": field(page, "csrf"), "once": once})
    assert (await second.client.post(link, data={"csrf": csrf, "once": once})).status_code == 401
    assert (await first.get()).status_code == 200


async def test_an_unexpected_failure_gives_back_what_was_typed_but_no_password(rig, page, caplog):
    await go(page, "Sources")
    await page.get_by_label("Name (optional)").fill("Olga")
    await page.get_by_role("textbox", name="Address").fill("https://127.0.0.1/feed")
    await page.get_by_label("User name").fill("olga")
    await page.get_by_label("App password").fill("hunter2")
    await rig.db.write_global(lambda tx: tx.run(text("ALTER TABLE sources RENAME TO mislaid")))
    await page.get_by_role("button", name="Test and add").click()
    for message in ("Something went wrong", "was sent before"):
        await expect(page.get_by_role("alert")).to_contain_text(message)
        await expect(page.get_by_label("Address")).to_have_value("https://127.0.0.1/feed")
        await expect(page.get_by_label("Name", exact=False).first).to_have_value("Olga")
        assert "hunter2" not in await page.content()
        await page.reload()
    assert "dashboard.failed" in caplog.text
