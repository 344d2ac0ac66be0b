"""Ada lives in Berlin, where it is Monday 7 December, 10:00. She has a mailbox and a calendar."""

import pytest

from bot.sources.kinds.calendars import CalDav
from tests.actions.conftest import smtp  # noqa: F401
from tests.actions.support import WritingMailbox
from tests.heartbeat.support import NOOP, write_tasks
from tests.servers import dovecot, radicale  # noqa: F401


@pytest.fixture
async def ada(rig, model):
    await rig.start(**model.env("ollama"))
    model.default = NOOP
    await rig.say("/timezone Berlin")
    await write_tasks(rig, "- [paused] Tell me about upcoming meetings\n")
    return rig


@pytest.fixture
async def box(ada, dovecot, smtp):  # noqa: F811
    box = WritingMailbox(ada, dovecot)
    await box.connect(box.kind, "post", dovecot.settings | {"smtp": smtp.address})
    return box


@pytest.fixture
async def diary(box, radicale):  # noqa: F811
    for name in ("work", "home"):
        radicale.make_calendar(name)
    await box.connect(CalDav(), "diary", radicale.settings)
    return radicale
