"""Showing that an answer is on its way. None of it is stored, and none of it must arrive."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext

from bot.delivery.sender import Line
from channels.messages import Chat
from channels.registry import is_group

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
    # Telegram has no drafts in groups, and on Slack each would notify the whole thread.
    in_group = is_group(chat.channel, chat.id)
    try:
        async with nullcontext() if in_group else line.channel.drafting(chat, draft):
            yield
    finally:
        sign.cancel()
