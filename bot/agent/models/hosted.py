"""OpenAI, Anthropic and OpenRouter, through pydantic-ai's direct model API."""

import json
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from bot.agent.models import sdks
from bot.agent.models.messages import AssistantMessage, Message, ToolCall, ToolResult, UserMessage
from bot.agent.models.protocol import Placeholder, Request, Response, Usage
from bot.agent.models.wire import (
    BrokenStream,
    OnDelta,
    Overrun,
    WireError,
    token_count,
    trusted_charge,
)
from bot.settings.models import ModelSpec


class HostedWire:
    def __init__(self, spec: ModelSpec, timeout_seconds: float) -> None:
        self._sdk = sdks.load(spec, timeout_seconds)
        self._window = self._sdk.model.context_window

    async def window(self) -> int | None:
        return self._window

    async def send(self, request: Request, on_delta: OnDelta | None) -> Response:
        # A cache write costs extra, so a one-off prompt asks for none. `cache` marks the system
        # prompt and the last message, which the next round of a tool loop repeats.
        caching = bool(request.stable_messages or request.tools)
        settings = ModelSettings(max_tokens=request.max_output_tokens, cache=caching)
        if request.thinking:
            settings["thinking"] = False if request.thinking == "off" else request.thinking
        call: dict[str, Any] = {
            "model": self._sdk.model,
            "messages": _write_messages(request, self._sdk.model.system),
            "model_settings": settings,
            "model_request_parameters": _write_parameters(request),
            "instrument": False,
        }
        try:
            answer = await (_streamed(call, on_delta) if on_delta else model_request(**call))
        except exceptions.ModelAPIError as error:
            raise _overrun_behind(error) or _wire_error(error) from None
        return _read_response(answer)

    async def close(self) -> None:
        await self._sdk.close()


async def _streamed(call: dict[str, Any], on_delta: OnDelta) -> ai.ModelResponse:
    try:
        async with model_request_stream(**call) as stream:
            async for event in stream:
                match event:
                    case ai.PartStartEvent(part=added) | ai.PartDeltaEvent(delta=added):
                        on_delta(*_text_and_hidden(added))
            answer = stream.get()
    except exceptions.ModelEmptyResponseError:
        raise WireError(200) from None  # As from a gateway that answers in one piece.
    if answer.finish_reason is None:
        raise BrokenStream
    return answer


def _text_and_hidden(added: object) -> tuple[str, str]:
    match added:
        case ai.TextPart(content=text) | ai.TextPartDelta(content_delta=text):
            return text, ""
        case ai.ThinkingPart(content=thinking) | ai.ThinkingPartDelta(content_delta=thinking):
            return "", thinking or ""
        case ai.ToolCallPart(tool_name=name, args=arguments):
            return "", f"{name}{arguments or ''}"
        case ai.ToolCallPartDelta(args_delta=arguments):
            return "", str(arguments or "")
    return "", ""


def _write_parameters(request: Request) -> ModelRequestParameters:
    parameters = ModelRequestParameters(
        instruction_parts=[ai.InstructionPart(request.system)] if request.system else [],
        function_tools=[
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=dict(tool.parameters),
                strict=False,
            )
            for tool in request.tools
        ],
    )
    if request.schema is not None:
        parameters.output_mode = "native"
        parameters.output_object = OutputObjectDefinition(dict(request.schema), name="answer")
    return parameters


def _write_messages(request: Request, provider: str) -> list[ai.ModelMessage]:
    entries: list[Message | ai.CachePoint] = list(request.messages)
    if position := _cache_position(request):
        entries.insert(position, ai.CachePoint())
    written: list[ai.ModelMessage] = []
    for from_model, group in groupby(entries, lambda entry: isinstance(entry, AssistantMessage)):
        run = list(group)
        if from_model:
            answer = _write_answers([m for m in run if isinstance(m, AssistantMessage)])
            if provider == "openrouter" and answer.tool_calls:
                answer = _with_reasoning_details(answer, request.placeholders)
            written.append(answer)
        else:
            written.append(_write_inputs(run))
    return written


def _cache_position(request: Request) -> int:
    """The end of the stable messages, or the nearest place before it that can take a mark.

    pydantic-ai carries the mark in a user message: after its text, or first in it after an answer.
    """
    for position in range(request.stable_messages, 0, -1):
        match request.messages[position - 1 : position + 1]:
            case [UserMessage(), *_] | [AssistantMessage(), UserMessage()]:
                return position
    return 0


def _write_inputs(run: list[Message | ai.CachePoint]) -> ai.ModelRequest:
    """One message with a block for each text, so that what follows a block never changes it."""
    parts: list[ai.ModelRequestPart] = [
        ai.ToolReturnPart(entry.call.name, entry.text, entry.call.id)
        for entry in run
        if isinstance(entry, ToolResult)
    ]
    blocks: list[ai.UserContent] = []
    for entry in run:
        if isinstance(entry, UserMessage):
            blocks.append(entry.text)
            blocks += [ai.BinaryContent(image, media_type="image/jpeg") for image in entry.images]
        elif isinstance(entry, ai.CachePoint):
            blocks.append(entry)
    return ai.ModelRequest([*parts, ai.UserPromptPart(blocks)] if blocks else parts)


def _write_answers(run: list[AssistantMessage]) -> ai.ModelResponse:
    *earlier, last = run
    parts: list[ai.ModelResponsePart] = [ai.TextPart(message.text) for message in earlier]
    parts += [ai.TextPart(last.text)] if last.text else []
    parts += [ai.ToolCallPart(call.name, call.arguments, call.id) for call in last.calls]
    original = last.reasoning
    if not (isinstance(original, ai.ModelResponse) and last.calls) or earlier:
        return ai.ModelResponse(parts)
    sent = [(call.tool_call_id, call.tool_name) for call in original.tool_calls]
    if sent == [(call.id, call.name) for call in last.calls]:
        return original  # Thinking blocks are signed, and must go back just as they came.
    thinking = [part for part in original.parts if isinstance(part, ai.ThinkingPart)]
    return replace(original, parts=[*thinking, *parts])


def _with_reasoning_details(
    answer: ai.ModelResponse, placeholders: frozenset[Placeholder]
) -> ai.ModelResponse:
    """OpenRouter takes reasoning back only as details, which each name their type."""
    as_text = {"type": "reasoning.text"}
    parts = [
        replace(part, provider_details=part.provider_details or as_text)
        if isinstance(part, ai.ThinkingPart)
        else part
        for part in answer.parts
    ]
    thinking = [part for part in parts if isinstance(part, ai.ThinkingPart)]
    detail = partial(ai.ThinkingPart, provider_name="openrouter")
    if Placeholder.REASONING in placeholders and not any(part.content for part in thinking):
        parts.insert(0, detail(Placeholder.REASONING, provider_details=as_text))
    if Placeholder.SIGNATURE in placeholders and not any(part.signature for part in thinking):
        signed = {"type": "reasoning.encrypted", "format": "google-gemini-v1"}
        call_id = answer.tool_calls[0].tool_call_id
        parts.insert(
            0, detail("", id=call_id, signature=Placeholder.SIGNATURE, provider_details=signed)
        )
    return replace(answer, parts=parts)


def _read_response(answer: ai.ModelResponse) -> Response:
    if answer.finish_reason == "content_filter" and not answer.text:
        raise WireError(400, "content_filter")
    calls = tuple(
        ToolCall(
            call.tool_call_id,
            call.tool_name,
            call.args if isinstance(call.args, str) else json.dumps(call.args, ensure_ascii=False),
        )
        for call in answer.tool_calls
    )
    charge = answer.usage.cost  # The direct API never fills this in with an estimate.
    usage = Usage(
        input_tokens=token_count(answer.usage.input_tokens),
        output_tokens=token_count(answer.usage.output_tokens),
        cached_tokens=token_count(answer.usage.cache_read_tokens),
        cache_write_tokens=token_count(answer.usage.cache_write_tokens),
        charged_usd=None if charge is None else trusted_charge(float(charge)),
    )
    message = AssistantMessage(answer.text or "", calls, reasoning=answer)
    return Response(message, usage, cut_off=answer.finish_reason == "length")


def _overrun_behind(error: BaseException | None) -> Overrun | None:
    """The SDKs report whatever is raised while they read as a lost connection."""
    if error is None or isinstance(error, Overrun):
        return error
    return _overrun_behind(error.__cause__)


def _wire_error(error: exceptions.ModelAPIError) -> WireError:
    if isinstance(error, exceptions.ModelHTTPError):
        retry_after = (error.headers or {}).get("retry-after")
        return WireError(error.status_code, str(error.body), retry_after)
    if isinstance(error, exceptions.ModelConnectionError):
        return WireError(None)
    if isinstance(error, exceptions.ModelRequestRejectedError):
        return WireError(400, error.message)
    passing = (
        exceptions.ModelRateLimitError,
        exceptions.ModelUnavailableError,
        exceptions.ModelServerError,
        exceptions.ModelEmptyResponseError,
    )
    return WireError(502 if isinstance(error, passing) else 200, error.message)
