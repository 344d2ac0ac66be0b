"""Builds pydantic-ai's model for each hosted provider, importing only that provider's SDK."""

import warnings
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic_ai.models import Model

from bot.agent.models.bounds import answer_bytes, bounded
from bot.settings.models import ModelSpec

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# The SDKs look in the environment for whatever they are not given, so they are given everything.
URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "openrouter": "https://openrouter.ai/api/v1",
}
NO_KEY = "none"


@dataclass(frozen=True)
class Sdk:
    model: Model
    close: Callable[[], Awaitable[None]]


def load(spec: ModelSpec, timeout_seconds: float) -> Sdk:
    build = {"openai": _openai, "anthropic": _anthropic, "openrouter": _openrouter}[spec.provider]
    # Our own time-out must come first, or the SDK's would be retried as a lost connection.
    return build(spec, timeout_seconds + 5)


def _openai(spec: ModelSpec, timeout: float) -> Sdk:
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    client = _openai_client(spec, timeout)
    _ = client.responses  # Imported on first touch, which should not be on the event loop.
    settings = OpenAIResponsesModelSettings(openai_store=False)
    provider = OpenAIProvider(openai_client=client)
    return Sdk(OpenAIResponsesModel(spec.name, provider=provider, settings=settings), client.close)


def _openrouter(spec: ModelSpec, timeout: float) -> Sdk:
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    client = _openai_client(spec, timeout)
    _ = client.chat.completions
    provider = OpenRouterProvider(openai_client=client)
    # Otherwise a stream that breaks off passes for a whole answer.
    profile = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return Sdk(OpenRouterModel(spec.name, provider=provider, profile=profile), client.close)


def _anthropic(spec: ModelSpec, timeout: float) -> Sdk:
    from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient, Timeout
    from pydantic_ai.models.anthropic import AnthropicModel, AnthropicStaleThinkingBlockWarning
    from pydantic_ai.providers.anthropic import AnthropicProvider

    # It says that thinking which a trim had made stale was dropped, which is what we want.
    warnings.simplefilter("ignore", AnthropicStaleThinkingBlockWarning)
    client = AsyncAnthropic(
        api_key=spec.key or NO_KEY,
        base_url=(spec.url or URLS["anthropic"]).rstrip("/").removesuffix("/v1"),
        timeout=Timeout(timeout, connect=10),
        max_retries=0,
        http_client=DefaultAsyncHttpxClient(event_hooks=bounded(answer_bytes(spec.reply_tokens))),
    )
    client._custom_headers = {}  # Filled from ANTHROPIC_CUSTOM_HEADERS, which may hold a key.
    _ = client.beta.messages
    provider = AnthropicProvider(anthropic_client=client)
    return Sdk(AnthropicModel(spec.name, provider=provider), client.close)


def _openai_client(spec: ModelSpec, timeout: float) -> "AsyncOpenAI":
    from openai import AsyncOpenAI, DefaultAsyncHttpxClient, Timeout

    # An answer of the Responses API repeats the instructions and tools that it was given.
    hooks = bounded(answer_bytes(spec.reply_tokens), echoes_request=spec.provider == "openai")
    client = AsyncOpenAI(
        api_key=spec.key or NO_KEY,
        base_url=spec.url or URLS[spec.provider],
        timeout=Timeout(timeout, connect=10),
        max_retries=0,
        http_client=DefaultAsyncHttpxClient(event_hooks=hooks),
    )
    # These come from OPENAI_* variables, with no argument that turns them off.
    client.organization = client.project = client.admin_api_key = None
    client._custom_headers = {}
    return client
