"""The wires against a real server. The model is tiny, so nothing here judges its answers."""

from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image

from bot.agent.models.json_answer import read_json_object
from bot.agent.models.messages import UserMessage
from bot.agent.models.partial import PartialAnswer
from bot.agent.models.protocol import ContextOverflow, ModelError
from tests.models.samples import TOOL_TURN, WEATHER, ask

pytestmark = pytest.mark.xdist_group("ollama")
STORY = "Tell a long story about a fox."

WIRES = ["ollama", "compat", "anthropic"]


@pytest.mark.parametrize("wire", WIRES)
async def test_chats(ollama, open_model, wire):
    response = await open_model(ollama.spec(wire)).complete(ask(STORY, max_output_tokens=4))
    assert response.message.text
    assert response.usage.input_tokens > 10
    assert (response.usage.output_tokens, response.cut_off) == (4, True)


@pytest.mark.parametrize("wire", WIRES)
async def test_chats_although_the_model_has_no_tools(ollama, open_model, wire, caplog):
    request = ask(after=TOOL_TURN, tools=[WEATHER], stable_messages=4, max_output_tokens=8)
    assert (await open_model(ollama.spec(wire)).complete(request)).message.text
    assert "reason=no_tools" in caplog.text


@pytest.mark.parametrize("wire", ["ollama", "compat"])
async def test_obeys_a_schema(ollama, open_model, wire):
    schema = {"type": "object", "properties": {"a": {"enum": ["yes", "no"]}}, "required": ["a"]}
    request = ask("Is snow cold?", schema=schema, max_output_tokens=40)
    response = await open_model(ollama.spec(wire)).complete(request)
    assert read_json_object(response.message.text)["a"] in ("yes", "no")


async def test_overflow_is_an_error_and_not_a_silent_cut(ollama, open_model):
    model = open_model(ollama.spec())
    assert await model.window() == 8192
    with pytest.raises(ContextOverflow):
        await model.complete(ask("word " * 9000))


async def test_a_model_that_is_not_there(ollama, open_model):
    with pytest.raises(ModelError, match="ollama pull absent"):
        await open_model(replace(ollama.spec(), name="absent")).complete(ask())


@pytest.mark.parametrize("wire", WIRES)
async def test_streams(ollama, open_model, wire, caplog):
    partial = PartialAnswer()
    request = ask(STORY, max_output_tokens=4)
    response = await open_model(ollama.spec(wire)).complete(request, partial)
    assert partial.text == response.message.text != ""
    assert response.usage.input_tokens > 10
    assert (response.usage.output_tokens, response.cut_off) == (4, True)
    assert "model.failed" not in caplog.text


async def test_a_photo_is_not_dropped_in_silence(ollama, open_model):
    Image.new("RGB", (8, 8)).save(photo := BytesIO(), "JPEG")
    with pytest.raises(ModelError, match="cannot see photos"):
        await open_model(ollama.spec()).complete(ask(after=[UserMessage("A", (photo.getvalue(),))]))
