"""Each way in, with the limits made small so that the tests are quick."""

import json

import pytest
import sqlalchemy
from aiohttp import web

from bot.sources import agenda, reading
from bot.sources.contract import SourceError
from bot.sources.drops import Drops
from bot.sources.files import ingest_paths
from bot.sources.isolation import parser
from bot.sources.isolation.protocol import Limits
from bot.sources.kinds import calendars
from storage.stores import events, sources
from storage.transaction import Transaction
from tests.fakes.server import LoopbackServer
from tests.servers import mail
from tests.sources import heavy
from tests.sources.samples import calendar, event, pdf
from tests.support import events_of

TOO_SLOW = "reading it takes more than 1 second"
TOO_LARGE = "reading it needs more than 150 MB of memory"
ENDLESS = "DTSTART:16010101T000000Z", "RRULE:FREQ=HOURLY;BYMINUTE=0,15,30,45"


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(parser, "LIMITS", Limits(seconds=1, megabytes=150))


@pytest.fixture
def ended(caplog):
    """How many children have passed a limit."""
    return lambda: caplog.text.count("parser.ended")


def laden():
    message = mail("Plans", "See these.")
    for name, data in (("drawings.pdf", heavy.drawings()), ("note.pdf", pdf("Roof quote"))):
        message.add_attachment(data, "application", "pdf", filename=name)
    return message


async def test_ingest_names_each_file_and_its_limit_and_goes_on(db, user, seen, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, build in heavy.HEAVY.items():
        (folder / name).write_bytes(build())
    (folder / "last.txt").write_text("Fine")
    report = await ingest_paths(db, user, [folder])
    assert list(map(str, report.failures)) == [
        f"drawings.pdf: {TOO_SLOW}",
        f"empty.docx: {TOO_LARGE}",
        f"endless.ics, event “Tick”: {TOO_SLOW}",
    ]
    assert list((await seen.memory()).values()) == ["Fine"]


async def test_a_mailbox_file_loses_only_the_heavy_attachment(db, user, seen, tmp_path):
    messages = mail("One", "first"), laden(), mail("Three", "third")
    separator = b"From ada Mon Dec  7 09:00:00 2026\n"
    (tmp_path / "a.mbox").write_bytes(b"".join(separator + m.as_bytes() + b"\n" for m in messages))
    report = await ingest_paths(db, user, [tmp_path / "a.mbox"])
    assert (report.new, report.unchanged, report.failures) == (3, 0, [])
    first, second, third = (await seen.memory()).values()
    assert (first, third) == ("first", "third")
    assert f"drawings.pdf\n(not read: {TOO_SLOW})" in second and "Roof quote" in second


async def test_a_mail_over_imap_is_kept_and_read_once(dovecot, add, poller, user, seen, ended):
    await add("imap", **dovecot.settings)
    dovecot.deliver(raw=laden().as_bytes())
    await poller.poll_user(user.id)
    await poller.poll_user(user.id)
    [news] = await seen.news()
    assert news.startswith("See these.") and f"(not read: {TOO_SLOW})" in news
    assert ended() == 1


@pytest.mark.parametrize("way", ["inbox", "folder"])
async def test_a_file_on_disk_is_refused_once(db, add, poller, user, seen, tmp_path, ended, way):
    (folder := tmp_path / "users" / user.name / "inbox").mkdir(parents=True)
    (folder / "drawings.pdf").write_bytes(heavy.drawings())
    (folder / "later.txt").write_text("Fine")
    if way == "folder":
        await add("folder", address=str(folder))
    for _ in range(2):
        look = poller.poll_user if way == "folder" else Drops(db, tmp_path / "users").scan_user
        await look(user.id)
    [told] = await seen.chat()
    assert "drawings.pdf" in told and TOO_SLOW in told and ended() == 1
    assert list((await seen.memory()).values()) == ["Fine"]


@pytest.mark.parametrize(
    ("kind", "fine", "bad"),
    [
        ("page", "<p>Bread</p>", lambda: "<p>Bread</p>" + "<i></i>" * 2_000_000),
        (
            "feed",
            "<rss version='2.0'/>",
            lambda: '{"version": "https://jsonfeed", "items": [' + "[]," * 3_000_000,
        ),
        ("ics", calendar(event()), lambda: calendar(*["X:1"] * 2_000_000)),
    ],
    ids=["page", "feed", "ics"],
)
async def test_a_heavy_download_is_parsed_once(db, site, add, poller, user, ended, kind, fine, bad):
    site.body = fine
    source = await add(kind, address=site.address)
    site.body = bad()
    for _ in range(2):
        await poller.poll_user(user.id)
        assert TOO_LARGE in (await db.read(sources.get, source.id)).problem
    assert ended() == 1
    with pytest.raises(SourceError, match=TOO_LARGE):
        await add(kind, "other", address=site.address)
    site.body = f"{fine}\n"
    await poller.poll_user(user.id)
    assert await db.read(sources.failing) == []


async def test_a_calendar_keeps_its_other_events(db, site, add, poller, user, seen, ended):
    site.body = calendar(event("tick", "Tick", *ENDLESS), event())
    await add("ics", address=site.address)
    site.body = calendar(event("tick", "Tick", *ENDLESS), event(title="Doctor"))
    await poller.poll_user(user.id)
    [told] = await seen.chat()
    assert "Tick" in told and TOO_SLOW in told and ended() == 1
    assert [one.title for one in await db.read(events_of, user.id)] == ["Doctor"]


async def test_a_stored_series_that_is_too_heavy_is_given_up_aloud(
    db, site, add, user, seen, clock
):
    site.body = calendar(event("e1", "Standup", "DTSTART:20261208T100000Z", "RRULE:FREQ=DAILY"))
    await add("ics", address=site.address)
    [item] = await seen.items()

    def as_an_earlier_release_took_it(tx):
        events.series(tx, item.id).rules = heavy.endless_calendar().decode()

    await db.write_global(as_an_earlier_release_took_it)
    for _ in range(2):
        clock.advance(days=2)
        await agenda.roll_forward(db, user.id)
    [told] = await seen.chat()
    assert "Standup" in told and TOO_SLOW in told


async def test_a_file_cannot_fill_the_parent_with_its_parts(
    db, add, poller, user, seen, tmp_path, monkeypatch
):
    monkeypatch.setattr(reading, "MOST_FAILURES", 5)
    monkeypatch.setattr(reading, "MOST_COLLECTED", 20)
    (folder := tmp_path / "in").mkdir()
    (tmp_path / "bad.jsonl").write_text("x\n" * 100)
    report = await ingest_paths(db, user, [tmp_path / "bad.jsonl"])
    assert len(report.failures) == 6 and "the rest was not read" in report.failures[-1].cause

    (folder / "many.jsonl").write_text("\n".join(json.dumps({"text": f"n{n}"}) for n in range(21)))
    await add("folder", address=str(folder))
    await poller.poll_user(user.id)
    assert "more than 20 items" in (await seen.chat())[0]


async def test_a_frequent_event_is_stored_whole_in_small_writes(db, site, add, user, clock):
    def count_rows(session, *_):
        largest.append(sum(isinstance(row, events.Event) for row in session.new))

    largest = []
    site.body = calendar(event("e1", "Often", "DTSTART:20261208T000000Z", "RRULE:FREQ=HOURLY"))
    sqlalchemy.event.listen(Transaction, "before_flush", count_rows)
    try:
        await add("ics", address=site.address)
    finally:
        sqlalchemy.event.remove(Transaction, "before_flush", count_rows)
    first = await db.read(events_of, user.id)
    assert (len(first), max(largest)) == (60 * 24 - 15, agenda.ROWS_AT_ONCE)
    assert await db.read(agenda.users_to_roll) == []

    clock.advance(days=3)
    await agenda.roll_forward(db, user.id)
    later = await db.read(events_of, user.id)
    assert len(later) == 62 * 24 and later[0].id == first[9].id


async def test_a_caldav_server_s_heavy_answer_is_refused(add, monkeypatch):
    class Server(LoopbackServer):
        def routes(self):
            return [web.route("*", "/{path:.*}", self._answer)]

        async def _answer(self, request):
            body = f"<multistatus xmlns='DAV:'>{'<a/>' * 3_000_000}</multistatus>"
            return web.Response(status=207, text=body, content_type="text/xml")

    monkeypatch.setattr(calendars, "CALDAV", Limits(megabytes=150, network=True))
    async with Server() as server:
        with pytest.raises(SourceError, match=TOO_LARGE):
            await add("caldav", address=server.url)
