"""/mcp, which loads the MCP SDK only when a client first calls."""

import asyncio
from importlib import import_module

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from bot.service.app import App
from bot.service.web.requests import bearer_of
from channels.background import cancel


class McpRoute:
    """A class, since Starlette's `Route` would take a function for a request handler."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._started: asyncio.Future[ASGIApp] = asyncio.get_running_loop().create_future()
        self._holder: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # First, so that no stranger loads the SDK.
        user_id = await bearer_of(self._app, Request(scope))
        self._holder = self._holder or asyncio.create_task(self._hold_open())
        app = await asyncio.shield(self._started)
        await app({**scope, "user": user_id}, receive, send)

    async def close(self) -> None:
        if self._holder:
            await cancel([self._holder])

    async def _hold_open(self) -> None:
        """The SDK's context must be left by the task that entered it, so no request can own it."""
        mcp_server = await asyncio.to_thread(import_module, "bot.service.mcp_server")
        manager = mcp_server.over_http(self._app.memory)
        async with manager.run():
            self._started.set_result(manager.handle_request)
            await asyncio.Event().wait()
