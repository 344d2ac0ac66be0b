"""Reading a request: whose bearer token it carries, and its body, up to a limit."""

from collections.abc import AsyncGenerator

from starlette.exceptions import HTTPException
from starlette.requests import Request

from bot.service.app import App
from storage.stores import tokens
from storage.transaction import Transaction


async def bearer_of(app: App, request: Request) -> int:
    """Refuses a user who is no longer let in."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return await app.db.read(_holder, app, token.strip() if scheme.lower() == "bearer" else "")


async def read_body(request: Request, largest: int) -> bytes:
    too_large = HTTPException(413, f"The body may have {largest // 2**20} MB at most.")
    body = bytearray()
    async for piece in limited_stream(request, largest, too_large):
        body += piece
    return bytes(body)


async def limited_stream(
    request: Request, largest: int, too_large: Exception
) -> AsyncGenerator[bytes, None]:
    if int(request.headers.get("content-length", 0)) > largest:
        raise too_large
    size = 0
    async for piece in request.stream():
        if (size := size + len(piece)) > largest:
            raise too_large
        yield piece


def _holder(tx: Transaction, app: App, token: str) -> int:
    user_id = tokens.user_of(tx, token)
    if user_id is None:
        advice = "Send a bearer token from `tidings users token`."
        raise HTTPException(401, advice, headers={"WWW-Authenticate": "Bearer"})
    if app.admission.has_left(tx, user_id):
        raise HTTPException(403, "This token's user has no account that is still let in.")
    return user_id
