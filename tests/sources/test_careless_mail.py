import pytest

from bot.sources.readers.mail import mail_item
from tests.sources.samples import read, read_one, refusal


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Tuesday, December 1, 2026 9:00 PM", "21:00"),
        ("December 1, 2026 at 9:00:00\u202fp.m. EST", "02:00"),
        ("Tue, 1 Dec 2026 9:00pm +0100", "20:00"),
        ("Tue, 1 Dec 2026 12:30 AM", "00:30"),
        ("Tue, 1 Dec 2026 12:30 PM", "12:30"),
        ("Tue, 1 Dec 2026 21:00 PM", "21:00"),
        ("2026-12-01T21:00:00Z", "21:00"),
        ("2026-12-01 21:00:00 +0100 (CET)", "20:00"),
        ("2026-12-01 9:00 PM UTC", "21:00"),
    ],
)
def test_a_date_is_read_as_it_was_meant(written, meant):
    sent = read_one("a.eml", f"Date: {written}\n\nHi").timestamp
    assert f"{sent:%Y-%m %H:%M %Z}" == f"2026-12 {meant} UTC"


def test_a_name_keeps_what_stands_before_its_comma():
    to = 'a@x.org, van der Berg, Jan <j@x.org>, "Ng, Al" <n@x.org>, Bo <b@x.org>, Li, Y <l@x.org>'
    item = read_one("a.eml", f"From: Müller, Zoë <z@example.org>\nTo: {to}\n\nHi")
    assert item.author == "Müller, Zoë <z@example.org>"
    assert len(item.recipients) == 5 and ", ".join(item.recipients) == to.replace('"', "")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    "rest",
    [
        "\nGrüße",
        "Content-Type: text/plain; charset=iso-8859-1\n\nGrüße",
        "Content-Type: text/plain; charset=utf-16\n\nGrüße",
        "Content-Type: text/plain; charset=mac\nContent-Transfer-Encoding: base64\n\nR3Kfp2U=",
    ],
)
def test_mail_saved_as_utf_16_is_read(encoding, rest):
    text = f"From: Zoë <z@example.org>\n{rest}\n"
    item = read_one("a.eml", text.encode(encoding))
    assert (item.author, item.text) == ("Zoë <z@example.org>", "Grüße")
    mbox = f"From z@example.org Mon Dec  7 09:00:00 2026\n{text}\n" * 2
    assert read("a.mbox", mbox.encode(encoding)) == ([item, item], [])


def test_damaged_utf_16_is_named_as_the_cause():
    assert "UTF-16" in refusal("a.eml", "Subject: Hi\n\nHi".encode("utf-16")[:-1])


def test_a_file_name_given_both_whole_and_in_pieces():
    kind = "text/plain; name*=utf-8''a.txt; name*0*=utf-8''no; name*1*=te.txt"
    parts = "--b", "", "See it.", "--b", f"Content-Type: {kind}", "", "Roof quote", "--b--"
    head = "From: ada@example.org", "Content-Type: multipart/mixed; boundary=b", ""
    item = mail_item("\r\n".join([*head, *parts]).encode(), "mail")
    assert all(words in item.text for words in ("See it.", "note.txt", "Roof quote"))
