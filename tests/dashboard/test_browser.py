"""A real browser against `tidings run`."""

import re

import httpx
from playwright.async_api import expect

from tests.dashboard.browsing import DESKTOP, go, look, press, rows
from tests.e2e.process import heard
from tests.support import eventually

LEASE = {
    "source_kind": "email",
    "source_id": "inbox",
    "author": "Marta Keller",
    "title": "Lease renewal",
    "text": "Could you sign the new lease by Friday? After that the rent goes up by 40 a month.",
}
SALE = LEASE | {"author": "Sock Club", "title": "Winter sale", "text": "Half price on socks."}


async def test_signing_in_and_the_main_action_of_each_page(browser, tidings, telegram, model, site):
    page = await browser.new_page(viewport=DESKTOP, java_script_enabled=False)
    base = tidings.with_http()
    tidings.env |= telegram.env | model.env()
    tidings.env |= {"TIDINGS_FETCH_ALLOW": "127.0.0.1", "TIDINGS_MODEL_PRICE": "3,15"}
    tidings.env |= {"TIDINGS_SEND_RATE": "0"}
    service = await tidings.start()
    requested, complaints = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    link = (await tidings.cli("dashboard")).output.strip()
    await page.goto(link)
    await look(page, "sign-in")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", level=1)).to_have_text("Today")
    for key in ("Tab", "Enter", "Tab"):  # Past the navigation, by the skip link.
        await page.keyboard.press(key)
    await expect(page.get_by_role("button", name="Run now")).to_be_focused()

    await edit_tasks(page)
    token = await make_token(page)
    headers = {"authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(base_url=base, headers=headers, trust_env=False) as api:
        await run_heartbeat(page, api, model)
        await go(page, "Tokens")
        await page.get_by_text("Revoke…").click()
        await press(page, "Revoke Laptop", "Revoked.")
        assert (await api.get("/api/heartbeat/status")).status_code == 401
    await search_memory(page)
    await restore_facts(page, tidings.home / "users/owner/MEMORY.md")
    await manage_sources(page, site)
    await set_reminder(page)
    await read_spend(page)
    await pair_and_retry(page, telegram)

    assert complaints == []
    assert all(url.startswith(base) for url in requested)
    await page.get_by_role("button", name="Sign out", exact=True).click()
    await expect(page.get_by_role("alert")).to_have_text("You are not signed in.")
    assert await service.terminate() == 0
    assert "ERROR" not in service.log
    assert token not in service.log and link.rpartition("/")[2] not in service.log


async def edit_tasks(page):
    await go(page, "Tasks")
    await page.get_by_label("HEARTBEAT.md").fill("- Tell me when the landlord writes\n")
    await press(page, "Save", "Saved.")
    await page.get_by_label("New task").fill('from:bank subject:"payment failed"')
    await page.keyboard.press("Enter")
    understood = ["The triage model judges", "A rule, free and instant"]
    await expect(rows(page, "Tasks")).to_contain_text(understood)
    await look(page, "tasks")


async def make_token(page):
    await go(page, "Tokens")
    await page.get_by_label("What it is for").fill("Laptop")
    await press(page, "Create", "will not be shown again")
    token = await page.get_by_label("Copy your new token").input_value()
    await look(page, "tokens")
    await go(page, "Tokens")
    assert token not in await page.content()
    return token


async def run_heartbeat(page, api, model):
    alert = "Marta needs the new lease signed by Friday, or the rent goes up."
    action = {"type": "notify", "description": alert, "task": "t1", "evidence": ["e1"]}
    verdicts = [
        {
            "decision": "noop",
            "reason": "A shop's newsletter, which matches no task.",
            "actions": [],
        },
        {"decision": "act", "reason": "The landlord wrote, with a deadline.", "actions": [action]},
    ]
    await go(page, "Heartbeat")
    for item, verdict in zip((SALE, LEASE), verdicts, strict=True):
        model.script(verdict)
        (await api.post("/api/ingest", json=item)).raise_for_status()
        await press(page, "Run now", "Checked.")
        await expect(page.get_by_role("region", name="Timeline")).to_contain_text(verdict["reason"])
    latest = page.get_by_role("region", name="Timeline").get_by_role("listitem").first
    await expect(latest).to_contain_text(re.compile(r"Acted.*\$0\.\d+.*sign the new lease", re.S))
    await look(page, "heartbeat")
    await go(page, "Today")
    await expect(rows(page, "Needs you")).to_contain_text(alert)
    await press(rows(page, "Needs you"), "Done", "Done.")
    await expect(rows(page, "Needs you")).to_contain_text("Nothing is waiting")


async def search_memory(page):
    await go(page, "Memory")
    await look(page, "memory")
    await page.get_by_label("Search for").fill("rent")
    await page.keyboard.press("Enter")
    await (
        page.get_by_role("region", name="Best matches")
        .get_by_text("Lease renewal", exact=True)
        .click()
    )
    await expect(page.get_by_role("main")).to_contain_text(LEASE["text"])


async def restore_facts(page, file):
    for town in ("Leeds", "York"):
        file.write_text(f"- Has a cat called Miso\n- Lives in {town}\n")
        await go(page, "Facts")
    await expect(page.get_by_role("deletion")).to_have_text("Lives in Leeds")
    await look(page, "facts")
    await page.get_by_role("link", name="Compare and restore").first.click()
    await press(page, "Restore", "Restored.")
    assert "Leeds" in file.read_text()


async def manage_sources(page, site):
    await go(page, "Sources")
    await page.get_by_label("Kind").select_option("page")
    await page.get_by_label("Name (optional)").fill("bakery")
    await page.get_by_role("textbox", name="Address").fill(site.address)
    await press(page, "Test and add", "Its text may be sent to: compat:fake-model")
    await press(page, "Test bakery", "bakery can be read.")
    await page.get_by_text("Remove…").click()
    await look(page, "sources")
    await press(page, "Remove bakery", "Removed bakery.")


async def set_reminder(page):
    await go(page, "Reminders")
    await page.get_by_label("When and what").fill("every weekday at 8 feed Miso")
    await press(page, "Set", "Reminder set")
    await look(page, "reminders")
    await press(page, "Cancel feed Miso", "Cancelled.")
    await expect(rows(page, "Reminders")).to_have_text("You have no reminders.")


async def read_spend(page):
    await go(page, "Spend")
    await expect(page.get_by_role("img", name="Spend by day").locator("rect").first).to_be_visible()
    await page.get_by_text("As a table").click()
    await expect(page.get_by_role("table").first).to_contain_text("$0.0")
    await look(page, "spend")


async def pair_and_retry(page, telegram):
    telegram.say("2", "hello", name="Ben")
    await heard(telegram, "2", "private")
    await go(page, "Owner")
    await expect(rows(page, "Channels")).to_contain_text("Telegram Working")
    telegram.fail_next_send("refuse", "2", times=2)
    await press(page, "Let in", "Let in as ben.")

    async def refused():
        await page.reload()
        return await page.get_by_text("Refused", exact=True).count()

    await eventually(refused)
    await look(page, "owner")
    await rows(page, "Undelivered messages").filter(has_text="Refused").get_by_text("Retry").click()
    await heard(telegram, "2", "You are in.")
