import pytest

from bot.agent.models.connect import connect
from tests.fakes.model import FakeModel
from tests.ollama import ollama  # noqa: F401


@pytest.fixture
async def fake():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
async def open_model():
    opened = []

    def open_model(spec, context_tokens=32_000, timeout_seconds=120):
        opened.append(connect(spec, context_tokens=context_tokens, timeout_seconds=timeout_seconds))
        return opened[-1]

    yield open_model
    for model in opened:
        await model.close()


@pytest.fixture(params=["openai", "anthropic", "openrouter", "ollama", "compat"])
def model(request, fake, open_model):
    """Each provider in turn."""
    return open_model(fake.spec(request.param))


@pytest.fixture
def compat(fake, open_model):
    return open_model(fake.spec("compat"))
