"""What the browser tests leave out: clashes, refusals, long lists and the like."""

import html
import re

from bot.memory.documents.store import HEARTBEAT
from channels.messages import Quote, Text
from storage.stores import ledger, sources
from storage.stores.ledger import LedgerRow
from tests.dashboard.support import field, signed_in, words
from tests.rig import ADA


def address_of(page, label):
    return html.unescape(re.search(f'href="([^"]*)"[^>]*>{label}', page.text)[1])


async def test_editing_tasks_overwrites_nothing_and_loses_nothing(rig, ada):
    file = await rig.folder() / HEARTBEAT
    typed = "\r\n- Tell me about Zoë’s </textarea> rent\r\n"
    base = field(await ada.get("/tasks"), "base")
    file.write_text("- Edited on disk\n")

    clash = await ada.post("/tasks/save", base=base, file=typed)
    assert clash.status_code == 409
    assert "Removed: Edited on disk" in words(clash)
    assert "\n\n- Tell me about Zoë’s &lt;/textarea&gt; rent\n</textarea>" in clash.text
    assert file.read_text() == "- Edited on disk\n"

    too_long = await ada.post("/tasks/save", base=base, file="x" * (2**20 + 1))
    assert (too_long.status_code, field(too_long, "base")) == (422, base)
    assert "x" * 2**20 in too_long.text

    await ada.post("/tasks/save", base=field(clash, "base"), file=typed)
    assert file.read_text() == typed.replace("\r", "")

    rig.clock.advance(days=15)
    late = await ada.post("/tasks/save", base=base, file="- Typed too late")
    assert late.status_code == 401 and "Typed too late" in words(late)


async def test_the_timeline_shows_what_a_quiet_tick_read_until_it_is_forgotten(rig, ada):
    await rig.news("Half price on okapi socks", title="Sale")
    rig.model.script({"decision": "noop", "reason": "Only an advert.", "actions": []})
    shown = words(await ada.post("/run", back="/heartbeat"))
    assert "Stayed quiet" in shown and "Only an advert." in shown and "okapi" in shown
    [question] = await rig.say("/forget okapi")
    await rig.press(question, "Erase")
    assert "okapi" not in words(await ada.get("/heartbeat"))


async def test_memory_is_browsed_by_source_and_entity_a_page_at_a_time(rig, ada):
    for number in range(21):
        rig.clock.advance(minutes=1)
        await rig.news(f"Letter number {number}.", author="Grace Hopper <grace@example.com>")
    await rig.news("A letter from a blog.", source_kind="feed", source_id="blog")
    start = await ada.get("/memory")
    assert "22 items" in words(start)
    assert "1 item," in words(await ada.client.get(address_of(start, "blog")))
    hers = await ada.client.get(address_of(start, "Grace Hopper"))
    assert "21 items" in words(hers) and "number 0." not in words(hers)
    last = words(await ada.client.get(address_of(hers, "Next")))
    assert "number 0." in last and "number 1." not in last


async def test_chat_that_holds_outside_text_has_a_name_for_people(rig, ada):
    await rig.say(Text("", quotes=(Quote("forward", "The boiler leaks.", "Eve"),)))
    assert "conversation (chat with outside text)" in await rig.ask("/search boiler")
    start = await ada.get("/memory")
    narrowed = words(await ada.client.get(address_of(start, "chat with outside text")))
    assert "boiler" in narrowed and "chat-quoting" not in narrowed


async def test_each_compaction_shows_its_lines(rig, ada):
    (await rig.folder() / "MEMORY.md").write_text("- Lives in Leeds\n")
    await rig.say("I moved to York")
    await rig.say("/new")
    rig.model.script({"summary": "A move.", "add": ["Lives in York"], "remove": ["Lives in Leeds"]})
    await rig.compact()
    shown = words(await ada.get("/facts", cause="compaction"))
    assert "Removed: Lives in Leeds Added: Lives in York" in shown
    assert re.search(r"1–\d: 1 line added, 1 removed", shown) and "Edited on disk" not in shown


async def test_sources_from_the_web_stay_off_the_disk_and_the_private_network(
    rig, ada, site, tmp_path
):
    host, login = site.url.removeprefix("http://"), {"username": "ada", "password": "hunter2"}
    for kind, address, cause in [
        ("folder", str(tmp_path), "only on the command line"),
        ("feed", tmp_path.as_uri(), "must start with"),
        ("feed", f"http://ada:pw@{host}/", "out of the address"),
        ("imap", host, "not public"),
        *((kind, site.address, "not public") for kind in ("feed", "page", "ics", "caldav")),
    ]:
        page = await ada.post("/sources/add", kind=kind, address=address, security="plain", **login)
        assert page.status_code == 422 and cause in words(page), kind
        assert field(page, "address") == address and "hunter2" not in page.text
    assert site.answers == []

    await rig.start(TIDINGS_FETCH_ALLOW=host)
    ada = await signed_in(rig, ADA)
    added = await ada.post("/sources/add", kind="page", address=site.address, security="tls")
    assert "is news. Its text may be sent to: compat:fake-model at 127.0.0.1" in words(added)
    await ada.post("/run")
    assert site.answers == [200, 304]

    await rig.start(TIDINGS_FETCH_ALLOW=None)
    ada = await signed_in(rig, ADA)
    await ada.post("/run")
    assert "Failing The address is not public" in words(await ada.get("/sources"))
    assert "not public" in words(await ada.post("/sources/test", id=field(added, "id")))
    assert site.answers == [200, 304]

    await ada.post("/sources/remove", id=field(added, "id"), forget="yes")
    assert await rig.db.read(sources.of_user, (await rig.user()).id) == []
    assert "Bread" not in words(await ada.get("/memory"))


async def test_a_reminder_from_the_web_arrives_in_chat(rig, ada):
    unclear = await ada.post("/reminders/add", reminder="some time, water the fern")
    assert (unclear.status_code, field(unclear, "reminder")) == (422, "some time, water the fern")
    await ada.post("/reminders/add", reminder="in 20 min water the fern")
    [message] = await rig.wait(minutes=20)
    assert "water the fern" in message.text


async def test_the_chart_has_a_bar_for_each_day_with_spend(rig, ada, ben):
    user_id, today = (await rig.user()).id, rig.clock.now.date()

    async def spend(day, usd):
        same = {"user_id": user_id, "purpose": "turn", "model": "m", "background": False}
        await rig.db.write_global(ledger.record, LedgerRow(**same, day=day, charged_usd=usd))
        page = await ada.get("/spend")
        return re.findall(r'height="([\d.]+)" rx', page.text), words(page)

    bars, shown = await spend(today.replace(day=2), 0.3)
    assert bars == ["160.0"] and "lies above this chart" in shown
    bars, shown = await spend(today, 3)
    assert bars == ["8.0", "80.0"] and "dashed line" in shown
    assert "Today $3.00 of $5.00" in shown and "This month $3.30 of $50.00" in shown
    assert "This month $0.00" in words(await ben.get("/spend"))


async def test_retry_reaches_someone_who_had_blocked_the_bot(rig, ada, owner):
    rig.fakes["telegram"].block("1")
    await rig.say("/usage")
    await rig.wait(minutes=2)
    page = await owner.get("/owner")
    assert "none of their accounts can be reached" in words(page)
    rig.fakes["telegram"].unblock("1")
    await owner.post("/owner/retry", id=field(page, "id"))
    await rig.settle()
    assert "This month" in rig.sent()[-1].text
    assert "Everything has been delivered" in words(await owner.get("/owner"))
