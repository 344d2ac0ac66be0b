import pytest

from tests.checks.support import texts, until
from tests.mail.support import BOB, DANA
from tests.postgres import on_both


@on_both
async def test_a_missing_reply_alerts_once_and_offers_a_nudge(ada, box, model, smtp):
    box.send("Offer", "Will you sign?")
    await box.poll()
    assert "Thu 10 Dec 2026 17:00" in await ada.ask("/expect from:dana by Thursday")
    assert not await until(ada, "12-10 16:58")
    await ada.start()
    [alert] = await until(ada, "12-10 17:00")
    assert "No reply from Dana Reyes" in alert.text and "Offer" in alert.text
    assert not await until(ada, "12-17 17:05") and not model.requests
    model.script("Any news on the offer?")
    preview = await box.tap(alert, "Nudge")
    assert "friendly nudge" in model.requests[-1].last
    assert "dana@client.example" in preview.text and "Send" in preview.commands


async def test_without_a_model_the_nudge_is_a_plain_one(ada, box):
    await ada.start(TIDINGS_MODEL=None, TIDINGS_MODEL_URL=None)
    box.send("Offer", "Will you sign?")
    await ada.say("/watch Tell me if Dana hasn't replied by Thursday")
    [alert] = await until(ada, "12-10 17:00")
    assert "following up" in (await box.tap(alert, "Nudge")).text


@pytest.mark.parametrize("sender", [DANA, "carol@client.example"])
async def test_an_answer_closes_it_quietly_even_if_no_poll_has_seen_it(ada, box, sender):
    asked = box.send("Offer", "Will you sign?")
    await box.poll()
    await ada.say("/expect from:dana by Thursday")
    await until(ada, "12-10 16:00")
    box.receive("Re: Offer", "Yes.", answers=asked, sender=sender)
    assert not await until(ada, "12-10 17:00")
    assert "done: it came" in await ada.ask("/tasks")


async def test_what_is_no_answer(ada, box):
    box.receive("Earlier", "From before.")
    await box.poll()
    await ada.say("/expect from:dana by Thursday")
    asked = box.send("Offer", "Will you sign?")
    box.receive("Automatic reply: Offer", "I am away.", answers=asked)
    box.receive("About Dana", "Dana says hello.", sender=BOB)
    [alert] = await until(ada, "12-10 17:00")
    assert "Only an automatic reply came" in alert.text


async def test_a_bounce_is_news_at_once_and_only_once(ada, box):
    box.send("Offer", "Will you sign?")
    await box.poll()
    await ada.say("/expect from:dana by Thursday")
    daemon = {"sender": "MAILER-DAEMON@example.org"}
    box.receive("Delivery delayed", "dana@client.example: will retry", **daemon)
    assert not await box.poll()
    box.receive("Undelivered mail", "dana@client.example: no such user", **daemon)
    [alert] = await box.poll()
    assert "bounced" in alert and not await until(ada, "12-10 17:00")


async def test_with_the_source_down_it_could_not_tell(ada, box):
    await ada.say("/expect from:dana by Thursday")
    box.server.stop()
    try:
        [alert] = await until(ada, "12-10 17:00")
    finally:
        box.server.start()
    assert "could not tell" in alert.text and "post" in alert.text


async def test_a_daily_one_alerts_only_on_the_days_without(ada, box):
    await ada.say("/watch tell me if no backup mail comes by 7 each day")
    await ada.say("The backup is on my mind")  # The chat is no item.
    assert "has not come by Tue 8 Dec 2026 07:00" in texts(await until(ada, "12-08 07:00"))
    box.receive("Backup done", "Late.")
    await box.poll()
    assert len(await until(ada, "12-09 07:00")) == 1  # The late one was yesterday's.
    await until(ada, "12-10 02:00")
    box.receive("Backup done", "In time.")
    assert not await until(ada, "12-10 07:00")
    assert len(await until(ada, "12-11 07:00")) == 1


async def test_the_button_on_a_sent_mail(ada, box):
    preview = await box.call("mail_send", to=[DANA], subject='The "big" offer', body="Sign?")
    sent = await box.tap(preview, "Send")
    assert "Thu 10 Dec 2026 17:00" in (await box.tap(sent, "Expect a reply")).text
    [alert] = await until(ada, "12-10 17:00")
    assert "Nudge" in alert.commands


async def test_rewording_keeps_the_deadline_and_the_id(ada):
    await ada.say("/watch Tell me if Dana hasn't replied by tomorrow")
    await until(ada, "12-08 09:00")
    file = await ada.folder() / "HEARTBEAT.md"
    file.write_text(file.read_text().replace("Tell me if", "Please warn me if"))
    assert "Tue 8 Dec 2026 17:00" in await ada.ask("/tasks")
    assert len(await until(ada, "12-08 17:00")) == 1


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        ("", "Give a filter"),
        ("dana soon", "Give a filter"),
        ("from:dana by 2020-01-01", "has passed"),
        ("from:dana by 03/04", "day/month"),
        ('from:"Dana Reyes" subject:offer within 2 hours', "Mon 7 Dec 2026 12:00"),
        ("from:dana tomorrow 9am", "Tue 8 Dec 2026 09:00"),
        ("subject:report every Friday by noon", "every Friday at 12:00"),
        ("from:dana by today", "Mon 7 Dec 2026 17:00"),
    ],
)
async def test_what_the_command_says(ada, words, answer):
    assert answer in await ada.ask(f"/expect {words}")


async def test_a_longer_name_or_a_passing_mention_is_not_it(ada, box):
    await ada.say("/expect Dan by Thursday")
    await ada.say("/watch tell me if no backup mail comes by Thursday")
    box.receive("Slides", "Do you have a backup?", sender="Daniel <daniel@pizza.example>")
    assert len(await until(ada, "12-10 17:00")) == 2


async def test_after_downtime_the_latest_round_is_judged(ada, box):
    await ada.say("/expect subject:backup by 7am each day")
    await until(ada, "12-08 02:00")
    box.receive("Backup done")
    assert "Sat 12 Dec 2026 07:00" in texts(await until(ada, "12-12 09:00"))


async def test_the_same_words_can_be_asked_again(ada):
    for day in ("08", "09"):
        assert "Watching" in await ada.ask("/watch Tell me if Dana hasn't replied by tomorrow")
        assert len(await until(ada, f"12-{day} 17:00")) == 1


async def test_a_file_that_came_while_nothing_was_running_meets_it(ada):
    await ada.say("/expect subject:backup by Thursday")
    await ada.wait(seconds=1)
    (await ada.folder() / "inbox" / "backup.txt").write_text("backup")
    ada.clock.advance(days=4)
    await ada.app.ticks.queue.run_until_idle()  # Before the folder's own scan.
    assert not await ada.wait(seconds=31)
    assert "done: it came" in await ada.ask("/tasks")


async def test_after_the_clock_is_set_back_only_what_came_later_counts(ada):
    inbox = await ada.folder() / "inbox"
    (inbox / "invoice.txt").write_text("invoice")
    await ada.say("/heartbeat trigger")
    await ada.wait(seconds=1)
    ada.clock.advance(minutes=1)
    for topic in ("invoice", "backup"):
        await ada.say(f"/expect subject:{topic} by Thursday")
    ada.clock.advance(hours=-5)
    (inbox / "backup.txt").write_text("backup")
    await ada.say("/heartbeat trigger")
    await ada.wait(seconds=1)
    [alert] = await until(ada, "12-10 17:00")
    assert "invoice" in alert.text
