"""Mail, addresses, IMAP answers and invitations. Each reader is called without its safety net."""

from contextlib import suppress
from datetime import UTC, date, datetime
from email import message_from_string, policy
from email.utils import formataddr
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

from bot.actions.mail.message import Person
from bot.sources.kinds.imap_folders import Listed, folders_to_read, special_folder
from bot.sources.kinds.imap_responses import fetched
from bot.sources.readers.calendar_text import mended
from bot.sources.readers.feed_dates import read_date
from bot.sources.readers.mail import mail_item
from bot.sources.readers.mail_headers import read_headers
from bot.sources.unreadable import Unreadable
from bot.sources.writing.calendars import ical, ical_reading
from bot.sources.writing.connection import NotDone
from bot.text.addresses import address_of
from tests.fuzz.support import NUMBERS, encoded, for_any, is_storable, made_of
from tests.sources.samples import calendar, event, read

NOW, ZONE, ADA = datetime(2026, 12, 7, 9, tzinfo=UTC), ZoneInfo("Europe/Berlin"), "ada@example.org"
PEOPLE = made_of(
    *["Ada", ADA, f"<{ADA}>", "@", "bücher.example", "mailto:", "=?utf-8?q?=0A?=", "=?x?b?", "?="],
    *'<>",;:()\\.[]',
    most=6,
)
DATES = made_of(
    *[
        "Mon, ",
        "7 Dec 2026",
        "31 Feb 2026",
        "1 Jan 0001",
        "31 Dec 9999",
        "2026-12-07",
        "T",
        " 09:00",
    ],
    *[" 23:59:60", " +2359", " -9999", " EST", "Z", *NUMBERS[:-1]],
    most=5,
)
TYPES = made_of(
    *[
        "text/plain",
        "text/html",
        "text/calendar",
        "multipart/mixed",
        "message/rfc822",
        "; boundary=b",
    ],
    *[
        "; charset=",
        "utf-16",
        "idna",
        "hex",
        "; name*=",
        "x''%00",
        "; name*0*=",
        "; method=REQUEST",
    ],
    most=4,
)
HEADERS = st.one_of(
    st.tuples(
        st.sampled_from(["From", "To", "Cc", "Reply-To", "Subject", "List-Unsubscribe"]), PEOPLE
    ),
    st.tuples(st.sampled_from(["Message-ID", "References", "In-Reply-To"]), PEOPLE),
    st.tuples(st.just("Date"), DATES),
    st.tuples(st.sampled_from(["Content-Type", "Content-Disposition"]), TYPES),
    st.tuples(st.just("Content-Transfer-Encoding"), st.sampled_from(["base64", "uuencode", "?"])),
)


@for_any(
    headers=st.lists(HEADERS, max_size=5), body=made_of("Hi", "--b\n", "=", "<p>"), examples=1000
)
def test_any_mail_gives_a_storable_item(headers, body):
    lines = [f"{name}: {value}" for name, value in [*headers, ("From", ADA), ("Subject", "Roof")]]
    data = encoded("\r\n".join([*lines, "", body]))
    with suppress(Unreadable):
        item = mail_item(data, "mail", NOW)
        texts = item.id, item.text, item.title, item.author, item.thread, *item.recipients
        assert all(is_storable(text or "") for text in texts)
        assert item.timestamp.astimezone(ZONE)
    assert is_storable(read_headers(data).subject)


@for_any(written=PEOPLE, examples=1000)
def test_a_recipient_is_one_address_in_any_header_or_refused(written):
    with suppress(NotDone):
        person = Person.parse(written)
        header = formataddr((person.name, person.address))
        [found] = message_from_string(f"To: {header}\n\n", policy=policy.default)["to"].addresses
        assert found.addr_spec == person.address
        assert address_of(str(person)) == person.address.lower()


IMAP = made_of(
    *[
        "UID 7",
        " FLAGS (\\Seen)",
        " RFC822.SIZE ",
        "9" * 5000,
        " X-GM-LABELS (",
        '"a\\"b"',
        "&",
        "&AOQ",
    ],
    *[
        " X-GM-LABELS (&2D0- &A-)",
        " X-GM-LABELS (é\0)",
        "-",
        ")",
        '"',
        ' INTERNALDATE "',
        '07-Dec-2026 09:00:00 +0100"',
        '31-Feb-2026 09:00 +0000"',
    ],
    *['01-Jan-0001 00:00:00 +2359"', '31-Dec-9999 23:59:59 -2359"', "UID 99999999999999999999"],
    most=6,
)


@for_any(noise=IMAP, examples=1500)
def test_one_odd_imap_answer_costs_no_other_mail(noise):
    *odd, last = fetched([encoded(f"1 (UID 1 {noise}"), (b"2 (UID 2 BODY[] {2}", b"Hi"), b")"])
    assert (last.uid, last.literal) == (2, b"Hi")
    for one in odd:
        assert all(map(is_storable, one.labels))
        assert one.arrived_at is None or one.arrived_at.astimezone(ZONE)


@for_any(
    names=st.lists(made_of("INBOX", "Sent", "Trash", "[Gmail]", "/", ".", most=3), max_size=4),
    delimiter=st.sampled_from(["/", ".", "", None]),
)
def test_the_inbox_is_read_whatever_the_folders(names, delimiter):
    listed = [Listed(name, delimiter, frozenset()) for name in names]
    assert "INBOX" in folders_to_read(listed, [])
    assert special_folder(listed, "Sent") in [None, *listed]


@for_any(written=DATES, examples=500)
def test_a_feed_s_date_is_usable_or_unknown(written):
    assert (found := read_date(written)) is None or found.astimezone(ZONE)


MOMENTS = [
    *[":20261210T150000Z", ";VALUE=DATE:20261210", ";TZID=Europe/Berlin:20261210T150000", ":"],
    *[";TZID=Nowhere:20261211T150000", ":00010101T000000Z", ":99991231T235959Z", ":20261310"],
]
PROPERTIES = st.sampled_from(
    [
        *(
            name + when
            for name in ("DTEND", "RECURRENCE-ID", "EXDATE", "RDATE")
            for when in MOMENTS
        ),
        *(f"DURATION:{length}" for length in ("PT1H", "-PT1H", "P9999999D", "soon")),
        *(f"RRULE:FREQ={rule}" for rule in ("WEEKLY;COUNT=3", "DAILY;UNTIL=20261201", "NEVER")),
        *(f"SEQUENCE:{number}" for number in ("1", "-1", "x", "9" * 30)),
        *["STATUS:CANCELLED", "SUMMARY:Twice", "UID:other", "ORGANIZER:", "ATTENDEE;CN=a,b:x"],
        *[
            "BEGIN:VALARM",
            "END:VEVENT",
            "LOCATION:a\\n\0b",
            "DESCRIPTION;ENCODING=BASE64:!",
            " folded",
        ],
    ]
)
INVITATIONS = st.builds(
    lambda start, more: calendar(
        event("e", "Kickoff", f"DTSTART{start}", "ORGANIZER:mailto:dana@client.example", *more)
    ).replace("SUMMARY:Kickoff", f"SUMMARY:Kickoff\r\nATTENDEE:mailto:{ADA}"),
    st.sampled_from(MOMENTS),
    st.lists(PROPERTIES, max_size=3),
)


@for_any(text=INVITATIONS, examples=400)
def test_any_event_is_storable_or_named(text):
    items, failures = read("a.ics", text)
    assert items or failures or "CANCELLED" in text
    assert all(is_storable(item.text) for item in items)


@for_any(text=INVITATIONS, day=st.sampled_from([None, date(2026, 12, 17)]), examples=400)
def test_an_invitation_that_is_understood_can_be_answered(text, day):
    try:
        entry = ical_reading.describe(mended(encoded(text)), ZONE, [ADA], day, None)
    except Exception:  # The child process makes a refusal of any error.
        return
    if entry and entry.attendee:
        reply = ical.notice(entry, NOW, "REPLY", [entry.attendee], "ACCEPTED")
        assert reply.count("\nATTENDEE") == 1 and "PARTSTAT=ACCEPTED" in reply
