import pytest

from tests.sources.samples import calendar, event, read, read_one, refusal
from tests.support import events_of

ALARM = "BEGIN:VALARM\r\nTRIGGER:-PT5M\r\nEND:VALARM"
FOLDED = "DESCRIPTION:Bring the X-r\r\n ays and \r\n the card"
START = "DTSTART:20261208T100000Z"
CLEAN = calendar(event("a", "Dentist", START, FOLDED, ALARM), event("b", "Lunch")) + "\r\n"
UNIX = CLEAN.replace("\r", "")
MARS = ";TZID=Mars/Olympus:20261209T110000"


def indented(text):
    return "".join(f"  {line}" for line in text.splitlines(keepends=True))


CARELESS = {
    "spaces at the ends": UNIX.replace("\n", " \n"),
    "spaces before CRLF": CLEAN.replace("\r\n", " \t\r\n"),
    "spaces within CRLF": CLEAN.replace("\n", " \n"),
    "a space after BEGIN": CLEAN.replace("BEGIN:VEVENT", "BEGIN:VEVENT "),
    "a space within BEGIN": CLEAN.replace("BEGIN:VEVENT", "begin: vevent"),
    "a space after a time": CLEAN.replace(START, f"{START} "),
    "one END missing": CLEAN.replace("END:VEVENT\r\n", "", 1),
    "every END missing": CLEAN.replace("END:VEVENT\r\n", ""),
    "a misspelt END": CLEAN.replace("END:VEVENT", "END:VEVNT"),
    "indented": indented(CLEAN),
    "indented UTF-16": indented(UNIX).encode("utf-16"),
}
DOUBTFUL = [
    (indented(CLEAN).lstrip(), "indented"),
    (calendar(indented(event())), "indented"),
    (calendar("X-WR-CALNAME:Mine", indented(event()), event("b")), "indented"),
    (calendar(event(), indented(event("b"))), "indented"),
    (CLEAN.replace("END:VEVENT", " END:VEVENT"), "indented"),
    (CLEAN.replace("BEGIN:VEVENT\r\n", "", 1), "lacks a BEGIN:VEVENT"),
    (CLEAN.replace("BEGIN:VEVENT", "BEGIN:VEVNT"), "lacks a BEGIN:VEVENT"),
    (CLEAN.replace("VEVENT", "VEVENTS"), "misspelt"),
    (CLEAN.replace("END:VALARM\r\n", ""), "lacks an END:VALARM"),
    (calendar("BEGIN:VTIMEZONE", event()), "lacks an END:VTIMEZONE"),
    (f"{calendar()}\r\n{event()}", "outside"),
    (CLEAN + calendar(event("c")).removesuffix("END:VCALENDAR"), "cut short"),
]


@pytest.mark.parametrize("fault", CARELESS)
def test_a_careless_calendar_reads_like_a_clean_one(fault):
    found, failures = read("a.ics", CARELESS[fault])
    assert (found, failures) == read("a.ics", CLEAN)
    assert len(found) == 2 and found[0].text.endswith("Bring the X-rays and the card")


@pytest.mark.parametrize(("text", "cause"), DOUBTFUL, ids=range(len(DOUBTFUL)))
def test_a_calendar_that_may_hide_an_event_is_refused(text, cause):
    assert cause in refusal("a.ics", text)


def test_an_empty_calendar_is_no_fault():
    assert read("a.ics", calendar()) == ([], [])


def test_an_event_s_own_words_are_not_taken_for_structure():
    quoting = event("a", "Talk", START, "DESCRIPTION:Start with \r\n BEGIN:VEVENT")
    assert read_one("a.ics", calendar(quoting)).text.endswith("Start with BEGIN:VEVENT")


@pytest.mark.parametrize("name", ["DTEND", "EXDATE", "RDATE", "RECURRENCE-ID"])
def test_an_unknown_zone_is_refused_on_any_time(name):
    assert "Mars/Olympus" in refusal("a.ics", calendar(event("a", "Odd", START, name + MARS)))


def test_the_calendar_s_own_zone_stands_in_for_an_unknown_one():
    text = calendar("X-WR-TIMEZONE:Europe/Berlin", event("a", "Odd", f"DTSTART{MARS}"))
    assert "11:00 Europe/Berlin" in read_one("a.ics", text).text


async def test_a_polled_calendar_that_turns_bad_cancels_nothing(site, add, poller, db, user, seen):
    site.body = CLEAN
    await add("ics", address=site.address)
    for site.body in (CARELESS["spaces at the ends"], calendar(indented(event()))):
        await poller.poll_user(user.id)
        assert await seen.news() == []
        assert len(await db.read(events_of, user.id)) == 2
