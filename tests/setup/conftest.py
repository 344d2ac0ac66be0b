import pytest

from tests.setup.support import FakeOllama, cli

__all__ = ["cli"]


@pytest.fixture
async def fake_ollama():
    async with FakeOllama() as fake:
        yield fake


@pytest.fixture
def addresses(fake_ollama, telegram, slack):
    return {
        "OLLAMA_HOST": fake_ollama.url,
        "TELEGRAM_API_URL": telegram.url,
        "SLACK_API_URL": slack.env["SLACK_API_URL"],
    }
