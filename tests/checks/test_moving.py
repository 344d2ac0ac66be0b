"""What has been told stays told after an export and an import."""

from datetime import timedelta

from bot.cli.transfer.export import export, read_export
from bot.cli.transfer.importing import take_in
from tests.checks.support import texts, until
from tests.heartbeat.support import poll, write_tasks
from tests.rig import BEN
from tests.sources.samples import calendar, event
from tests.sources.website import Site

TASKS = """\
- Tell me about clashes
- Remind me of mail that I haven't answered in two days
- Remind me 2 days before each meeting
"""


async def test_clashes_open_loops_and_coming_events_do_not_alert_again(ada, box, tmp_path):
    await ada.say("/tasks", BEN)
    start = f"DTSTART:{ada.clock.now + timedelta(days=4):%Y%m%dT%H%M%SZ}"
    events = (event(name, f"Meeting {name}", start, "DURATION:PT1H") for name in "ab")
    async with Site() as site:
        site.body = calendar(*events)
        await box.connect(ada.app.source_kinds["ics"], "work", {"address": site.address}, False)
        await write_tasks(ada, TASKS)
        box.receive("Visit", "Can you do Tuesday?")
        await poll(ada)
        await until(ada, "12-09 12:00")
        for told in ("clashes with", "Visit", "Coming up"):
            assert told in texts(ada.sent())
        await ada.db.read(export, ada.app.documents, await ada.user(), tmp_path / "export")

        before = len(ada.sent(BEN))
        await take_in(ada.app, await ada.user(BEN), read_export(tmp_path / "export"))
        await until(ada, "12-09 13:30")
        await until(ada, "12-10 14:00")
    assert texts(ada.sent(BEN)[before:]) == ""
