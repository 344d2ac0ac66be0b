"""Slack's Web API, and what its failures mean."""

import logging
from http import HTTPStatus

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from channels.protocol import ChatUnreachable, MaybeSent, RateLimited, Refused, SendError
from channels.reception import Backoff
from channels.slack.ids import is_channel

_NEVER_LEFT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
)
_BAD_TOKEN = {
    "not_authed",
    "invalid_auth",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "missing_scope",
    "not_allowed_token_type",
}
_CHAT_GONE = {
    "channel_not_found",
    "not_in_channel",
    "is_archived",
    "user_not_found",
    "user_disabled",
    "cannot_dm_bot",
    "app_access_restricted",
    "restricted_action",
    "restricted_action_read_only_channel",
    "restricted_action_thread_only_channel",
}
_BAD_MESSAGE = {
    "invalid_blocks",
    "invalid_blocks_format",
    "invalid_arguments",
    "msg_too_long",
    "msg_blocks_too_long",
    "no_text",
}
_THREAD_GONE = {
    "cannot_reply_to_message",
    "thread_not_found",
    "invalid_thread_ts",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
}
_CANNOT_OPEN = {"missing_scope", "unknown_method"}
# Slack documents that these can come after the work was partly done.
_HALF_DONE = {"internal_error", "fatal_error", "request_timeout", ""}

_FIXES = {
    "SLACK_BOT_TOKEN": "install the app from the manifest and copy its xoxb- token",
    "SLACK_APP_TOKEN": "make an app-level xapp- token with the scope connections:write",
}


class TokenFault(SendError):
    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(f"{setting} {problem}: {_FIXES[setting]}")


class ThreadGone(Refused):
    """The thread takes no replies, but the chat does."""


class Api:
    """Connects on first use, because a session can only be made inside the event loop."""

    def __init__(self, token: str | None, url: str | None, timeout: float) -> None:
        self._timeout = aiohttp.ClientTimeout(total=2 * timeout, connect=10, sock_read=timeout)
        self._client = AsyncWebClient(
            token,
            url or AsyncWebClient.BASE_URL,
            logger=silent_logger(),
            # By default the SDK repeats a request whose connection drops, and may post twice.
            retry_handlers=[],
        )
        # The SDK takes a proxy from the environment, and ignores NO_PROXY.
        self._client.proxy = None
        self._dms: dict[str, str] = {}
        self._own_id: str | None = None

    @property
    def session(self) -> aiohttp.ClientSession:
        if self._client.session is None:
            # No limit on connections: each hung chat holds one.
            connector = aiohttp.TCPConnector(limit=0)
            self._client.session = aiohttp.ClientSession(connector=connector, timeout=self._timeout)
        return self._client.session

    @property
    def client(self) -> AsyncWebClient:
        self._client.session = self.session
        return self._client

    async def workspace_name(self) -> str:
        """Asking for it proves the bot token."""
        if not self.client.token:
            raise TokenFault("SLACK_BOT_TOKEN", "is not set")
        answer = await self.client.auth_test()
        self._own_id = answer.get("user_id", "")
        return str(answer["team"])

    async def own_id(self) -> str:
        """Keeps trying, since a mention that went unrecognised would be acknowledged and lost."""
        backoff = Backoff()
        while self._own_id is None:
            try:
                await self.workspace_name()
            except Exception as error:
                fault = failure(error)
                await backoff.wait(fault.seconds if isinstance(fault, RateLimited) else 0)
        return self._own_id

    async def scopes(self) -> set[str]:
        """Empty if Slack does not say."""
        headers = (await self.client.auth_test()).headers
        listed = next((v for name, v in headers.items() if name.lower() == "x-oauth-scopes"), "")
        return set(listed.replace(",", " ").split())

    async def socket_url(self, app_token: str) -> str:
        if not app_token:
            raise TokenFault("SLACK_APP_TOKEN", "is not set")
        try:
            return str((await self.client.apps_connections_open(app_token=app_token))["url"])
        except Exception as error:
            raise failure(error, "SLACK_APP_TOKEN") from None

    async def conversation(self, chat_id: str) -> str:
        """A channel's own id, or that of the app's DM with a person. Most methods take no other.

        `chat.postMessage` takes a person's id too, but Slack's reference says in one place that
        the message then goes to their chat with Slack itself.
        """
        if is_channel(chat_id):
            return chat_id
        if chat_id not in self._dms:
            opened = await self.client.conversations_open(users=chat_id)
            self._dms[chat_id] = opened["channel"]["id"]
        return self._dms[chat_id]

    async def place_to_post(self, chat_id: str) -> str:
        """Where DMs cannot be opened, as without the scope im:write, the person's id must do."""
        try:
            return await self.conversation(chat_id)
        except SlackApiError as error:
            answer = getattr(error.response, "data", None)
            if isinstance(answer, dict) and answer.get("error") in _CANNOT_OPEN:
                return chat_id
            raise

    def note_dm(self, user_id: str, channel: str) -> None:
        """Spares a rate-limited call."""
        self._dms[user_id] = channel

    async def close(self) -> None:
        if self._client.session:
            await self._client.session.close()


def silent_logger() -> logging.Logger:
    """For the SDK and Bolt, which log whole messages and the socket's secret address."""
    return logging.Logger("slack", logging.CRITICAL + 1)


def failure(error: Exception, token_setting: str = "SLACK_BOT_TOKEN") -> SendError:
    """In our own words, because the SDK's quote the request and the response."""
    if isinstance(error, SendError):
        return error
    if isinstance(error, SlackApiError) and isinstance(error.response, AsyncSlackResponse):
        return _refusal(error.response, token_setting)
    cause = type(error).__name__
    if isinstance(error, _NEVER_LEFT):
        return SendError(f"cannot reach Slack ({cause}): check the network and SLACK_API_URL")
    return MaybeSent(f"no clear answer from Slack ({cause}): check the network")


def _refusal(response: AsyncSlackResponse, token_setting: str) -> SendError:
    code = str(response.data.get("error", "")) if isinstance(response.data, dict) else ""
    status = response.status_code
    if status == HTTPStatus.TOO_MANY_REQUESTS or code in ("ratelimited", "rate_limited"):
        wait = str(response.headers.get("Retry-After", ""))
        return RateLimited(int(wait) if wait.isdecimal() else 5)
    if code in _BAD_TOKEN:
        return TokenFault(token_setting, f"is rejected by Slack ({code})")
    if code in _CHAT_GONE:
        return ChatUnreachable(f"Slack cannot reach this chat ({code})")
    if code in _THREAD_GONE:
        return ThreadGone(f"Slack refused a reply in this thread ({code})")
    if code in _BAD_MESSAGE:
        return Refused(f"Slack refused the message ({code})")
    turned_away = status == HTTPStatus.SERVICE_UNAVAILABLE or 400 <= status < 500
    kind = MaybeSent if code in _HALF_DONE and not turned_away else SendError
    return kind(f"Slack answers with an error ({code or status}): trying again")
