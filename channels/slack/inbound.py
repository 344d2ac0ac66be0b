"""Slack's payloads as our messages."""

import re
from dataclasses import dataclass
from typing import Any

from channels.files import kind_of
from channels.messages import Content, File, Quote, Tap, Text, Unsupported
from channels.slack.formatting import unescape
from channels.slack.ids import is_channel
from channels.wording import N_

BOT_NAME = "Tidings"

_FROM_A_PERSON = (None, "file_share", "thread_broadcast")
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_BANG_COMMAND = re.compile(r"\A!(?=[A-Za-z])")


@dataclass(frozen=True)
class ParsedMessage:
    """A message whose sender is yet to be looked up."""

    key: str
    user_id: str
    content: Content
    thread: str | None = None
    group_id: str | None = None
    """The channel, unless it is a DM."""


def is_from_a_person(event: dict[str, Any]) -> bool:
    """Not an edit, a deletion or a notice, and not a bot's, as our own messages are."""
    return "user" in event and not event.get("bot_id") and event.get("subtype") in _FROM_A_PERSON


def read_message(event: dict[str, Any]) -> ParsedMessage | None:
    """Only what a person writes in a DM."""
    if not is_from_a_person(event):
        return None
    match event:
        case {"channel_type": "im", "channel": channel, "ts": ts, "user": user_id}:
            return ParsedMessage(
                f"{channel}:{ts}", user_id, _content(event), event.get("thread_ts")
            )
    return None


def read_in_channel(event: dict[str, Any], own_id: str) -> ParsedMessage:
    """A mention comes as two events, which get one key. A new message's answer starts a thread."""
    channel, ts, text = event["channel"], event["ts"], event.get("text") or ""
    mention = rf"<@{re.escape(own_id)}(?:\|[^<>]*)?>"
    # A mention that opens the text or stands in a command says only whom it is for.
    rest = re.sub(rf"\A\s*{mention}[\s,:]*", "", text) or text
    words = re.sub(mention, "" if _BANG_COMMAND.match(rest) else f"@{BOT_NAME}", rest)
    content = _content(event | {"text": words})
    return ParsedMessage(
        f"{channel}:{ts}", event["user"], content, event.get("thread_ts") or ts, channel
    )


def read_command(command: dict[str, Any]) -> ParsedMessage | None:
    if not command["channel_id"].startswith("D"):
        return None
    words = as_typed(command.get("text", "")).lstrip("/!") or "help"
    return ParsedMessage(f"command:{command['trigger_id']}", command["user_id"], Text(f"/{words}"))


def read_tap(body: dict[str, Any]) -> ParsedMessage | None:
    match body:
        case {
            "user": {"id": user_id},
            "channel": {"id": str(channel)},
            "message": dict(message),
            "actions": [{"value": command, "action_ts": ts}],
        } if channel.startswith("D") or is_channel(channel):
            key, group_id = f"tap:{channel}:{ts}", channel if is_channel(channel) else None
            return ParsedMessage(key, user_id, Tap(command), message.get("thread_ts"), group_id)
    return None


def _content(event: dict[str, Any]) -> Content:
    text, files = as_typed(event.get("text") or ""), _files(event)
    quotes = tuple(_forward(one) for one in event.get("attachments") or () if _is_shared(one))
    if not (text or files or quotes):
        return Unsupported(N_("messages without text"))
    return Text(text if files or quotes else _BANG_COMMAND.sub("/", text), files, quotes)


def _is_shared(attachment: dict[str, Any]) -> bool:
    """The others are previews of links."""
    return bool(attachment.get("is_msg_unfurl") or attachment.get("is_share"))


def _forward(shared: dict[str, Any]) -> Quote:
    author = shared.get("author_name") or "someone"
    return Quote("forward", as_typed(shared.get("text") or ""), author, _files(shared))


def _files(message: dict[str, Any]) -> tuple[File, ...]:
    return tuple(
        File(
            "voice" if _is_own_clip(file, message) else kind_of(file.get("mimetype")),
            file.get("url_private_download") or file.get("url_private") or "",
            file.get("name") or "",
            file.get("size") or 0,
        )
        for file in message.get("files") or ()
    )


def _is_own_clip(file: dict[str, Any], message: dict[str, Any]) -> bool:
    return file.get("subtype") == "slack_audio" and file.get("user") == message.get("user")


def as_typed(text: str) -> str:
    # Tokens first: once unescaped, a typed "<" would look like the start of one.
    return unescape(_TOKEN.sub(_spell_token, text)).strip()


def _spell_token(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target[0] in "@#!":
        sign = "#" if target[0] == "#" else "@"
        return sign + (label or target[1:]).removeprefix(sign)
    if not label:
        return target
    # Slack links a typed domain or mail address by itself, and keeps the typing as the label.
    typed = label in (target, re.sub(r"\A\w+:(//)?", "", target))
    return label if typed else f"{label} ({target})"
