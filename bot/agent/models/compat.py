"""Any Chat Completions server.

These stray from OpenAI's schema in small ways, so the answer is read by hand and leniently. That
also spares people with a local model the SDK's import time and memory.
"""

import json
from base64 import b64encode
from dataclasses import dataclass

from bot.agent.models.chunks import Chunks, hidden_in, text_of
from bot.agent.models.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from bot.agent.models.protocol import Placeholder, Request, Response, Usage
from bot.agent.models.server import LONGEST_LISTING, Json, Server, arguments_of, body_of, read_call
from bot.agent.models.wire import BrokenStream, OnDelta, WireError, token_count, trusted_charge
from bot.settings.models import ModelSpec

# As vLLM, OpenRouter and Together, Groq, and Mistral name it in their lists of models.
_WINDOW_FIELDS = ("max_model_len", "context_length", "context_window", "max_context_length")


@dataclass(frozen=True)
class _Reasoning:
    """Fields that must come back in a tool loop: DeepSeek's thinking, Gemini's signatures."""

    message: Json
    calls: list[Json]
    """By position, since a call's id may have been replaced."""


class CompatWire:
    def __init__(self, spec: ModelSpec, url: str) -> None:
        self._server = Server(url.rstrip("/").removesuffix("/chat/completions"), spec)
        self._name = spec.name
        self._limit_field = "max_tokens"

    async def window(self) -> int | None:
        try:
            listed = await self._server.call("/models", most_bytes=LONGEST_LISTING)
        except WireError as error:
            if error.status is None:
                raise
            return None
        model: Json = next((m for m in listed["data"] if m.get("id") == self._name), {})
        sizes = [*map(model.get, _WINDOW_FIELDS), (model.get("meta") or {}).get("n_ctx")]
        return next(filter(None, map(token_count, sizes)), None)

    async def send(self, request: Request, on_delta: OnDelta | None) -> Response:
        body = self._write_request(request)
        try:
            if on_delta:
                return _read_response(await self._stream(body, on_delta))
            return _read_response(await self._server.call("/chat/completions", body))
        except WireError as error:
            # Gateways to OpenAI's reasoning models take only the newer name, which others ignore.
            if "max_tokens" not in body or "Use 'max_completion_tokens'" not in error.body:
                raise
        self._limit_field = "max_completion_tokens"
        return await self.send(request, on_delta)

    async def close(self) -> None:
        await self._server.close()

    async def _stream(self, body: Json, on_delta: OnDelta) -> Json:
        chunks, unstreamed = Chunks(), Json()

        def take(chunk: Json) -> None:
            if any("delta" not in c and "message" in c for c in chunk.get("choices") or ()):
                unstreamed.update(chunk)
                added = chunk["choices"][0]["message"]
            else:
                added = chunks.add(chunk)
            on_delta(text_of(added.get("content")), hidden_in(added))

        streaming = {"stream": True, "stream_options": {"include_usage": True}}
        ended = await self._server.stream("/chat/completions", body | streaming, take)
        if not (ended or unstreamed or chunks.finish_reason):
            raise BrokenStream
        if not (unstreamed or chunks.began):
            raise WireError(200)
        return unstreamed or chunks.whole()

    def _write_request(self, request: Request) -> Json:
        body = body_of(request, self._name, lambda one: _write_message(one, request.placeholders))
        body[self._limit_field] = request.max_output_tokens
        if request.thinking:
            body["reasoning_effort"] = "none" if request.thinking == "off" else request.thinking
        if request.schema is not None:
            schema = {"name": "answer", "schema": dict(request.schema), "strict": True}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body


def _write_message(message: Message, placeholders: frozenset[Placeholder]) -> Json:
    match message:
        case UserMessage(text, images) if images:
            urls = (f"data:image/jpeg;base64,{b64encode(image).decode()}" for image in images)
            shown = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            return {"role": "user", "content": [{"type": "text", "text": text}, *shown]}
        case UserMessage(text):
            return {"role": "user", "content": text}
        case ToolResult(call, text):
            return {"role": "tool", "content": text, "tool_call_id": call.id}
        case AssistantMessage():
            return _write_answer(message, placeholders)


def _write_answer(answer: AssistantMessage, placeholders: frozenset[Placeholder]) -> Json:
    entry: Json = {"role": "assistant", "content": answer.text}
    calls = [_write_call(call) for call in answer.calls]
    if calls:
        entry["tool_calls"] = calls
    if calls and isinstance(answer.reasoning, _Reasoning):
        entry |= answer.reasoning.message
        for call, kept in zip(calls, answer.reasoning.calls, strict=False):
            call |= kept
    if Placeholder.REASONING in placeholders and not entry.get("reasoning_content"):
        entry["reasoning_content"] = Placeholder.REASONING
    if Placeholder.SIGNATURE in placeholders and calls:  # Gemini signs only the first.
        signature = {"google": {"thought_signature": Placeholder.SIGNATURE}}
        calls[0].setdefault("extra_content", signature)
    return entry


def _write_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(arguments_of(call), ensure_ascii=False)}
    return {"id": call.id, "type": "function", "function": function}


def _read_response(answer: Json) -> Response:
    choice = answer["choices"][0]
    message = choice["message"]
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):
        text = text_of(text)
    elif not isinstance(text, str):
        text = json.dumps(text, ensure_ascii=False)
    if not text and choice.get("finish_reason") == "content_filter":
        raise WireError(400, "content_filter")
    calls = message.get("tool_calls") or ()
    reasoning = _Reasoning(
        _only(message, "reasoning_content", "reasoning_details"),
        [_only(call, "extra_content") for call in calls],
    )
    return Response(
        AssistantMessage(text, tuple(map(read_call, calls)), reasoning),
        _read_usage(answer.get("usage") or {}),
        cut_off=choice.get("finish_reason") == "length",
    )


def _read_usage(usage: Json) -> Usage:
    details = usage.get("prompt_tokens_details") or {}
    read = token_count(usage.get("prompt_tokens"))
    # Gemini bills thinking as output, but counts it only in the total.
    beyond_input = token_count(usage.get("total_tokens")) - read if read else 0
    # As OpenAI, DeepSeek and Moonshot name it.
    cached = (
        details.get("cached_tokens"),
        *map(usage.get, ("prompt_cache_hit_tokens", "cached_tokens")),
    )
    return Usage(
        input_tokens=read,
        output_tokens=max(token_count(usage.get("completion_tokens")), beyond_input),
        cached_tokens=max(map(token_count, cached)),
        cache_write_tokens=token_count(details.get("cache_write_tokens")),
        charged_usd=trusted_charge(usage.get("cost")),
    )


def _only(fields: Json, *names: str) -> Json:
    return {name: fields[name] for name in names if fields.get(name) is not None}
