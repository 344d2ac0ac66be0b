"""Keeping one MCP server connected, and calling it. The SDK is imported only here."""

import json
import logging
import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from bot.agent.tool import ToolError
from bot.text.i18n import N_
from bot.text.storable import storable
from bot.tools.mcp_config import STARTING, ServerConfig, Timing

log = logging.getLogger(__name__)

MOST_PAGES = 20
CAUSES: tuple[tuple[type[Exception], str], ...] = (
    (TimeoutError, N_("it did not answer in time")),
    (FileNotFoundError, N_("its command or working folder was not found")),
    (PermissionError, N_("its command may not be run")),
    (httpx2.TransportError, N_("it could not be reached")),
    (ConnectionClosedError, N_("it exited or closed the connection")),
    (MCPError, N_("it answered with an error")),
)


class Connection:
    def __init__(self, name: str, config: ServerConfig, timing: Timing) -> None:
        self.name = name
        self.config = config
        self.tools: list[types.Tool] = []
        """The last listing. It outlives an outage, so that the prompt's cached start does too."""

        self.problem: str | None = STARTING
        self._timing = timing
        self._client: Client | None = None
        self._suspect = anyio.Event()
        self._http_status = 0

    async def run(self, attempted: Callable[[], None]) -> None:
        delay = self._timing.first_retry
        while True:
            started = anyio.current_time()
            try:
                await self._stay_connected(attempted)
            except Exception as error:
                self.problem = self._cause(error)
                log.warning("mcp.down server=%s cause=%s", self.name, self.problem)
            attempted()
            if anyio.current_time() - started > self._timing.longest_retry:
                delay = self._timing.first_retry
            await anyio.sleep(delay)
            delay = min(delay * 2, self._timing.longest_retry)

    async def call(self, tool: str, arguments: dict[str, Any]) -> str:
        server = f"The MCP server {self.name}"
        if self._client is None:
            raise ToolError(f"{server} is not available: {self.problem}.")
        try:
            with anyio.fail_after(self._timing.call):
                return storable(_text(await self._client.call_tool(tool, arguments)))
        except Exception as error:
            self._suspect.set()
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
                return storable(f"Error: {error.error.message}")  # Its words, so outside text.
            unknown = "The call may or may not have taken effect."
            raise ToolError(f"{server} failed: {self._cause(error)}. {unknown}") from None

    async def _stay_connected(self, connected: Callable[[], None]) -> None:
        """Lists the tools again and again, which finds both changes and a dead server."""
        self._http_status = 0
        # anyio's cancellation, unlike asyncio's, lets the SDK finish ending its process.
        with anyio.fail_after(self._timing.start) as limit:
            async with self._open() as client:
                try:
                    while True:
                        self._suspect = anyio.Event()
                        self.tools = await _list_tools(client)
                        self._client, self.problem = client, None
                        connected()
                        limit.deadline = math.inf
                        with anyio.move_on_after(self._timing.check):
                            await self._suspect.wait()
                        # No shorter than a call, which may keep a simple server busy.
                        limit.deadline = anyio.current_time() + self._timing.call
                finally:
                    self._client = None
                    self.problem = self.problem or N_("its connection was lost")

    @asynccontextmanager
    async def _open(self) -> AsyncIterator[Client]:
        config = self.config
        async with AsyncExitStack() as stack:
            if config.command:
                # The SDK passes on only a few harmless variables. Stderr may quote secrets.
                server = StdioServerParameters(
                    command=config.command, args=config.args, env=config.env, cwd=config.cwd
                )
                transport = stdio_client(server, errlog=stack.enter_context(_nowhere()))
            elif config.type == "sse":
                transport = sse_client(config.url, config.headers)
            else:
                http = httpx2.AsyncClient(
                    headers=config.headers, timeout=None, event_hooks={"response": [self._note]}
                )
                await stack.enter_async_context(http)
                transport = streamable_http_client(config.url, http_client=http)
            client = Client(transport, cache=None, validate_tool_results=False)
            yield await stack.enter_async_context(client)

    async def _note(self, response: httpx2.Response) -> None:
        """The SDK's errors leave out the status, which is what tells of a wrong token."""
        if response.request.method == "POST":
            self._http_status = response.status_code

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, MCPError) and self._http_status >= 300:
            return N_("it answered with HTTP status {status}", status=self._http_status)
        known = (cause for kind, cause in CAUSES if isinstance(error, kind))
        return next(known, N_("the connection failed with {error}", error=type(error).__name__))


def _nowhere() -> TextIO:
    return Path(os.devnull).open("w")


async def _list_tools(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor = None
    for _ in range(MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            break
    return [tools[name] for name in sorted(tools)]


def _text(result: types.CallToolResult) -> str:
    text = "\n".join(map(_block_text, result.content))
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    return f"Error: {text}" if result.is_error else text


def _block_text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[{block.type} content not shown]"
