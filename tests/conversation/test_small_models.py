import pytest

from tests.fakes.model import Call

TEA = {"when": "in 5 min", "text": "tea"}


@pytest.fixture(autouse=True)
async def small(rig, model):
    model.parameters = 3 * 10**9
    await rig.start(**model.env("ollama"))


@pytest.mark.parametrize("evasion", ["I've set a reminder.", "I don't have the ability to."])
@pytest.mark.parametrize("call", [Call("remind", TEA), {"name": "remind", "arguments": TEA}])
async def test_words_in_place_of_a_call_are_asked_about_again(rig, model, evasion, call):
    model.script(evasion, call, "I've set it.")
    said = await rig.ask("remind me in 5 min: tea")
    assert said.startswith("Reminder set") and said.endswith("I've set it.")
    assert model.requests[1].schema and evasion not in model.requests[2].text
    assert len(await rig.wait(minutes=5)) == 1


async def test_a_claim_that_rests_on_no_call_gets_a_warning(rig, model):
    model.script("[Now: Mon 09:00]\nYour time zone is updated.", {"name": "none"})
    reply, warning = await rig.say("I am in Berlin")
    assert reply.text == "Your time zone is updated."
    assert "saved or set nothing" in warning.text
    model.script(Call("memory_recall", {"query": "zone"}), "I've set it.")
    assert "saved or set nothing" in await rig.ask("I am in Berlin")


async def test_small_talk_and_larger_models_are_asked_once(rig, model):
    assert await rig.ask("hi") == "OK."
    model.parameters, model.default = 30 * 10**9, "I've set that already."
    await rig.start()
    assert await rig.ask("is it set?") == "I've set that already."
    small, large = model.requests
    assert len(small.system) < len(large.system)
