"""The chat services that Tidings can connect to. A new one needs only its place in `SERVICES`."""

import re

from channels.description import ChatService
from channels.slack.description import Slack
from channels.telegram.description import Telegram

SERVICES: dict[str, type[ChatService]] = {one.name: one for one in (Telegram, Slack)}


def is_account(text: str) -> bool:
    """Whether it is written like telegram:123."""
    name, _, sender_id = text.partition(":")
    return name in SERVICES and bool(re.fullmatch(SERVICES[name].sender_id_pattern, sender_id))


def is_group(channel: str, chat_id: str) -> bool:
    return SERVICES.get(channel, ChatService).is_group(chat_id)
