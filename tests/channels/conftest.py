import pytest

from channels.reception import Backoff
from tests.channels.rigs import PipeRig, rig_for
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram

FAKES = {"telegram": FakeTelegram, "slack": FakeSlack}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(Backoff, "FIRST_SECONDS", 0.01)
    monkeypatch.setattr(Backoff, "MOST_SECONDS", 0.03)


@pytest.fixture(params=FAKES)
async def platform(request):
    async with FAKES[request.param]() as fake, rig_for(fake) as rig:
        yield rig


@pytest.fixture(params=[*FAKES, "terminal"])
async def rig(request):
    if request.param == "terminal":
        async with PipeRig() as rig:
            yield rig
    else:
        async with FAKES[request.param]() as fake, rig_for(fake) as rig:
            yield rig


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake, rig_for(fake) as rig:
        yield rig


@pytest.fixture
async def slack():
    async with FakeSlack() as fake, rig_for(fake) as rig:
        yield rig
