"""/mcp, which loads the MCP SDK only when a client first calls."""

import asyncio
from importlib import import_module

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from bot.service.app import App
from bot.service.mcp_server import http_app
from bot.service.web.bearers import bearer_of


class McpRoute:
    def __init__(self, app: App) -> None:
        self._app = app
        self._started: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        self._holder: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await bearer_of(self._app, Request(scope))  # First, so that no stranger loads the SDK.
        self._holder = self._holder or asyncio.create_task(self._hold_open())
        app = await asyncio.shield(self._started)
        await app(scope, receive, send)

    async def close(self) -> None:
        if self._holder:
            self._holder.cancel()
            await asyncio.wait([self._holder])

    async def _hold_open(self) -> None:
        """The SDK's context must be left by the task that entered it, so no request can own it."""
        await asyncio.to_thread(import_module, "mcp.server.streamable_http_manager")
        async with http_app(self._app.memory, self._app.db) as app:
            self._started.set_result(app)
            await asyncio.Event().wait()
