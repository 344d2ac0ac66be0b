"""The heartbeat, sources, reminders, settings and owner pages in a browser."""

import re
from datetime import timedelta

from playwright.async_api import expect

from bot.sources.kinds.trouble import ALL_REFUSED
from storage.stores import heartbeats, judgments, sources, tokens
from storage.stores.heartbeats import Tick
from tests.dashboard.browsing import go, look, press, rows, sign_in
from tests.dashboard.support import OWNER, signed_in, words
from tests.fakes.model import Fail
from tests.heartbeat.support import NOOP, poll
from tests.rig import ADA, GROUP
from tests.sources.samples import calendar, event

FEED_OF_NO_USE = '{"version": "https://jsonfeed.org/version/1", "title": "T", "items": [1]}'


async def add_source(page, kind, name, address, outcome):
    await go(page, "Sources")
    await page.get_by_label("Kind").select_option(kind)
    await page.get_by_label("Name (optional)").fill(name)
    await page.get_by_role("textbox", name="Address").fill(address)
    await press(page, "Test and add", outcome)


async def test_a_broken_source_says_so_and_its_items_can_be_erased_later(rig, page, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    await add_source(page, "page", "Olga's feed", site.address, "Added Olga's feed.")
    await poll(rig)
    site.status = 404
    await page.get_by_role("button", name="Test Olga's feed").click()
    for shown in ("Failing", "status 404", "127.0.0.1", "It can only read."):
        await expect(rows(page, "Sources")).to_contain_text(shown)
    assert "private-token" not in await page.content()
    await look(page, "sources-failing")

    await page.get_by_text("Remove…").click()
    await press(page, "Remove Olga's feed", "Its items stay in memory.")
    assert "Bread" in await rig.ask("/search bread")
    await page.get_by_text("Erase…").click()
    await press(page, "Erase the items of Olga's feed", "gone from memory")
    assert "costs" not in await rig.ask("/search bread")


async def test_a_calendar_fails_for_as_long_as_all_its_events_are_refused(rig, page, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    site.body = calendar(event(start="DTSTART;TZID=Nowhere:20261208T100000"))
    await add_source(page, "ics", "", site.address, "None of its entries can be read")
    for body, health in (
        (site.body, "Failing.*Nowhere, is unknown"),
        (calendar(event()), "Working"),
    ):
        site.body = body
        await poll(rig)
        await page.reload()
        await expect(rows(page, "Sources")).to_contain_text(re.compile(health, re.DOTALL))


async def test_a_calendar_fails_while_none_of_its_repeats_can_be_worked_out(rig, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    ada, start = await signed_in(rig, ADA), rig.clock.now
    times = ",".join(f"{start + timedelta(minutes=n):%Y%m%dT%H%M%SZ}" for n in range(1, 1000, 2))
    rule = "RRULE:FREQ=HOURLY;BYMINUTE=0,15,30,45"
    dense = event("e1", "Dense", f"DTSTART:{start:%Y%m%dT%H%M%SZ}", rule, f"RDATE:{times}")
    site.body = calendar(dense)
    added = await ada.post("/sources/add", kind="ics", address=site.address, security="tls")
    assert "None of its entries can be read" in words(added)
    await poll(rig)
    assert "Failing" in words(await ada.get("/sources"))

    site.body = calendar(dense, event("e2", "Dentist", "DTSTART:20261208T100000Z", "LOCATION:Mill"))
    await poll(rig)
    assert "Working" in words(await ada.get("/sources"))
    found = await ada.get("/memory", q="Dentist")
    opened = words(
        await ada.get("/memory/item", id=re.search(r"/item\?\S*id=(\d+)", found.text)[1])
    )
    assert "Dentist" in opened and "Where: Mill" in opened


async def test_a_cursor_from_before_refusals_were_kept_does_not_hide_them(rig, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    ada, user = await signed_in(rig, ADA), await rig.user()
    bodies = {
        "ics": calendar(event(start="DTSTART;TZID=Nowhere:20261208T100000")),
        "feed": FEED_OF_NO_USE,
    }
    for kind, site.body in bodies.items():
        await ada.post("/sources/add", kind=kind, name=kind, address=site.address, security="tls")
        source = await rig.db.read(sources.named, user.id, kind)
        await rig.db.write(user.id, sources.move_cursor, source.id, {ALL_REFUSED: None})
        await poll(rig)
        assert "None of its" in (await rig.db.read(sources.get, source.id)).problem


async def test_names_are_as_people_write_them(rig, site):
    await rig.start(TIDINGS_FETCH_ALLOW="127.0.0.1")
    ada = await signed_in(rig, ADA)
    good = ["Olga’s feed", "R&D (old)", "me@example.org", "हिन्दी"]
    for name in [*good, "-x", "a#2", "a/b", "a\tb", "x" * 41]:
        await ada.post("/sources/add", kind="page", name=name, address=site.address, security="tls")
    assert [one.name for one in await rig.db.read(sources.of_user, (await rig.user()).id)] == good


async def test_the_outage_notice_closes_when_triage_recovers(rig, page):
    await rig.say("/watch anything about my flat")
    await rig.news("Half price on socks", title="Sale")
    rig.model.script(Fail(401))
    await press(page, "Run now", "The Heartbeat page has the cause")
    await expect(rows(page, "Needs you")).to_contain_text("I cannot check your news")
    rig.model.script(NOOP)
    await press(page, "Run now", "Nothing new matters.")
    await expect(rows(page, "Needs you")).to_have_text("Nothing is waiting for you.")


async def test_an_item_that_was_passed_over_can_be_asked_for(rig, page):
    await rig.say("/watch anything about my flat")
    await rig.news("Half price on socks", title="Sale")
    rig.model.script(NOOP)
    await go(page, "Heartbeat")
    await press(page, "Run now", "Checked.")
    await page.get_by_text("Read and passed over").click()
    await press(page, "You should have told me", "triage will take it as an example")
    await expect(page.get_by_role("region", name="Timeline")).to_contain_text("You wanted this")
    tick = await rig.db.read(heartbeats.latest_tick, (await rig.user()).id)
    assert (await rig.db.read(judgments.get, tick.user_id, *tick.passed_over)).wanted


async def test_long_lists_have_pages_and_the_timeline_s_old_links_work(rig, ada):
    user_id = (await rig.user()).id
    for number in range(1, 22):
        tick = Tick(user_id=user_id, tick_at=rig.clock.now, reason=f"Entry {number}.")
        await rig.db.write(user_id, lambda tx, tick=tick: tx.insert(tick))
        await rig.db.write(user_id, tokens.issue, user_id, f"Entry {number}.")
        await rig.say(f"/remind in {50 - number} hours Entry {number}.")
    for path in ("/heartbeat", "/tokens", "/reminders"):
        first, last = words(await ada.get(path)), words(await ada.get(path, page=2))
        assert "page 1 of 2" in first and "Entry 1." not in first and "Entry 1." in last, path
    assert "Entry 1." in words(await ada.get(before=2))


async def test_cancelling_a_reminder_can_be_undone_and_can_come_too_late(rig, page):
    await rig.say("/remind in 5 min tea")
    await go(page, "Reminders")
    await press(page, "Cancel tea", "Cancelled.")
    await press(page, "Undo", "Undone.")
    [fired] = await rig.wait(minutes=5)
    await press(page, "Cancel tea", "has gone off already")
    assert "gone off already" in await rig.ask(fired.commands["Done"].replace("done", "cancel"))
    assert "Snoozed" in (await rig.press(fired, "Snooze"))[0].text


async def test_settings_hold_in_chat_and_a_bad_one_saves_none(rig, page):
    await go(page, "Settings")
    await page.get_by_label("Time zone").fill("munich")
    await page.get_by_label("Language").select_option("de")
    await page.get_by_label("Quiet hours, or").fill("10 to 7")
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("alert")).to_contain_text("am or pm")
    assert (await rig.user()).timezone is None

    await page.get_by_label("Quiet hours, or").fill("11pm to 7am")
    await page.get_by_label("Let high-priority").check()
    await press(page, "Save", "Saved.")
    await look(page, "settings")
    answer = await rig.ask("/quiet")
    assert "23:00-07:00" in answer and "Europe/Berlin" in answer and "high off" in answer
    assert (await rig.user()).language == "de"
    await page.get_by_label("Quiet hours, or").fill("")
    await press(page, "Save", "Saved.")
    assert (await rig.db.read(heartbeats.of_user, (await rig.user()).id)).quiet == "off"


async def test_shutting_out_and_turning_down_ask_first_and_have_a_way_back(rig, owner, tab):
    await rig.say("/help", group=GROUP)
    await rig.say("hello", "telegram:3")
    await sign_in(tab, rig, OWNER)
    await go(tab, "Owner")
    await expect(
        rows(tab, "Users").filter(has=tab.get_by_text("Group", exact=True))
    ).to_contain_text([GROUP])

    await expect(tab.get_by_role("button", name=re.compile("Shut out|Turn down"))).to_have_count(0)
    await tab.get_by_text("Turn down…").click()
    await press(tab, "Turn down Person 3", "They stay out.")
    own = rows(tab, "Users").filter(has_text=OWNER)
    await own.get_by_text("Shut out…").click()
    await expect(own.get_by_text("This is your own account.")).to_be_visible()
    await look(tab, "owner-confirming")
    await press(own, f"Shut out {OWNER}", "is shut out")
    assert (await owner.get()).status_code == 401

    await press(tab, f"Let {OWNER} back in", "is let in")
    await press(tab, "Let in after all", "Let in as person-3.")
    for who in (OWNER, "telegram:3"):
        assert "This month" in await rig.ask("/usage", who)
