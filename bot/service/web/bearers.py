"""Whose bearer token a request carries, and whether they are still let in."""

from starlette.exceptions import HTTPException
from starlette.requests import Request

from bot.service.app import App
from storage.stores import tokens
from storage.transaction import Transaction


async def bearer_of(app: App, request: Request) -> int:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return await app.db.read(_holder, app, token.strip() if scheme.lower() == "bearer" else "")


def _holder(tx: Transaction, app: App, token: str) -> int:
    user_id = tokens.user_of(tx, token)
    if user_id is None:
        advice = "Send a bearer token from `tidings users token`."
        raise HTTPException(401, advice, headers={"WWW-Authenticate": "Bearer"})
    if app.admission.has_left(tx, user_id):
        raise HTTPException(403, "This token's user has no account that is still let in.")
    return user_id
