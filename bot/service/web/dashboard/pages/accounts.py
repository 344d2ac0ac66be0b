"""Signing in to Google or Microsoft: a link to follow, and then the address to paste back.

The attempt travels in the form, encrypted and tied to the session, so any process can finish it.
"""

import json
from dataclasses import asdict
from datetime import datetime

from starlette.responses import Response

from bot.service.web.dashboard.forms import Refusal, csrf_token
from bot.service.web.dashboard.pages import sources
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.sources.contract import SourceError
from bot.sources.kinds.accounts.account import Account
from bot.sources.sign_in import LASTS, Attempt, WrongRedirect

PORT = 47813
"""Of the redirect. Nothing needs to listen there, since its address is pasted."""


async def begin(visit: Visit) -> Response:
    account, only = _account(visit, visit.text("kind")), visit.text("only")
    if only not in ("", "mail", "calendar"):
        raise no_such("part of an account")
    flow, write = visit.app.sign_in(visit.user.id, account), visit.wants_writing()
    try:
        attempt = await flow.begin(PORT, visit.text("name"), only, write=write)
    except SourceError as error:
        return await sources.show(visit, Refusal(422, f"Not added. {error}"))
    ticket = {
        "kind": account.name,
        "attempt": json.dumps(asdict(attempt)),
        "session": csrf_token(visit.secret),
        "until": (visit.app.db.clock() + LASTS).isoformat(),
    }
    return _page(visit, account, attempt, visit.app.vault.seal(ticket))


async def finish(visit: Visit) -> Response:
    app, (account, attempt) = visit.app, _opened(visit)
    flow = app.sign_in(visit.user.id, account)
    try:
        outcome = await flow.finish(attempt, visit.text("redirect"), {}, app.guard)
    except WrongRedirect as error:
        return _page(visit, account, attempt, visit.text("ticket"), Refusal(422, str(error)))
    except SourceError as error:
        return await sources.show(visit, Refusal(422, f"Not added. {error}"))
    return await visit.done("/sources", " ".join([*outcome.lines, sources.seen_by(visit)]))


def _page(
    visit: Visit, account: Account, attempt: Attempt, ticket: str, refusal: Refusal | None = None
) -> Response:
    return visit.page(
        "account",
        refusal,
        provider=account.provider.title,
        link=visit.app.sign_in(visit.user.id, account).address(attempt),
        redirect_uri=attempt.redirect_uri,
        ticket=ticket,
    )


def _opened(visit: Visit) -> tuple[Account, Attempt]:
    stale = Refusal(404, "That sign-in is out of date, or began elsewhere. Start it again.")
    try:
        ticket = visit.app.vault.open(visit.text("ticket"))
    except SourceError:
        raise stale from None
    if ticket.get("session") != csrf_token(visit.secret):
        raise stale
    if datetime.fromisoformat(ticket["until"]) < visit.app.db.clock():
        raise stale
    return _account(visit, ticket["kind"]), Attempt(**json.loads(ticket["attempt"]))


def _account(visit: Visit, name: str) -> Account:
    if isinstance(kind := visit.app.source_kinds.get(name), Account):
        return kind
    raise no_such("kind of account")


PAGES = (
    Page("POST", "/sources/sign-in", begin),
    Page("POST", "/sources/signed-in", finish),
)
