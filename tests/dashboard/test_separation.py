"""Every route, with no credentials and with another user's. A new route is covered by itself."""

import re

import pytest
from sqlmodel import SQLModel

from bot.memory.documents.store import HEARTBEAT, MEMORY, SOUL
from bot.service.web import api
from bot.service.web.dashboard.routes import PAGES
from storage.stores import outbox, tokens, versions
from storage.stores.memory import browsing
from tests.dashboard.support import Browser, field, signed_in, words
from tests.rig import ADA, BEN

MARKUP = "<img src=x>"
SECRET = f"zebra{MARKUP}"
WITHOUT_HER_WORDS = ("/actions", "/memory/browse", "/settings", "/sources", "/spend")


@pytest.fixture
async def filled(rig, site):
    """Ada has one of everything. Gives her browser, and for each route a form that names hers."""
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1", TIDINGS_TRIAGE_MODEL="off")
    ada, user = await signed_in(rig, ADA), await rig.user()
    await ada.post("/tasks/add", task=f'"{SECRET}"')
    await rig.news(f"{SECRET} is here", title=SECRET, author=f"Zebra {MARKUP}", source_id=SECRET)
    for name in (MEMORY, SOUL):
        await rig.db.write_global(rig.app.documents.change, user, name, lambda _: SECRET, "edit")
    source = {"kind": "page", "name": "zebra", "address": site.address, "security": "tls"}
    ids = {
        "/alerts": (alert := field(await ada.post("/run"), "command").split()[-1]),
        "/sources": field(await ada.post("/sources/add", **source), "id"),
        "/reminders": field(await ada.post("/reminders/add", reminder=f"in 2 days {SECRET}"), "id"),
        "/tokens": field(await ada.post("/tokens/add", label=SECRET), "id"),
        "/memory/chunk": (chunk := (await rig.app.memory.search(user.id, "zebra"))[0].id),
        "/memory/item": await rig.db.read(browsing.item_of_chunk, user.id, chunk),
    }
    for path, name in (("/tasks", HEARTBEAT), ("/facts", MEMORY), ("/personality", SOUL)):
        version = await rig.db.read(versions.latest, user.id, name)
        ids |= {f"{path}/{action}": version.id for action in ("version", "restore", "undo")}
    rig.fakes["telegram"].fail_next_send("refuse", times=2)
    await rig.say("/reminders")
    await rig.say("hello", "telegram:3")
    ids["/owner"] = (await rig.db.read(outbox.of_user, user.id))[0].id
    same = {"account": ADA, "file": "- Other", "base": field(await ada.get("/tasks"), "base")}
    same |= {"command": f"/alert done {alert}", "all": alert}
    return ada, {
        page.path: same
        | {"id": ids.get(page.path) or ids.get("/" + page.path[1:].split("/")[0], "")}
        for page in PAGES
    }


def everything(tx):
    """The database's rows, less those of sign-ins."""
    tables = (table for name, table in SQLModel.metadata.tables.items() if name != "sign_ins")
    return [sorted(map(repr, tx.connection().execute(table.select()))) for table in tables]


def lasting(page):
    """Its HTML, less the value that differs at each showing."""
    return re.sub(r'name="once" value="\w+"', "", page.text)


async def send(browser, page, fields):
    return await (browser.get if page.method == "GET" else browser.post)(page.path, **fields)


async def test_without_a_session_or_a_csrf_token_nothing_is_shown_or_changed(rig, filled):
    ada, forms = filled
    nobody, with_token = Browser(rig), Browser(rig)
    token = await rig.db.write_global(tokens.issue, (await rig.user()).id, "")
    with_token.client.headers["authorization"] = f"Bearer {token}"
    nobody.csrf, others = ada.csrf, (await signed_in(rig, ADA)).csrf
    before = await rig.db.read(everything)
    for page in PAGES:
        for browser in (nobody, with_token):
            answer = await send(browser, page, forms[page.path])
            assert answer.status_code == 401, page
            assert "zebra" not in answer.text.lower()
            assert "default-src 'none'" in answer.headers["content-security-policy"]
    for page in (page for page in PAGES if page.method == "POST"):
        form, url = forms[page.path], f"/dashboard{page.path}"
        for csrf in ("", "é", others):
            assert (await ada.post(page.path, **form, csrf=csrf)).status_code == 403, page
        elsewhere = {"sec-fetch-site": "same-site"}
        answer = await ada.client.post(url, data=form | {"csrf": ada.csrf}, headers=elsewhere)
        assert answer.status_code == 403, page
        assert (await ada.get(page.path, **form)).status_code == 404, page
    assert await rig.db.read(everything) == before


async def test_another_user_sees_and_changes_nothing_of_hers(rig, filled, ben, owner):
    ada, forms = filled
    pages = [page for page in PAGES if page.method == "GET" and not page.owner_only]

    async def as_ada_sees_it():
        return [lasting(await send(ada, page, forms[page.path])) for page in pages]

    before = await as_ada_sees_it()
    for browser in (ben, owner):
        assert "zebra" not in words(await browser.get("/memory", q="zebra")).lower()
        for page in PAGES:
            if page.owner_only and browser is owner and page.method == "POST":
                continue
            answer = await send(browser, page, forms[page.path])
            assert "zebra" not in answer.text.lower(), page
            if page.owner_only:
                assert answer.status_code == (200 if browser is owner else 403), page
            elif page.path == "/alerts/done":
                assert "Done with 0 alerts" in words(answer)
            elif forms[page.path]["id"] and page.path.count("/") == 2 and "/add" not in page.path:
                assert answer.status_code == 404, page
            else:
                assert answer.status_code < 500, page
    assert await as_ada_sees_it() == before


async def test_the_api_takes_no_session_and_keeps_to_its_tokens_user(rig, filled, ben):
    ada, _ = filled
    token = await rig.db.write_global(tokens.issue, (await rig.user(BEN)).id, "")
    bens, item = {"authorization": f"Bearer {token}"}, {"text": "An okapi."}
    paths = {
        route.path: route.methods - {"HEAD"}
        for route in api.build(rig.app, dict).routes
        if route.path.startswith("/api/")
    }
    assert paths
    before = lasting(await ada.get())
    for path, (method,) in paths.items():
        for browser in (ada, Browser(rig)):
            assert (await browser.client.request(method, path, json=item)).status_code == 401, path
        answer = await ada.client.request(method, path, json=item, headers=bens)
        assert answer.status_code == 200 and "zebra" not in answer.text.lower(), path
    assert lasting(await ada.get()) == before
    assert "okapi" in words(await ben.get("/memory"))
    assert "okapi" not in words(await ada.get("/memory"))


async def test_stored_text_stays_text_and_odd_input_breaks_nothing(filled):
    ada, forms = filled
    for page in (page for page in PAGES if page.method == "GET" and not page.owner_only):
        answer = await send(ada, page, forms[page.path])
        assert answer.status_code == 200
        assert MARKUP not in answer.text, page
        assert SECRET in words(answer) or page.path in WITHOUT_HER_WORDS, page
        assert not any(inline in answer.text for inline in ("<script", "<style", " style="))
    names = [
        "id",
        "before",
        "page",
        "command",
        "item",
        "words",
        "back",
        "zone",
        "quiet",
        "offset",
        "q",
        "kind",
        "source",
        "entity",
        "task",
        "reminder",
        "label",
        "address",
        "cause",
    ]
    for odd in (f'">{MARKUP}', "9" * 30, "999999999", "-1", "\0", ""):
        for page in (page for page in PAGES if page.path not in ("/sign-out", "/run")):
            answer = await send(ada, page, dict.fromkeys(names, odd))
            assert answer.status_code < 500 and MARKUP not in answer.text, (page, odd)


async def test_a_form_that_is_too_large_is_refused_whether_or_not_it_says_so(ada):
    async def endless():
        while True:
            yield b"label=" + b"x" * 1000

    assert (await ada.post("/tokens/add", label="x" * 300_000)).status_code == 413
    for path in ("/tokens/add", "/tasks/save", "/sign-in/abc"):
        assert (await ada.client.post(f"/dashboard{path}", content=endless())).status_code == 413
    assert "You have no tokens" in words(await ada.get("/tokens"))
