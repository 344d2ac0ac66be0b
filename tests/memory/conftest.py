import pytest

from bot.memory.embeddings import Embedder, SearchModels
from bot.memory.search import Memory
from storage.stores import users


@pytest.fixture
async def ada(db):
    return (await db.write_global(users.create, "Ada")).id


@pytest.fixture
async def bob(db):
    return (await db.write_global(users.create, "Bob")).id


@pytest.fixture
def memory(db, tmp_path):
    return Memory(db, SearchModels(Embedder("off", tmp_path)))
