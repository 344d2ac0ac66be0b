"""Slack's settings, check and set-up step."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from channels.description import ChatService, KnownSince
from channels.protocol import Channel, Health
from channels.slack.ids import CHANNEL_ID
from channels.wording import N_, Translator

BOT_TOKEN, APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"
SECRET, API_URL = "SLACK_SIGNING_SECRET", "SLACK_API_URL"
GROUP_SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "groups:history",
    "groups:read",
)


class Slack(ChatService):
    name = "slack"
    title = "Slack"
    sender_id_pattern = "[UW][A-Z0-9]+"
    group_id_pattern = CHANNEL_ID
    secret_settings = (BOT_TOKEN, APP_TOKEN, SECRET)
    url_settings = (API_URL,)
    command_sign = "!"
    command_hint = N_(
        "Slack keeps messages that start with `/`. Wherever I name a command such as /help, type "
        "`!help` or `/tidings help`."
    )

    @property
    def tokens(self) -> Mapping[str, str]:
        bot = {BOT_TOKEN: "Bot token, xoxb-…"}
        return bot if self.webhook_secret else bot | {APP_TOKEN: "App-level token, xapp-…"}

    @property
    def webhook_secret(self) -> str | None:
        """Every Slack app has a signing secret, so an app token decides for Socket Mode."""
        return None if APP_TOKEN in self.values else self.values.get(SECRET)

    def settings_problem(self) -> str | None:
        if self.webhook_secret and self.missing_tokens:
            return f"{SECRET} needs {BOT_TOKEN}."
        if self.webhook_secret and not self.serves_http:
            return f"{SECRET} needs TIDINGS_HTTP, which is off, or else {APP_TOKEN}."
        return None

    def instructions(self) -> list[str]:
        import yaml

        path = Path(__file__).with_name("manifest.yaml").resolve()
        manifest = json.dumps(yaml.safe_load(path.read_text()), separators=(",", ":"))
        return [
            f"1. Create the app with this link, or from the manifest in {path}:",
            f"https://api.slack.com/apps?new_app=1&manifest_json={quote(manifest, safe='')}",
            "2. Under Install App, install it and copy the bot token.",
            "3. Under Basic Information, make an app-level token with the scope connections:write.",
        ]

    async def check(self) -> Health:
        """It opens no socket, since that would take events away from a running bot."""
        from channels.slack.api import Api, failure

        api = Api(self.values.get(BOT_TOKEN), self.values.get(API_URL), timeout=15)
        try:
            workspace = await api.workspace_name()
            if APP_TOKEN in self.values:
                await api.socket_url(self.values[APP_TOKEN])
        except Exception as error:
            return Health(False, str(failure(error)))
        finally:
            await api.close()
        return Health(True, workspace)

    async def check_groups(self) -> Health | None:
        from channels.slack.api import Api

        api = Api(self.values.get(BOT_TOKEN), self.values.get(API_URL), timeout=15)
        try:
            granted = await api.scopes()
        except Exception:
            return None  # `check` says why.
        finally:
            await api.close()
        if lacking := [scope for scope in GROUP_SCOPES if scope not in granted]:
            fix = "Paste the current manifest into the app's settings, and install the app again."
            detail = f"the app lacks {', '.join(lacking)}, which it needs only for channels: {fix}"
            return Health(False, detail) if granted else None
        return Health(True, "the app has the scopes for channels")

    def open(
        self, menu: Mapping[str, str], known: KnownSince, translate: Translator
    ) -> Channel[Any]:
        from channels.slack.channel import SlackChannel

        token, url = self.values.get(BOT_TOKEN), self.values.get(API_URL)
        if secret := self.webhook_secret:
            from channels.slack.webhook import SlackWebhook

            return SlackWebhook(token, secret, url, known=known, translate=translate)
        return SlackChannel(
            token, self.values.get(APP_TOKEN), url, known=known, translate=translate
        )
