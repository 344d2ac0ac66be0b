"""The Telegram channel when Telegram calls us, instead of being polled."""

import asyncio
import hmac
import json
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from functools import partial

from telegram import Update
from telegram.error import BadRequest

from channels.protocol import Health, Receiver
from channels.reception import Backoff
from channels.telegram.channel import WANTED, WEBHOOK_PATH, TelegramChannel
from channels.telegram.wire import Throttled, diagnosis, readable
from channels.wording import N_

_CHECK_SECONDS = 30
_NOT_OURS = "a webhook at another address takes this bot's messages: remove it with deleteWebhook"


class TelegramWebhook(TelegramChannel):
    path = WEBHOOK_PATH

    def __init__(
        self,
        token: str,
        api_url: str | None,
        secret: str,
        *,
        public_url: str | None,
        menu: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(token, api_url, menu=menu, public_url=public_url)
        self._secret = secret
        self._registered = False
        self._past_error: datetime | None = None

    def is_authentic(self, headers: Mapping[str, str], body: bytes) -> bool:
        given = headers.get("x-telegram-bot-api-secret-token", "")
        return hmac.compare_digest(given.encode(), self._secret.encode())

    def taker(self, receive: Receiver) -> Callable[[bytes], Awaitable[None]]:
        return partial(self._take_body, receive)

    async def listen(self, receive: Receiver) -> None:
        """Keep the webhook registered. It stays so afterwards, for a standby or the next start."""
        backoff = Backoff()
        try:
            while True:
                try:
                    health = await self._check()
                except Exception as error:
                    self._reception.down(_diagnosis(error))
                    await backoff.wait(error.seconds if isinstance(error, Throttled) else 0)
                    continue
                if health.ok:
                    self._reception.up(health.detail)
                    self._offer_menu()
                    backoff.reset()
                    await asyncio.sleep(_CHECK_SECONDS)
                else:
                    self._reception.down(health.detail)
                    await backoff.wait()
        finally:
            self._reception.stopped()

    async def _check(self) -> Health:
        info = await self._bot.get_webhook_info()
        if info.url and info.url != self._webhook_url:
            self._registered = False
            return Health(False, _NOT_OURS)
        # Telegram does not tell which secret it has, so each start sets it again.
        if not (info.url and self._registered):
            await self._bot.set_webhook(
                self._webhook_url,
                max_connections=1,  # More would deliver out of order.
                allowed_updates=WANTED,
                secret_token=self._secret,
            )
            self._registered = True
        # Telegram goes on reporting its last error. It is over once nothing is waiting.
        if not info.pending_update_count:
            self._past_error = info.last_error_date
        if info.last_error_date in (None, self._past_error):
            return Health(True, N_("receiving messages by webhook"))
        cause = _aside(info.last_error_message or "no cause given")
        fix = "check TIDINGS_PUBLIC_URL and the proxy"
        return Health(False, f"Telegram cannot deliver to the webhook ({cause}): {fix}")

    async def _take_body(self, receive: Receiver, body: bytes) -> None:
        await self._take(Update.de_json(readable(json.loads(body)), self._bot), receive)


def _diagnosis(error: Exception) -> str:
    if isinstance(error, BadRequest):
        return f"Telegram refuses the webhook ({_aside(error.message)}): check TIDINGS_PUBLIC_URL"
    return diagnosis(error)


def _aside(words: str) -> str:
    """Telegram's words on one line, and without the colon that parts a cause from its fix."""
    return " ".join(words.split()).replace(": ", ", ")[:200]
