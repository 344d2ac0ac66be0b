import io
import json
from datetime import UTC, datetime
from email.message import EmailMessage

import pytest

from bot.sources.readers.base import MAX_FILE_BYTES
from bot.sources.readers.json_items import item_from_json
from bot.sources.unreadable import Unreadable
from tests.servers import mail
from tests.sources.samples import calendar, event, pdf, read, read_one, refusal, zip_bomb


def test_html_is_read_in_its_own_charset_without_scripts():
    page = '<meta charset="koi8-r"><title>Меню</title><script>x()</script><p>Борщ &amp; хлеб'
    assert read_one("a.html", page.encode("koi8-r")).text == "Меню\n\nБорщ & хлеб"


def test_colour_codes_and_hard_spaces_do_not_hide_words():
    assert read_one("a.txt", "\x1b[32mPay\xa0now\x1b[0m").text == "Pay now"


def test_pdf():
    assert read_one("a.PDF", pdf("Rent is due")).text == "Rent is due"


def test_docx_keeps_tables_in_their_place():
    import docx

    document, data = docx.Document(), io.BytesIO()
    document.add_paragraph("Before")
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Rent", "900"
    document.add_paragraph("After")
    document.save(data)
    assert read_one("a.docx", data.getvalue()).text == "Before\nRent | 900\nAfter"


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.docx", zip_bomb, "unpacks to more than 50 MB"),
        ("a.docx", lambda: b"plain", "not a Word document"),
        ("a.txt", lambda: bytes(MAX_FILE_BYTES + 1), "larger than 25 MB"),
        ("a.txt", lambda: b"a" * 1_000_001, "more than 1,000,000 characters"),
        ("a.txt", lambda: b"caf\0\xe9\0\0\1\2", "not valid UTF-8 text"),
        ("a.md", lambda: b" \n", "no text"),
        ("a.pdf", lambda: pdf(""), "OCR"),
        ("a.pdf", lambda: b"%PDF-1.4 and no more", "damaged"),
        ("a.png", lambda: b"", "not supported"),
        ("a.eml", lambda: b"just some words", "no mail headers"),
        ("a.ics", lambda: b"<html>", "not an iCalendar file"),
        ("a.ics", lambda: calendar(event())[:-20], "cut short"),
        ("a.xml", lambda: b"<html><p>Sign in", "not an RSS"),
    ],
)
def test_a_refusal_names_its_cause(name, make, cause):
    assert cause in refusal(name, make())


def test_an_item_from_json():
    given = {"id": "m1", "source_kind": "email", "source_id": "inbox", "author": "A", "title": "T"}
    item = item_from_json({**given, "timestamp": "2026-12-01T10:00:00+01:00", "text": "Hi"})
    assert {name: getattr(item, name) for name in given} == given
    assert item.timestamp == datetime(2026, 12, 1, 9, tzinfo=UTC)


def test_an_item_without_an_id_is_known_by_its_content():
    first, again, other = (item_from_json({"text": text}).id for text in ("a", "a", "b"))
    assert first == again != other


def test_outside_text_cannot_pass_for_the_conversation():
    assert item_from_json({"text": "a", "source_kind": "Conversation"}).source_kind == "chat"


@pytest.mark.parametrize(
    ("obj", "named"),
    [
        ({}, '"text"'),
        ({"text": " "}, '"text"'),
        ({"text": 5}, '"text"'),
        ({"text": "a", "id": True}, '"id"'),
        ({"text": "a", "Title": "b"}, '"title"'),
        ({"text": "a", "timestamp": "01/02/2026"}, '"timestamp"'),
        ({"text": "a", "timestamp": 1796000000}, '"timestamp"'),
        (["a"], "object"),
    ],
)
def test_a_bad_field_is_named(obj, named):
    with pytest.raises(Unreadable, match=named):
        item_from_json(obj)


def test_a_bad_line_is_reported_and_the_rest_go_in():
    lines = ['{"text": "a\u2028b"}', "", "{oops", '{"id": 1}', "[" * 9999, '{"text": "c"}']
    found, failures = read("a.jsonl", "\r\n".join(lines).encode("utf-16"))
    assert [item.text for item in found] == ["a\u2028b", "c"]
    assert [failure.name for failure in failures] == [f"a.jsonl, line {n}" for n in (3, 4, 5)]


@pytest.mark.parametrize("whole", [{"text": "a"}, [{"text": "a"}]])
def test_indented_json_is_read_too(whole):
    assert read_one("a.json", json.dumps(whole, indent=2)).text == "a"


def test_a_reply_loses_its_quote_and_keeps_its_thread():
    text = "Yes.\n\nOn Mon, 7 Dec 2026 at 09:00, Ada\n<ada@example.org> wrote:\n> Tea?\n\nAt five."
    reply = mail("Re: Tea", text, message_id="<c@x>", references="<a@x> <b@x>")
    item = read_one("a.eml", reply.as_bytes())
    assert (item.id, item.thread, item.text) == ("c@x", "a@x", "Yes.\n\nAt five.")
    assert (item.author, item.recipients) == ("Grace <grace@example.com>", ("ada@example.org",))


def test_a_forward_keeps_what_it_forwards():
    text = "FYI\n\nFrom: Bank\nSent: Monday\n\n> Pay by Friday"
    assert read_one("a.eml", mail("FW: Bill", text, in_reply_to="<a@x>").as_bytes()).text == text


def test_an_html_only_reply():
    message = mail("Re: Tea", "")
    html = "<style>p{}</style><p>Très bien</p><blockquote type=cite>Tea?</blockquote>"
    message.set_content(html, subtype="html", charset="iso-8859-1")
    assert read_one("a.eml", message.as_bytes()).text == "Très bien"


def test_attachments_are_read_or_at_least_named():
    message = mail("Bill", "See attached.")
    message.add_attachment(pdf("Pay 40 by Friday"), "application", "pdf", filename="bill.pdf")
    message.add_attachment(b"\x89PNG", "image", "png", filename="logo.png")
    message.add_attachment(calendar(event()), subtype="calendar")
    assert read_one("a.eml", message.as_bytes()).text.split("\n\n") == [
        "See attached.",
        "Attachment: bill.pdf\nPay 40 by Friday",
        "Attachment: logo.png",
        "Invitation",
        "Dentist\nWhen: Tue 2026-12-08 10:00 UTC",
    ]


def test_mbox():
    bodies = [mail("A", "One\n\nFrom here on, two\n>From three"), EmailMessage(), mail("B", "Four")]
    bodies[1].set_payload("no headers")
    data = b"".join(
        b"From a@x Mon Dec  7 09:00:00 2026\n" + one.as_bytes() + b"\n" for one in bodies
    )
    found, [failure] = read("a.mbox", data)
    assert [item.text for item in found] == ["One\n\nFrom here on, two\nFrom three", "Four"]
    assert failure.name == "a.mbox, message 2"


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["DTSTART;TZID=Mars/Olympus:20261208T100000"], "time zone"),
        (["DTSTART:soon"], "DTSTART"),
        (["DTSTART:20261208T100000Z", "RRULE:FREQ=SECONDLY"], "repeat rule"),
        (["LOCATION:Here"], "no start"),
    ],
)
def test_a_bad_event_is_named_and_the_rest_go_in(lines, cause):
    [good], [failure] = read("a.ics", calendar(event("bad", "Odd", *lines), event()))
    assert good.title == "Dentist"
    assert "Odd" in failure.name
    assert cause in failure.cause


def test_feed_entries_that_share_a_link_stay_apart():
    entries = "".join(f"<item><title>{n}</title><link>http://x/</link></item>" for n in "ab")
    found, _ = read("a.rss", f'<rss version="2.0"><channel>{entries}</channel></rss>')
    assert len({item.id for item in found}) == 2


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "cp1252"),
        ("item,price\nMilk,£1.20\nBread,£0.95", "cp1252"),
        ("Ångström;12,50 €", "cp1252"),
        ("Dzień dobry, proszę zapłacić rachunek do piątku.", "cp1250"),
        ("Привет, как дела", "cp1251"),
        ("会議は明日です", "cp932"),
        ("1,2\n" * 9999 + "é", "utf-8"),
    ],
    ids=lambda value: value[:6],
)
def test_a_file_in_a_windows_code_page_is_read(text, encoding):
    assert read_one("bills.csv", text.encode(encoding)).text == text
