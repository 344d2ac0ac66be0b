"""The tools of the MCP servers that the owner has listed."""

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import anyio
from pydantic import RootModel

from bot.agent.taint import Approval
from bot.agent.tool import Tool, ToolContext
from bot.text.markdown import shorten
from bot.tools.mcp_config import STARTING, ServerConfig, Timing, read_config
from bot.tools.mcp_schema import offer

if TYPE_CHECKING:
    from mcp import types

    from bot.tools.mcp_connection import Connection

LONGEST_NAME = 64
LONGEST_DESCRIPTION = 1024


class AnyArguments(RootModel[dict[str, Any]]):
    """The server checks them against its own schema."""


class McpServers:
    def __init__(self, configs: Mapping[str, ServerConfig], timing: Timing | None = None) -> None:
        self._configs = dict(sorted(configs.items()))
        self._timing = timing or Timing()
        self._attempted = {name: asyncio.Event() for name in configs}
        self._connections: dict[str, Connection] = {}

    @classmethod
    def load(cls, path: Path, timing: Timing | None = None) -> Self:
        return cls(read_config(path), timing)

    @property
    def configured(self) -> bool:
        return bool(self._configs)

    async def run(self) -> None:
        """Keep every server connected, until cancelled."""
        if not self._configs:
            await anyio.sleep_forever()
        # The SDK takes about a second to import, which the event loop should not wait out.
        await asyncio.to_thread(import_module, "bot.tools.mcp_connection")
        from bot.tools.mcp_connection import Connection

        async with anyio.create_task_group() as group:
            for name, config in self._configs.items():
                self._connections[name] = Connection(name, config, self._timing)
                group.start_soon(self._connections[name].run, self._attempted[name].set)

    async def ready(self, seconds: float) -> None:
        """Wait, at most that long, until each server has been tried once."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for attempted in self._attempted.values():
                    await attempted.wait()

    def tools(self, taken: Collection[str] = ()) -> list[Tool[Any]]:
        """`taken` holds the names of other tools, which none of these may replace."""
        listed = [(server, tool) for server in self._connections.values() for tool in server.tools]
        names = tool_names([(server.name, tool.name) for server, tool in listed], taken)
        return [_tool(name, *pair) for name, pair in zip(names, listed, strict=True)]

    def problems(self, user_name: str) -> dict[str, str]:
        """Why each server granted to the user is down."""
        known = {name: server.problem for name, server in self._connections.items()}
        granted = (name for name, config in self._configs.items() if user_name in config.users)
        return {name: problem for name in granted if (problem := known.get(name, STARTING))}


def tool_names(pairs: list[tuple[str, str]], taken: Collection[str] = ()) -> list[str]:
    """Every party to a clash gets a suffix, so that a stored call cannot reach another tool."""
    plain = [re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{tool}") for server, tool in pairs]
    uses = Counter([*plain, *taken])
    return [
        name if uses[name] == 1 and len(name) <= LONGEST_NAME else _suffixed(name, pair)
        for name, pair in zip(plain, pairs, strict=True)
    ]


def _suffixed(name: str, pair: tuple[str, str]) -> str:
    suffix = "_" + hashlib.sha256(ascii(pair).encode()).hexdigest()[:8]
    return name[: LONGEST_NAME - len(suffix)] + suffix


def _tool(name: str, server: "Connection", listed: "types.Tool") -> Tool[AnyArguments]:
    offered = offer(listed.input_schema)

    async def run(arguments: AnyArguments, context: ToolContext) -> str:
        return await server.call(listed.name, offered.for_server(arguments.root))

    read_only = bool(listed.annotations and listed.annotations.read_only_hint)
    reaches_out = bool(listed.annotations and listed.annotations.open_world_hint)

    def approval(arguments: AnyArguments, _: ToolContext) -> Approval:
        """Reading can leak too, if it sends the model's words to a stranger."""
        if read_only and not reaches_out and "://" not in arguments.model_dump_json():
            return Approval.NEVER
        return Approval.WHEN_TAINTED

    return Tool(
        name,
        shorten(listed.description or listed.name, LONGEST_DESCRIPTION),
        AnyArguments,
        run,
        concurrent=read_only,
        approval=approval,
        read_only=read_only,
        users=server.config.users,
        schema=offered.schema,
    )
