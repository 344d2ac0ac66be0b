import pytest

from bot.chat import codes
from storage.stores import users
from tests.dashboard.support import OWNER, signed_in
from tests.rig import ADA, BEN
from tests.sources.website import Site


@pytest.fixture
async def ada(rig):
    return await signed_in(rig, ADA)


@pytest.fixture
async def ben(rig):
    return await signed_in(rig, BEN)


@pytest.fixture
async def owner(rig):
    await rig.say(await rig.db.write_global(lambda tx: codes.issue(tx, users.owner(tx))), OWNER)
    return await signed_in(rig, OWNER)


@pytest.fixture
async def site():
    async with Site() as site:
        site.body = "<p>Bread costs 3.</p>"
        yield site
