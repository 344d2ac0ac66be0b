import json

import pytest

from bot.agent.models.connect import connect
from bot.agent.models.messages import ToolSpec
from bot.agent.models.protocol import ModelError
from bot.tools.mcp_schema import offer
from tests.fakes.model import FakeModel
from tests.models.samples import ask

TEXT = {"type": "string"}
AWKWARD = {
    "type": "object",
    "properties": {"$filter": TEXT, "_filter": TEXT, "tags": {"type": ["array", "null"]}},
    "allOf": [{"required": ["$filter"]}],
    "oneOf": [
        {"properties": {"by": {"const": "id"}, "id": TEXT}, "required": ["id"]},
        {"$ref": "#/$defs/slug"},
    ],
    "$defs": {"slug": {"properties": {"by": {"const": "slug"}, "slug": TEXT}}},
}


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_provider_takes_what_it_would_have_refused(provider):
    async with FakeModel() as fake:
        model = connect(fake.spec(provider), context_tokens=32_000, timeout_seconds=120)
        try:
            with pytest.raises(ModelError):
                await model.complete(ask(tools=[ToolSpec("find", "Finds.", AWKWARD)]))
            await model.complete(ask(tools=[ToolSpec("find", "Finds.", offer(AWKWARD).schema)]))
        finally:
            await model.close()
    assert [request.tools for request in fake.requests] == [["find"]]


def test_every_argument_is_still_offered_and_reaches_the_server_by_its_own_name():
    offered = offer(AWKWARD)
    properties = offered.schema["properties"]
    assert list(offered.for_server(properties)) == [
        "$filter",
        "_filter",
        "tags",
        "by",
        "id",
        "slug",
    ]
    assert properties["by"] == {"anyOf": [{"const": "id"}, {"const": "slug"}]}
    assert [offered.own_names[name] for name in offered.schema["required"]] == ["$filter"]


def test_an_ordinary_schema_is_left_alone():
    properties = {"type": TEXT, "oneOf": {"type": "object", "default": {"type": "array"}}}
    schema = {"type": "object", "properties": properties, "required": ["type"]}
    assert json.dumps(offer(schema).schema) == json.dumps(schema)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        {"properties": 3, "anyOf": [True, {"$ref": 1}, {"$ref": "#/$defs/gone"}], "allOf": "x"},
        {"oneOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"oneOf": [{"$ref": "#/$defs/a"}]}}},
    ],
)
def test_a_malformed_or_circular_schema_is_still_an_object(schema):
    offered = offer(schema).schema
    assert (offered["type"], offered["properties"]) == ("object", {})
