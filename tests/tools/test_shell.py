import asyncio

import pytest

from bot.agent.taint import Approval
from bot.agent.tool import OwnText, ToolError
from bot.tools.shell import shell
from tests.support import eventually
from tests.tools.processes import alive


def test_declaration():
    tool = shell()
    assert (tool.cap, tool.users, tool.approval) == (30_000, {"owner"}, Approval.ALWAYS)
    assert not tool.read_only and not tool.concurrent


async def test_runs_in_the_folder_with_no_input(call, folder):
    result = await call(shell(), command=r"cat; pwd -P; printf 'bad \377\0' >&2; exit 3")
    assert result == f"[exit 3]\n{folder.resolve()}\nbad \ufffd"
    assert not isinstance(result, OwnText)
    with pytest.raises(ToolError, match="NUL"):
        await call(shell(), command="echo \0")


async def test_the_environment_holds_no_secrets(call, monkeypatch):
    monkeypatch.setenv("ANY_NAME", "made-up-secret")
    result = await call(shell(), command="env")
    assert "PATH=" in result and "made-up-secret" not in result


async def test_long_output_is_cut_with_a_true_count(call):
    result = await call(shell(), command="yes é | head -n 1000000")
    output, _, note = result.removeprefix("[exit 0]\n").rpartition("\n")
    assert len(result) <= 30_000
    assert note == f"[truncated by tool cap: {2_000_000 - len(output)} more chars not shown]"


async def test_a_time_out_ends_endless_output_and_the_whole_group(call):
    result = await call(shell(seconds=1), command="trap '' TERM; sleep 600 & echo $!; yes")
    note, pid, *_ = result.split("\n")
    assert note == "[killed after 1 s]" and len(result) <= 30_000
    await eventually(lambda: not alive(pid))


async def test_a_background_job_ends_with_the_command(call):
    note, pid, _ = (await call(shell(), command="sleep 600 & echo $!")).split("\n")
    assert note == "[exit 0]"
    await eventually(lambda: not alive(pid))


async def test_cancelling_ends_the_whole_group(call, folder):
    task = asyncio.create_task(call(shell(), command="sleep 600 & echo $! > pid; wait"))
    pid = await eventually(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await eventually(lambda: not alive(pid.strip()))
