import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.routing import Route

from bot.memory.queries import QUERIES
from bot.service.app import App
from bot.service.web.mcp_route import McpRoute
from bot.settings import Settings
from storage.stores import tokens, users
from tests.memory.support import on_disk, store
from tests.support import eventually

STDIO_SERVER = """
import asyncio, datetime, pathlib, sys
from bot.service.mcp_server import serve_stdio
from bot.memory.embeddings import Embedder, SearchModels
from bot.memory.search import Memory
from storage.database import Database
db = Database(sys.argv[1], lambda: datetime.datetime.now(datetime.UTC))
memory = Memory(db, SearchModels(Embedder("off", pathlib.Path())))
asyncio.run(serve_stdio(memory, int(sys.argv[2])))
"""
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
async def token(db):
    """Ada is user 1 and Bob is user 2."""
    issued = {}
    for name, text in [("ada", "A walrus, says Al Wu."), ("bob", "A narwhal, says Cy Ng.")]:
        user = await db.write_global(users.create, name)
        await db.write_global(users.attach, user, "telegram", str(user.id))
        await store(db, user.id, f"{name}-1", text, source=f"{name}-mail")
        issued[name] = await db.write_global(tokens.issue, user.id, "laptop")
    return issued


@pytest.fixture
async def url(db, migrated_url, clock, tmp_path):
    app = App(Settings(tmp_path, database_url=migrated_url, embeddings="off"), clock)
    route = McpRoute(app)
    config = uvicorn.Config(Starlette(routes=[Route("/mcp", route)]), log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        await serving
    await route.close()
    await app.__aexit__()


@asynccontextmanager
async def connect(url, token, mode="auto", **headers):
    headers["Authorization"] = f"Bearer {token}"
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_six_tools_behind_any_host_name(url, token, mode):
    async with connect(url, token["ada"], mode, Host="tidings.example.org") as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == [query.name for query in QUERIES]
        assert all(tool.annotations.read_only_hint for tool in tools)
        (chunk,) = (await call(client, "memory_search", query="walrus"))["chunks"]
        assert (chunk["source_ref"], chunk["content"]) == ("ada-1", "A walrus, says Al Wu.")
        recalled = await call(client, "memory.recall", query="walrus", k=50)
        assert recalled == {"chunks": [chunk], "scores": [1]}
        assert await call(client, "tree.read_chunk", chunk_id=chunk["id"]) == {"chunk": chunk}
        browsed = await call(client, "tree_browse", source_ids=[" "], entity_ids=["PERSON:Al Wu"])
        assert browsed == {"chunks": [chunk], "total": 1}
        assert (await call(client, "tree_top_entities"))["entities"] == [
            {"entity_id": "person:al wu", "kind": "person", "surface": "Al Wu", "count": 1}
        ]
        assert (await call(client, "tree.list_sources"))["sources"] == [
            {
                "source_id": "ada-mail",
                "display_name": "ada-mail",
                "source_kind": "email",
                "chunk_count": 1,
                "most_recent_ms": chunk["timestamp_ms"],
            }
        ]


async def test_an_error_names_its_argument(url, token):
    mistakes = [
        ("memory_search", {}, "query"),
        ("memory_search", {"query": " "}, "query"),
        ("memory_search", {"query": 7}, "query"),
        *(("memory_recall", {"query": "x", "k": k}, "k") for k in (0, 51, "5", True, 1.5)),
        ("memory_search", {"query": "x", "user_id": 2}, "user_id"),
        ("tree_read_chunk", {"chunk_id": "none"}, "chunk_id"),
        ("tree_browse", {"source_kinds": "email"}, "source_kinds"),
        ("tree_browse", {"entity_ids": [1]}, "entity_ids"),
        ("tree_browse", {"since_ms": 10**19}, "since_ms"),
        ("tree_browse", {"offset": -1}, "offset"),
        ("tree_top_entities", {"kind": ""}, "kind"),
        ("tree_list_sources", {"user_email_hint": []}, "user_email_hint"),
        ("tree_delete", {}, "Unknown tool"),
    ]
    async with connect(url, token["ada"]) as client:
        for tool, arguments, named in mistakes:
            result = await client.call_tool(tool, arguments)
            assert result.is_error
            assert result.content[0].text.startswith(named)


async def test_no_tool_or_id_reaches_another_users_memory(url, token):
    async with connect(url, token["ada"]) as ada, connect(url, token["bob"]) as bob:
        (secret,) = (await call(ada, "memory_recall", query="walrus"))["chunks"]
        assert (await bob.call_tool("tree_read_chunk", {"chunk_id": secret["id"]})).is_error
        answers = await asyncio.gather(
            call(bob, "memory_search", query="walrus 1xwalrus says"),
            call(bob, "memory_recall", query="walrus says"),
            call(bob, "tree_browse"),
            call(bob, "tree_browse", source_ids=["ada-mail"]),
            call(bob, "tree_browse", entity_ids=["person:al wu"]),
            call(bob, "tree_browse", query="walrus"),
            call(bob, "tree_top_entities"),
            call(bob, "tree_list_sources"),
        )
    assert "narwhal" in str(answers)
    assert not any(word in str(answers) for word in ("walrus", "ada-", "Al Wu"))


async def test_every_request_needs_a_live_token(db, url, token, tmp_path):
    async def status(authorization):
        headers = {"Accept": "application/json, text/event-stream", "Authorization": authorization}
        async with httpx2.AsyncClient(trust_env=False) as http:
            return (await http.post(url, json=PING, headers=headers)).status_code

    for wrong in ("", "Bearer", "Bearer nonsense", token["ada"], f"Basic {token['ada']}"):
        assert await status(wrong) == 401
    (issued,) = await db.read(tokens.of_user, 1)
    assert not await db.write_global(tokens.revoke, 2, issued.id)
    assert await status(f"bearer {token['ada']}") == 200
    assert await db.write_global(tokens.revoke, 1, issued.id)
    assert await status(f"Bearer {token['ada']}") == 401
    assert token["bob"].lower().encode() not in on_disk(tmp_path)


async def test_stdio_serves_one_user_and_sees_other_processes_write(db, token, tmp_path):
    arguments = ["-c", STDIO_SERVER, f"sqlite:///{tmp_path}/tidings.db", "2"]
    async with Client(StdioServerParameters(command=sys.executable, args=arguments)) as client:
        assert (await call(client, "memory_recall", query="walrus"))["chunks"] == []
        await store(db, 2, "bob-2", "Another walrus")
        (chunk,) = (await call(client, "memory_recall", query="walrus"))["chunks"]
        assert chunk["source_ref"] == "bob-2"
