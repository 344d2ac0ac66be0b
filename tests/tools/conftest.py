import pytest

from bot.agent.tool import ToolContext
from bot.agent.work import Work
from storage.stores.users import OWNER, User


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "users" / OWNER
    path.mkdir(parents=True)
    return path


@pytest.fixture
def context(folder, clock):
    return ToolContext(OWNER, folder, Work(User(name=OWNER, created_at=clock())))


@pytest.fixture
def call(context):
    async def call(tool, **arguments):
        return await tool.run(tool.arguments.model_validate(arguments), context)

    return call
