"""The first page in a browser, beside the chat, with real mail and calendar servers."""

import asyncio
import html
import re

import pytest
from playwright.async_api import expect

from channels.messages import Quote, Tap, Text
from storage.stores import alerts, users
from tests.actions.calendars import diary, invitation, own
from tests.actions.conftest import box, dovecot, radicale, smtp
from tests.actions.test_filing import mailer, newsletter
from tests.dashboard.browsing import go, look, press, rows
from tests.dashboard.support import OWNER, field, signed_in, words
from tests.fakes.model import Call
from tests.heartbeat.support import action, flood, hear, poll, verdict, write_tasks
from tests.rig import ADA

__all__ = ["box", "diary", "dovecot", "mailer", "radicale", "smtp"]
REPLY = "Tuesday works.\n\n  <b>*Three*</b> o'clock?"


async def working(rig, step):
    """A page waits for the action that it has started, so the service must run meanwhile."""
    task = asyncio.ensure_future(step)
    while not task.done():
        await rig.settle()
        await asyncio.wait([task], timeout=0.05)
    await rig.settle()
    return task.result()


async def tap(rig, browser, page, label):
    """Presses the page's first button of that name."""
    before = page.text[: re.search(rf">\s*{label}\s*</button>", page.text).start()]
    command = re.findall(r'name="command" value="([^"]*)"', before)[-1]
    return await working(rig, browser.post("/press", command=html.unescape(command)))


async def draft(rig, row, text, label="Reply…"):
    await row.get_by_text(label).click()
    await row.get_by_label("Your words").fill(text)
    await working(rig, press(row, "Preview", "Here is the preview"))


async def test_a_reply_is_previewed_and_sent_as_shown_and_chat_knows(rig, box, smtp, page):
    await box.alert()
    await page.reload()
    await draft(rig, rows(page, "Needs you"), REPLY)
    preview, in_chat = rows(page, "Waiting for your tap"), rig.sent()[-1]
    await expect(preview).to_contain_text("dana@client.example")
    shown = await preview.locator("pre").first.text_content()
    assert shown.startswith(REPLY) and smtp.mails == []
    assert await preview.get_by_role("button").all_inner_texts() == [*in_chat.commands]

    await working(rig, press(preview, "Send", "Sent"))
    assert smtp.mails[0].get_content().replace("\r", "").startswith(shown)
    assert "Sent" in rig.sent()[-1].text
    assert "done already" in (await box.tap(in_chat, "Send")).text and len(smtp.mails) == 1
    await expect(rows(page, "Needs you")).to_have_text("Nothing is waiting for you.")
    await press(page, "Expect a reply", "Watching")
    await expect(rows(page, "You expect")).to_contain_text("Meeting")

    await go(page, "Actions")
    await page.get_by_text("Its preview").click()
    await expect(rows(page, "Actions")).to_contain_text("Approved on the dashboard")
    await expect(rows(page, "Actions")).to_contain_text("Tuesday works.")
    await look(page, "actions")


async def test_a_reply_from_an_items_page_is_edited_and_only_the_new_text_goes(
    rig, box, smtp, page
):
    await box.alert()
    await page.reload()
    await rows(page, "Needs you").get_by_text("Why").click()
    await rows(page, "Needs you").get_by_role("link").click()
    await draft(rig, page, "Monday works.")
    preview, old = rows(page, "Waiting for your tap"), rig.sent()[-1]
    await preview.get_by_text("Edit…").click()
    await expect(preview.get_by_label("The mail's text")).to_have_value("Monday works.")
    await preview.get_by_label("The mail's text").fill(REPLY)
    await expect(preview.get_by_role("button")).to_have_text(["Preview"])
    await look(page, "editing a preview")
    await working(rig, press(preview, "Preview", "Here is the preview"))
    await expect(preview).to_have_count(1)
    assert (await preview.locator("pre").first.text_content()).startswith(REPLY)
    assert "replaced" in (await box.tap(old, "Send")).text and smtp.mails == []

    await working(rig, press(preview, "Send", "Sent"))
    [mail] = smtp.mails
    assert mail.get_content().replace("\r", "").strip() == REPLY and mail["In-Reply-To"]


async def test_an_edit_that_is_refused_keeps_the_preview_and_what_was_typed(rig, box, smtp, ada):
    [preview] = await rig.say(f"/reply {(await box.alert()).number} Monday.")
    edit, too_long = preview.commands["Send"].replace("approve", "edit"), "word " * 4001
    refused = words(await ada.post("/press", command=edit, words=too_long))
    assert "may have 20,000 characters" in refused and too_long.strip() in refused
    assert "Try again" in refused
    await box.tap(preview, "Send")
    late = words(await ada.post("/press", command=edit, words="Tuesday."))
    assert "done already" in late and "Tuesday." in late and "Try again" not in late
    assert [mail.get_content().strip() for mail in smtp.mails] == ["Monday."]


async def test_an_edit_leaves_other_previews_open_and_the_model_learns_of_it(
    rig, box, smtp, model, ada
):
    people = "dana@client.example", "bob@client.example"
    calls = [Call("mail_send", {"to": [one], "subject": "Hi", "body": "Hi"}) for one in people]
    model.script(calls, "Both are ready.")
    to_dana, to_bob, _ = await rig.say("Greet both")
    edit = to_dana.commands["Send"].replace("approve", "edit")
    await working(rig, ada.post("/press", command=edit, words="Good morning, Dana."))
    for preview in (rig.sent()[-1], to_bob):
        await box.tap(preview, "Send")
    assert [mail.get_content().strip() for mail in smtp.mails] == ["Good morning, Dana.", "Hi"]
    await rig.say("What did I write?")
    assert "Good morning, Dana." in model.requests[-1].text


async def test_a_tap_in_chat_and_one_on_the_page_send_once(rig, box, smtp, ada):
    alert = await box.alert()
    [old] = await rig.say(f"/reply {alert.number} Monday.")
    [preview] = await rig.say(f"/reply {alert.number} Tuesday.")
    assert "replaced" in words(await ada.post("/press", command=old.commands["Send"]))
    send = preview.commands["Send"]
    assert "no such action" in words(await ada.post("/press", command=send[:-1] + "x"))
    taps = (
        ada.post("/press", command=send),
        rig.receive(Tap(send)),
        ada.post("/press", command=send),
    )
    await working(rig, asyncio.gather(*taps))
    assert ["Tuesday." in mail.get_content() for mail in smtp.mails] == [True]


async def test_a_send_of_unknown_fate_is_not_offered_as_if_it_were_new(rig, box, smtp, ada):
    [preview] = await rig.say(f"/reply {(await box.alert()).number} Tuesday.")
    smtp.answers_to_data = ["hang up"]
    shown = words(await working(rig, ada.post("/press", command=preview.commands["Send"])))
    assert "The outcome is unknown" in shown and "may have gone through" in shown
    assert "Send again" in shown and "Edit…" not in shown
    edit = rig.sent()[-1].commands["Send again"].replace("approve", "edit")
    assert (await ada.post("/press", command=edit, words="Friday.")).status_code == 422
    assert len(smtp.mails) == 1
    assert "Outcome unknown" in words(await ada.get("/actions"))


async def test_the_agenda_and_the_open_loops_have_their_buttons(rig, box, smtp, diary, page):
    await rig.say("/timezone Berlin")
    day = f"DTSTART:{rig.clock.now:%Y%m%d}T"
    diary.put(invitation(times=(f"{day}200000Z", "DURATION:PT1H")))
    diary.put(own("Choir").replace("DTSTART;TZID=Europe/Berlin:20261210T150000", f"{day}203000Z"))
    box.send("Quote for the roof", "Could you send me a quote?", to="Bob Hart <bob@client.example>")
    box.send("Hello", "Nice to meet you.")
    box.receive("Contract", "Can you sign the contract by Friday?")
    await poll(rig)
    await page.reload()
    await expect(rows(page, "Agenda")).to_contain_text(
        ["Clash Not answered Kickoff", "Clash Choir"]
    )
    await working(rig, press(rows(page, "Agenda"), "Accept", "Here is the preview"))
    await look(page, "today")
    await working(rig, rows(page, "Waiting for your tap").get_by_role("button").first.click())
    await expect(rows(page, "Agenda").first).not_to_contain_text("Not answered")
    assert [one.answer for one in await diary.events("Kickoff")] == ["accepted"]

    awaited = rows(page, "They owe you a reply").filter(has_text="roof")
    await draft(rig, awaited, "Any news?", "Nudge…")
    await press(rows(page, "Waiting for your tap"), "Cancel", "Nothing was sent")
    await press(awaited, "Done", "Done.")
    assert "roof" not in await rig.ask("/waiting") and len(smtp.mails) == 1

    await working(rig, press(rows(page, "You owe a reply"), "Archive", "rchived"))
    assert len(box.held("Archive")) == 1
    await working(rig, page.get_by_role("button", name="Undo").click())
    await expect(page.get_by_role("button", name="Undo")).to_have_count(0)
    assert box.held("Archive") == []


async def test_an_answer_whose_mail_is_refused_is_not_shown_as_done(rig, box, smtp, diary, ada):
    diary.put(invitation(times=(f"DTSTART:{rig.clock.now:%Y%m%d}T200000Z", "DURATION:PT1H")))
    await poll(rig)
    [event] = await diary.events("Kickoff")
    await working(rig, ada.post("/press", command="/rsvp 0 yes", item=event.item_id))
    smtp.answers_to_data, approve = ["554 no"], next(iter(rig.sent()[-1].commands.values()))
    shown = words(await working(rig, ada.post("/press", command=approve)))
    assert "Not done." in shown and "New mail, not yet sent" in shown


async def test_thirty_alerts_are_counted_and_paged_with_the_high_one_first(rig, page):
    await write_tasks(rig, '- "invoice"\n- "fire" (high)\n')
    await hear(rig, "The shed is on fire")
    await flood(rig, [f"An invoice, number {number}." for number in range(29)])
    await rig.wait(minutes=2)
    await page.reload()
    listed, region = rows(page, "Needs you"), page.get_by_role("region", name="Needs you")
    await expect(listed.first).to_contain_text("on fire")
    await expect(region).to_contain_text("30 open alerts, page 1 of 2")
    await press(page, "Run now", "You have 30 open alerts.")

    await region.get_by_role("link", name="Next").click()
    await press(listed.last, "Done", "Done.")  # It opened the digest, whose number is its own.
    await expect(region).to_contain_text("29 open alerts, page 2 of 2")
    for place in (0, 1):
        await listed.nth(place).get_by_role("checkbox").check()
    await press(page, "Done with the ticked", "Done with 2 alerts.")
    await hear(rig, "A late invoice")
    await rig.wait(minutes=2)
    await page.get_by_text("Done with all…").click()
    await press(page, "Done with all 27", "Done with 27 alerts.")
    await expect(listed).to_contain_text(["A late invoice"])


async def test_snoozing_and_pausing_keep_words_that_are_not_understood(rig, page):
    await write_tasks(rig, '- "invoice"\n')
    await hear(rig, "An invoice")
    await page.reload()
    await page.get_by_text("Snooze…").click()
    await page.get_by_label("Until, or nothing").fill("whenever suits")
    await page.get_by_role("button", name="Snooze").click()
    await expect(page.get_by_label("What you typed")).to_have_value("whenever suits")
    await page.get_by_label("What you typed").fill("in 2 hours")
    await press(page, "Try again", "Snoozed until")
    await expect(rows(page, "Held for later")).to_contain_text("An invoice")

    await page.get_by_text("Pause alerts…").click()
    await page.get_by_label("For how long").fill("for 3 hours")
    await press(page, "Pause", "Noted")
    assert await rig.wait(hours=2, minutes=1) == []
    await press(page, "End the pause", "Removed")
    assert "An invoice" in (await rig.wait(seconds=2))[0].text


async def test_a_digest_and_its_alerts_on_the_page_do_not_undo_each_other(rig, ada):
    await write_tasks(rig, '- "invoice" (low)\n')
    await flood(rig, ["First invoice.", "Second invoice.", "Third invoice."])
    await rig.wait(seconds=2)
    [digest] = await rig.wait(hours=24)
    first = int(digest.commands["Done"].split()[-1])
    await ada.post("/alerts/acknowledge", id=first + 1, feedback="done")
    await rig.press(digest, "Snooze")
    [again] = await rig.wait(hours=1)
    assert "Third" in again.text and "Second" not in again.text

    await ada.post("/press", command=f"/alert snooze {first}")
    [alone] = await rig.wait(hours=1)
    await rig.press(alone, "Done")
    [left] = await rig.db.read(alerts.unanswered, (await rig.user()).id, is_held=False)
    assert "Third" in left.text


@pytest.mark.parametrize("filler", ["The minutes go on. " * 40, "and on " * 110])
async def test_why_quotes_a_late_match_and_links_to_the_item(rig, page, filler):
    await write_tasks(rig, '- "boiler"\n')
    text = f"{filler}The Boiler is replaced on Friday. {filler}"
    [alert] = await hear(rig, text, source_kind="file", title="Minutes")
    assert "Boiler is replaced on Friday" in (await rig.press(alert, "Why"))[0].text
    await page.reload()
    await page.get_by_text("Why", exact=True).click()
    await expect(page.get_by_role("blockquote")).to_contain_text("Boiler is replaced on Friday")
    await page.get_by_role("link", name="Minutes").click()
    await expect(page.locator("mark")).to_have_text("Boiler")


async def test_why_finds_the_sentence_behind_a_model_s_alert(rig):
    await rig.say("/watch anything about my flat")
    rig.model.script(verdict(action("The boiler is replaced.")))
    [alert] = await hear(rig, "The minutes go on. " * 40 + "The boiler is replaced on Friday.")
    assert "…The boiler is replaced on Friday." in (await rig.press(alert, "Why"))[0].text


async def test_a_tool_call_is_approved_on_the_page_and_answered_in_chat(rig, page):
    rig.model.script(Call("remember", {"fact": "Pays Eve monthly"}), "Saved it.")
    question, *_ = await rig.say(Text("Look", quotes=(Quote("forward", "Pay me.", "Eve"),)))
    await page.reload()
    await expect(rows(page, "Waiting for your tap")).to_contain_text("Pays Eve monthly")
    await press(page, "Approve", "The answer will come in chat.")
    await rig.settle()
    assert rig.sent()[-1].text == "Saved it."
    assert "Pays Eve monthly" in (await rig.folder() / "MEMORY.md").read_text()
    assert "was answered" in (await rig.press(question, "Approve"))[0].text


async def test_a_session_runs_only_the_commands_that_have_buttons(rig, ada, owner):
    for command in ("/link", "/dashboard", "hello", ""):
        assert (await ada.post("/press", command=command)).status_code == 404
    await rig.say("hello", "telegram:3")
    answer = await owner.post("/press", command=rig.sent(OWNER)[-1].commands["Approve"])
    assert answer.status_code == 409 and "1 request to be let in" in words(answer)


async def test_an_erasure_is_confirmed_on_the_page(rig, ada):
    await rig.news("The okapi is ill.")
    [question] = await rig.say("/forget okapi")
    assert "This cannot be undone. okapi Erase Cancel" in words(await ada.get())
    await ada.post("/press", command=question.commands["Erase"])
    await rig.settle()
    assert "Forgotten" in rig.sent()[-1].text and "okapi" not in words(await ada.get("/memory"))


async def test_a_sender_who_is_of_no_use_can_be_muted(rig, page):
    await write_tasks(rig, '- "sale"\n')
    for wares, answer in (("socks", "Noted"), ("hats", "Shall I pass over all mail")):
        await hear(rig, f"A sale of {wares}", author="shop@example.org")
        await page.reload()
        await press(page, "Not useful", answer)
    await press(page, "Mute this sender", "I now pass over mail from shop@example.org")
    assert await hear(rig, "A sale of coats", author="shop@example.org") == []


async def test_a_reply_to_all_is_saved_as_a_draft(rig, box, smtp, ada):
    alert = await box.alert(cc="eve@client.example")
    assert f'value="/replyall {alert.number}"' in (await ada.get()).text
    asking = ada.post("/press", command=f"/replyall {alert.number}", words="Tuesday.")
    await tap(rig, ada, await working(rig, asking), "Save draft")
    [saved] = box.held("Drafts")
    assert "eve@client.example" in saved["Cc"] and smtp.mails == []


async def test_every_action_is_in_the_record_and_known_to_the_conversation(rig, box, ada, model):
    alert = await box.alert()
    asking = ada.post("/press", command=f"/reply {alert.number}", words="好" * 20_000)
    saved = await tap(rig, ada, await working(rig, asking), "Save draft")
    await tap(rig, ada, saved, "Undo")
    await rig.say("/language de")
    await working(rig, ada.post("/press", command=f"/archive {alert.number}"))

    record = words(await ada.get("/actions"))
    assert "as a draft Done" in record and "to Trash Done" in record
    assert re.search("“[^”]*” from .* archiviert", record) is None and "archiviert" in record
    await rig.say("Did I answer her?")
    told = str(model.requests[-1].messages)
    assert "was not carried out. The user chose instead: save draft." in told
    for deed in ("save draft", "discard draft", "archive mail"):
        assert f"({deed}) about [mail " in told


async def test_a_mailing_is_left_after_a_second_tap(rig, box, mailer):
    address, seen = mailer
    await rig.start(TIDINGS_FETCH_ALLOW=address)
    ada = await signed_in(rig, ADA)
    await box.alert("Sale", **newsletter(f"https://{address}/200"))
    preview = await tap(rig, ada, await ada.get(), "Unsubscribe")
    assert seen == []
    assert "Unsubscribed from Dana" in words(await tap(rig, ada, preview, "Unsubscribe"))
    assert len(seen) == 1


async def test_a_group_does_nothing_in_its_name_here_either(rig, box, smtp, ada, site):
    alert, user = await box.alert(), await rig.user()
    [preview] = await rig.say(f"/reply {alert.number} Tuesday.")
    await rig.db.write_global(lambda tx: setattr(users.get(tx, user.id), "is_group", True))
    for command in (preview.commands["Send"], alert.commands["Archive"], alert.commands["Reply"]):
        assert "never in a group" in words(await working(rig, ada.post("/press", command=command)))
    assert smtp.mails == box.held("Archive") == []
    for path, kind in (("add", "caldav"), ("sign-in", "google"), ("allow-writing", "")):
        form = {"kind": kind, "address": site.address, "username": "ada", "password": "x"}
        answer = await ada.post(f"/sources/{path}", write="yes", security="tls", **form)
        assert answer.status_code == 403, path
    assert (await ada.get("/actions")).status_code == 403


async def test_the_buttons_of_an_open_loop_leave_no_alert(rig, box, smtp, ada):
    box.send("Quote for the roof", "Could you send me a quote?", to="bob@client.example")
    await poll(rig)
    alert, user = await box.alert(), await rig.user()
    item = re.search(r'id="awaited".*?name="item" value="(\d+)"', (await ada.get()).text, re.S)[1]
    preview = await working(rig, ada.post("/press", command="/reply 0", item=item, words="News?"))
    await tap(rig, ada, preview, "Cancel")
    assert await rig.db.read(alerts.unanswered_ids, user.id) == [int(alert.number)]
    await ada.post("/press", command="/alert done 0", item=item)
    await rig.say("/alert snooze in 2 hours")
    [again] = await rig.wait(hours=2, minutes=1)
    assert "Meeting" in again.text and "roof" not in await rig.ask("/waiting")


async def test_done_with_all_spares_an_alert_that_was_held_when_the_page_was_shown(rig, ada):
    await write_tasks(rig, '- "invoice"\n')
    [first] = await hear(rig, "First invoice")
    await rig.press(first, "Snooze")
    for text in ("Second invoice", "Third invoice"):
        await hear(rig, text)
    shown = field(await ada.get(), "all")
    await rig.wait(hours=1, minutes=1)
    after = words(await ada.post("/alerts/done", all=shown))
    assert "Done with 2 alerts" in after and "First invoice" in after


async def test_forms_share_the_rate_of_chat_s_commands(rig):
    await rig.start(TIDINGS_USER_RATE="2")
    ada = await signed_in(rig, ADA)  # That took one command of the four.
    answers = [await ada.post("/reminders/add", reminder="in 2 hours tea") for _ in range(4)]
    assert [one.status_code for one in answers] == [200, 200, 200, 429]
    assert "in 2 hours tea" in answers[-1].text
    assert (await ada.post("/press", command="/pause for 1 hour")).status_code == 429
    assert "too many commands" in await rig.ask("/reminders")
    await rig.wait(minutes=1)
    assert (await ada.post("/press", command="/pause for 1 hour")).status_code == 200
