"""A Slack draft: a message that is edited as the answer grows, and then deleted.

The answer is a new message, so it notifies, and no late edit can ever replace it with a fragment.
A draft is marked, so that one left by a crash can be found in the history.
"""

from collections.abc import Callable
from dataclasses import dataclass

from channels.markup.spans import Spans
from channels.messages import Chat
from channels.protocol import RateLimited, SendLimits
from channels.slack.api import Api, failure
from channels.slack.formatting import rich_text
from channels.slack.socket import Json
from channels.wording import N_, Translator

LIMITS = SendLimits(per_second=2 / 3, per_chat_per_second=2 / 3)
"""A workspace may make 50 edits a minute."""

_MARK = "tidings-draft"
_NOTIFICATION = N_("Working on it…")
_LANDING_SECONDS = 2


def is_draft(message: Json) -> bool:
    blocks = message.get("blocks") or ()
    return "bot_id" in message and any(b.get("block_id", "").startswith(_MARK) for b in blocks)


@dataclass
class SlackDraft:
    api: Api
    chat: Chat
    in_use: set[str]
    sweep: Callable[[float], None]
    """Deletes, after so many seconds, each draft whose ts is not in `in_use`."""

    translate: Translator

    _versions: int = 0
    _posted: Json | None = None

    async def show(self, spans: Spans) -> None:
        self._versions += 1
        # Slack wants a new block id for each version of a message.
        mark = {"block_id": f"{_MARK}-{self._versions}"}
        block = rich_text(spans) | mark
        notification = await self.translate(self.chat.id, _NOTIFICATION)
        content: Json = {"text": notification, "blocks": [block], "parse": "none"}
        try:
            if self._posted:
                await self.api.client.chat_update(**self._posted, **content)
            else:
                await self._post(content)
        except Exception as error:
            raise failure(error) from None

    async def remove(self) -> None:
        if self._posted is None:
            if self._versions:  # The post got no clear answer, and may have arrived.
                self.sweep(_LANDING_SECONDS)
            return
        try:
            await self.api.client.chat_delete(**self._posted)
        except Exception as error:
            fault = failure(error)
            self.sweep(fault.seconds if isinstance(fault, RateLimited) else 0)
        finally:
            self.in_use.discard(self._posted["ts"])

    async def _post(self, content: Json) -> None:
        answer = await self.api.client.chat_postMessage(
            channel=await self.api.conversation(self.chat.id),
            thread_ts=self.chat.thread,
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        self._posted = {"channel": answer["channel"], "ts": answer["ts"]}
        self.in_use.add(answer["ts"])
