"""Telegram's settings, check and set-up step."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from channels.description import ChatService, KnownSince
from channels.protocol import Channel, Health
from channels.wording import Translator

if TYPE_CHECKING:
    from telegram import User

TOKEN, SECRET, API_URL = "TELEGRAM_BOT_TOKEN", "TELEGRAM_WEBHOOK_SECRET", "TELEGRAM_API_URL"
PRIVACY_MODE = (
    "privacy mode is on, so a mention may not arrive, though replies and commands do: "
    "Make the bot an admin of the group, or turn the mode off with /setprivacy at @BotFather and "
    "add the bot to the group again."
)
NO_JOINING = "the bot cannot be added to groups: Allow that with /setjoingroups at @BotFather."


class Telegram(ChatService):
    name = "telegram"
    title = "Telegram"
    sender_id_pattern = r"\d+"
    group_id_pattern = r"-\d+"
    secret_settings = (TOKEN, SECRET)
    url_settings = (API_URL,)
    suggested = True

    @property
    def tokens(self) -> Mapping[str, str]:
        return {TOKEN: "Bot token"}

    @property
    def webhook_secret(self) -> str | None:
        return self.values.get(SECRET)

    def settings_problem(self) -> str | None:
        if not self.webhook_secret:
            return None
        # Telegram would take a single character, but whoever guesses it can write as anyone.
        if not re.fullmatch(r"[\w-]{16,256}", self.webhook_secret):
            need = "16 to 256 letters, digits, _ or -, such as from `openssl rand -hex 32`"
        elif self.missing_tokens:
            need = TOKEN
        elif not self.public_url:
            need = "TIDINGS_PUBLIC_URL, the address at which Telegram reaches Tidings"
        # A Bot API server of one's own may call plain HTTP.
        elif not (self.public_url.startswith("https:") or API_URL in self.values):
            need = "TIDINGS_PUBLIC_URL to start with https://"
        elif not self.serves_http:
            need = "TIDINGS_HTTP, which is off"
        else:
            return None
        return f"{SECRET} needs {need}."

    def instructions(self) -> list[str]:
        return ["Open https://t.me/BotFather, send /newbot, and copy the token that it gives you."]

    async def check(self) -> Health:
        """It does not poll, since that would cut off a running bot."""
        from channels.telegram.wire import diagnosis

        try:
            return Health(True, (await self._get_me()).name)
        except Exception as error:
            return Health(False, diagnosis(error))

    async def check_groups(self) -> Health | None:
        try:
            me = await self._get_me()
        except Exception:
            return None  # `check` says why.
        if me.can_join_groups is False:
            return Health(False, NO_JOINING)
        if not me.can_read_all_group_messages:
            return Health(False, PRIVACY_MODE)
        return Health(True, "privacy mode is off, so mentions arrive")

    async def how_to_pair(self) -> str | None:
        bot = await self.check()
        link = f"https://t.me/{bot.detail.removeprefix('@')}?start={{}}"
        return f"open {link} and press Start" if bot.ok else None

    def open(
        self, menu: Mapping[str, str], known: KnownSince, translate: Translator
    ) -> Channel[Any]:
        from channels.telegram.channel import TelegramChannel

        token, url = self.values[TOKEN], self.values.get(API_URL)
        if secret := self.webhook_secret:
            from channels.telegram.webhook import TelegramWebhook

            return TelegramWebhook(token, url, secret, menu=menu, public_url=self.public_url)
        return TelegramChannel(token, url, menu=menu, public_url=self.public_url)

    async def _get_me(self) -> "User":
        from channels.telegram.wire import Wire

        wire = Wire(self.values[TOKEN], timeout=15)
        try:
            return await wire.bot(self.values.get(API_URL)).get_me()
        finally:
            await wire.shutdown()
