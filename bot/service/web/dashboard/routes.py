"""The dashboard's routes, and the one gate that each page stands behind."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from bot.service.app import App
from bot.service.web.dashboard import commands, signing_in
from bot.service.web.dashboard.forms import Refusal, check_csrf, form_digest, read_form, typed_text
from bot.service.web.dashboard.notices import unseal
from bot.service.web.dashboard.pages import (
    accounts,
    actions,
    day,
    facts,
    heartbeat,
    item,
    memory,
    owner,
    reminders,
    settings,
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

log = logging.getLogger(__name__)

Endpoint = Callable[[Request], Awaitable[Response]]

OUTAGE = "The database cannot be used just now. Try again in a moment."
FAILED = "Something went wrong on Tidings' side. The owner's log says where."
UNKNOWN = (
    "That form was sent before, and was interrupted. See whether it took effect, and if it did "
    "not, fill it in again."
)
FORM_LOCKS = 50
"""For each user. Their number is bounded because lock files stay."""

PAGES = (
    *day.PAGES,
    *actions.PAGES,
    *heartbeat.PAGES,
    *tasks.PAGES,
    *memory.PAGES,
    *item.PAGES,
    *facts.PAGES,
    *sources.PAGES,
    *accounts.PAGES,
    *writing.PAGES,
    *reminders.PAGES,
    *spend.PAGES,
    *settings.PAGES,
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
    except Exception as error:
        response = _refused(request, error, {})
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _admit(app: App, health: ChannelHealth, page: Page, request: Request) -> Response:
    db, secret = app.db, request.cookies.get(signing_in.SESSION_COOKIE, "")
    posted = page.method == "POST"
    query = {name: storable(value) for name, value in request.query_params.items()}
    fields = await read_form(request, page.largest_form) if posted else query
    try:
        user, has_notice = await db.read(signing_in.signed_in, app, secret)
        if posted:
            check_csrf(fields, secret)
        if page.owner_only and not user.is_owner:
            raise Refusal(403, "Only the owner can do that.")
        if posted and (rate := app.settings.user_rate) and page not in signing_in.PAGES:
            await db.write(user.id, commands.count_press, user.id, rate)
        visit = Visit(app, health, user, secret, fields, posted)
        if posted and "once" in fields:
            return await _answer_once(page, visit)
        if has_notice and not posted:
            sealed = await db.write(user.id, signins.swap_notice, secret, None)
            visit = replace(visit, notice=unseal(sealed or "", secret))
        return await page.answer(visit)
    except Exception as error:
        # Whatever goes wrong while someone writes must not cost them their words.
        return _refused(request, error, typed_text(fields) if posted else {})


async def _answer_once(page: Page, visit: Visit) -> Response:
    """A form that comes twice, as by a double click, waits for the first and gets its notice."""
    db, user_id, secret = visit.app.db, visit.user.id, visit.secret
    digest = form_digest(secret, page.path, visit.fields)

    async def note(notice: str | None) -> None:
        await db.write(user_id, signins.note_form, secret, digest, notice)

    async with visit.app.locks.hold(f"form-{user_id}-{int(digest, 16) % FORM_LOCKS}"):
        if (sealed := await db.read(signins.notice_of_form, secret, digest)) is not None:
            if notice := unseal(sealed, secret):
                return await page.answer_again(visit, notice)
            raise Refusal(409, UNKNOWN)
        await note("")  # If this is all that a crash leaves, the form is still not repeated.
        try:
            response = await page.answer(replace(visit, form_digest=digest))
        except Refusal:
            await note(None)
            raise
        is_page = not isinstance(response, RedirectResponse)
        if is_page and not await db.read(signins.notice_of_form, secret, digest):
            await note(None)  # It had no effect, and may be tried again.
        return response


def _refused(request: Request, error: Exception, typed: Mapping[str, str]) -> Response:
    if isinstance(error, Refusal):
        refusal = error
    elif isinstance(error, DatabaseOutage):
        refusal = Refusal(503, OUTAGE)
    else:
        log.error("dashboard.failed", exc_info=error)
        refusal = Refusal(500, FAILED)
    section = "/" + request.url.path.removeprefix(ROOT).lstrip("/").partition("/")[0]
    is_page = any(page.method == "GET" and page.path == section for page in PAGES)
    back = section if is_page and request.url.path != ROOT + section else ""
    return render_page("refused", refusal.status, refusal=refusal, typed=typed, back=back)


async def _home(_: Request) -> Response:
    return RedirectResponse(ROOT)


async def _lost(_: Visit) -> Response:
    raise no_such("page")
