"""Names, languages and time zones, which Slack's events leave out."""

import asyncio
import time

from channels.messages import Sender
from channels.slack.api import Api

_FRESH_SECONDS = 3600
_RETRY_SECONDS = 60
_LOOKUP_SECONDS = 2
"""Slack wants its acknowledgement within three."""


class People:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: dict[str, tuple[Sender, float]] = {}

    async def find(self, user_id: str) -> Sender:
        """Never fails: a message matters more than its sender's name."""
        sender, expires = self._known.get(user_id, (Sender(user_id, user_id), 0))
        if time.monotonic() >= expires:
            try:
                sender, seconds = await self._look_up(user_id), _FRESH_SECONDS
            except Exception:
                seconds = _RETRY_SECONDS
            self._known[user_id] = sender, time.monotonic() + seconds
        return sender

    async def _look_up(self, user_id: str) -> Sender:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            user = (await self._api.client.users_info(user=user_id, include_locale=True))["user"]
        profile = user.get("profile", {})
        name = profile.get("display_name") or profile.get("real_name") or user["name"]
        return Sender(user_id, name, user.get("tz") or None, user.get("locale") or None)
