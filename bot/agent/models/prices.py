"""What a call cost."""

from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any

from bot.agent.models.protocol import Usage
from bot.agent.models.wire import token_count, trusted_charge
from bot.settings.models import ModelSpec, Price

FREE = Price(0, 0)
UNKNOWN = Price(3, 15, cached=0.3)
"""A high price, so that budgets still stop a model that nobody has priced."""

UNKNOWN_PER_MINUTE = 0.006


@dataclass(frozen=True)
class Cost:
    usd: float
    charged: bool
    """The provider's own figure, not our estimate."""


@dataclass(frozen=True)
class Fee:
    """A service that is paid by the call, such as a web search."""

    name: str
    usd: float

    def __str__(self) -> str:
        return self.name


Billed = ModelSpec | Fee


def is_free(spec: Billed) -> bool:
    if isinstance(spec, Fee):
        return not spec.usd
    price = _stated_price(spec)
    return price is not None and not any(astuple(price))


def cost_of(spec: Billed, usage: Usage, at: datetime) -> Cost:
    if isinstance(spec, Fee):
        return Cost(spec.usd, charged=False)
    if (charge := trusted_charge(usage.charged_usd)) is not None:
        return Cost(charge, charged=True)
    if usage.audio_seconds:
        # A model that is listed by the token comes to nothing when only seconds are known.
        by_time = usage.audio_seconds / 60 * UNKNOWN_PER_MINUTE
        return Cost(_listed_cost(spec, usage, at) or by_time, charged=False)
    price = _stated_price(spec)
    if price is None and (listed := _listed_cost(spec, usage, at)) is not None:
        return Cost(listed, charged=False)
    price = price or UNKNOWN
    read, written = token_count(usage.input_tokens), token_count(usage.output_tokens)
    cached = min(token_count(usage.cached_tokens), read)
    cached_price = price.input if price.cached is None else price.cached
    millionths = (read - cached) * price.input + cached * cached_price + written * price.output
    return Cost(millionths / 1e6, charged=False)


def _stated_price(spec: ModelSpec) -> Price | None:
    return spec.price or (FREE if spec.provider == "ollama" else None)


def _listed_cost(spec: ModelSpec, usage: Usage, at: datetime) -> float | None:
    import genai_prices

    read = token_count(usage.input_tokens)
    cached = min(token_count(usage.cached_tokens), read)
    tokens = genai_prices.Usage(
        input_tokens=read,
        output_tokens=token_count(usage.output_tokens),
        cache_read_tokens=cached,
        cache_write_tokens=min(token_count(usage.cache_write_tokens), read - cached),
        audio_seconds=usage.audio_seconds or None,
        input_audio_tokens=read if usage.audio_seconds else None,
    )
    # For a compat server only the address says who is billing: a model has a price on each host.
    host: dict[str, Any] = {"provider_id": spec.provider}
    if spec.provider == "compat":
        host = {"provider_api_url": spec.url or ""}
    try:
        listed = genai_prices.calc_price(tokens, spec.name, genai_request_timestamp=at, **host)
    except (LookupError, ValueError):
        return None
    return float(listed.total_price)
