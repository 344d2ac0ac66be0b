import pytest

from bot.agent.models.json_answer import read_json_object


@pytest.mark.parametrize(
    "text",
    [
        '{"a": {"b": "}"}}',
        '```json\n{"a": {"b": "}"}}\n```',
        'Sure! {"a": {"b": "}"}} Anything else?',
        'Not {} or {this}, but {"a": {"b": "}"}}',
        'You asked for {"a": "something rather longer"}:\n```\n{"a": {"b": "}"}}\n```',
    ],
)
def test_finds_the_object(text):
    assert read_json_object(text) == {"a": {"b": "}"}}


def test_line_breaks_and_fences_in_strings():
    assert read_json_object('{"a": "one\n```\ntwo\n```"}') == {"a": "one\n```\ntwo\n```"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No.",
        "[1, 2]",
        '{"decision": "act", "actions": [{"type": "notify"}, {"ty',
        '{"decision": oops, "actions": [{"type": "notify"}]}',
        "{'decision': 'act', 'details': {}}",
        '{"a":' * 50_000 + "1" + "}" * 50_000,
    ],
    ids=lambda text: text[:30],
)
def test_nothing_whole_is_nothing(text):
    assert read_json_object(text) is None
