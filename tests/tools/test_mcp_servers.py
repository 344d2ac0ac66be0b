import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import pytest
import uvicorn

from bot.agent.taint import Approval
from bot.agent.tool import OwnText, ToolError
from bot.tools.mcp_config import Timing
from bot.tools.mcp_servers import McpServers, tool_names
from tests.support import eventually
from tests.tools import mcp_sample
from tests.tools.processes import alive

STDIO = {"command": sys.executable, "args": [mcp_sample.__file__]}


@pytest.fixture
def running(tmp_path):
    @asynccontextmanager
    async def running(configs, ready=60, **timing):
        path = tmp_path / "mcp.json"
        path.write_text(json.dumps({"mcpServers": configs}), encoding="utf-16")
        servers = McpServers.load(path, Timing(**{"first_retry": 0.05} | timing))
        task = asyncio.create_task(servers.run())
        try:
            await servers.ready(ready)
            yield servers
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    return running


@asynccontextmanager
async def http_server(port=0, sse=False):
    inner = mcp_sample.sample().sse_app() if sse else mcp_sample.sample().streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] == "http" and (b"x-key", b"right") not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await inner(scope, receive, send)

    with socket.create_server(("127.0.0.1", port)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        server.config.load()
        server.lifespan = server.config.lifespan_class(server.config)
        await server.startup([listener])
        try:
            yield listener.getsockname()[1]
        finally:
            await server.shutdown()


def over_http(port, key="right", path="mcp"):
    return {"url": f"http://127.0.0.1:{port}/{path}", "headers": {"x-key": key}}


def named(servers):
    return {tool.name: tool for tool in servers.tools()}


async def test_a_stdio_server(running, call, monkeypatch):
    monkeypatch.setenv("OUR_TOKEN", "made-up-secret")
    async with running({"my box": STDIO | {"env": {"ITS_KEY": "given"}}}) as servers:
        tools = named(servers)
        assert list(tools) == sorted(tools) and not servers.problems("owner")
        add, about = tools["my_box_math_add"], tools["my_box_about"]
        assert add.read_only and add.concurrent
        assert not about.read_only and not about.concurrent
        assert about.users == {"owner"}
        for tool, arguments, approval in (
            (add, {"a": 1}, Approval.NEVER),
            (add, {"a": ["https://example.com/?code=4711"]}, Approval.WHEN_TAINTED),
            (tools["my_box_look_up"], {"word": "tea"}, Approval.WHEN_TAINTED),
            (about, {}, Approval.WHEN_TAINTED),
        ):
            assert tool.approval(tool.arguments(arguments), None) == approval
        assert add.spec.description == "Add two numbers."
        assert add.spec.parameters["required"] == ["a", "b"]
        assert await call(add, a=1, b=2) == "3"
        assert (await call(add, a="one")).startswith("Error:")
        assert await call(tools["my_box_echo"], _text="renamed") == "renamed"
        assert await call(tools["my_box_picture"]) == "[image content not shown]"
        for protocol in (False, True):
            refusal = await call(tools["my_box_refuse"], protocol=protocol)
            assert re.match("Error: .*its own words", refusal) and not isinstance(refusal, OwnText)
        facts = json.loads(await call(about))
        assert facts["env"]["ITS_KEY"] == "given" and "OUR_TOKEN" not in facts["env"]

        os.kill(facts["pid"], signal.SIGKILL)
        with pytest.raises(ToolError, match="my box"):
            await call(add, a=1, b=2)
        await eventually(lambda: servers.problems("owner"))
        assert list(named(servers)) == list(tools)
        await eventually(lambda: not servers.problems("owner"))
        pid = json.loads(await call(about))["pid"]
    assert not alive(pid)


async def test_a_frozen_server_is_ended_and_replaced(running, call):
    async with running({"box": STDIO}, call=1) as servers:
        tools = named(servers)
        pid = json.loads(await call(tools["box_about"]))["pid"]
        with pytest.raises(ToolError, match=r"did not answer in time.*may or may not"):
            await call(tools["box_freeze"])
        await eventually(lambda: servers.problems("owner"))
    assert not alive(pid), "cancelling while the server is being ended must not spare it"


async def test_an_http_server_comes_back_after_an_outage(running, call):
    async with http_server() as port:
        pass
    async with running({"web": over_http(port) | {"users": ["ann"]}}, longest_retry=0.1) as servers:
        assert servers.problems("ann") == {"web": "it could not be reached"}
        assert not servers.problems("owner") and not servers.tools()
        for _ in range(2):
            async with http_server(port):
                await eventually(lambda: not servers.problems("ann"))
                add = named(servers)["web_math_add"]
                assert add.users == {"ann"} and await call(add, a=2, b=2) == "4"
            with pytest.raises(ToolError, match="web") as caught:
                await call(add, a=2, b=2)
            assert str(port) not in str(caught.value)
            await eventually(lambda: servers.problems("ann"))


async def test_a_slow_call_times_out_and_the_server_stays_in_use(running, call):
    async with http_server() as port, running({"web": over_http(port)}, call=1) as servers:
        with pytest.raises(ToolError, match="did not answer in time"):
            await call(named(servers)["web_wait"])
        assert await call(named(servers)["web_math_add"], a=1, b=1) == "2"


async def test_the_older_sse_transport(running, call):
    async with http_server(sse=True) as port:
        config = over_http(port, path="sse") | {"type": "sse"}
        async with running({"old": config}) as servers:
            assert await call(named(servers)["old_math_add"], a=1, b=1) == "2"


async def test_broken_servers_affect_only_themselves(running, call, tmp_path):
    async with http_server() as port:
        configs = {
            "good": over_http(port),
            "locked": over_http(port, key="wrong"),
            "absent": {"command": str(tmp_path / "absent")},
            "quits": {"command": "sh", "args": ["-c", "echo not json"]},
            "mute": {"command": "sh", "args": ["-c", "cat > /dev/null"]},
            "off": STDIO | {"disabled": True},
        }
        expected = {
            "locked": "it answered with HTTP status 401",
            "absent": "its command or working folder was not found",
            "quits": "it exited or closed the connection",
            "mute": "it is still starting",
        }
        async with running(configs, ready=0.1) as servers:
            await eventually(lambda: servers.problems("owner") == expected)
            assert await call(named(servers)["good_math_add"], a=1, b=1) == "2"
    async with running({"mute": configs["mute"]}, start=0.2) as servers:
        assert servers.problems("owner") == {"mute": "it did not answer in time"}


def test_names_are_acceptable_unique_and_independent_of_order():
    pairs = [("a", "b.c"), ("a_b", "c"), ("file", "read"), ("s", "x" * 99), ("s", "x" * 98)]
    pairs += [("天气", "今天"), ("天气", "明天"), ("git", "log")]
    names = tool_names(pairs, taken={"file_read"})
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names)
    assert len({*names, "file_read"}) == len(pairs) + 1 and names[-1] == "git_log"
    assert tool_names(pairs[::-1], taken={"file_read"}) == names[::-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"mcpServers": {\nsecret', "not valid JSON at line 2"),
        ('["secret"]', "mcpServers: Field required"),
        ('{"mcpServers": {"a": "secret"}}', "mcpServers.a: must be an object"),
        ('{"mcpServers": {"a": {}}}', 'mcpServers.a: give either "command" or "url"'),
        ('{"mcpServers": {"a": {"url": "secret"}}}', "must start with http"),
        ('{"mcpServers": {"a": {"command": "x", "users": "secret"}}}', "users: must be a list"),
        ("secret\0\0", "NUL"),
    ],
)
def test_a_bad_file_gives_one_line(tmp_path, text, cause):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(ValueError, match=cause) as caught:
        McpServers.load(tmp_path / "mcp.json")
    assert not re.search("\n|secret", str(caught.value))


def test_without_servers_nothing_heavy_is_imported(tmp_path):
    script = """if True:
        import asyncio, pathlib, sys
        import bot.tools.web
        from bot.tools.mcp_servers import McpServers

        async def main():
            servers = McpServers.load(pathlib.Path(sys.argv[1]))
            task = asyncio.create_task(servers.run())
            await servers.ready(600)
            await asyncio.sleep(0.05)
            assert not task.done() and not servers.tools()

        asyncio.run(main())
        assert not {"mcp", "trafilatura", "inscriptis"} & set(sys.modules)
    """
    command = [sys.executable, "-c", script, tmp_path / "absent.json"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
