"""Which of a Slack channel's messages are meant for the bot.

Slack has no reply to one message, only threads. So a message is a reply to the bot if its thread
hangs under one of the bot's, or if its writer is talking to the bot there and nobody has come
between. One that mentions only other people is for them.
"""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from channels.messages import Quote, Text
from channels.protocol import RateLimited
from channels.slack.api import Api, failure
from channels.slack.formatting import shown_text
from channels.slack.inbound import (
    BOT_NAME,
    ParsedMessage,
    as_typed,
    is_from_a_person,
    read_in_channel,
)
from channels.slack.people import People
from channels.slack.socket import Json

_MENTION = re.compile(r"<(?:@(\w+)|!(?:here|channel|everyone|subteam))")
_MOST_THREADS = 1000
_MOST_REPLIES = 200
_LOOKUP_SECONDS = 1
"""Slack wants its acknowledgement within three."""

_PAUSE_SECONDS = 10
"""After a time-out, so that a row of messages does not wait out one each."""

_UNKNOWN = Quote("reply", "(The first message of this thread could not be fetched.)", "someone")


@dataclass(frozen=True)
class _Post:
    writer: str
    mentioned: frozenset[str]
    """Ids. An empty one stands for a crowd, such as @here."""


@dataclass
class _Thread:
    parent: Json | None = None
    posts: dict[str, _Post] = field(default_factory=dict)
    """People's, by ts, since events may come twice and out of order."""

    def note(self, message: Json) -> None:
        if message.get("thread_ts", message["ts"]) == message["ts"]:
            self.parent = message
        if is_from_a_person(message):
            mentioned = frozenset(_MENTION.findall(message.get("text") or ""))
            self.posts[message["ts"]] = _Post(message["user"], mentioned)
        if len(self.posts) > _MOST_REPLIES:
            del self.posts[min(self.posts)]

    def addresses(self, ts: str, own_id: str, is_under_ours: bool) -> bool:
        """Go back through the writer's unbroken run of messages, to one that names somebody."""
        if (post := self.posts.get(ts)) is None:
            return False
        if is_under_ours and not post.mentioned:
            return True
        for earlier in (self.posts[at] for at in sorted(self.posts, reverse=True) if at <= ts):
            if earlier.writer != post.writer:
                return False
            if earlier.mentioned:
                return own_id in earlier.mentioned
        return False


class Groups:
    def __init__(self, api: Api, people: People) -> None:
        self._api = api
        self._people = people
        self._threads: dict[tuple[str, str], _Thread] = {}
        self._titles: dict[str, str] = {}
        self._not_before: dict[str, float] = {}

    async def read(self, event: Json) -> ParsedMessage | None:
        """Nothing for other chatter."""
        if not is_from_a_person(event):
            return None
        own_id, thread = await self._api.own_id(), await self._thread_of(event)
        starter = event.get("parent_user_id") or (thread.parent or {}).get("user")
        if not thread.addresses(event["ts"], own_id, starter == own_id):
            return None
        heard = read_in_channel(event, own_id)
        quote, *_ = await asyncio.gather(  # Side by side, to fit in Slack's three seconds.
            self._quote(event, thread.parent, own_id),
            self.title(event["channel"]),
            self._people.find(heard.user_id),
        )
        if quote and isinstance(text := heard.content, Text):
            return replace(heard, content=replace(text, quotes=(quote, *text.quotes)))
        return heard

    async def title(self, channel: str) -> str:
        """Its id, if Slack does not say. It is asked once, since only a new group needs it."""
        if channel not in self._titles:
            found = await self._look_up(self._api.client.conversations_info, channel=channel)
            self._titles[channel] = (found and found["channel"].get("name")) or channel
        return self._titles[channel]

    async def _thread_of(self, event: Json) -> _Thread:
        channel, ts = key = event["channel"], event.get("thread_ts") or event["ts"]
        thread = self._threads[key] = self._threads.pop(key, _Thread())
        if len(self._threads) > _MOST_THREADS:
            del self._threads[next(iter(self._threads))]
        if thread.parent is None and ts != event["ts"]:
            replies = self._api.client.conversations_replies
            if page := await self._look_up(replies, channel=channel, ts=ts, limit=_MOST_REPLIES):
                thread.parent = page["messages"][0]
                # Of a longer thread this is only the start, which says nothing of who talks now.
                for message in () if page.get("has_more") else page["messages"]:
                    thread.note(message)
        thread.note(event)
        return thread

    async def _quote(self, event: Json, parent: Json | None, own_id: str) -> Quote | None:
        """The thread's first message, unless it is this one, or the writer's own to the bot."""
        if parent is None:
            return _UNKNOWN
        text, writer = parent.get("text") or "", parent.get("user")
        if writer == own_id:
            return Quote("reply", shown_text(parent), BOT_NAME)
        if parent["ts"] == event["ts"] or (writer == event["user"] and f"<@{own_id}" in text):
            return None
        author = (await self._people.find(writer)).name if writer else "someone"
        return Quote("reply", as_typed(text), author)

    async def _look_up(self, method: Callable[..., Awaitable[Any]], **query: object) -> Any:
        """None if it fails, as it does without the scope: a message matters more."""
        if time.monotonic() < self._not_before.get(method.__name__, 0):
            return None
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await method(**query)
        except TimeoutError:
            self._not_before[method.__name__] = time.monotonic() + _PAUSE_SECONDS
        except Exception as error:
            if isinstance(fault := failure(error), RateLimited):
                self._not_before[method.__name__] = time.monotonic() + fault.seconds
        return None
