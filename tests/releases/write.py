"""Writes this release's sample database, by using the product until every table has a row.

Run it once for a release, with `pytest tests/releases/write.py`, and commit the new folder. The
folder of an earlier release is never written again.
"""

import shutil
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from aiohttp import web

from bot.chat import sign_in
from bot.sources import manage
from bot.sources.kinds import all_kinds
from storage.stores import tokens
from tests.fakes.model import Call, Hang
from tests.fakes.server import LoopbackServer
from tests.media.conftest import Person
from tests.media.samples import picture
from tests.memory.model import CACHE, real_embedder
from tests.rig import ADA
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


async def test_write_the_sample(rig, model, tmp_path):
    target = Path(__file__).with_name(version("tidings"))
    assert not target.exists(), "this release has its sample"
    real_embedder()
    (rig.home / "models").symlink_to(CACHE)
    await rig.start(TIDINGS_EMBEDDINGS=None)
    await converse(rig, model)
    await connect_sources(rig)
    await leave_work_waiting(rig, model)
    await rig.stop()

    target.mkdir()
    shutil.copy(rig.home / "secret.key", target)
    with closing(sqlite3.connect(tmp_path / "tidings.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = DELETE")
        database.execute("PRAGMA page_size = 1024")
        database.execute("VACUUM INTO ?", [str(target / "tidings.db")])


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
        await manage.add(app.db, app.locks, app.vault, ada.id, all_kinds(())["ics"], "", settings)
    (await rig.folder()).joinpath("inbox/order.txt").write_text("Marta Keller orders honey.")
    await app.ticks.trigger(ada.id)
    await rig.wait(seconds=10)


async def leave_work_waiting(rig, model):
    await rig.news("The honey fair has moved.")
    await rig.app.memory.embed_pending(64)
    model.script(Call("glob", {"pattern": "*"}), Hang())
    asked = len(model.requests)
    await rig.receive("which files do I have?")
    await rig.receive("/memory")
    await rig.turns.queue.start_ready()
    await eventually(lambda: len(model.requests) == asked + 2)
