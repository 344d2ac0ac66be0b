"""What the two plain-HTTP wires share: the connection, and tools in OpenAI's shape."""

import json
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import httpx2
from pydantic_core import from_json

from bot.agent.models.bounds import MOST_BYTES, answer_bytes, bounded, is_stream
from bot.agent.models.json_answer import read_json_object
from bot.agent.models.messages import Message, ToolCall, ToolSpec
from bot.agent.models.prompt import alternating
from bot.agent.models.protocol import Request
from bot.agent.models.wire import BrokenStream, Overrun, WireError, is_remote
from bot.settings.models import ModelSpec
from channels.client_pool import ClientPool

Json = dict[str, Any]

LONGEST_LISTING = 8 * 2**20
"""Most bytes in a server's list of models, or in one model's details."""


class Server:
    def __init__(self, url: str, spec: ModelSpec) -> None:
        remote = is_remote(url)
        new_client = partial(
            httpx2.AsyncClient,
            base_url=url,
            headers={"Authorization": f"Bearer {spec.key}"} if spec.key else None,
            timeout=httpx2.Timeout(None, connect=10),
            trust_env=remote,
            verify=httpx2.create_ssl_context(trust_env=remote),
            event_hooks=bounded(answer_bytes(spec.reply_tokens)),
        )
        self._clients = ClientPool(new_client, httpx2.AsyncClient.aclose)

    async def call(self, path: str, body: Json | None = None, most_bytes: int = 0) -> Json:
        """`most_bytes` bounds a body that is not a model's answer, in place of the reply limit."""
        method, extensions = "POST" if body else "GET", {MOST_BYTES: most_bytes}
        try:
            async with self._clients.one() as http:
                answer = await http.request(method, path, json=body, extensions=extensions)
        except httpx2.TransportError:
            raise WireError(None) from None
        _check_status(answer)
        return _parse(answer.text)

    async def stream(self, path: str, body: Json, take: Callable[[Json], None]) -> bool:
        """Pass on each event or JSON line, and say whether the server marked the end.

        A server that does not stream gives its whole answer as the only piece.
        """
        try:
            async with self._clients.one() as http, http.stream("POST", path, json=body) as answer:
                if is_stream(answer):
                    return await _read_lines(answer, take)
                await answer.aread()
        except httpx2.TransportError:
            raise WireError(None) from None
        except Overrun as overrun:
            _salvage(overrun.unparsed, take)
            raise
        _check_status(answer)
        take(_parse(answer.text))
        return True

    async def close(self) -> None:
        await self._clients.close()


async def _read_lines(answer: httpx2.Response, take: Callable[[Json], None]) -> bool:
    """Not `aiter_lines`, which also breaks at the Unicode separators that JSON text may hold."""
    unfinished, ended = bytearray(), False

    def read(line: bytearray) -> bool:
        data = line.removeprefix(b"data:").strip()
        if data.startswith(b"{"):
            take(_parse(data.decode(errors="replace")))
        return data == b"[DONE]"

    async with aclosing(answer.aiter_bytes()) as pieces:
        async for received in pieces:
            unfinished += received
            if b"\n" in received:
                *lines, unfinished = unfinished.split(b"\n")
                for line in lines:
                    ended |= read(line)
    try:
        return read(unfinished) or ended
    except WireError as error:
        raise error if error.body else BrokenStream() from None


def _salvage(start: bytes, take: Callable[[Json], None]) -> None:
    """Pass on what there is of a body or event that never ended, if it makes any sense."""
    with suppress(Overrun, ValueError, LookupError, TypeError, AttributeError):
        take(from_json(start.removeprefix(b"data:"), allow_partial="trailing-strings"))


def _check_status(answer: httpx2.Response) -> None:
    if not answer.is_success:
        raise WireError(answer.status_code, answer.text, answer.headers.get("retry-after"))


def _parse(text: str) -> Json:
    try:
        data: Json = json.loads(text)
    except ValueError:
        raise WireError(200) from None
    if error := data.get("error"):
        # A gateway that has already sent its 200 reports a failure in the body.
        code = error.get("code") if isinstance(error, dict) else None
        raise WireError(code if code in range(400, 600) else 502, json.dumps(error))
    return data


def body_of(request: Request, model: str, write_message: Callable[[Message], Json]) -> Json:
    """The part of a chat request that both wires write alike."""
    system = [{"role": "system", "content": request.system}] if request.system else []
    messages = map(write_message, alternating(request.messages))
    body: Json = {"model": model, "messages": [*system, *messages]}
    if request.tools:
        body["tools"] = [_write_tool(tool) for tool in request.tools]
    return body


def _write_tool(tool: ToolSpec) -> Json:
    function = {"name": tool.name, "description": tool.description}
    return {"type": "function", "function": {**function, "parameters": dict(tool.parameters)}}


def arguments_of(call: ToolCall) -> Json:
    """Servers parse past calls for their templates, so a broken one would fail every later turn."""
    return read_json_object(call.arguments) or {}


def read_call(call: Mapping[str, Any]) -> ToolCall:
    function = call.get("function") or call
    arguments = function.get("arguments")
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return ToolCall(str(call.get("id") or ""), str(function.get("name") or ""), arguments)
