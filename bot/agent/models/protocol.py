"""What the rest of the bot knows about a language model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from bot.agent.models.messages import AssistantMessage, JsonSchema, Message, ToolSpec
from bot.agent.models.partial import PartialAnswer
from bot.settings.models import REPLY_TOKENS, ModelSpec, Thinking
from bot.text.i18n import N_


class Placeholder(StrEnum):
    """Stands in for reasoning that is gone, as after an approval or a restart."""

    SIGNATURE = "skip_thought_signature_validator"
    """Gemini's documented way to pass a call that it did not sign."""

    REASONING = "(not kept)"
    """DeepSeek and Kimi take any text but an empty one."""


@dataclass(frozen=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: JsonSchema | None = None
    """Asks for an answer in JSON of this shape. Not every server enforces it."""

    max_output_tokens: int = REPLY_TOKENS
    stable_messages: int = 0
    """How many leading messages the next turn will repeat: the part worth caching."""

    thinking: Thinking | None = None
    """In place of the model's setting."""

    with_odds: bool = False
    """Asks for `Response.token_odds`, which only Ollama gives."""

    is_patient: bool = True
    """Otherwise another model stands ready, and a busy one is not waited for."""

    placeholders: frozenset[Placeholder] = frozenset()
    """What the wire must make up for past tool calls that lack it. `Client` sets this."""


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    """The whole prompt, cached tokens included. Zero when the server does not say."""

    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    charged_usd: float | None = None
    """The provider's own figure, where it gives one."""

    audio_seconds: float = 0
    """Only for a transcription."""


@dataclass(frozen=True)
class Response:
    message: AssistantMessage
    usage: Usage
    cut_off: bool = False
    """The answer ran into the output limit."""

    overran: bool = False
    """The server ignored that limit, so it was we who cut the answer off."""

    token_odds: Sequence[Mapping[str, float]] = ()
    """For each token of the answer, the likeliest ones in its place, with their probabilities."""


class ModelError(Exception):
    """A call failed for good. The message is one plain sentence that tells a user what to do."""


class Unavailable(ModelError):
    """The model is down, busy or out of credit, so another might well answer the same request."""


class TimedOut(Unavailable):
    """The provider took the request, and may bill it."""


class NoRoomToAnswer(ModelError):
    """The model is up and was paid, but reached the reply limit before it had an answer."""


class ContextOverflow(ModelError):
    def __init__(self, window: int | None = None) -> None:
        super().__init__(
            N_(
                "That was too much for the model to read at once, so send something shorter or "
                "lower TIDINGS_CONTEXT_TOKENS."
            )
        )
        self.window = window
        """The model's real window, when the provider's error names it."""


class Model(Protocol):
    @property
    def spec(self) -> ModelSpec: ...

    async def window(self) -> int | None:
        """Most tokens in a prompt and its answer together, if known. Never raises."""

    async def parameters(self) -> int | None:
        """The model's size, if its server tells. Never raises."""

    async def complete(self, request: Request, partial: PartialAnswer | None = None) -> Response:
        """Make one call, with time-out and retries, or raise `ModelError`.

        With `partial`, the answer is streamed into it if the server can stream.
        """

    async def close(self) -> None: ...
