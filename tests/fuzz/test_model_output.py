"""Whatever a model writes is used safely or refused."""

import itertools
import json
import re

import pytest
from hypothesis import example
from hypothesis import strategies as st

from bot.agent.models.json_answer import read_json_object
from bot.agent.models.messages import AssistantMessage, ToolCall, ToolSpec
from bot.agent.models.partial import PartialAnswer
from bot.agent.models.protocol import Request, Response, Usage
from bot.agent.models.repair import repair
from bot.conversation.memory_edits import BadAnswer, read_edits
from tests.fuzz.support import NUMBERS, TIMES, for_any, is_storable, json_values, made_of, nearly

WORDS = made_of("roof", "{", "}", '"', "\\", "```", most=5)
FRAMES = st.sampled_from(["{}", "```json\n{}\n```", "Here it is:\n{}\nAnything else?"])
MARKUP = made_of(
    *["<think>", "</think>", "<tool_call>", "</tool_call>", "<function=glob>", "</function>"],
    *["<parameter=n>", "</parameter>", "[TOOL_CALLS]", "glob", "[ARGS]", "```", "`", "null"],
    *['{"name": "glob", "arguments": ', '{"n": 1}', '{"n": "\\ud83d"}', *'{}[]"', *NUMBERS],
)
GLOB = ToolSpec("glob", "Find files.", {"properties": {"n": {"type": "integer"}}})
CALLS = st.builds(ToolCall, WORDS, made_of("glob", "functions.", "<|x", most=3), MARKUP)
ACTIONS = nearly(
    type=st.sampled_from(["notify", "store_memory"]),
    description=WORDS,
    priority=st.just("high"),
    task=st.sampled_from(["t1", "[T1]", "t9"]),
    evidence=st.lists(st.sampled_from(["e1", "e1", "[e1]", "e9"]), max_size=2),
    recheck_at=TIMES,
    due=TIMES,
)
VERDICTS = nearly(
    decision=st.sampled_from(["act", "act", "noop"]),
    reason=WORDS,
    actions=st.lists(ACTIONS, max_size=2),
)


def answer(text, calls=()):
    return Response(AssistantMessage(text, tuple(calls)), Usage())


@for_any(st.dictionaries(WORDS, json_values(WORDS), min_size=1, max_size=3), FRAMES, st.integers(1))
def test_an_object_is_found_whole_or_not_at_all(value, frame, end):
    written = json.dumps(value)
    assert json.dumps(read_json_object(frame.format(written))) == written
    assert read_json_object(written[: end % len(written)]) is None


@for_any(MARKUP, st.lists(CALLS, max_size=3), examples=200)
def test_a_repaired_answer_can_be_sent_back_to_any_provider(text, calls):
    repaired = repair(answer(text, calls), Request("", [], [GLOB])).message
    ids = [call.id for call in repaired.calls]
    assert len(set(ids)) == len(ids)
    for call in repaired.calls:
        assert re.fullmatch(r"[\w-]{1,64} [\w-]{1,64}", f"{call.id} {call.name}", re.ASCII)
        assert calls or (call.name == "glob" and isinstance(json.loads(call.arguments), dict))
    "".join([repaired.text, *(call.arguments for call in repaired.calls)]).encode()


@for_any(
    st.sampled_from(["<think>{}</think>", "Look: <tool_call>{}</tool_call>"]), st.integers(1, 9)
)
def test_a_stream_never_shows_thoughts_or_calls(frame, step):
    text, partial = frame.format("hidden") + " Done.", PartialAnswer()
    for start in range(0, len(text), step):
        partial.add(text[start : start + step])
        assert "<" not in partial.text and "h" not in partial.text
    assert partial.text.endswith("Done.")


@for_any(nearly(summary=WORDS, add=st.lists(WORDS), remove=st.lists(WORDS)), FRAMES)
@example({"summary": "\0"}, "{}")
def test_a_compaction_answer_is_storable_lines_or_refused(value, frame):
    try:
        edits = read_edits(answer(frame.format(json.dumps(value))))
    except BadAnswer:
        is_sound = isinstance(value.get("summary"), str) and "roof" in value["summary"]
        assert not (is_sound and value.get("add") == value.get("remove") == [])
    else:
        assert edits.summary.strip() and is_storable(edits.summary)
        assert all(is_storable(line) and "\n" not in line for line in edits.add + edits.remove)


@pytest.fixture
async def open_rig(rig):
    return await rig.start(TIDINGS_ALLOW="telegram:*")


@pytest.fixture
def numbers():
    return itertools.count(1)


@for_any(value=VERDICTS, frame=FRAMES, examples=20)
async def test_no_verdict_breaks_a_tick_or_alerts_twice(open_rig, numbers, caplog, value, frame):
    who = f"telegram:{next(numbers)}"  # So that no earlier verdict has left a back-off.
    await open_rig.say("/start", who)
    open_rig.model.default = frame.format(json.dumps(value))
    asked = len(open_rig.model.requests)
    await open_rig.news("The roof leaks.", who)
    await open_rig.wait(who, seconds=2)
    assert len(open_rig.model.requests) > asked
    assert sum("(inbox)" in message.text for message in open_rig.sent(who)) <= 1
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
