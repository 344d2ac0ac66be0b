"""Skills, the schemas of MCP tools, addresses of sites, and the markup of Slack's messages."""

from contextlib import suppress

from hypothesis import strategies as st

from bot.net.sites import site_of
from bot.skills.skill import BadSkill, read_skill
from bot.tools.mcp_schema import offer
from channels.slack.inbound import as_typed
from tests.fakes.slack_rules import escape
from tests.fuzz.support import NUMBERS, encoded, for_any, is_storable, json_values, made_of

FRONT = made_of(
    *[
        "\nname:",
        "\ndescription:",
        "\nmetadata:",
        "\n  ",
        "- ",
        " roof",
        " ../x",
        " >",
        " |",
        " &a",
        " *a",
    ],
    *[" !!python/object", " 2026-13-45", ' "\\0"', ' "\\ud83d"', *"{}[]'\"#:", "\n---\n", *NUMBERS],
    most=8,
)


@for_any(front=FRONT, examples=700)
def test_a_skill_has_a_safe_name_and_a_description_or_is_refused(tmp_path, front):
    (file := tmp_path / "SKILL.md").write_bytes(encoded(f"---\n{front}\n---\nDo it."))
    with suppress(BadSkill):
        skill = read_skill(file)
        assert skill.name.replace("-", "").isalnum() and len(skill.name) <= 64
        assert skill.description and is_storable(skill.description)


KEYWORDS = st.sampled_from(
    [
        *["properties", "required", "anyOf", "allOf", "$ref", "$defs", "#/$defs/a"],
        *["a", "ids[]", "ids__", "type", "array", "items"],
    ]
)


@for_any(schema=st.dictionaries(KEYWORDS, json_values(KEYWORDS), max_size=4), examples=500)
def test_any_tool_schema_becomes_an_object_whose_arguments_map_back(schema):
    offered = offer(schema)
    names = offered.schema["properties"]
    assert offered.schema["type"] == "object" and "ids[]" not in names
    assert len(offered.for_server(names)) == len(names)


@for_any(
    url=made_of("http://", "www.", "a.org", "ü", "xn--", *":/@[].%\\", *NUMBERS, most=6),
    examples=500,
)
def test_any_address_has_a_bare_host_for_its_site_or_none(url):
    assert (site := site_of(url)) is None or not {*"/@ "} & {*site}


@for_any(text=made_of("a", "&amp;", "@U1", "http://a.org", *"<>|&!#"), examples=300)
def test_slack_s_text_is_read_as_it_was_typed(text):
    assert as_typed(escape(text)) == text.strip()
    assert isinstance(as_typed(text), str)
