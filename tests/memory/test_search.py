from datetime import UTC, datetime, timedelta

import pytest

from bot.memory import ingest
from tests.memory.support import refs, store


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Rendez-vous au café Müller", "CAFE"),
        ("See you at the cafe", "cafe\u0301"),
        ("Straße in Łódź", "strasse"),
        ("Straße in Łódź", "lodz"),
        ("Встреча в Москве", "москве"),
        ("मुझे किताब चाहिए", "किताब"),
        ("我们明天在北京开会", "北京"),
        ("我的猫很可爱", "猫"),
        ("来週東京で会議があります", "東京の会議はいつ"),
        ("新しいｶﾒﾗを買った", "カメラ"),
        ("他买了iPhone15手机", "iphone15"),
        ("She was running late", "runs"),
        ("To be or not to be", "not to be"),
        ("what's up with order #A-1029?", "what's \"A-1029 AND (NEAR* ^x:"),
    ],
)
async def test_finds(db, ada, memory, text, query):
    await store(db, ada, "wanted", text)
    await store(db, ada, "other", "Nothing relevant: 东京 कुछ")
    assert refs(await memory.search(ada, query)) == ["wanted"]


@pytest.mark.parametrize("query", ["", '"', "*", "🙂", "\0\ud800", "OR", "x " * 50_000])
async def test_any_text_is_a_query(db, ada, memory, query):
    await store(db, ada, "m1", "Hello")
    assert await memory.search(ada, query) == await memory.recall(ada, query) == []


async def test_rare_words_and_more_words_rank_higher(db, ada, memory):
    for number in range(5):
        await store(db, ada, f"common{number}", "the invoice came")
    await store(db, ada, "both", "the plumber sent an invoice")
    await store(db, ada, "rare", "the plumber came")
    assert refs(await memory.search(ada, "plumber invoice", 3)) == ["both", "rare", "common4"]


async def test_titles_and_authors_are_searched(db, ada, memory):
    await store(db, ada, "m1", "See below.", title="Boiler", author="Al Wu <al@example.org>")
    for query in ("boiler", "Wu", "al@example.org"):
        (chunk,) = await memory.search(ada, query)
        assert (chunk.title, chunk.content) == ("Boiler", "See below.")


async def test_another_users_words_do_not_sway_a_score(db, ada, bob, memory):
    await store(db, ada, "m1", "walrus", title="One")
    await store(db, ada, "m2", "narwhal tusk", title="Two")
    before = await memory.recall(ada, "walrus narwhal")
    for number in range(10):
        await store(db, bob, str(number), "walrus")
    assert await memory.recall(ada, "walrus narwhal") == before


async def test_a_hit_lifts_its_answer_but_not_the_next_days_talk(db, ada, memory, clock):
    for ref, text in [("question", "Which dentist do you use?"), ("answer", "Okafor, in town.")]:
        await store(db, ada, ref, text, "conversation", "chat")
    await store(db, ada, "mail", "Your parcel has left.", title="Parcel")
    clock.advance(days=1)
    await store(db, ada, "later", "Good morning.", "conversation", "chat")
    hits = await memory.recall(ada, "dentist")
    assert refs(chunk for chunk, _ in hits) == ["question", "answer"]
    assert 1 == hits[0][1] > hits[1][1]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("dentist in May", "2025-5"),
        ("dentist, 3 March 2025", "2025-3"),
        ("dentist March 3rd, 2024", "2024-3"),
        ("dentist 2025-03-03", "2025-3"),
        ("dentist in 2024", "2024-3"),
        ("may I see the dentist", "2026-1"),
    ],
)
async def test_recall_prefers_the_period_that_is_named(db, ada, memory, query, first):
    for year, month in [(2024, 3), (2025, 3), (2025, 5), (2026, 1)]:
        when = datetime(year, month, 3, tzinfo=UTC)
        await store(db, ada, f"{year}-{month}", "Saw the dentist", timestamp=when)
    assert (await memory.recall(ada, query))[0][0].source_ref == first


async def test_browsing(db, ada, memory, clock):
    days = [clock.now + timedelta(days=day) for day in range(3)]
    ms = [int(day.timestamp() * 1000) for day in days]
    await store(db, ada, "c", "red plum", "note", "vault", timestamp=days[2])
    await store(db, ada, "a", "red apple #fruit", timestamp=days[0])
    await store(db, ada, "b", "green apple #Fruit", source="work", timestamp=days[1])

    async def found(**filters):
        chunks, total = await memory.browse(ada, **filters)
        return "".join(refs(chunks)), total

    assert await found() == ("cba", 3)
    assert await found(k=1, offset=1) == ("b", 3)
    assert await found(offset=10**30) == ("", 3)
    assert await found(source_kinds=["email"]) == ("ba", 2)
    assert await found(source_kinds=["email"], source_ids=["vault", "work"]) == ("b", 1)
    assert await found(source_ids=["nowhere"]) == ("", 0)
    assert await found(since_ms=ms[1], until_ms=ms[1]) == ("b", 1)
    assert await found(entity_ids=["Topic:FRUIT", "topic:none"], query="red") == ("a", 1)
    assert await found(query="red apples") == ("a", 1)
    assert await found(query="?") == ("", 0)


async def test_browsing_by_words_without_spaces(db, ada, memory):
    await store(db, ada, "m1", "来週東京で会議があります")
    assert (await memory.browse(ada, query="東京で会議"))[1] == 1


async def test_a_name_finds_its_own_address_but_not_a_shared_one(db, ada, memory):
    await store(db, ada, "named", "Hello", author="Al Wu <al@example.org>")
    await store(db, ada, "bare", "Hello", author="AL@example.org")
    await store(db, ada, "forum", "Hello", author="Al Wu <forum@example.org>")
    await store(db, ada, "stranger", "Hello", author="Cy Ng <forum@example.org>")
    chunks, _ = await memory.browse(ada, entity_ids=["person:Al Wu"])
    assert refs(chunks) == ["forum", "bare", "named"]


async def test_top_entities_count_items(db, ada, memory):
    await store(db, ada, "long", "Filler. " * 500, author="Cy Ng")
    for ref in "ab":
        await store(db, ada, ref, "At Acme Ltd", author="Al Wu")
    people = await memory.top_entities(ada, "Person")
    assert [(one.surface, one.count) for one in people] == [("Al Wu", 2), ("Cy Ng", 1)]
    assert (await memory.top_entities(ada, "organisation"))[0].entity_id == "organization:acme ltd"


async def test_sources_can_hide_the_users_address(db, ada, memory, clock):
    await db.write_global(ingest.name_source, ada, "email", "work", "Work (Ada@example.org)")
    for source in ("work", "ada@example.org", "nada@example.org"):
        await store(db, ada, "m1", "Hello", source=source)
        clock.advance(hours=1)
    sources = await memory.list_sources(ada, "ada@example.org")
    assert [source.display_name for source in sources] == ["nada@example.org", "email", "Work"]
    assert [source.chunk_count for source in sources] == [1, 1, 1]
