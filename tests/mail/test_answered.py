"""A mail that the user has answered raises no alert, and closes an open one."""

import pytest

from storage.stores import alerts
from tests.heartbeat.support import action, live, verdict, write_tasks
from tests.mail.support import BOB, DANA, ME


async def open_alerts(rig):
    user_id, count = (await rig.user()).id, alerts.count_unanswered
    return sum([await rig.db.read(count, user_id, is_held=held) for held in (False, True)])


async def test_what_was_answered_before_we_saw_it_is_silent(box, rig):
    box.send("Re: Contract", answers=box.receive("Contract", "This is urgent."))
    box.receive("Flagged", "Also urgent.", flags="\\Answered")
    box.receive("Open", "Still urgent.")
    [alert] = await box.poll()
    assert "Still urgent" in alert
    await write_tasks(rig, '- "This is"\n')  # A new task looks back at the last days' news.
    assert await box.poll() == []


@pytest.mark.parametrize("sign", ["reply", "flag"])
async def test_an_answer_closes_an_alert_that_waits_for_the_morning(box, rig, sign):
    await rig.say("/quiet 08:00-09:20")
    asked = box.receive("Contract", "This is urgent.")
    assert await box.poll() == []
    assert await open_alerts(rig) == 1
    if sign == "reply":
        box.send("Re: Contract", answers=asked)
    else:
        box.server.change("Contract", "STORE", "+FLAGS", "\\Answered")
    assert await box.poll() + await live(rig, minutes=30) == []
    assert await open_alerts(rig) == 0


async def test_an_alert_on_two_mails_closes_with_the_second_answer(box, rig, model):
    await write_tasks(rig, "- Tell me what clients ask\n")
    model.default = verdict(action("Two questions.", "e1", "e2"))
    first, second = box.receive("One"), box.receive("Two", sender=BOB)
    await box.poll()
    await live(rig, minutes=15)
    for asked, to, still_open in ((first, DANA, 1), (second, BOB, 0)):
        box.send("Re:", answers=asked, to=to)
        await box.poll()
        assert await open_alerts(rig) == still_open


@pytest.mark.parametrize(
    "subject, options",
    [
        ("Fwd: Contract", {"to": BOB, "cc": DANA}),
        ("Out of office", {"auto_submitted": "auto-replied"}),
        ("Re: Contract", {"folder": "INBOX", "flags": None}),
        ("Re: Contract", {"folder": "Drafts"}),
    ],
    ids=["a forward", "an automatic reply", "a forged sender", "a draft"],
)
async def test_what_is_no_answer(box, subject, options):
    box.server.create("Drafts")
    box.send(subject, answers=box.receive("Contract", "This is urgent."), **options)
    assert len(await box.poll()) == 1
    assert await box.listed("i_owe_reply") == ["Contract"]


async def test_her_own_mail_with_only_bcc_recipients_is_no_news(box):
    box.send("Party", "urgent", to=ME, bcc=DANA)
    assert await box.poll() == []


async def test_what_comes_after_the_answer_is_news_whatever_its_date(box, rig):
    asked = box.receive("Contract")
    answer = box.send("Re: Contract", answers=asked)
    headers = f"From: {DANA}\nTo: {ME}\nDate: 6 Dec 2026 09:00 +0000\nSubject: Re: Contract\n"
    for number, parent in enumerate((asked, answer)):
        raw = f"{headers}In-Reply-To: <{parent}>\n\nNow it is urgent, {number}."
        box.receive("", raw=raw.encode())
        assert len(await box.poll()) == 1


async def test_a_reply_answers_what_its_recipient_wrote_before_but_not_others(box):
    root = box.send("Plan", to=f"{DANA}, {BOB}")
    box.receive("Re: Plan", "Dana, urgent.", answers=root)
    box.receive("Re: Plan", "Bob, urgent.", answers=root, sender=BOB)
    box.send("Re: Plan", answers=box.receive("Re: Plan", "Dana again, urgent.", answers=root))
    [alert] = await box.poll()
    assert "Bob, urgent" in alert
