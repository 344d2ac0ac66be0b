"""Heavy files through the real process, at the real limits."""

import sys
from pathlib import Path

import pytest

from tests.e2e.process import heard
from tests.sources import heavy
from tests.support import eventually
from tests.tools.processes import alive

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It finds children in /proc")


def children(running):
    threads = Path(f"/proc/{running.process.pid}/task")
    return [
        int(pid) for pid in (threads / str(running.process.pid) / "children").read_text().split()
    ]


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11])


async def busy_child(running):
    """One that is past starting up."""
    return (await eventually(lambda: [pid for pid in children(running) if cpu_ticks(pid) > 70]))[0]


@pytest.fixture
async def service(tidings, telegram, model):
    tidings.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": "telegram:1,telegram:2"}
    return await tidings.start()


async def test_others_are_answered_meanwhile_and_stop_ends_it(service, telegram, model):
    assert children(service) == []
    telegram.send_file("1", "endless.ics", heavy.endless_calendar())
    child = await busy_child(service)

    model.script("It is about the roof.")
    telegram.send_file("2", "note.txt", b"The roof leaks.")
    await heard(telegram, "2", "It is about the roof.")
    assert alive(child) and telegram.sent("1") == []

    telegram.say("1", "/stop")
    await eventually(lambda: not alive(child))
    assert "parser.ended" not in service.log


async def test_a_child_dies_with_the_service(service, telegram):
    # Padded, so that its own time limit is longer than this test's patience.
    telegram.send_file("1", "drawings.pdf", b" " * 900 + heavy.drawings() + b"\n" * 3 * 2**20)
    child = await busy_child(service)
    await service.kill()
    await eventually(lambda: not alive(child), timeout=20)


async def test_the_refusal_names_the_file_and_the_limit(service, telegram, model):
    telegram.send_file("1", "empty.docx", heavy.empty_paragraphs())
    await heard(telegram, "1", "I cannot read empty.docx: reading it needs more than 500 MB")
    assert model.requests == []
