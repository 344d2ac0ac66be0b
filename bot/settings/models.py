"""What the settings say about a model."""

from dataclasses import dataclass, field
from typing import Literal

Provider = Literal["openai", "anthropic", "openrouter", "ollama", "compat"]
Thinking = Literal["off", "low", "medium", "high"]
REPLY_TOKENS = 4096


@dataclass(frozen=True)
class Price:
    """USD per million tokens."""

    input: float
    output: float
    cached: float | None = None
    """Of input that the provider had cached. None is the same as any input."""


@dataclass(frozen=True)
class ModelSpec:
    provider: Provider
    name: str
    url: str | None = None
    key: str | None = field(default=None, repr=False)
    price: Price | None = None
    setting: str = "TIDINGS_MODEL"
    """The setting that named this model, so that an error can say what to change."""

    reply_tokens: int = REPLY_TOKENS
    """Most tokens in one answer, thinking included."""

    thinking: Thinking | None = None
    """None leaves it to the model."""

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


@dataclass(frozen=True)
class TranscriptionSpec:
    name: str
    url: str | None = None
    """Of an OpenAI-style API. Without one, the model runs on this machine."""

    key: str | None = field(default=None, repr=False)
