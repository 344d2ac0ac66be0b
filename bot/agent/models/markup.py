"""Reasoning and tool calls that a server failed to parse and left in the text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bot.agent.models.json_answer import json_objects
from bot.agent.models.messages import ToolCall, ToolSpec

Tools = Mapping[str, ToolSpec]

_THINKING = (
    r"(?s)\A(?:\s*<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z))+"
    r"|\A\s*\[THINK\].*?(?:\[/THINK\]|\Z)"
    # Some chat templates open the block themselves, so that only its end is in the answer.
    r"|\A(?:(?!<think>).)*?(?:(?<![^\n])</think>|</think>(?=[ \t]*\n))"
)

# Code comes first, so that markup quoted in it is neither run nor removed.
_MARKUP = r"""(?sx)
    (?P<code> ```.*?``` | `[^`\n]+` )
  | <(?P<tag> (?:tool|function)_calls? | tool_use )> .*? (?: </(?P=tag)> | \Z )
  | <function= .*? (?: </function> | \Z )
  | (?: \[TOOL_CALLS\] | <\|python_tag\|> | <[|｜]tool[_▁]call ) .*
  | </(?:tool|function)_calls?>
"""
_BARE_CALL = (
    r'\[?\s*\{\s*(?:"type"\s*:\s*"function"\s*,\s*)?(?:"function"\s*:\s*\{\s*)?'
    r'"name"\s*:\s*"[^"]*"\s*,\s*"(?:arguments|parameters)"'
)
_WHOLE_FENCE = r"(?s)```\w*\s*((?:(?!```).)*)```"
# The look-arounds keep these linear when a model repeats itself up to the output limit.
_NAMED_CALL = (
    r"(?s)<function=([\w.-]+)>((?:(?!<function=).)*?)</function>"
    r"|(?<![\w.-])([\w.-]+)\[ARGS\](.*?)(?=\[TOOL_CALLS\]|\Z)"
)
_PARAMETER = r"(?s)<parameter=([\w.-]+)>\n?((?:(?!<parameter=).)*?)\n?</parameter>"


def without_thinking(text: str) -> str:
    return re.sub(_THINKING, "", text, count=1).strip()


def closes_unopened_thinking(text: str) -> bool:
    found = re.match(_THINKING, text)
    return found is not None and found[0].endswith("</think>") and "<think>" not in found[0]


def extract_calls(text: str, tools: Tools) -> tuple[str, list[ToolCall]]:
    """The text without call markup, and those of its calls that are whole and name a tool."""
    if tools and re.match(_BARE_CALL, text):
        return "", _read_calls(text, tools)
    fence = re.fullmatch(_WHOLE_FENCE, text)
    if fence and (fenced_calls := _read_calls(fence[1], tools)):
        return "", fenced_calls

    calls: list[ToolCall] = []

    def take(markup: re.Match[str]) -> str:
        if not markup["code"]:
            calls.extend(_read_calls(markup[0], tools))
        return markup["code"] or ""

    return re.sub(_MARKUP, take, text).strip(), calls


def _read_calls(markup: str, tools: Tools) -> list[ToolCall]:
    found = [
        (name, _read_arguments(call[2] or call[4] or "", tools[name]))
        for call in re.finditer(_NAMED_CALL, markup)
        if (name := call[1] or call[3]) in tools
    ] or [_read_json_call(value) for value in json_objects(markup)]
    return [
        ToolCall("", name, json.dumps(arguments, ensure_ascii=False))
        for name, arguments in found
        if name in tools and isinstance(arguments, dict)
    ]


def _read_json_call(call: dict[str, Any]) -> tuple[str, object]:
    if isinstance(call.get("function"), dict):
        call = call["function"]
    # With any other key, the arguments may be somewhere that we would miss.
    default: object = {} if call.keys() == {"name"} else None
    arguments = call.get("arguments", call.get("parameters", default))
    if isinstance(arguments, str):
        arguments = next(json_objects(arguments), None)
    return str(call.get("name")), arguments


def _read_arguments(body: str, tool: ToolSpec) -> object:
    if body.lstrip().startswith("{"):
        return next(json_objects(body), None)
    if re.sub(_PARAMETER, "", body).strip():
        return None
    schemas = tool.parameters.get("properties", {})
    return {key: _typed(value, schemas.get(key)) for key, value in re.findall(_PARAMETER, body)}


def _typed(value: str, schema: object) -> object:
    """Qwen writes every parameter as bare text, so only the schema can tell 5 from "5"."""
    options = schema.get("anyOf", [schema]) if isinstance(schema, Mapping) else []
    if any(option.get("type") == "string" for option in options):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value
