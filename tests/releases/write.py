"""Writes this release's sample, by using the product until every table has a row.

Run it once for a release, with `pytest tests/releases/write.py`, and commit the new folder. It
holds the database with its key, an export and a backup. A released folder is never written again.
"""

import re
import shutil
import sqlite3
from contextlib import closing

from aiohttp import web

from bot.chat import sign_in
from bot.sources import manage
from storage.stores import tokens
from tests.actions.support import WritingMailbox
from tests.checks.support import form
from tests.fakes.model import Call, Hang
from tests.fakes.server import LoopbackServer
from tests.heartbeat.support import NOOP, action, verdict
from tests.media.conftest import Person
from tests.media.samples import picture
from tests.memory.model import CACHE, real_embedder
from tests.releases.test_samples import THIS_RELEASE, contents
from tests.rig import ADA
from tests.servers import dovecot  # noqa: F401
from tests.setup.support import cli  # noqa: F401
from tests.smtp import Smtp
from tests.support import eventually

CALENDAR = """BEGIN:VCALENDAR
VERSION:2.0
BEGIN:VEVENT
UID:choir
DTSTART:20261207T091000Z
DTEND:20261207T100000Z
RRULE:FREQ=MONTHLY
SUMMARY:Choir
END:VEVENT
END:VCALENDAR
"""


class Calendar(LoopbackServer):
    def routes(self):
        async def serve(request):
            return web.Response(text=CALENDAR, content_type="text/calendar")

        return [web.get("/", serve)]


async def test_write_the_sample(rig, model, dovecot, cli, tmp_path):  # noqa: F811
    draft = tmp_path / "sample"
    assert not THIS_RELEASE.exists(), "this release has its sample"
    real_embedder()
    (rig.home / "models").symlink_to(CACHE)
    await rig.start(TIDINGS_EMBEDDINGS=None)
    await converse(rig, model)
    await connect_sources(rig)
    await deal_with_mail(rig, model, dovecot)
    await leave_work_waiting(rig, model)
    await rig.stop()

    draft.mkdir()
    shutil.copy(rig.home / "secret.key", draft)
    with closing(sqlite3.connect(tmp_path / "tidings.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = DELETE")
        database.execute("PRAGMA page_size = 1024")
        database.execute("VACUUM INTO ?", [str(draft / "tidings.db")])
    unused = [table for table, rows in contents(draft / "tidings.db")[1].items() if not rows]
    assert not unused, "use these tables too"
    cli.env |= rig.env
    await cli("backup", draft / "backup.zip")
    await cli("export", draft / "export", "--user", ADA)
    shutil.copytree(draft, THIS_RELEASE)


async def converse(rig, model):
    await rig.say("/timezone Berlin")
    model.script(Call("remember", {"fact": "Ada keeps bees"}), "Noted.")
    await rig.say("I keep bees, with Marta Keller. My locker code is 4711.")
    [question] = await rig.say("/forget locker code")
    await rig.press(question, "Erase")
    await rig.say("/new")
    model.script({"summary": "They talked about hives.", "add": [], "remove": []})
    await rig.compact()
    model.script("Café Zürich it is.")
    await rig.say("Let us meet at Café Zürich, 北京路.")
    await Person(rig, ADA).send_file("hive.jpg", picture(), "My new hive.")
    for command in (
        "/remind every weekday at 8 feed the bees",
        '/watch "honey"',
        "/watch every Sunday at 18:00, sum up my week",
        "/quiet 23:00-06:00",
        "/link",
        "/sites add bees.example",
        "/addresses remove shop@bees.example",
        "/expect from:beekeepers by 2027-01-15",
    ):
        await rig.say(command)
    await rig.say("hello", "telegram:9")
    await rig.say("AAAA-BBBB-CCCC", "telegram:9")

    ada = await rig.user()
    await rig.db.write_global(tokens.issue, ada.id, "laptop")
    await rig.db.write_global(sign_in.link, "http://127.0.0.1", ada)


async def connect_sources(rig):
    app, ada = rig.app, await rig.user()
    async with Calendar() as calendar:
        settings = {"address": calendar.url}
        await manage.add(
            app.db, app.locks, app.vault, ada.id, app.source_kinds["ics"], "", settings
        )
    (await rig.folder()).joinpath("inbox/order.txt").write_text("Marta Keller orders honey.")
    await app.ticks.trigger(ada.id)
    await rig.wait(seconds=10)
    await rig.press(next(one for one in rig.sent() if "orders honey" in one.text), "Done")


async def deal_with_mail(rig, model, dovecot):  # noqa: F811
    """One mail is answered, one has a due date, and a fact is written with them in the prompt."""
    model.script({"lines": [form("watch", english="Tell me about my taxes")]})
    await rig.say("/watch Sag mir Bescheid, wenn es um meine Steuern geht")
    await rig.wait(seconds=1)
    box, model.default = WritingMailbox(rig, dovecot), NOOP
    async with Smtp() as smtp:
        await box.connect(box.kind, "post", dovecot.settings | {"smtp": smtp.address})
        alert = await box.alert("Jars", "Do you have honey left?")
        [preview] = await rig.say(f"/reply {alert.number} Six jars.")
        await box.tap(preview, "Send")

    def find_due_date(request):
        [task] = re.findall(r"\[(t\d+)\][^\n]*Steuern", request.text)
        return verdict(action("The tax form must be filed.", task=task, due="2027-01-20"))

    model.script(find_due_date)
    box.receive("Tax form", "File it by 20 January.")
    await box.poll()
    await rig.app.ticks.trigger((await rig.user()).id)
    await rig.settle()
    model.script(Call("remember", {"fact": "Ada has six jars left"}), "Noted.")
    await rig.say("Remember that I have six jars left.")


async def leave_work_waiting(rig, model):
    await rig.news("The honey fair has moved.")
    await rig.app.memory.embed_pending(64)
    model.script(Call("glob", {"pattern": "*"}), Hang())
    asked = len(model.requests)
    await rig.receive("which files do I have?")
    await rig.receive("/memory")
    await rig.turns.queue.start_ready()
    await eventually(lambda: len(model.requests) == asked + 2)
