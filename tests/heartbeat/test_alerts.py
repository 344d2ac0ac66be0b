"""How an alert looks, where and when it goes, and what its buttons do."""

from storage.stores import users
from tests.heartbeat.support import (
    action,
    add_calendar,
    alert_on,
    hear,
    live,
    state,
    verdict,
    write_tasks,
)
from tests.rig import ADA, BEN
from tests.sources.samples import calendar, event

SLACK = "slack:U0ADA"


async def test_an_alert_names_its_source_and_why_shows_the_evidence(rig, model):
    model.script(verdict(action("Sign [here](https://example.com) *now*.")))
    [alert] = await hear(rig, "Please sign the lease.", author="Grace", title="The_lease_")
    assert alert.text.endswith(
        "[here](https://example.com) *now*.\nemail (inbox) · Grace · The_lease_"
    )
    assert alert.buttons == ["Done", "Snooze", "Not useful", "Why"]
    [why] = await rig.press(alert, "Why")
    assert "urgent mail" in why.text
    assert "Please sign the lease." in why.text


async def test_a_reply_to_an_alert_makes_sense_to_the_model(rig, model):
    model.script(verdict(action("Shall I draft a reply?")), "Here it is.")
    await hear(rig, "Can we meet?")
    await rig.say("Sure")
    assert "Shall I draft a reply?" in model.requests[-1].text


async def test_snooze_brings_it_back_and_done_does_not(rig, model):
    model.default = alert_on("roof")
    [alert] = await hear(rig, "The roof leaks.")
    await rig.press(alert, "Snooze")
    assert await live(rig, minutes=45) == []
    [again] = await live(rig, minutes=15)
    assert again.text == alert.text
    await rig.press(again, "Snooze")
    await rig.press(alert, "Done")
    assert await live(rig, hours=2) == []
    assert len(model.requests) == 1


async def test_not_useful_feeds_later_triage_for_that_user_only(rig, model):
    await rig.say("/help", BEN)
    model.script(alert_on("sale"))
    [alert] = await hear(rig, "A sale ends today.")
    await rig.press(alert, "Not useful")
    await hear(rig, "Hello.")
    await hear(rig, "Hello.", BEN)
    _, adas, bens = model.requests
    assert "A sale ends today." in adas.last.partition("Not useful:")[2]
    assert "sale" not in bens.last


async def test_another_users_press_does_nothing(rig, model):
    model.script(alert_on("roof"))
    [alert] = await hear(rig, "The roof leaks.")
    for label in alert.commands:
        [answer] = await rig.press(alert, label, BEN)
        assert answer.text == "There is no such alert."
    for command in ("/alert", "/alert why", "/alert why -1", "/alert burn 1"):
        assert await rig.ask(command) == "There is no such alert."
    assert await hear(rig, "Hello.") + await live(rig, hours=2) == []
    assert "Not useful" not in model.requests[-1].last


async def test_it_goes_to_its_owners_last_used_channel_that_works(rig, model):
    [offer, *_] = await rig.say("/link")
    await rig.say(next(text for style, text, _ in offer.styled if style == "code"), SLACK)
    model.default = alert_on("Leak")

    async def reached(text):
        await hear(rig, text)
        return [who for who in (ADA, SLACK, BEN) for m in rig.sent(who) if text in m.text]

    for who, text in ((SLACK, "Leak one"), (ADA, "Leak two")):
        rig.clock.advance(seconds=1)
        await rig.say("/help", who)
        await rig.say("/help", BEN)
        assert await reached(text) == [who]
    rig.fakes["telegram"].block("1")
    assert await reached("Leak three") == [SLACK]


async def test_the_terminal_counts_only_while_it_is_open(rig, model):
    def use_terminal(tx):
        account = users.attach(tx, user, "terminal", chat_id)
        account.approved, account.last_used_at = True, tx.now

    user, model.default = await rig.user(), alert_on("Leak")
    rig.clock.advance(seconds=1)
    async with rig.app.router.serving_own_chat("terminal", user.id) as chat_id:
        await rig.db.write_global(use_terminal)
        assert await hear(rig, "Leak.") == []
    assert len(await rig.wait()) == 1


async def test_quiet_hours_hold_the_night_for_one_digest_that_spares_the_cap(rig, model):
    assert "are off" in await rig.ask("/quiet")
    await rig.say("/timezone Asia/Shanghai")
    assert "22:00" in await rig.ask("/quiet")
    await rig.say("/quiet 23:00-08:00")
    model.default = alert_on("Leak")
    await live(rig, hours=10, step=60)
    for number in range(11):
        assert await hear(rig, f"Leak {number}.") == []
    await rig.start()
    assert await live(rig, hours=4, minutes=45) == []
    [digest] = await live(rig, minutes=15)
    assert "11 things" in digest.text
    assert len(await hear(rig, "Leak by day.")) == 1


async def test_what_may_break_the_quiet(rig, model):
    await rig.say("/quiet 08:00-12:00")
    await rig.say("/quiet high on")
    await rig.say("/remind in 10 minutes stretch")
    await rig.say("/watch every day at 9:15, brief me")
    model.script(alert_on("Leak"), alert_on("Fire", priority="high"), "Your brief.")
    assert await hear(rig, "Leak.") == []
    assert len(await hear(rig, "Fire.")) == 1
    reminder, brief = await live(rig, minutes=15)
    assert ("stretch" in reminder.text, "Your brief." in brief.text) == (True, True)

    assert "22:00-08:00" in await rig.ask("/quiet whenever")
    assert (await state(rig))["held_alerts"] == 1
    await rig.say("/quiet off")
    [held] = await rig.wait()
    assert "Leak." in held.text


async def test_quiet_hours_in_the_file_take_effect_as_it_changes(rig):
    await write_tasks(rig, '- "leak"\n\nDon\'t message me between 8am and 11am.\n')
    assert await hear(rig, "A leak.") == []
    (await rig.folder() / "HEARTBEAT.md").write_text('- "leak"\n')
    assert len(await rig.wait()) == 1


async def test_low_priority_and_what_is_past_the_cap_make_one_digest(rig, model):
    await rig.say('/watch "invoice"')
    model.script(alert_on("Minor", priority="low"))
    model.default = alert_on("Leak")
    assert await hear(rig, "Minor.") == []
    assert len(await hear(rig, "An invoice.")) == 1
    assert [len(await hear(rig, f"Leak {n}.")) for n in range(12)] == [1] * 10 + [0] * 2
    assert len(await hear(rig, "Another invoice.")) == 1
    [digest] = await live(rig, hours=9, step=180)
    assert all(text in digest.text for text in ("3 things", "Minor.", "Leak 10.", "Leak 11."))
    assert "Leak 11." in (await rig.press(digest, "Why"))[0].text
    await live(rig, hours=7, step=420)
    await rig.wait(minutes=1)
    assert len(await hear(rig, "Leak tomorrow.")) == 1


async def test_the_catch_up_after_downtime_is_one_digest(rig, model):
    def slowly(request):
        rig.clock.advance(minutes=1)
        return alert_on("Leak")(request)

    await rig.say('/watch "invoice"')
    model.default = slowly
    assert await rig.wait(hours=5) == []
    for text in ("Leak one.", "Leak two.", "An invoice."):
        await rig.news(text)
    [digest] = await rig.wait(seconds=2)
    assert "3 things" in digest.text
    assert len(await hear(rig, "Leak three.")) == 1


async def test_an_event_is_announced_once_fifteen_minutes_ahead(rig, model):
    await write_tasks(rig, "")
    await rig.say("/quiet 08:00-12:00")
    dentist = event("e1", "Dentist", "DTSTART:20261207T093000Z", "LOCATION:Room 4")
    await add_calendar(
        rig, calendar(dentist, event("e2", "Holiday", "DTSTART;VALUE=DATE:20261208"))
    )
    assert await rig.wait(minutes=14) == []
    [notice] = await rig.wait(minutes=1)
    assert "09:30 UTC: Dentist, Room 4" in notice.text
    await rig.start()
    assert (
        await live(rig, minutes=10, step=5) + await live(rig, hours=14, minutes=25, step=865)
        == model.requests
        == []
    )


async def test_a_calendars_stamp_is_not_news_but_a_move_is(rig, model):
    for start, stamp in (("10", "01"), ("10", "02"), ("11", "03")):
        times = f"DTSTART:20261208T{start}0000Z", f"DTSTAMP:202612{stamp}T000000Z"
        await add_calendar(rig, calendar(event("e1", "Dentist", *times)), news=True)
        await rig.wait(seconds=2)
    assert ["[e1] changed" in request.last for request in model.requests] == [False, True]


async def test_pausing_the_events_task_stops_the_notices(rig):
    await write_tasks(rig, "- [paused] Tell me about upcoming meetings\n")
    await add_calendar(rig, calendar(event("e1", "Dentist", "DTSTART:20261207T093000Z")))
    assert await live(rig, minutes=30, step=5) == []
