"""The end of a source, or of its user's access, while the service is reading it."""

import json

from bot.sources import manage
from storage.stores import sources, users
from storage.stores.memory import chunks
from tests.e2e.process import heard
from tests.servers import dovecot  # noqa: F401
from tests.sources.website import Site
from tests.support import eventually, evidence_of, items_of


async def test_another_process_erases_a_source_in_mid_poll(tidings, db):
    def feed(count):
        entries = [{"id": n, "content_text": f"Entry {n}"} for n in range(1, count + 1)]
        return json.dumps({"version": "https://jsonfeed.org/version/1.1", "items": entries})

    async with Site() as site:
        site.body = feed(0)
        await tidings.cli("sources", "add", "feed", site.address)
        owner = await db.read(users.owner)
        site.body = feed(1000)
        poll = await tidings.spawn("heartbeat", "trigger")
        await eventually(lambda: db.read(chunks.count, owner.id))
        # What the command and the dashboard call. Starting either would outlast the poll.
        await db.write_global(
            manage.remove, await db.read(sources.named, owner.id, "feed"), forget=True
        )
        await poll.process.wait()
    assert await db.read(items_of, owner.id) == []
    assert await db.read(evidence_of, owner.id) == []


async def test_a_revoked_account_is_not_read(tidings, db, telegram, dovecot):  # noqa: F811
    async def remembered():
        return {item.title for item in await db.read(items_of, ada.id)} - {""}

    async def has_both():
        return await remembered() == {"Mail", "note.txt"}

    tidings.env |= telegram.env | {"TIDINGS_ALLOW": "telegram:1"}
    service = await tidings.start()
    telegram.say("1", "/help")
    await heard(telegram, "1", "/remind")
    await service.terminate()
    ada, login = await db.read(users.named, "ada"), dovecot.settings
    options = "--username", login["username"], "--security", "plain", "--user", "ada"
    await tidings.cli("sources", "add", "imap", login["address"], *options, stdin=login["password"])
    dovecot.deliver("Mail", "Meanwhile")
    for name in ("ada", "owner"):
        (inbox := tidings.home / "users" / name / "inbox").mkdir(exist_ok=True)
        (inbox / "note.txt").write_text("Meanwhile")

    tidings.env["TIDINGS_ALLOW"] = ""
    service = await tidings.start()
    owner = await db.read(users.owner)
    await eventually(lambda: db.read(items_of, owner.id))
    await tidings.cli("heartbeat", "trigger", "--user", "ada")
    assert await remembered() == set()
    await service.terminate()

    tidings.env["TIDINGS_ALLOW"] = "telegram:1"
    await tidings.start()
    await eventually(has_both)
