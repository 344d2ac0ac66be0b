"""A week through the real process, with restarts, and with the clocks going back in it."""

import asyncio
import time
from datetime import datetime
from zoneinfo import ZoneInfo

from storage.snapshot import all_of
from storage.stores.alerts import Alert, Hold
from storage.stores.heartbeats import Heartbeat
from storage.stores.outbox import OutboxRow
from tests.checks.support import book, form
from tests.e2e.process import heard
from tests.heartbeat.support import NOOP, action, entries, verdict
from tests.mail.support import BOB, DANA, ME
from tests.servers import dovecot, radicale  # noqa: F401
from tests.support import eventually

BERLIN = ZoneInfo("Europe/Berlin")
TASKS = """\
- 30 minutes before each client meeting, send me a prep note
- Tell me when two meetings clash
- remind me of mail that I haven't answered in two days
- tell me when one of my invoices is overdue
- subject:outage
- not on weekends
- Every Tuesday at 7:30, /today
- Melde dich, wenn montags bis 7 Uhr kein Backup kommt
"""
ONCE = [
    "This is how I understand it",
    "“Pitch” (Tue 2026-10-27 14:30 to 15:30) clashes",
    "You have not answered bob@client.example's mail “Visit”",
    "No reply from Dana Reyes",
    "has not come by Mon 26 Oct 2026 07:00 CET",
    "Digest: 2 things",
    "Coming up: “Acme sync”",
    "Overdue since Mon 26 Oct 2026",
    "Tue 27 Oct 2026\nEvents",
]


def answer(request):
    if "Melde dich" in request.last:
        english = "Tell me if no backup comes by 7 on Mondays"
        return {"lines": [form("expectation", "by 7 on Mondays", topic="Backup", english=english)]}
    invoices = [label for label, text in entries(request).items() if "Payable" in text]
    return verdict(action("Invoice 12.", *invoices, due="2026-10-26")) if invoices else NOOP


async def test_each_kind_fires_exactly_once(tidings, db, telegram, model, dovecot, radicale):  # noqa: F811
    set_clock, now = tidings.with_settable_clock(), None

    def jump(when):
        nonlocal now
        now = datetime.strptime(f"2026-{when}", "%Y-%m-%d %H:%M").replace(tzinfo=BERLIN)
        set_clock(round(now.timestamp() - time.time()) + 1)

    async def reach(when, expected=None):
        """Until the heartbeat has seen that time. After a leap, a catch-up waits a step."""

        async def has_ticked():
            beats = await db.read(all_of, Heartbeat)
            return all(one.scheduled_from >= now for one in beats)

        jump(when)
        await eventually(has_ticked)
        return await heard(telegram, "1", expected) if expected else await asyncio.sleep(1)

    def mail(subject, text, **headers):
        return dovecot.deliver(subject, text, at=now, **{"sender": DANA} | headers)

    async def both_are_paused():
        return sum(alert.hold == Hold.PAUSE for alert in await db.read(all_of, Alert)) == 2

    async def all_is_sent():
        return not await db.read(all_of, OutboxRow)

    async def restart(service):
        await eventually(all_is_sent)  # A send that a kill leaves in doubt is rightly repeated.
        await service.kill()
        return await tidings.start()

    tidings.env |= telegram.env | model.env("ollama") | {"TIDINGS_ALLOW": "telegram:1"}
    model.default = answer
    jump("10-21 09:00")
    service = await tidings.start()
    telegram.say("1", "/timezone Berlin")
    await heard(telegram, "1", "Your time zone")
    radicale.make_calendar("work")
    for kind, server in (("imap", dovecot), ("caldav", radicale)):
        login = "--username", server.username, "--security", "plain", "--user", "telegram:1"
        await tidings.cli(
            "sources", "add", kind, server.settings["address"], *login, stdin=server.password
        )
    (tidings.home / "users/ada/HEARTBEAT.md").write_text(TASKS)
    await heard(telegram, "1", ONCE[0])
    telegram.say("1", "/expect from:dana subject:offer by Friday")
    telegram.say("1", "/expect from:carol by Friday")
    await heard(telegram, "1", "Watching", count=2)

    mail("Offer", "Will you sign?", folder="Sent", sender=ME, to=DANA)
    mail("Invoice 12", "Payable by 26 October.", folder="Sent", sender=ME, to="erin@client.example")
    mail("Visit", "Can you do Tuesday?", sender=BOB)
    mail("Report", "Attached.", sender="carol@client.example", cc=ME, to=BOB)
    book(radicale, "Acme sync", "2026-10-23 11:00", guest="dana@client.example")
    book(radicale, "Board", "2026-10-27 14:00")
    book(radicale, "Pitch", "2026-10-27 14:30")
    await reach("10-21 10:00", "clashes")
    book(radicale, "Acme sync", "2026-10-26 11:00", guest="dana@client.example")
    await reach("10-21 11:00")
    await eventually(lambda: any("2026-10-26 11:00" in one.last for one in model.requests))

    calls = len(model.requests)
    await reach("10-22 12:00")
    service = await restart(service)
    await reach("10-23 10:30")
    await reach("10-23 10:50", ONCE[2])
    await reach("10-23 17:00", ONCE[3])
    await reach("10-24 12:00")
    for subject in ("Outage one", "Outage two"):
        mail(subject, "Down.", sender="noreply@status.example")
    await eventually(both_are_paused)
    await reach("10-25 12:00")
    service = await restart(service)
    await reach("10-26 06:40")
    assert len(telegram.sent("1")) == 7
    await reach("10-26 07:00", ONCE[4])
    await reach("10-26 08:00", ONCE[5])
    assert "Will you sign?" in (await reach("10-26 10:30", ONCE[6])).text
    await restart(service)
    await reach("10-26 10:50")
    await reach("10-27 07:30", ONCE[8])
    await reach("10-27 09:00")
    await reach("10-27 09:20", ONCE[7])
    await reach("10-27 12:00")

    alerts = [message.text for message in telegram.sent("1")]
    assert [sum(words in text for text in alerts) for words in ONCE] == [1] * len(ONCE)
    assert len(alerts) == len(ONCE) + 3 and len(model.requests) == calls
