"""Ollama's native API: the only one of its three that sets the context size."""

import math
from base64 import b64encode

from bot.agent.models.messages import AssistantMessage, Message, ToolResult, UserMessage
from bot.agent.models.protocol import Request, Response, Usage
from bot.agent.models.server import LONGEST_LISTING, Json, Server, arguments_of, body_of, read_call
from bot.agent.models.wire import BrokenStream, OnDelta, WireError, token_count
from bot.settings.models import ModelSpec

DEFAULT_URL = "http://127.0.0.1:11434"


class OllamaWire:
    def __init__(self, spec: ModelSpec, context_tokens: int) -> None:
        # People often paste the address of Ollama's OpenAI-style API.
        url = (spec.url or DEFAULT_URL).rstrip("/").removesuffix("/v1")
        self._server = Server(url, spec)
        self._name = spec.name
        self._wanted = context_tokens + spec.reply_tokens
        self._window: int | None = None
        self._blind = False
        self.parameters: int | None = None

    async def window(self) -> int:
        """Settled once, because Ollama reloads the model whenever `num_ctx` changes."""
        if self._window is None:
            shown = await self._server.call("/api/show", {"model": self._name}, LONGEST_LISTING)
            info = shown.get("model_info") or {}
            trained = token_count(info.get(f"{info.get('general.architecture')}.context_length"))
            count = info.get("general.parameter_count")
            self.parameters = count if isinstance(count, int) else None
            self._blind = "vision" not in shown.get("capabilities", ["vision"])
            self._window = min(self._wanted, trained or self._wanted)
        return self._window

    async def send(self, request: Request, on_delta: OnDelta | None) -> Response:
        body = body_of(request, self._name, _write_message)
        body |= {
            "stream": on_delta is not None,
            # Otherwise Ollama drops the oldest messages without a word.
            "truncate": False,
            "options": {"num_ctx": await self.window(), "num_predict": request.max_output_tokens},
        }
        if request.thinking:
            body["think"] = False if request.thinking == "off" else request.thinking
        if request.with_odds:
            body |= {"logprobs": True, "top_logprobs": 10}
        if request.schema is not None:
            body["format"] = dict(request.schema)
        if self._blind and any("images" in message for message in body["messages"]):
            # Ollama may drop them without a word, and the model then makes up what it saw.
            raise WireError(400, "does not support images")
        if on_delta:
            return _read_response(await self._stream(body, on_delta))
        return _read_response(await self._server.call("/api/chat", body))

    async def close(self) -> None:
        await self._server.close()

    async def _stream(self, body: Json, on_delta: OnDelta) -> Json:
        lines: list[Json] = []

        def take(line: Json) -> None:
            lines.append(line)
            piece = line["message"]
            calls = map(read_call, piece.get("tool_calls") or ())
            hidden = [piece.get("thinking") or "", *(call.name + call.arguments for call in calls)]
            on_delta(piece.get("content") or "", "".join(hidden))

        ended = await self._server.stream("/api/chat", body, take)
        if not (ended or (lines and lines[-1].get("done"))):
            raise BrokenStream
        pieces = [line["message"] for line in lines]
        message = {
            "content": "".join(piece.get("content") or "" for piece in pieces),
            "thinking": "".join(piece.get("thinking") or "" for piece in pieces) or None,
            "tool_calls": [call for piece in pieces for call in piece.get("tool_calls") or ()],
        }
        return lines[-1] | {"message": message}


def _write_message(message: Message) -> Json:
    match message:
        case UserMessage(text, images) if images:
            shown = [b64encode(image).decode() for image in images]
            return {"role": "user", "content": text, "images": shown}
        case UserMessage(text):
            return {"role": "user", "content": text}
        case ToolResult(call, text):
            return {
                "role": "tool",
                "content": text,
                "tool_name": call.name,
                "tool_call_id": call.id,
            }
        case AssistantMessage(text, calls, reasoning):
            entry: Json = {"role": "assistant", "content": text}
            if calls:
                entry["tool_calls"] = [
                    {
                        "id": call.id,
                        "function": {"name": call.name, "arguments": arguments_of(call)},
                    }
                    for call in calls
                ]
            if calls and isinstance(reasoning, str):
                entry["thinking"] = reasoning
            return entry


def _read_response(answer: Json) -> Response:
    message = answer["message"]
    calls = tuple(read_call(call) for call in message.get("tool_calls") or ())
    return Response(
        AssistantMessage(message.get("content") or "", calls, message.get("thinking")),
        Usage(token_count(answer.get("prompt_eval_count")), token_count(answer.get("eval_count"))),
        cut_off=answer.get("done_reason") == "length",
        token_odds=[
            {
                one["token"]: math.exp(min(0, one["logprob"]))
                for one in place.get("top_logprobs") or ()
            }
            for place in answer.get("logprobs") or ()
        ],
    )
