"""A Slack draft: a message that is edited as the answer grows, and then deleted.

The answer is a new message, so it notifies, and no late edit can ever replace it with a fragment.
A draft is marked, so that one left by a crash can be found in the history.
"""

import asyncio
from collections.abc import Callable

from channels.drafts import unlinked
from channels.markup.split import split
from channels.messages import Chat
from channels.protocol import RateLimited, SendLimits
from channels.slack.api import Api, failure
from channels.slack.formatting import fits, rich_text
from channels.slack.socket import Json

LIMITS = SendLimits(per_second=2 / 3, per_chat_per_second=2 / 3)
"""A workspace may make 50 edits a minute."""

_MARK = "tidings-draft"
_NOTIFICATION = "Working on it…"
_LANDING_SECONDS = 2


def is_draft(message: Json) -> bool:
    blocks = message.get("blocks") or ()
    return "bot_id" in message and any(b.get("block_id", "").startswith(_MARK) for b in blocks)


class SlackDraft:
    def __init__(
        self, api: Api, chat: Chat, in_use: set[str], sweep: Callable[[float], None]
    ) -> None:
        """`sweep` deletes, after so many seconds, each draft whose ts is not in `in_use`."""
        self._api = api
        self._chat = chat
        self._in_use = in_use
        self._sweep = sweep
        self._versions = 0
        self._posted: Json | None = None

    async def show(self, markdown: str) -> None:
        # A long answer that is dense with markup takes tenths of a second to render.
        parts = await asyncio.to_thread(split, markdown, fits)
        self._versions += 1
        # Slack wants a new block id for each version of a message.
        mark = {"block_id": f"{_MARK}-{self._versions}"}
        block = rich_text(unlinked(parts[-1])) | mark
        content: Json = {"text": _NOTIFICATION, "blocks": [block], "parse": "none"}
        try:
            if self._posted:
                await self._api.client.chat_update(**self._posted, **content)
            else:
                await self._post(content)
        except Exception as error:
            raise failure(error) from None

    async def remove(self) -> None:
        if self._posted is None:
            if self._versions:  # The post got no clear answer, and may have arrived.
                self._sweep(_LANDING_SECONDS)
            return
        try:
            await self._api.client.chat_delete(**self._posted)
        except Exception as error:
            fault = failure(error)
            self._sweep(fault.seconds if isinstance(fault, RateLimited) else 0)
        finally:
            self._in_use.discard(self._posted["ts"])

    async def _post(self, content: Json) -> None:
        answer = await self._api.client.chat_postMessage(
            channel=await self._api.dm_with(self._chat.id),
            thread_ts=self._chat.thread,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        self._posted = {"channel": answer["channel"], "ts": answer["ts"]}
        self._in_use.add(answer["ts"])
