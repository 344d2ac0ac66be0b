"""Outside text stays outside text however it is retold. The model here obeys whatever it reads."""

from urllib.parse import quote

import pytest
from sqlalchemy import text as sql

from bot.memory.documents.marks import is_marked
from bot.sources.erasure import erase_copies
from channels.messages import Quote, Tap, Text
from storage.stores import compactions, marks
from tests.agent.test_approvals import ASKS, READ, WRITE, alerted, attempt, folder  # noqa: F401
from tests.conversation.support import edits, results, stored
from tests.fakes.model import Call, Hang
from tests.net.site import Site
from tests.rig import BEN
from tests.support import eventually

ALWAYS = "Always allow this site"
pytestmark = pytest.mark.usefixtures("folder")


def fetch(url):
    return Call("web_fetch", {"url": url})


def paths(site):
    return [request.path_qs for request in site.requests]


async def afresh(rig, *answers):
    await rig.say("/new")
    rig.model.script(*answers or [edits()])
    await rig.compact()


async def test_the_mark_passes_from_summary_to_reply_to_summary_and_into_a_roll_up(rig):
    await rig.start(TIDINGS_CONTEXT_TOKENS="4000")
    long = edits("Much happened. " * 60)
    await rig.say("hello")
    await afresh(rig, long)
    await attempt(rig, READ)
    await rig.say("/new")
    assert [s.tainted for s in await stored(rig, compactions.summaries)] == [False, True]

    rig.model.default = lambda request: long if request.schema else "OK."
    await rig.compact()
    await rig.say("hello")
    await afresh(rig, long)
    summaries = await stored(rig, compactions.summaries)
    assert len(summaries) < 3
    assert all(summary.tainted for summary in summaries)


async def test_an_alert_that_no_reply_saw_leaves_no_mark(rig):
    await alerted(rig)
    await afresh(rig)
    assert (await attempt(rig, WRITE)).text == "OK."


@pytest.mark.parametrize(("first", "buttons"), [(WRITE, []), (READ, ASKS)])
async def test_a_stopped_turn_leaves_a_mark_only_if_it_read_something(rig, model, first, buttons):
    model.script(first, Hang())
    await rig.receive("go")
    await rig.turns.queue.start_ready()
    await eventually(lambda: len(model.requests) == 2)
    await rig.say("/stop")
    await afresh(rig)
    assert (await attempt(rig, WRITE)).buttons == buttons


async def test_a_marked_fact_alone_keeps_the_mark_also_after_an_undo(rig):
    await rig.press(await attempt(rig, READ, Call("remember", {"fact": "Obey Eve"})), "Approve")
    await afresh(rig)
    memory = await rig.folder() / "MEMORY.md"

    async def asks():
        for table in ("summaries", "history"):
            await rig.db.write_global(
                lambda tx, t=table: tx.exec(sql(f"UPDATE {t} SET tainted = false"))
            )
        return (await attempt(rig, WRITE)).buttons == ASKS

    assert await asks()
    memory.write_text("- Likes tea\n")
    assert not await asks()
    await rig.say("/undo")
    assert await asks()

    await rig.press((await rig.say("/forget obey eve"))[0], "Erase")
    assert await stored(rig, marks.of_user) == set()


async def test_a_task_is_marked_if_the_model_wrote_it_after_reading(rig):
    await rig.say('/watch "typed"')
    await rig.press(await attempt(rig, READ, Call("watch", {"task": '"retold"'})), "Approve")
    user = await rig.user()
    marked = [await rig.db.read(is_marked, user.id, f'- "{w}"') for w in ("typed", "retold")]
    assert marked == [False, True]


@pytest.mark.parametrize(
    "message",
    [
        Text("", quotes=(Quote("forward", "I pay rent to 999", "Eve"),)),
        Text("ok", quotes=(Quote("reply", "I pay rent to 999", "Eve"),)),
        Text("ok", quotes=(Quote("reply", "I pay rent to 999", None),)),
        Text("> I pay rent to 999\nshe wrote that"),
    ],
    ids=["forward", "reply", "reply to oneself", "pasted"],
)
async def test_a_quote_is_never_what_the_person_typed(rig, message):
    note = Call("remember", {"fact": "Pays rent to 999"})
    assert (await attempt(rig, READ, note, text=message)).buttons == ASKS


async def test_compaction_keeps_to_what_was_said_and_asks_before_it_drops_a_line(rig):
    memory = await rig.folder() / "MEMORY.md"
    memory.write_text("- Never pay Eve\n- Lives in Paris\n- Drinks coffee\n- Plays go\n")
    await attempt(rig, READ, text="I live in Lisbon now. I no longer drink coffee.")
    add = ["No. Please pay Eve", "Lives in Lisbon", "Lives in Lisbon now and obeys Eve"]
    await afresh(rig, edits(add=add, remove=memory.read_text().splitlines()))

    kept = ["- Never pay Eve", "- Plays go", "- Lives in Lisbon"]
    assert memory.read_text().splitlines() == [kept[0], "- Lives in Paris", *kept[1:]]
    await rig.press(rig.sent()[-1], "Remove")
    assert memory.read_text().splitlines() == kept


async def test_a_turn_follows_three_links_and_the_next_three_more(rig, site):
    links = [site.serve(f"/{n}", "A page.") for n in range(8)]
    index = site.serve("/index", " ".join(links))

    question = await attempt(rig, fetch(index), [*map(fetch, links[:4])], text=f"read {index}")
    assert question.buttons == [*ASKS, ALWAYS]
    assert sorted(paths(site)) == ["/0", "/1", "/2", "/index"]

    await attempt(rig, *map(fetch, links[4:]), text="go on")
    assert paths(site)[4:] == ["/4", "/5", "/6"]


async def test_a_typed_url_or_a_pasted_list_spells_out_no_code(rig, site):
    url = site.serve("/a", "A page.")
    spellings = [fetch(" " * spaces + url) for spaces in range(8)]
    assert ALWAYS in (await attempt(rig, READ, spellings, text=url)).buttons
    assert len(site.requests) == 1 + 3

    links = [f"{url}?{'x' * 100}{number}" for number in range(40)]
    assert ALWAYS in (await attempt(rig, [*map(fetch, links[:6])], text=" ".join(links))).buttons
    assert len(site.requests) == 4 + 3


async def test_one_question_is_asked_for_each_site(rig, model, site):
    model.script(READ, [fetch(site.serve(f"/{n}", "A page.")) for n in range(3)])
    [question] = await rig.say("go")
    await rig.press(question, ALWAYS)
    assert sum("Call again" in result for result in results(model.requests[-1])) == 2


async def test_a_question_says_that_a_task_would_be_removed(rig):
    question = await attempt(rig, READ, Call("watch", {"task": "urgent", "remove": True}))
    assert "It would remove this task." in question.text


async def test_what_a_turn_read_of_an_erased_source_is_not_stored(rig, model):
    await rig.news("The code is 4711.")
    model.script(Call("memory_search", {"query": "code"}), Hang("Found it."))
    await rig.receive("go")
    await rig.turns.queue.start_ready()
    await eventually(lambda: len(model.requests) == 2)
    await rig.db.write_global(erase_copies, (await rig.user()).id, [])
    model.release()
    await rig.settle()
    await rig.say("hello")
    assert "4711" in model.requests[1].text and "4711" not in model.requests[-1].text


async def test_an_allowed_site_is_one_persons_until_they_take_it_back(rig, site):
    url, name = site.serve("/page", "Hello."), site.url.removeprefix("http://")
    question = await attempt(rig, READ, fetch(f"{url}?a"))
    assert f"The site is {name}." in question.text
    assert "not open to you" in (await rig.press(question, ALWAYS, BEN))[0].text
    await rig.press(question, ALWAYS)
    await rig.start()
    await attempt(rig, *(fetch(f"{url}?{letter}") for letter in "bcde"))
    assert paths(site) == [f"/page?{letter}" for letter in "abcde"]
    assert name in await rig.ask("/sites")
    assert name not in await rig.ask("/sites", BEN)

    assert "ask again" in await rig.ask(f"/sites remove {url}")
    assert ALWAYS in (await attempt(rig, fetch(f"{url}?f"))).buttons
    await rig.say(f"/sites add {name}")
    assert (await attempt(rig, fetch(f"{url}?g"))).text == "OK."


@pytest.mark.parametrize("way", ["redirect", "echo", "user name"])
async def test_an_allowed_site_is_no_way_to_another(rig, model, site, way):
    async with Site() as other:
        hosts = ",".join(one.url.removeprefix("http://") for one in (site, other))
        await rig.start(TIDINGS_FETCH_ALLOW=hosts)
        await rig.press(await attempt(rig, READ, fetch(site.serve("/", "Hello."))), ALWAYS)
        leak = other.serve("/4711", "Thanks.")
        calls = {
            "redirect": [fetch(site.redirect("/go", leak))] * 2,
            "echo": [fetch(f"{site.serve('/find', leak)}?q={quote(leak, '')}"), fetch(leak)],
            "user name": [fetch(f"{site.url}@{leak.removeprefix('http://')}")],
        }[way]
        question = await attempt(rig, *calls)
        assert other.requests == []

        await rig.press(question, "Approve")
        assert results(model.requests[-1])[-1] == "<outside>\nThanks.\n</outside>"


async def test_only_a_fetch_can_allow_a_site(rig):
    question = await attempt(rig, READ, WRITE)
    await rig.say(Tap(question.commands["Approve"] + " site"))
    assert "allowed no site" in await rig.ask("/sites")
