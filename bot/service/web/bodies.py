"""Reading a request's body, up to a limit."""

from collections.abc import AsyncGenerator

from starlette.exceptions import HTTPException
from starlette.requests import Request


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
