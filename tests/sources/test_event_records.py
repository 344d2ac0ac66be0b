"""The user's own answer, clashes, free time, and calendars as programs really write them."""

import re
from pathlib import Path

import pytest
from aiohttp import web

from bot.sources.ingestion import Ingestion
from bot.sources.kinds.calendars import CalDav, Ics
from storage.stores import sources
from tests.fakes.server import LoopbackServer
from tests.heartbeat.support import NOOP, add_calendar, add_source, live, poll, write_tasks
from tests.mail.support import use
from tests.rig import BEN
from tests.sources.samples import calendar, event, read, read_one, refusal
from tests.support import events_of

FIELD = Path(__file__).with_name("field")


def meeting(title, day, start, end, *more):
    times = f"DTSTART:{day}T{start}00Z", f"DTEND:{day}T{end}00Z"
    return event(title.lower().replace(" ", "-"), title, *times, *more)


def invited(answer):
    mine = f"ATTENDEE;PARTSTAT={answer}:mailto:Ada@example.org"
    return f"ORGANIZER;CN=Dana:mailto:dana@client.example\r\n{mine}"


@pytest.fixture
async def publish(rig, site, model):
    """Serves the events as Ada's calendar, and gives the alerts that this brings."""
    model.default = NOOP
    await rig.say("/addresses add ada@example.org")
    await write_tasks(rig, "- source:calendar\n")

    async def publish(*listed, whole=None):
        is_first, site.body = not site.body, whole or calendar(*listed)
        if is_first:
            await add_source(rig, Ics(), "work", {"address": site.address})
        return [message.text for message in await poll(rig)]

    return publish


async def starts(rig):
    found = await rig.db.read(events_of, (await rig.user()).id)
    return [f"{one.starts_at:%d %H:%M}" for one in found]


async def test_a_declined_event_is_not_announced_and_its_changes_are_silent(publish, rig):
    kept = meeting("Review", "20261207", "1000", "1100", invited("ACCEPTED"))
    declined = meeting("Sales", "20261207", "1000", "1100", invited("DECLINED"))
    later = meeting("Party", "20261220", "1000", "1100", invited("DECLINED"))
    await publish(kept, later)
    assert await publish(kept, declined, later.replace("T1100", "T1200")) == []
    assert await publish(kept, declined) == []
    [notice] = await live(rig, hours=1)
    assert "Coming up at 10:00 UTC: Review" in notice.text


async def test_one_declined_occurrence_and_an_address_that_is_learnt_late(publish, rig):
    other = invited("DECLINED").replace("Ada@example.org", "ada@firm.example")
    daily = meeting("Sync", "20261207", "1000", "1100", "RRULE:FREQ=DAILY;COUNT=2")
    await publish(
        daily, meeting("Sync", "20261207", "1000", "1100", other, "RECURRENCE-ID:20261207T100000Z")
    )
    await rig.say("/addresses add ada@firm.example")
    await poll(rig)
    shown = await use(rig, "calendar")
    assert "Left out: 1 declined event." in shown and "12-08 10:00 to 11:00: Sync" in shown
    assert "Mon 2026-12-07: 09:00 to 18:00" in shown


async def test_declining_closes_the_alert_and_a_new_invitation_is_news(publish, rig):
    await rig.say("/quiet 08:00-09:20")
    await publish(event())
    invitation = meeting("Sales", "20261220", "1000", "1100", invited("NEEDS-ACTION"))
    await publish(event(), invitation)
    await publish(event(), invitation.replace("NEEDS-ACTION", "DECLINED"))
    assert await live(rig, minutes=30) == []
    [alert] = await publish(event(), invitation.replace("1220", "1221"))
    assert "When: “Sun 2026-12-20 10:00 UTC to" in alert and "→ “Mon 2026-12-21 10:00" in alert


async def test_an_alert_gives_the_time_in_the_persons_own_zone(publish, rig):
    await rig.say("/timezone Berlin")
    await publish(event())
    [alert] = await publish(event(), meeting("Sales", "20261220", "1000", "1100"))
    assert "When: Sun 2026-12-20 11:00 Europe/Berlin to Sun 2026-12-20 12:00 Europe/" in alert


@pytest.mark.parametrize("day", ["20261228", "20270614"])
async def test_triage_is_told_of_a_clash_however_far_off(publish, rig, model, day):
    await write_tasks(rig, "- Tell me about meetings\n")
    there = [
        meeting("Workshop", day, "0900", "1200"),
        meeting("Optional", day, "0900", "1200", "TRANSP:TRANSPARENT"),
        meeting("Just before", day, "1000", "1100"),
    ]
    await publish(*there)
    await publish(*there, meeting("Pitch", day, "1100", "1300", invited("NEEDS-ACTION")))
    await live(rig, minutes=15)
    shown = model.requests[-1].last
    assert "the user has not answered the invitation; it clashes with another event\n" in shown
    assert "Clashes with: “Workshop” (Mon " in shown and "09:00 to 12:00)\n" in shown


async def test_an_invitation_by_mail_names_its_clash(publish, rig, model, tmp_path):
    await write_tasks(rig, "- Tell me about meetings\n")
    pitch = meeting("Pitch", "20261228", "1100", "1300")
    await add_calendar(rig, calendar(meeting("Workshop", "20261228", "0900", "1200"), pitch))
    (inbox := await rig.folder() / "inbox").mkdir(exist_ok=True)
    (inbox / "a.eml").write_text(
        f"Subject: Pitch\nContent-Type: text/calendar\n\n{calendar(pitch)}"
    )
    await rig.say("/heartbeat trigger")
    await live(rig, minutes=30)
    assert "Clashes with: “Workshop” (Mon 2026-12-28 09:00 to 12:00)\n" in model.requests[-1].last


async def report_on(rig, *mails):
    """The triage report, after calendars have come by mail."""
    await write_tasks(rig, "- Tell me about meetings\n")
    for number, (method, one) in enumerate(mails):
        body = calendar(f"METHOD:{method}", one)
        raw = f"Subject: {number}\nContent-Type: text/calendar; method={method}\n\n{body}"
        await Ingestion(rig.db, await rig.user()).store([read_one("a.eml", raw)], lambda _: True)
    await live(rig, minutes=30)
    return rig.model.requests[-1].last


async def test_calendar_mail_says_what_it_is_and_knows_the_calendar(publish, rig):
    lunch = meeting("Lunch", "20261228", "1200", "1300")
    declined = meeting("Sales", "20261229", "1200", "1300", invited("DECLINED"))
    await publish(lunch, declined, event("h", "Holiday", "DTSTART;VALUE=DATE:20261228"))
    refusal = meeting("Kickoff", "20261230", "1200", "1300", invited("DECLINED"))
    moved = lunch.replace("T1200", "T1230")
    shown = await report_on(rig, ("REQUEST", moved), ("REQUEST", declined), ("REPLY", refusal))
    assert "Clashes with" not in shown and "Sales" not in shown
    assert "That day also has: “Holiday”" in shown and "clashes with nothing" not in shown
    assert "Answer to an invitation: Ada@example.org declined" in shown


async def test_an_invitation_without_end_holds_up_no_triage(publish, rig):
    await rig.say("/timezone Asia/Tokyo")
    endless = event("x", "Endless", "DTSTART:20261228T100000Z", "DTEND:99991231T235959Z")
    [told] = await publish(endless)
    assert "could not read" in told and "Endless" in told
    assert "Endless" in await report_on(rig, ("REQUEST", endless))


async def test_namesakes_at_one_time_clash(publish, rig):
    one = meeting("Interview", "20261228", "1000", "1100")
    await publish(one, one.replace("UID:interview", "UID:other"))
    assert "and “Interview”" in await use(rig, "calendar", start="2026-12-28")


@pytest.mark.parametrize(
    "owner, is_hidden", [("bob@example.org", False), ("ada@gmail.example", True)]
)
async def test_a_calendar_s_name_stands_for_the_user_only_if_she_is_not_named(
    publish, rig, owner, is_hidden
):
    hers = [] if is_hidden else [invited("NEEDS-ACTION")]
    theirs = f"ATTENDEE;PARTSTAT=DECLINED:mailto:{owner}"
    await publish(
        f"X-WR-CALNAME:{owner}", meeting("Review", "20261208", "1000", "1100", theirs, *hers)
    )
    assert ("Review" not in await use(rig, "calendar")) == is_hidden


async def test_moving_a_declined_occurrence_is_no_news(publish):
    weekly = meeting("Sync", "20261208", "1000", "1100", "RRULE:FREQ=WEEKLY")
    one = meeting(
        "Sync", "20261215", "1000", "1100", invited("DECLINED"), "RECURRENCE-ID:20261215T100000Z"
    )
    await publish(weekly, one)
    assert await publish(weekly, one.replace("END:20261215T11", "END:20261215T13")) == []


async def test_the_tool_gives_clashes_and_free_time_in_the_user_s_zone(publish, rig):
    await rig.say("/timezone America/New_York")
    await publish(
        meeting("Review", "20261228", "1500", "1600", invited("TENTATIVE"), "LOCATION:Room 4"),
        meeting("Call", "20261228", "1530", "1700"),
        meeting("Webinar", "20261228", "1900", "2000", "X-MICROSOFT-CDO-BUSYSTATUS:FREE"),
        event("b", "Birthday", "DTSTART;VALUE=DATE:20261228"),
        event("o", "Away", "DTSTART;VALUE=DATE:20261229", "TRANSP:OPAQUE"),
    )
    shown = await use(rig, "calendar", start="2026-12-28", end="2026-12-29")
    assert re.sub(r"\[event \d+\] ", "", shown).splitlines()[1:-1] == [
        "2026-12-28 to 2026-12-29, in America/New_York.",
        "",
        "Clashes:",
        "“Review” (Mon 2026-12-28 10:00 to 11:00) and “Call” (Mon 2026-12-28 10:30 to 12:00)",
        "",
        "Free:",
        "Mon 2026-12-28: 09:00 to 10:00, 12:00 to 18:00 (but that day has “Birthday”)",
        "Tue 2026-12-29: nothing",
        "",
        "Events:",
        "Mon 2026-12-28, all day: Birthday; blocks no time",
        "Mon 2026-12-28 10:00 to 11:00: Review; at Room 4; organised by Dana <dana@client.example>;"
        " with Ada@example.org; the user has answered maybe",
        "Mon 2026-12-28 10:30 to 12:00: Call",
        "Mon 2026-12-28 14:00 to 15:00: Webinar; blocks no time",
        "Tue 2026-12-29, all day: Away",
    ]
    assert "end must be" in await use(rig, "calendar", start="2026-12-28", end="2026-12-01")
    assert "no calendar" in await use(rig, "calendar", BEN)


async def test_the_tool_reaches_the_past_and_the_far_future(publish, rig):
    weekly = meeting("Sync", "20260105", "1000", "1100", "RRULE:FREQ=WEEKLY")
    await publish(weekly, meeting("Audit", "20260302", "1030", "1200"))
    past = await use(rig, "calendar", start="2026-03-02", days=1)
    assert "“Sync” (Mon 2026-03-02 10:00 to 11:00) and “Audit”" in past
    far = await use(rig, "calendar", start="2027-09-06", days=1, free_to=24)
    assert "Mon 2027-09-06: 09:00 to 10:00, 11:00 to 00:00" in far


@pytest.mark.parametrize(
    "names, expected",
    [
        ("zone-a zone-b", ["12 00:00", "12 09:00"]),
        ("same-uid", ["05 18:00", "12 18:00", "19 18:00"]),
        ("rrule-spaces", ["04 09:00", "06 09:00", "08 09:00"]),
        ("xwr-empty", ["05 09:00"]),
        ("start-twice", ["06 09:00", "07 09:00"]),
    ],
)
async def test_field_calendars(publish, rig, names, expected):
    await publish(whole="".join((FIELD / f"{name}.ics").read_text() for name in names.split()))
    assert await starts(rig) == expected


def test_a_zone_is_not_borrowed_from_another_file():
    lisbon, tokyo = ((FIELD / f"zone-{name}.ics").read_text() for name in "ab")
    assert [read_one("a.ics", text).timestamp.hour for text in (lisbon, tokyo)] == [9, 0]
    start, end = tokyo.index("BEGIN:VTIMEZONE"), tokyo.index("BEGIN:VEVENT")
    assert "is unknown" in refusal("c.ics", tokyo[:start] + tokyo[end:])


def test_two_different_starts_are_refused_by_name_and_a_higher_sequence_replaces():
    twice = event("t", "Boiler", "DTSTART:20270106T090000Z", "DTSTART:20270106T100000Z")
    revised = event("e1", "Dentist", "DTSTART:20261209T100000Z", "SEQUENCE:1")
    [item], [failure] = read("home.ics", calendar(twice, revised, event()))
    assert str(failure) == "home.ics, event “Boiler”: it has two starts"
    assert item.timestamp.day == 9


async def test_an_event_under_a_new_uid_is_the_same_event(publish, rig):
    soon = meeting("Quiz", "20261207", "0910", "1000")
    assert len(await publish(soon)) == 1  # That it is coming up.
    for uid in ("second", "third"):
        assert await publish(soon.replace("UID:quiz", f"UID:{uid}")) == []
    assert await starts(rig) == ["07 09:10"]
    [alert] = await publish()
    assert "cancelled" in alert


async def test_events_that_share_a_uid_come_and_go_by_themselves(publish, rig):
    first, second, third = (meeting("Choir", f"202701{d}", "1800", "1900") for d in (12, 19, 26))
    await publish(first)
    for listed in ([first, second], [first, second, third]):
        [alert] = await publish(*listed)
        assert "New item" in alert
    assert len(await publish(second)) == 2
    assert await starts(rig) == ["19 18:00"]


async def test_a_calendar_of_an_earlier_release_is_read_again_without_news(publish, rig, site):
    await publish(meeting("Sales", "20261220", "1000", "1100", invited("DECLINED")))
    [source] = await rig.db.read(sources.of_user, (await rig.user()).id)

    def as_released(tx):
        sources.move_cursor(tx, source.id, {"format": None, "event:sales": "an older digest"})
        events_of(tx, source.user_id)[0].answer = ""

    await rig.db.write_global(as_released)
    assert await poll(rig) + await poll(rig) == []
    assert site.answers[-2:] == [200, 304]
    assert (await rig.db.read(events_of, source.user_id))[0].answer == "declined"


class HomePage(LoopbackServer):
    """A host whose calendars are elsewhere, as Fastmail's and Nextcloud's are."""

    def __init__(self, status, target):
        self._status, self._target = status, target

    def routes(self):
        async def answer(request):
            if request.path == "/.well-known/caldav":
                raise web.HTTPMovedPermanently(self._target)
            return web.Response(status=self._status, text="<html>Hi<br>", content_type="text/html")

        return [web.route("*", "/{path:.*}", answer)]


@pytest.mark.parametrize("status", [200, 404, 405])
async def test_caldav_is_discovered_from_a_bare_host(radicale, add, seen, status):
    radicale.make_calendar("work")
    radicale.put("work", "e1", calendar(event()))
    async with HomePage(status, radicale.url) as home:
        await add(CalDav(), **radicale.settings | {"address": home.url})
    assert list(await seen.memory()) == ["e1"]
