"""Finds the JSON in what a model wrote."""

import json
import re
from collections.abc import Iterator
from typing import Any

_OBJECT_START = r"""\{\s*(?:["'}]|\w+\s*:)"""
_STRING_OR_BRACE = r'"(?:[^"\\]|\\.)*"?|[{}]'
_FENCED = r"(?ms)^[ \t]*```(?:json)?[ \t]*\r?\n(.*?)^[ \t]*```"


def record(**fields: Any) -> dict[str, Any]:
    """The schema of an object as strict mode wants it: with every field required, and no others."""
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def read_json_object(text: str) -> dict[str, Any] | None:
    """The object in an answer, which may be fenced or set in prose.

    A fenced object wins, and then the longest, since prose may mention a `{}` in passing.
    """
    for part in (*re.findall(_FENCED, text), text):
        if found := list(json_objects(part)):
            return max(found, key=lambda value: len(str(value)))
    return None


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost objects. One inside a broken or cut-off object must not pass for the whole."""
    # Not strict, because small models leave raw line breaks in strings.
    decoder = json.JSONDecoder(strict=False)
    starts = re.compile(_OBJECT_START)
    position = 0
    while start := starts.search(text, position):
        position = _end_of_object(text, start.start())
        try:
            yield decoder.decode(text[start.start() : position])
        except (ValueError, RecursionError):
            continue


def _end_of_object(text: str, start: int) -> int:
    depth = 0
    for token in re.compile(_STRING_OR_BRACE, re.DOTALL).finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return token.end()
    return len(text)
