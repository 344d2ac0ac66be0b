"""The HTTP layer under python-telegram-bot, and what its failures mean."""

import json
import logging
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx
from telegram import Bot, Update, User
from telegram.error import (
    BadRequest,
    ChatMigrated,
    Conflict,
    Forbidden,
    InvalidToken,
    TelegramError,
)
from telegram.request import BaseRequest, HTTPXRequest

from channels.client_pool import ClientPool
from channels.messages import Chat
from channels.protocol import ChatMoved, ChatUnreachable, MaybeSent, RateLimited, Refused, SendError
from channels.telegram.inbound import read_update

_NEVER_LEFT = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx.ProxyError,
    httpx.InvalidURL,
    httpx.UnsupportedProtocol,
)
_CHAT_GONE = ("chat not found", "user not found", "peer_id_invalid")
_MUTED = ("not enough rights to send text", "have no rights to send", "chat_write_forbidden")
_TOPIC_GONE = ("thread not found", "topic_closed", "topic_deleted")
_ESSENTIALS = (
    *("message_id", "date", "chat", "from", "sender_chat", "text"),
    *("message_thread_id", "is_topic_message", "migrate_to_chat_id", "migrate_from_chat_id"),
)
_ANY_BOT = User(0, "bot", is_bot=True, username="bot")
_FORWARDED = {"type": "hidden_user", "date": 0, "sender_user_name": "someone"}


class Throttled(TelegramError):
    """Stands in for `RetryAfter`, which warns unless an environment variable is set."""

    def __init__(self, seconds: float) -> None:
        super().__init__("Too many requests")
        self.seconds = seconds


class Unavailable(TelegramError):
    """A 503: unlike other server errors, it says that the request was not acted on."""


class TopicGone(Refused):
    """The topic was deleted or closed, but the chat is still there."""


class Wire(BaseRequest):
    def __init__(self, token: str, timeout: float) -> None:
        new_client = partial(
            HTTPXRequest,
            read_timeout=timeout,
            write_timeout=timeout,
            httpx_kwargs={"verify": httpx.create_ssl_context()},  # Slow to make, so shared.
        )
        self._clients = ClientPool(new_client, HTTPXRequest.shutdown)
        self._timeout = timeout
        self._token = token
        # The library logs the token and whole messages, and httpx logs URLs, token included.
        logging.getLogger("telegram").setLevel(logging.CRITICAL + 1)
        logging.getLogger("httpx").addFilter(self._holds_no_token)

    def bot(self, api_url: str | None) -> Bot:
        url = (api_url or "https://api.telegram.org").rstrip("/")
        return Bot(
            self._token, f"{url}/bot", f"{url}/file/bot", request=self, get_updates_request=self
        )

    @property
    def read_timeout(self) -> float:
        return self._timeout

    async def initialize(self) -> None:
        """Clients are made as they are needed."""

    async def shutdown(self) -> None:
        await self._clients.close()
        logging.getLogger("httpx").removeFilter(self._holds_no_token)

    async def do_request(self, *args: Any, **kwargs: Any) -> tuple[int, bytes]:
        async with self._clients.one() as client:
            status, payload = await client.do_request(*args, **kwargs)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise Throttled(_retry_after(payload))
        if status == HTTPStatus.SERVICE_UNAVAILABLE:
            raise Unavailable("Service unavailable")
        return status, payload

    @staticmethod
    def parse_json_payload(payload: bytes) -> dict[str, Any]:
        answer = BaseRequest.parse_json_payload(payload)
        match answer:
            case {"result": [{"update_id": _}, *_] as updates}:
                answer["result"] = [readable(update) for update in updates]
        return answer

    def _holds_no_token(self, record: logging.LogRecord) -> bool:
        return f"/bot{self._token.partition(':')[0]}" not in record.getMessage()


def topic_of(chat: Chat) -> int | None:
    return int(chat.thread) if chat.thread else None


def send_error(error: Exception) -> SendError:
    """In our own words, because the library's can quote the URL, and so the token."""
    match error:
        case Throttled():
            return RateLimited(error.seconds)
        case Forbidden():
            return ChatUnreachable("the bot was blocked or removed, or the chat is gone")
        case ChatMigrated():
            return ChatMoved(str(error.new_chat_id))
        case BadRequest() if any(words in error.message.lower() for words in _MUTED):
            return ChatUnreachable("the bot may not write in this group")
        case BadRequest() if any(words in error.message.lower() for words in _CHAT_GONE):
            return ChatUnreachable("Telegram does not know this chat")
        case BadRequest() if any(words in error.message.lower() for words in _TOPIC_GONE):
            return TopicGone("the topic is closed or gone")
        case BadRequest():
            return Refused("Telegram refused the message")
        case InvalidToken() | Unavailable():
            return SendError(diagnosis(error))
    if isinstance(error.__cause__, _NEVER_LEFT):
        return SendError(diagnosis(error))
    return MaybeSent(f"no clear answer from Telegram ({_cause(error)})")


def diagnosis(error: Exception) -> str:
    match error:
        case InvalidToken():
            return "Telegram rejects the token: set TELEGRAM_BOT_TOKEN to the one from @BotFather"
        case Conflict() if "webhook" in error.message.lower():
            return "a webhook takes this bot's messages (409): remove it with deleteWebhook"
        case Conflict():
            return "another program polls with this token (409): stop it, or give it its own bot"
        case Throttled():
            return "Telegram asks us to slow down (429): waiting as told"
        case Unavailable():
            return "Telegram is unavailable (503): trying again"
    return f"cannot reach Telegram ({_cause(error)}): check the network and TELEGRAM_API_URL"


def _cause(error: Exception) -> str:
    return type(error.__cause__ or error).__name__


def _retry_after(payload: bytes) -> float:
    try:
        return float(json.loads(payload)["parameters"]["retry_after"])
    except (ValueError, LookupError, TypeError):
        return 5


def readable(update: dict[str, Any]) -> dict[str, Any]:
    """Cut down an update that is too new to be read: it would fail every poll for a day."""
    try:
        read_update(Update.de_json(update), _ANY_BOT)
    except Exception:
        whole = update.get("message", {})
        message = {k: v for k, v in whole.items() if k in _ESSENTIALS}
        if whole.keys() & {"forward_origin", "via_bot"}:  # Or it would pass for their own words.
            message["forward_origin"] = _FORWARDED
        if mentions := [one for one in whole.get("entities", ()) if one.get("type") == "mention"]:
            message["entities"] = mentions
        return {"update_id": update["update_id"], "message": message or None}
    return update
