"""What small local models and their servers do to an answer."""

import json

import pytest

from bot.agent.models.protocol import Usage
from tests.fakes.model import Call, Raw, Say
from tests.models.samples import CALL, SCHEMA, TOOL_TURN, WEATHER, ask

OSLO = '{"city": "Oslo"}'
WRITTEN = f'{{"name": "weather", "arguments": {OSLO}}}'


@pytest.fixture
def answer_to(fake, compat):
    async def answer_to(answer, **options):
        fake.script(answer)
        return (await compat.complete(ask(tools=[WEATHER], **options))).message

    return answer_to


def calls_in(message):
    return [(call.name, json.loads(call.arguments)) for call in message.calls]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<think>\nHm.\n</think>\n\nHello.", "Hello."),
        ("Hm, a greeting.\n</think>\n\nHello.", "Hello."),
        ("[THINK]Hm.[/THINK]Hello.", "Hello."),
        ("<think>Hm, and so on until the limit", ""),
        (f"<think>Maybe <tool_call>{WRITTEN}</tool_call></think>Hello.", "Hello."),
        ('Let me look.\n<tool_call>{"name": "weather", "arguments": {"ci', "Let me look."),
        ("<tool_call>weather(Oslo)</tool_call>", ""),
        ('<tool_call>{"name": "shell", "arguments": {}}</tool_call>', ""),
        ('<tool_call>{"name": "weather", "arguments": [1]}</tool_call>', ""),
        ("<function=weather><parameter=city>Os", ""),
        ('{"name": "weather", "parameters": {"city": "Os', ""),
        ('{"name": "greet", "parameters": {}}', ""),
        ("Hello.</tool_call>", "Hello."),
    ],
)
async def test_thinking_and_broken_markup_are_removed(answer_to, written, shown):
    message = await answer_to(written)
    assert (message.text, message.calls) == (shown, ())


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps its reasoning in <think> and </think> tags.",
        "It ends with `</think>`.",
        f"Like this:\n```xml\n<tool_call>{WRITTEN}</tool_call>\n```",
        "Use the `<tool_call>` tag.",
        f"A call looks like {WRITTEN}, roughly.",
        '{"name": "Ada", "age": 36}',
        '```json\n{"name": "greet", "parameters": {}}\n```',
    ],
)
async def test_talk_about_markup_is_left_alone(answer_to, text):
    message = await answer_to(text)
    assert (message.text, message.calls) == (text, ())


async def test_a_json_answer_may_quote_markup(answer_to):
    text = json.dumps({"city": "a <tool_call> and\n</think>\n"})
    assert (await answer_to(f"<think>Hm.</think>{text}", schema=SCHEMA)).text == text


@pytest.mark.parametrize(
    "answer",
    [
        f"<tool_call>\n{WRITTEN}\n</tool_call>",
        f"<tool_call>{WRITTEN}",
        f"<tool_call>{WRITTEN}</tool_call>" * 2,
        f"[TOOL_CALLS][{WRITTEN}]",
        f"[TOOL_CALLS]weather[ARGS]{OSLO}",
        f'<|python_tag|>{{"name": "weather", "parameters": {OSLO}}}',
        f"<function=weather>{OSLO}</function>",
        "<tool_call><function=weather><parameter=city>\nOslo\n</parameter></function></tool_call>",
        WRITTEN,
        f"```json\n{WRITTEN}\n```",
        json.dumps({"type": "function", "function": {"name": "weather", "arguments": OSLO}}),
        Say(f"<tool_call>{WRITTEN}</tool_call>", calls=[Call("weather", OSLO)]),
        Call("weatherweather", OSLO + OSLO),
        Call("functions.weather", json.dumps(OSLO)),
        Call("weather<|channel|>commentary", f"```json\n{OSLO}"),
        [Call("weather", OSLO, id="0"), Call("weather", OSLO, id="0")],
    ],
    ids=str,
)
async def test_one_call_is_recovered(answer_to, answer):
    message = await answer_to(answer)
    assert (message.text, calls_in(message)) == ("", [("weather", {"city": "Oslo"})])


async def test_bare_parameters_take_their_type_from_the_schema(answer_to):
    parameters = "<parameter=city>1066</parameter><parameter=days>3</parameter>"
    message = await answer_to(f"<function=weather>{parameters}</function>")
    assert calls_in(message) == [("weather", {"city": "1066", "days": 3})]


@pytest.mark.parametrize(
    "arguments", ['{"city": "Os', OSLO + '{"city": "Rome"}', OSLO + '{"days": oops}', "Oslo"]
)
async def test_doubtful_arguments_are_not_guessed_at(answer_to, arguments):
    assert (await answer_to(Call("weather", arguments))).calls[0].arguments == arguments


async def test_every_call_gets_an_id_of_its_own(answer_to):
    ids = ["", "", "same", "same", CALL.id, "no id at all"]
    calls = [Call("weather", {"days": days}, id=id) for days, id in enumerate(ids)]
    given = [call.id for call in (await answer_to(calls, after=TOOL_TURN)).calls]
    assert len({*given, CALL.id}) == len(ids) + 1
    assert all(id.isalnum() for id in given)


async def test_a_bare_bones_server(fake, compat):
    calls = [{"function": {"name": "weather", "arguments": a}} for a in ({"city": "Oslo"}, None)]
    text = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Half \ud83d"}]
    fake.script(Raw({"choices": [{"message": {"content": text, "tool_calls": calls}}]}))
    response = await compat.complete(ask(tools=[WEATHER]))
    assert calls_in(response.message) == [("weather", {"city": "Oslo"}), ("weather", {})]
    assert (response.message.text, response.usage) == ("Half ?", Usage())


async def test_silent_truncation_is_logged_once(fake, compat, caplog):
    await compat.complete(ask("word " * 10_000))
    assert not caplog.text
    fake.default = Say("Eh?", input_tokens=4096)
    for _ in range(2):
        await compat.complete(ask("word " * 10_000))
    assert caplog.text.count("OLLAMA_CONTEXT_LENGTH") == 1
