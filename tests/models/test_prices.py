from dataclasses import replace
from datetime import UTC, datetime

import pytest

from bot.agent.models.prices import Cost, cost_of, is_free
from bot.agent.models.protocol import Usage
from bot.settings.models import ModelSpec, Price

AT = datetime(2026, 6, 1, tzinfo=UTC)
USAGE = Usage(input_tokens=100_000, output_tokens=10_000)
HAIKU = ModelSpec("anthropic", "claude-haiku-4-5")


@pytest.mark.parametrize(
    ("spec", "usd"),
    [
        (HAIKU, 0.15),
        (replace(HAIKU, price=Price(2, 10)), 0.3),
        (replace(HAIKU, price=Price(0, 0)), 0),
        (ModelSpec("openrouter", "anthropic/claude-haiku-4.5"), 0.15),
        (ModelSpec("compat", "gpt-4o-mini", "https://api.openai.com/v1"), 0.021),
        (ModelSpec("ollama", "gpt-4o-mini"), 0),
        (ModelSpec("openai", "unheard-of"), 0.45),
        (ModelSpec("compat", "unheard-of", "http://127.0.0.1:8080/v1"), 0.45),
        (ModelSpec("compat", "unheard-of"), 0.45),
    ],
    ids=str,
)
def test_estimates(spec, usd):
    assert cost_of(spec, USAGE, AT) == Cost(pytest.approx(usd), charged=False)
    assert is_free(spec) == (usd == 0)


def test_the_providers_charge_wins():
    spec = replace(HAIKU, price=Price(2, 10))
    assert cost_of(spec, replace(USAGE, charged_usd=0.07), AT) == Cost(0.07, charged=True)


@pytest.mark.parametrize("charge", [float("nan"), float("inf"), -0.01])
def test_a_senseless_charge_is_not_trusted(charge):
    assert cost_of(HAIKU, replace(USAGE, charged_usd=charge), AT) == cost_of(HAIKU, USAGE, AT)


def test_cache_reads_and_writes_have_their_own_prices():
    usage = Usage(input_tokens=100_000, cached_tokens=80_000, cache_write_tokens=20_000)
    assert cost_of(HAIKU, usage, AT).usd == pytest.approx(0.008 + 0.025)


def test_senseless_counts_never_lower_the_bill():
    usage = Usage(input_tokens=1000, output_tokens=-5000, cached_tokens=9000)
    assert cost_of(HAIKU, usage, AT).usd > 0
