"""A strict, scripted model provider that speaks every wire the bot does."""

import inspect
import itertools
import json
from collections import deque
from dataclasses import replace
from functools import partial

from aiohttp import web

from bot.settings.models import ModelSpec
from tests.fakes.model_streams import stream, write_endlessly
from tests.fakes.model_types import Call, Endless, Fail, Hang, Raw, Rejected, Say
from tests.fakes.model_vendors import vendor_of
from tests.fakes.model_wires import Anthropic, ChatCompletions, Ollama, Responses, Transcriptions
from tests.fakes.server import LoopbackServer

__all__ = ["Call", "Endless", "Fail", "FakeModel", "Hang", "Raw", "Say"]

NAMES = {
    "openai": "gpt-6.1-terra",
    "anthropic": "claude-sonnet-5-5",
    "openrouter": "openai/gpt-6.1-terra",
    "ollama": "fake-model",
    "compat": "fake-model",
}


class FakeModel(LoopbackServer):
    """Gives the scripted answers in order, then `default`.

    An answer is a str, a dict (sent as JSON text), `Say`, `Call`, a list of calls, `Fail`, `Raw`,
    `Hang`, `Endless`, or a function of the request, sync or async, that returns one of those. A
    rejected request uses up no answer, and goes to `rejected` instead of `requests`.
    """

    key = "sk-fake-model-key"

    def __init__(self):
        self.requests = []
        self.rejected = []
        self.default = "OK."
        self.window = 1_000_000
        self.lists_window = False
        """Whether `/v1/models` gives the window away. Ollama's `/api/show` always does."""
        self.parameters = 30_000_000_000
        """As Ollama reports the model's size."""
        self.supports_tools = True
        self.supports_schema = True
        self.supports_images = True
        self.supports_streams = True
        self.ignores_streams = False
        self.transcriptions = []
        """The form of each request for one. It takes its answer from the same script."""
        self._answers = deque()
        self._hanging = []
        self._ids = itertools.count(1)

    def script(self, *answers):
        self._answers.extend(answers)

    def release(self):
        """Let every request that is hanging now go on."""
        while self._hanging:
            self._hanging.pop().release()

    def spec(self, provider="compat", name=None):
        url = self.url if provider in ("anthropic", "ollama") else f"{self.url}/v1"
        return ModelSpec(provider, name or NAMES[provider], url, self.key)

    def env(self, provider="compat", prefix="TIDINGS_MODEL", name=None):
        spec = self.spec(provider, name)
        return {prefix: str(spec), f"{prefix}_URL": spec.url, f"{prefix}_KEY": spec.key}

    def routes(self):
        return [
            web.post("/v1/chat/completions", partial(self._serve, ChatCompletions())),
            web.post("/v1/responses", partial(self._serve, Responses())),
            web.post("/v1/messages", partial(self._serve, Anthropic())),
            web.post("/api/chat", partial(self._serve, Ollama())),
            web.post("/v1/audio/transcriptions", self._transcribe),
            web.post("/api/show", self._show),
            web.get("/v1/models", self._list_models),
        ]

    async def _show(self, _):
        info = {"general.architecture": "llama", "llama.context_length": self.window}
        info["general.parameter_count"] = self.parameters
        abilities = ["completion", *(["vision"] if self.supports_images else [])]
        return web.json_response({"model_info": info, "capabilities": abilities})

    async def _transcribe(self, http):
        form, wire = await http.post(), ChatCompletions()
        if http.headers.get("authorization") != f"Bearer {self.key}":
            return _failure(wire, Fail(401, "Incorrect API key provided."))
        if not form["file"].filename.endswith((".mp3", ".mp4", ".m4a", ".ogg", ".wav", ".webm")):
            return _failure(wire, Fail(400, "Invalid file format."))
        with form["file"].file as audio:
            self.transcriptions.append({"model": form["model"], "audio": audio.read()})
        answer = self._answers.popleft() if self._answers else self.default
        if isinstance(answer, Fail):
            return _failure(wire, answer)
        if isinstance(answer, Endless):
            return await write_endlessly(http, Transcriptions(), answer, None, streamed=False)
        return web.json_response(answer if isinstance(answer, dict) else {"text": answer})

    async def _list_models(self, _):
        window = {"max_model_len": self.window} if self.lists_window else {}
        return web.json_response({"data": [{"id": name, **window} for name in NAMES.values()]})

    async def _serve(self, wire, http):
        request = wire.read(await http.json())
        request.headers = http.headers
        try:
            self._check(wire, request)
        except Rejected as rejection:
            request.error = str(rejection)
            self.rejected.append(request)
            return _failure(wire, rejection.failure)
        self.requests.append(request)
        answer = await self._resolve(
            self._answers.popleft() if self._answers else self.default, request
        )
        if isinstance(answer, Fail):
            return _failure(wire, answer)
        if isinstance(answer, Raw):
            if isinstance(answer.body, str):
                return web.Response(
                    text=answer.body, status=answer.status, content_type=answer.content_type
                )
            return web.json_response(answer.body, status=answer.status)
        streamed = request.body.get("stream") and not self.ignores_streams
        if isinstance(answer, Endless):
            return await write_endlessly(http, wire, answer, request, streamed)
        say = self._fill_in(answer, request)
        if streamed:
            self._hanging += say.pauses.values()
            return await stream(http, wire, say, request)
        return web.json_response(wire.answer(say, request))

    def _check(self, wire, request):
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if key and (key := key.removeprefix("Bearer ")) != self.key:
            refusal = vendor_of(request.model).bad_key
            raise Rejected(refusal.message.format(key=key), refusal.code, refusal.status)
        if not request.messages:
            raise Rejected("messages: at least one message is required")
        if request.tools and not self.supports_tools:
            raise Rejected(f"{request.model} does not support tools")
        if request.schema and not self.supports_schema:
            raise Rejected("This response_format type is unavailable now")
        if not self.supports_images and request.images:
            raise Rejected("Invalid content type. image_url is only supported by certain models.")
        if not self.supports_streams and request.body.get("stream"):
            raise Rejected("Your organization must be verified to stream this model.")
        _check_pairing(wire, request.messages)
        wire.check(request)
        window = min(self.window, request.body.get("options", {}).get("num_ctx", self.window))
        if request.tokens > window:
            message = wire.overflow.format(window=window, tokens=request.tokens)
            code = None if isinstance(wire, Anthropic) else "context_length_exceeded"
            raise Rejected(message, code)

    async def _resolve(self, answer, request):
        while True:
            if isinstance(answer, Hang):
                self._hanging.append(answer)
                await answer.released.wait()
                answer = answer.then
            elif inspect.isawaitable(answer):
                answer = await answer
            elif callable(answer):
                answer = answer(request)
            else:
                return answer

    def _fill_in(self, answer, request):
        match answer:
            case str():
                answer = Say(answer)
            case dict():
                answer = Say(json.dumps(answer))
            case Call():
                answer = Say(calls=[answer])
            case list():
                answer = Say(calls=answer)
        written = len(answer.text) + sum(len(call.name + call.json) for call in answer.calls)
        new_id = vendor_of(request.model).call_id
        return replace(
            answer,
            calls=[
                replace(c, id=_given(c.id, new_id(c.name, next(self._ids)))) for c in answer.calls
            ],
            input_tokens=_given(answer.input_tokens, max(request.tokens, answer.cached_tokens)),
            output_tokens=_given(answer.output_tokens, (written + 3) // 4),
        )


def _given(value, otherwise):
    return otherwise if value is None else value


def _check_pairing(wire, messages):
    waiting = []
    for message in messages:
        if message.role == "tool":
            if message.call_id not in waiting:
                raise Rejected(wire.orphan.format(message.call_id))
            waiting.remove(message.call_id)
        elif waiting:
            break
        else:
            waiting = [call.id for call in message.calls]
    if waiting:
        raise Rejected(wire.unanswered.format(", ".join(map(str, waiting))))


def _failure(wire, fail):
    headers = {} if fail.retry_after is None else {"Retry-After": str(fail.retry_after)}
    return web.json_response(wire.error(fail), status=fail.status, headers=headers)
