import asyncio
import os

import pytest

from bot.sources.isolation.parser import Parser
from bot.sources.isolation.protocol import Limits
from bot.sources.unreadable import TooHeavy
from tests.sources import jobs
from tests.support import eventually
from tests.tools.processes import alive


async def spinning(parser, pid_file):
    task = asyncio.create_task(parser.run(jobs.spin, pid_file))
    return task, int(await eventually(lambda: pid_file.exists() and pid_file.read_text()))


@pytest.mark.parametrize("network", [False, True])
async def test_a_child_has_no_secrets_and_a_low_priority(monkeypatch, network):
    for name in ("TELEGRAM_BOT_TOKEN", "TIDINGS_DATABASE_URL", "OPENAI_API_KEY", "HF_TOKEN"):
        monkeypatch.setenv(name, "hunter2")
    unused_so_far = Limits(megabytes=477, network=network)
    environment, niceness = await Parser(1, unused_so_far).run(jobs.surroundings)
    assert "hunter2" not in environment.values()
    assert niceness == min(os.nice(0) + 10, 19)


async def test_one_child_serves_many_calls():
    assert len({await Parser(1).run(os.getpid) for _ in range(50)}) == 1


async def test_a_child_that_has_grown_is_not_used_again():
    parser = Parser(1, Limits(megabytes=100))
    first = await parser.run(os.getpid)
    await parser.run(len, b"x" * 40 * 2**20)
    assert await parser.run(os.getpid) != first


async def test_a_heavy_job_holds_up_only_its_own_person_and_ends_when_cancelled(tmp_path):
    heavy, pid = await spinning(Parser("ada", Limits(seconds=150)), tmp_path / "pid")
    own = [asyncio.create_task(Parser("ada").run(os.getpid)) for _ in range(20)]
    assert await Parser("ben").run(len, "abc") == 3
    assert not any(task.done() for task in own)
    heavy.cancel()
    await eventually(lambda: not alive(pid))
    assert pid not in await asyncio.gather(*own)


async def test_parsing_does_not_count_against_a_poll_s_timeout(tmp_path):
    parser = Parser(1, Limits(seconds=1))
    with pytest.raises(TimeoutError):
        async with parser.timeout_apart_from_parsing(0.5):
            assert await parser.run(len, "abc") == 3
            await asyncio.Event().wait()
    with pytest.raises(TooHeavy, match="more than 1 second"):
        async with parser.timeout_apart_from_parsing(0.5):
            await parser.run(jobs.spin, tmp_path / "pid")


async def test_a_result_that_was_made_without_enough_memory_is_not_believed():
    with pytest.raises(TooHeavy, match="more than 100 MB of memory"):
        await Parser(1, Limits(megabytes=100)).run(jobs.hide_lack_of_memory)


async def test_a_child_that_is_killed_from_outside_is_replaced(tmp_path):
    assert await Parser(1).run(jobs.die_once, tmp_path / "mark") == "read"


async def test_only_the_heavy_parts_are_lost_and_nothing_comes_twice():
    lines = ["a b", "c huge d", "e", "f huge huge huge g", "h"]
    assert [line async for line in Parser(1).stream(jobs.in_parts, lines)] == [
        *("a b", "c refused d", "e", "f refused refused refused not tried", "h")
    ]
