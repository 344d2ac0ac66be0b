"""Showing that an answer is on its way. None of it is stored, and none of it must arrive."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from bot.delivery.sender import Line
from channels.messages import Chat

TYPING_AFTER_SECONDS = 0.1
"""An instant answer needs no sign."""


@asynccontextmanager
async def present(
    lines: Mapping[str, Line], chat: Chat, draft: Callable[[], str], *, typing: bool = True
) -> AsyncIterator[None]:
    line = lines.get(chat.channel)
    if line is None:
        yield
        return

    async def show_typing() -> None:
        if typing:
            await asyncio.sleep(TYPING_AFTER_SECONDS)
            await line.channel.show_typing(chat)

    sign = asyncio.create_task(show_typing())
    try:
        async with line.channel.drafting(chat, draft):
            yield
    finally:
        sign.cancel()
