import pytest

from bot.sources import manage
from bot.sources.kinds import all_kinds
from bot.sources.polling import Poller
from bot.sources.vault import Vault
from storage.locks import Locks
from storage.stores import users
from tests.servers import dovecot, radicale  # noqa: F401
from tests.sources.samples import Observer
from tests.sources.website import Site


@pytest.fixture
async def user(db):
    return await db.write_global(users.create_owner)


@pytest.fixture
def seen(db, user):
    return Observer(db, user)


@pytest.fixture
def vault(tmp_path):
    return Vault(tmp_path / "secret.key")


@pytest.fixture
def locks(tmp_path):
    return Locks(tmp_path / "locks")


@pytest.fixture
async def poller(db, locks, vault):
    poller = Poller(db, locks, vault)
    yield poller
    await poller.close()


@pytest.fixture
def add(db, locks, vault, user):
    async def add(kind, name="mine", **settings):
        kind = all_kinds()[kind] if isinstance(kind, str) else kind
        return await manage.add(db, locks, vault, user.id, kind, name, settings)

    return add


@pytest.fixture
async def site():
    async with Site() as site:
        yield site
