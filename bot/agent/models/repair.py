"""Makes an answer safe to act on, whatever a small model or its server did to it."""

import json
import re
import secrets
from collections.abc import Iterable
from dataclasses import replace

from bot.agent.models.markup import Tools, extract_calls, without_thinking
from bot.agent.models.messages import ToolCall, ToolResult
from bot.agent.models.protocol import Request, Response


def repair(response: Response, request: Request) -> Response:
    """Text that was nothing but broken markup comes back empty, with its usage still counted."""
    tools = {tool.name: tool for tool in request.tools}
    text = without_thinking(_encodable(response.message.text))
    written: list[ToolCall] = []
    if request.schema is None:  # A JSON answer may quote anything in its strings.
        text, written = extract_calls(text, tools)
    calls = (
        ToolCall(call.id, _name(call.name, tools), _encodable(_arguments(call.arguments)))
        for call in response.message.calls or written
    )
    # Whatever a model calls for while it is running away is not run.
    distinct = () if response.overran else _with_own_ids(dict.fromkeys(calls), request)
    return replace(response, message=replace(response.message, text=text, calls=distinct))


def _encodable(text: str) -> str:
    """JSON can carry half a surrogate pair, which no database or chat service takes."""
    return text.encode(errors="replace").decode()


def _name(name: str, tools: Tools) -> str:
    bare = name.partition("<|")[0].strip().removeprefix("functions.")
    for candidate in (name, bare):
        if candidate in tools:
            return candidate
    for known in tools:
        if bare and not bare.replace(known, ""):  # A stream may repeat it in every chunk.
            return known
    # The call stays in the history, where providers check the spelling of names.
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def _arguments(arguments: str) -> str:
    """Undo only what has one reading. The rest goes to the tool loop, which tells the model."""
    arguments = arguments.strip()
    try:
        value = json.loads(arguments or "null")
    except (ValueError, RecursionError):
        return _undoubled(arguments.removeprefix("```json").strip("`\n ")) or arguments
    if isinstance(value, str):
        return _arguments(value)
    return "{}" if value is None else arguments


def _undoubled(arguments: str) -> str | None:
    """The one value in text such as `{"a": 1}{"a": 1}`."""
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(arguments)
    except (ValueError, RecursionError):
        return None
    if arguments.replace(arguments[:end], "").strip():
        return None
    return json.dumps(value, ensure_ascii=False)


def _with_own_ids(calls: Iterable[ToolCall], request: Request) -> tuple[ToolCall, ...]:
    taken = {message.call.id for message in request.messages if isinstance(message, ToolResult)}
    named = []
    for call in calls:
        # Kimi's are such as `functions.weather:0`, and it calls tools worse after any others.
        usable = call.id not in taken and re.fullmatch(r"[A-Za-z0-9_.:-]{1,96}", call.id)
        # Mistral's chat template takes only ids of nine letters and digits.
        named.append(call if usable else replace(call, id=secrets.token_hex(5)[:9]))
        taken.add(named[-1].id)
    return tuple(named)
