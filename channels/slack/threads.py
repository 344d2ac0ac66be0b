"""The message of ours under which a person writes. Slack's events give only its ts."""

import asyncio
import time
from dataclasses import dataclass, replace

from channels.messages import Content, Quote, Text
from channels.protocol import RateLimited
from channels.slack.api import Api, failure
from channels.slack.formatting import shown_text
from channels.slack.inbound import BOT_NAME
from channels.slack.socket import Json

_UNKNOWN = Quote(
    "reply",
    "(An earlier message that could not be fetched, so it may not be the latest.)",
    BOT_NAME,
)
_LOOKUP_SECONDS = 1.5
"""Slack wants its acknowledgement within three."""

_PAUSE_SECONDS = 10
"""After a failure, so that a row of messages does not wait out one time-out each."""

_MOST_PARENTS = 1000
_WHOLE_EVERY_SECONDS = 3600
_START, _END = 200, 100


@dataclass
class _Parent:
    text: str
    """Empty if it is not ours."""

    quoted_whole_at: float = 0


class Threads:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._parents: dict[tuple[str, str], _Parent] = {}
        self._not_before = 0.0

    def note(self, channel: str, message: Json) -> None:
        """Spares a rate-limited call."""
        text = shown_text(message) if message.get("bot_id") else ""
        self._parents.setdefault((channel, message["ts"]), _Parent(text))
        if len(self._parents) > _MOST_PARENTS:
            del self._parents[next(iter(self._parents))]

    async def look_up(self, event: Json) -> None:
        """Never fails: a message matters more than its parent."""
        key = _parent_key(event)
        if key is None or key in self._parents or time.monotonic() < self._not_before:
            return
        channel, ts = key
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                page = await self._api.client.conversations_replies(channel=channel, ts=ts, limit=1)
            self.note(channel, page["messages"][0])
        except Exception as error:
            fault = failure(error)
            if isinstance(fault, RateLimited):
                self._not_before = time.monotonic() + fault.seconds
            elif isinstance(error, TimeoutError):
                self._not_before = time.monotonic() + _PAUSE_SECONDS

    def with_parent(self, event: Json, content: Content) -> Content:
        """Every message gets a quote, since a later alert would otherwise pass for its subject.

        A long parent is quoted whole once an hour, and otherwise by its start and by its end,
        where an alert has its number.
        """
        if (key := _parent_key(event)) is None or not isinstance(content, Text):
            return content
        if (parent := self._parents.get(key)) is None:
            return replace(content, quotes=(_UNKNOWN, *content.quotes))
        if not (text := parent.text):
            return content
        written_at = float(event["ts"])
        if not 0 < written_at - parent.quoted_whole_at < _WHOLE_EVERY_SECONDS:
            parent.quoted_whole_at = written_at
        elif len(text) > 2 * (_START + _END):
            text = f"{text[:_START]} […] {text[-_END:]}"
        return replace(content, quotes=(Quote("reply", text, BOT_NAME), *content.quotes))


def _parent_key(event: Json) -> tuple[str, str] | None:
    """None outside a thread, and under the person's own message."""
    if event.get("thread_ts") and event.get("parent_user_id") != event["user"]:
        return event["channel"], event["thread_ts"]
    return None
