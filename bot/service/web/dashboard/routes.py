"""The dashboard's routes, and the one gate that each page stands behind."""

from collections.abc import Awaitable, Callable
from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from bot.service.app import App
from bot.service.web.dashboard import signing_in
from bot.service.web.dashboard.forms import Refusal, check_csrf, read_form
from bot.service.web.dashboard.pages import (
    accounts,
    facts,
    heartbeat,
    memory,
    owner,
    reminders,
    sources,
    spend,
    tasks,
    tokens,
    writing,
)
from bot.service.web.dashboard.rendering import ASSETS, HEADERS, ROOT, asset, render_page
from bot.service.web.dashboard.visit import ChannelHealth, Page, Visit, no_such
from bot.text.storable import storable
from storage.errors import DatabaseOutage
from storage.stores import signins

Endpoint = Callable[[Request], Awaitable[Response]]

OUTAGE = "The database cannot be used just now. Try again in a moment."


PAGES = (
    *heartbeat.PAGES,
    *tasks.PAGES,
    *memory.PAGES,
    *facts.PAGES,
    *sources.PAGES,
    *accounts.PAGES,
    *writing.PAGES,
    *reminders.PAGES,
    *spend.PAGES,
    *tokens.PAGES,
    *owner.PAGES,
    *signing_in.PAGES,
)


def routes(app: App, health: ChannelHealth) -> list[Route]:
    def route(path: str, endpoint: Endpoint, *methods: str) -> Route:
        return Route(path, partial(_respond, endpoint), methods=methods)

    lost = Page("GET", "/{rest:path}", _lost)
    return [
        route("/", _home, "GET"),
        route(f"{ROOT}/", _home, "GET"),
        *(route(f"{ROOT}/{name}", partial(asset, name), "GET") for name in ASSETS),
        route(ROOT + "/sign-in/{link}", partial(signing_in.follow_link, app), "GET", "POST"),
        *(route(ROOT + p.path, partial(_admit, app, health, p), p.method) for p in (*PAGES, lost)),
    ]


async def _respond(endpoint: Endpoint, request: Request) -> Response:
    try:
        response = await endpoint(request)
    except (Refusal, DatabaseOutage) as error:
        response = _refused(error)
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _admit(app: App, health: ChannelHealth, page: Page, request: Request) -> Response:
    db, secret = app.db, request.cookies.get(signing_in.SESSION_COOKIE, "")
    posted = page.method == "POST"
    query = {name: storable(value) for name, value in request.query_params.items()}
    fields = await read_form(request, page.largest_form) if posted else query
    try:
        user, notice = await db.read(signing_in.signed_in, app, secret)
        if posted:
            check_csrf(fields, secret)
        if page.owner_only and not user.is_owner:
            raise Refusal(403, "Only the owner can do that.")
        if notice:
            await db.write(user.id, signins.set_notice, secret, None)
        return await page.answer(
            Visit(app, health, user, secret, fields, None if posted else notice)
        )
    except (Refusal, DatabaseOutage) as error:
        # The session or the database may go while someone writes, which must not cost their words.
        return _refused(error, fields.get("file") if posted else None)


def _refused(error: Exception, text: str | None = None) -> Response:
    refusal = error if isinstance(error, Refusal) else Refusal(503, OUTAGE)
    return render_page("refused", refusal.status, refusal=refusal, text=text)


async def _home(_: Request) -> Response:
    return RedirectResponse(ROOT)


async def _lost(_: Visit) -> Response:
    raise no_such("page")
