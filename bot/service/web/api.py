"""The routes. The API needs a user's bearer token, and shows only that user's data."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request
from fastapi.responses import JSONResponse, Response

from bot.heartbeat import status
from bot.memory.item import Item
from bot.service.app import App
from bot.service.web.dashboard import routes as dashboard
from bot.service.web.mcp_route import McpRoute
from bot.service.web.metrics import MEDIA_TYPE, exposition
from bot.service.web.requests import bearer_of, read_body
from bot.service.web.webhooks import Webhook, WebhookRoute
from bot.sources.ingestion import Ingestion
from bot.sources.isolation.parser import Parser
from bot.sources.readers.json_items import items_from_request
from bot.sources.unreadable import TooHeavy, Unreadable
from channels.protocol import Health
from storage.errors import DatabaseError, DatabaseOutage
from storage.stores import totals, users

LARGEST_BODY = 5 * 2**20
MOST_ITEMS = 1000


def build(app: App, channel_health: Callable[[], Mapping[str, Health]]) -> FastAPI:
    api = _with_own_credentials(app, channel_health)
    api.router.routes += dashboard.routes(app, channel_health)

    async def authenticated(request: Request) -> int:
        return await bearer_of(app, request)

    caller = Depends(authenticated)

    @api.get("/healthz")
    async def healthz() -> JSONResponse:
        found = await asyncio.to_thread(channel_health)
        channels = {name: vars(health) for name, health in found.items()}
        try:
            database = bool(await app.db.read(users.owner))
        except DatabaseError:
            database = False
        ok = database and all(channel["ok"] for channel in channels.values())
        body = {"status": "ok" if ok else "degraded", "database": database, "channels": channels}
        return JSONResponse(body, 200 if ok else 503)

    @api.get("/metrics")
    async def metrics(user_id: Annotated[int, caller]) -> Response:
        if not (await app.db.read(users.get, user_id)).is_owner:
            raise HTTPException(403, "The figures cover everyone, so they need the owner's token.")
        body = exposition(await app.db.read(totals.read), await asyncio.to_thread(channel_health))
        return Response(body, media_type=MEDIA_TYPE)

    @api.get("/api/heartbeat/status")
    async def heartbeat_status(user_id: Annotated[int, caller]) -> dict[str, Any]:
        return await app.db.read(status.status, app.gate, user_id)

    @api.post("/api/heartbeat/trigger")
    async def heartbeat_trigger(user_id: Annotated[int, caller]) -> dict[str, Any]:
        await app.ticks.trigger(user_id)
        return await app.db.read(status.status, app.gate, user_id)

    @api.get("/api/heartbeat/actions")
    async def heartbeat_actions(
        user_id: Annotated[int, caller], limit: Annotated[int, Query(ge=1, le=1000)] = 20
    ) -> dict[str, Any]:
        return await app.db.read(status.actions, user_id, limit)

    @api.post("/api/ingest")
    async def ingest(user_id: Annotated[int, caller], request: Request) -> JSONResponse:
        return await _ingest(app, user_id, await read_body(request, LARGEST_BODY))

    return api


def _with_own_credentials(app: App, health: Callable[[], Mapping[str, Health]]) -> FastAPI:
    """An API with /mcp and the webhooks, which check their own credentials and need closing."""
    mcp, receive = McpRoute(app), app.intake(health).receive
    channels = app.remote_channels if app.settings.has_webhooks else []
    webhooks = [WebhookRoute(one, receive) for one in channels if isinstance(one, Webhook)]

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        await mcp.close()
        for route in webhooks:
            await route.close()

    api = FastAPI(openapi_url=None, lifespan=lifespan)
    api.add_exception_handler(DatabaseOutage, _unavailable)
    api.add_route("/mcp", mcp)  # type: ignore[arg-type]
    for route in webhooks:
        api.add_route(route.path, route.answer, methods=["POST"])
    return api


async def _unavailable(_: Request, __: Exception) -> Response:
    return JSONResponse({"detail": "The database cannot be used just now: try again."}, 503)


async def _ingest(app: App, user_id: int, body: bytes) -> JSONResponse:
    try:
        entries = await Parser(user_id).run(items_from_request, body, MOST_ITEMS, size=len(body))
    except TooHeavy as error:
        raise HTTPException(413, f"The body is refused: {error}.") from None
    except Unreadable:
        raise HTTPException(400, "The body must be JSON: one item, or a list of items.") from None
    if entries is None:
        raise HTTPException(413, f"Send at most {MOST_ITEMS} items at a time.")
    items = [one for one in entries if isinstance(one, Item)]
    refused = [{"index": n, "cause": one} for n, one in enumerate(entries) if isinstance(one, str)]
    ingestion = Ingestion(app.db, await app.db.read(users.get, user_id))
    await ingestion.store(items, is_news=lambda _: True)
    counts = {name: ingestion.counts[name] for name in ("new", "changed", "unchanged")}
    return JSONResponse(counts | {"refused": refused}, 422 if refused and not items else 200)
