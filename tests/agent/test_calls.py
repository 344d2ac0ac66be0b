import pytest

from storage.stores import reminders
from tests.agent import probes
from tests.conversation.support import meet, results, stored
from tests.fakes.model import Call, Fail, Say


@pytest.fixture
async def probed(extend):
    return await extend(probes.TOOLS)


async def test_neighbouring_safe_calls_overlap_and_the_rest_keep_their_order(probed, model):
    calls = [
        Call("stamp", {"mark": "a", "together": True, "until": "/b"}),
        Call("stamp", {"mark": "b", "together": True}),
        Call("stamp", {"mark": "c"}),
        Call("stamp", {"mark": "d"}),
        Call("stamp", {"mark": "e", "together": True}),
    ]
    model.script(calls)
    await probed.say("go")

    assert " ".join(probes.marks(await probed.folder())) == "a b /b /a c /c d /d e /e"
    assert results(model.requests[-1]) == list("abcde")


async def test_a_capped_result_is_marked_and_skips_the_summariser(probed, model):
    model.script(Call("capped", {"chars": 25_000}))
    await probed.say("go")

    mark = "[truncated by tool cap: 5000 more chars not shown]"
    assert len(model.requests) == 2
    assert model.requests[1].last == f"<outside>\n{'x' * 20_000}\n{mark}\n</outside>"


@pytest.mark.parametrize(
    ("summary", "shown"),
    [
        ("All x.", "[summary of a result of 25000 chars]\nAll x."),
        (Fail(400), "[cut to fit:"),
        ("", "[cut to fit:"),
        (Say("All", cut_off=True), "[cut to fit:"),
    ],
)
async def test_a_large_uncapped_result_is_summarised_or_cut(probed, model, summary, shown):
    model.script(Call("flood", {"chars": 25_000}), summary)
    await probed.say("go")

    _, summariser, last = model.requests
    assert summariser.tools == []
    assert shown in last.last
    assert last.last.startswith("<outside>")
    assert len(last.last) < 16_000


@pytest.mark.parametrize("provider", ["compat", "anthropic", "ollama", "openai"])
async def test_failures_and_malformed_arguments_go_back_as_results(probed, model, provider):
    await probed.start(**model.env(provider))
    told = {
        "failed with ValueError": Call("flood", {"chars": -1}),
        "chars: Field required": Call("flood"),
        "valid integer": Call("flood", {"chars": "many"}),
        "size: Extra inputs": Call("flood", {"chars": 1, "size": 2}),
        "bad arguments": Call("flood", '{"chars": '),
        "no such tool": Call("fl ood"),
    }
    model.script(list(told.values()), "Sorry.")

    assert await probed.ask("go") == "Sorry."
    for words, result in zip(told, results(model.requests[-1]), strict=True):
        assert words in result
    assert await probed.ask("never mind") == "OK."


async def test_a_doubled_call_runs_once(probed, model):
    model.script([Call("stampstamp", '{"mark":"a"}{"mark":"a"}'), Call("stamp", {"mark": "a"})])
    await probed.say("go")

    assert probes.marks(await probed.folder()) == ["a", "/a"]


async def test_a_flood_of_calls_is_cut_short(probed, model):
    model.script([Call("stamp", {"mark": f"m{n}"}) for n in range(40)])
    await probed.say("go")

    assert len(probes.marks(await probed.folder())) == 2 * 16
    assert len(results(model.requests[-1])) == 40


@pytest.mark.parametrize("answer", ['<tool_call>{"name": "remem', "<think>Hm.</think>", " "])
async def test_an_answer_with_nothing_usable_gets_one_plain_notice(rig, model, answer):
    model.default = answer
    (notice,) = await rig.say("hello")

    assert "no usable answer" in notice.text
    assert len(model.requests) == 1


async def test_words_beside_the_last_call_serve_when_no_others_follow(rig, model):
    model.script(Say("I will keep that.", calls=[Call("remember", {"fact": "Likes tea"})]), "")

    assert (await rig.say("I like tea"))[-1].text == "I will keep that."


async def test_a_model_stuck_on_one_reminder_sets_it_once(rig, model):
    def again(_):
        rig.clock.advance(seconds=5)
        return Call("remind", {"when": "in 20 min", "text": "tea"})

    model.default = again
    await rig.say("remind me")

    assert len(await stored(rig, reminders.coming)) == 1


async def test_a_sub_agent_has_a_fresh_context_and_only_reads(rig, model):
    folder = await meet(rig, "- Likes tea\n")
    model.script(Call("delegate", {"task": "find the lease"}))
    model.script(
        [Call("file_write", {"path": "a", "content": "b"}), Call("delegate", {"task": "x"})]
    )
    model.script("No lease.", Call("delegate", {"task": "again", "type": "files"}), "None.")
    await rig.say("private words")

    _, first, second, parent, typed, _ = model.requests
    assert [message.text for message in first.messages] == ["find the lease"]
    assert "Likes tea" not in first.text
    assert not {"delegate", "remember", "remind", "watch", "file_write"} & set(first.tools)
    assert all("no such tool" in result for result in results(second))
    assert not (folder / "a").exists()
    assert results(parent) == ["<outside>\nNo lease.\n</outside>"]
    assert typed.tools == ["file_read", "glob", "grep"]


async def test_a_sub_agent_draws_on_its_parents_budget(rig, model):
    model.script(Say(calls=[Call("delegate", {"task": "look"})], cost=0.6))
    model.script(Say(calls=[Call("calendar")], cost=0.6))

    assert "I stopped at this turn's budget" in await rig.ask("go")
    assert len(model.requests) == 2
