"""What the two plain-HTTP wires share: the connection, and tools in OpenAI's shape."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import httpx

from bot.models.json_answer import read_json_object
from bot.models.protocol import ToolCall, ToolSpec
from bot.models.wire import BrokenStream, WireError, is_remote
from channels.spares import Spares

Json = dict[str, Any]


class Server:
    def __init__(self, url: str, key: str | None) -> None:
        remote = is_remote(url)
        new_client = partial(
            httpx.AsyncClient,
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(None, connect=10),
            trust_env=remote,
            verify=httpx.create_ssl_context(trust_env=remote),
        )
        self._clients = Spares(new_client, httpx.AsyncClient.aclose)

    async def call(self, path: str, body: Json | None = None) -> Json:
        try:
            async with self._clients.one() as http:
                answer = await http.request("POST" if body else "GET", path, json=body)
        except httpx.TransportError:
            raise WireError(None) from None
        _check_status(answer)
        return _parse(answer.text)

    async def stream(self, path: str, body: Json, take: Callable[[Json], None]) -> bool:
        """Pass on each event or JSON line, and say whether the server marked the end.

        A server that does not stream gives its whole answer as the only piece.
        """
        try:
            async with self._clients.one() as http, http.stream("POST", path, json=body) as answer:
                kind = answer.headers.get("content-type", "")
                if answer.is_success and ("event-stream" in kind or "ndjson" in kind):
                    return await _read_lines(answer, take)
                await answer.aread()
        except httpx.TransportError:
            raise WireError(None) from None
        _check_status(answer)
        take(_parse(answer.text))
        return True

    async def close(self) -> None:
        await self._clients.close()


async def _read_lines(answer: httpx.Response, take: Callable[[Json], None]) -> bool:
    """Not `aiter_lines`, which also breaks at the Unicode separators that JSON text may hold."""
    unfinished, ended = b"", False

    def read(line: bytes) -> bool:
        data = line.removeprefix(b"data:").strip()
        if data.startswith(b"{"):
            take(_parse(data.decode(errors="replace")))
        return data == b"[DONE]"

    async for received in answer.aiter_bytes():
        *lines, unfinished = (unfinished + received).split(b"\n")
        for line in lines:
            ended |= read(line)
    try:
        return read(unfinished) or ended
    except WireError as error:
        raise error if error.body else BrokenStream() from None


def _check_status(answer: httpx.Response) -> None:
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


def write_tool(tool: ToolSpec) -> Json:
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
