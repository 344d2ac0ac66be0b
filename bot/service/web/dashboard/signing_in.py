"""From a one-time link to a session cookie, and out again."""

import secrets

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from bot.service.app import App
from bot.service.web.dashboard.forms import Refusal, check_csrf, csrf_token, derived, read_form
from bot.service.web.dashboard.rendering import ROOT, render_page
from bot.service.web.dashboard.visit import Page, Visit
from storage.stores import signins, users
from storage.stores.signins import SignIn
from storage.stores.users import User
from storage.transaction import Transaction

SESSION_COOKIE = "tidings_session"
VISITOR_COOKIE = "tidings_visitor"
"""Lets the sign-in form have a CSRF token, so that no site can sign a visitor in as another."""

LARGEST_FORM = 1024
SPENT = "That link has been used or has expired."


async def follow_link(app: App, request: Request) -> Response:
    """Only the button uses the link up, since a chat's preview or a scanner may fetch it first."""
    link = request.path_params["link"]
    visitor = request.cookies.get(VISITOR_COOKIE, "")
    if request.method == "POST":
        return await _sign_in(app, request, link, visitor)
    user = await app.db.read(lambda tx: _holder(tx, app, signins.link(tx, link)))
    if user is None:
        if await app.db.read(signins.session, request.cookies.get(SESSION_COOKIE, "")):
            return RedirectResponse(ROOT)  # The Back button leads here after signing in.
        raise Refusal(401, SPENT)
    visitor = visitor if visitor.isascii() and visitor.isalnum() else secrets.token_hex(16)
    page = render_page("sign_in", name=user.name, csrf=csrf_token(visitor))
    return _with_cookie(page, app, VISITOR_COOKIE, visitor, None)


async def _sign_in(app: App, request: Request, link: str, visitor: str) -> Response:
    """A double click loses the first answer with its cookie, so both lead to the same session."""
    form = await read_form(request, LARGEST_FORM)
    check_csrf(form, visitor)
    secret = derived(link, f"{visitor} {form.get('once') or secrets.token_hex()}").hex()
    earlier = request.cookies.get(SESSION_COOKIE, "")

    def holder(tx: Transaction) -> User | None:
        return _holder(tx, app, signins.link(tx, link) or signins.session(tx, secret))

    def redeem(tx: Transaction) -> None:
        signins.redeem(tx, link, secret)
        if not signins.session(tx, secret):
            raise Refusal(401, SPENT)
        if earlier != secret:
            signins.end(tx, earlier)

    if await app.db.read(holder) is None:  # So that a wrong link costs no write.
        raise Refusal(401, SPENT)
    await app.db.write_global(redeem)
    seconds = int(signins.SESSION_LASTS.total_seconds())
    return _with_cookie(RedirectResponse(ROOT, 303), app, SESSION_COOKIE, secret, seconds)


def signed_in(tx: Transaction, app: App, secret: str) -> tuple[User, bool]:
    """The user, and whether a notice waits for them."""
    session = signins.session(tx, secret)
    user = _holder(tx, app, session)
    if session is None or user is None:
        raise Refusal(401, "You are not signed in.")
    return user, bool(session.notice)


async def sign_out(visit: Visit) -> Response:
    if visit.text("everywhere"):
        await visit.app.db.write(visit.user.id, signins.end_all, visit.user.id)
    else:
        await visit.app.db.write(visit.user.id, signins.end, visit.secret)
    return _with_cookie(RedirectResponse(ROOT, 303), visit.app, SESSION_COOKIE, "", 0)


def _holder(tx: Transaction, app: App, sign_in: SignIn | None) -> User | None:
    user = users.get(tx, sign_in.user_id) if sign_in else None
    return user if user and app.admission.admits_user(tx, user) else None


def _with_cookie(
    response: Response, app: App, name: str, value: str, seconds: int | None
) -> Response:
    secure = (app.settings.link_base or "").startswith("https://")
    response.set_cookie(
        name, value, seconds, path=ROOT, secure=secure, httponly=True, samesite="lax"
    )
    return response


PAGES = (Page("POST", "/sign-out", sign_out),)
