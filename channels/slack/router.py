"""Routes Slack's payloads through Bolt, which answers only after the listener has stored."""

import logging
import re
from collections.abc import Awaitable, Callable

from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.response import BoltResponse
from slack_sdk.web.async_client import AsyncWebClient

from channels.slack.api import silent_logger
from channels.slack.socket import Json

log = logging.getLogger(__name__)

Listener = Callable[[Json], Awaitable[str | None]]
"""Takes a whole payload. May give a note that only its sender sees."""


class Router:
    def __init__(self, *, message: Listener, command: Listener, tap: Listener) -> None:
        # With a client and an `authorize` of ours, Bolt's environment variables have no effect.
        self._app = AsyncApp(
            name="tidings",
            logger=silent_logger(),
            client=AsyncWebClient(logger=silent_logger()),
            authorize=_authorize,
            process_before_response=True,
            request_verification_enabled=False,
            ignoring_self_events_enabled=False,
            attaching_conversation_kwargs_enabled=False,
        )
        self._app.event("message")(_for_bolt(message))
        self._app.event("app_mention")(_for_bolt(message))
        self._app.command(re.compile(".*"))(_for_bolt(command))
        self._app.action(re.compile(".*"))(_for_bolt(tap))

    async def handle(self, payload: Json) -> Json | None:
        try:
            request = AsyncBoltRequest(mode="socket_mode", body=payload)
            response = await self._app.async_dispatch(request)
        except Exception:
            response = BoltResponse(status=500)
        if response.status >= 500:
            log.warning("slack: skipped an unreadable payload")
            return None
        # What no listener wants (404) is acknowledged too, or Slack would send it again.
        has_note = response.status == 200 and response.body
        return {"payload": {"text": response.body}} if has_note else {}


def _for_bolt(listener: Listener) -> Callable[[Json], Awaitable[BoltResponse]]:
    # Bolt passes arguments by their names.
    async def respond(body: Json) -> BoltResponse:
        return BoltResponse(status=200, body=await listener(body) or "")

    return respond


async def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """The payload is already authenticated, and Bolt's own check can post error messages."""
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)
