"""A Telegram draft: a preview that is no message, and so can never be left behind."""

import secrets

from telegram import Bot

from channels.markup.spans import Spans, visible
from channels.messages import Chat
from channels.protocol import SendLimits
from channels.telegram.formatting import entities
from channels.telegram.wire import send_error, topic_of

LIMITS = SendLimits(per_second=10, per_chat_per_second=1)


class TelegramDraft:
    def __init__(self, bot: Bot, chat: Chat) -> None:
        self._bot = bot
        self._chat = chat
        self._id = 1 + secrets.randbelow(2**30)

    async def show(self, spans: Spans) -> None:
        try:
            await self._bot.send_message_draft(
                int(self._chat.id),
                self._id,
                visible(spans),
                topic_of(self._chat),
                entities=entities(spans) or None,
                # Without this button, Android disables Send while the draft shows.
                api_kwargs={"can_stop": True},
            )
        except Exception as error:
            raise send_error(error) from None

    async def remove(self) -> None:
        """The next message takes its place."""
