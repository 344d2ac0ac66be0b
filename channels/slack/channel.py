"""The Slack channel.

A private chat's id is its person's user id, and stands for the DM between them and the app. The
channel in a payload would not do: a slash command can be typed in a DM with somebody else. A
group's id is its Slack channel's.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial

from channels.background import BackgroundTasks, best_effort
from channels.description import KnownSince
from channels.drafts import Drafts
from channels.markup.spans import Spans, marked_resent, plain
from channels.markup.split import split
from channels.messages import Button, Chat, Group, Inbound, Stored
from channels.protocol import Health, MaybeSent, Receiver, Refused, SendError, SendLimits
from channels.reception import Reception
from channels.slack import draft
from channels.slack.api import Api, ThreadGone, TokenFault, failure
from channels.slack.catch_up import CatchUp
from channels.slack.files import SlackFiles
from channels.slack.formatting import Block, actions, escape, fits, rich_text, spelt_out, unescape
from channels.slack.groups import Groups
from channels.slack.ids import is_channel
from channels.slack.inbound import ParsedMessage, read_command, read_message, read_tap
from channels.slack.people import People
from channels.slack.router import Router
from channels.slack.socket import Json, Socket
from channels.slack.threads import Threads
from channels.wording import N_, Translator, untranslated

_WORKING = "eyes"
_MOST_AWAITING = 1000
_DM_ONLY = N_(
    "This command works only in direct messages. In a channel, mention me and put ! before the "
    "command, such as: @Tidings !help"
)


class SlackChannel:
    name = "slack"
    limits = SendLimits(per_second=5, per_chat_per_second=1)

    def __init__(
        self,
        bot_token: str | None,
        app_token: str | None,
        api_url: str | None = None,
        *,
        known: KnownSince | None = None,
        translate: Translator = untranslated,
        timeout: float = 20,
        ping_seconds: float = 15,
    ) -> None:
        self._api = Api(bot_token, api_url, timeout)
        self._translate = translate
        self._reception = Reception(self.name)
        self._drafts_in_use: set[str] = set()
        self._threads = Threads(self._api)
        self._catch_up = CatchUp(self._api, known, self._drafts_in_use, self._threads)
        self._socket = Socket(
            self._api,
            (app_token or "").strip(),
            self._reception,
            ping_seconds,
            self._catch_up.connected,
        )
        self._people = People(self._api)
        self._groups = Groups(self._api, self._people)
        self._background = BackgroundTasks()
        self._drafts = Drafts(draft.LIMITS, fits, self._background)
        self.files = SlackFiles(self._api)
        self._latest_message: dict[Chat, tuple[str, str]] = {}
        self._send_fault: Health | None = None

    async def listen(self, receive: Receiver) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._stay_in_touch(receive))
                tasks.create_task(self._catch_up.run(partial(self._take_message, receive)))
        finally:
            self._reception.stopped()

    def split(self, markdown: str) -> list[Spans]:
        return split(markdown, fits)

    async def send(
        self, chat: Chat, part: Spans, *, buttons: Sequence[Button] = (), resent: bool = False
    ) -> None:
        spans = marked_resent(part) if resent else part
        blocks = [rich_text(spans), actions(buttons)] if buttons else [rich_text(spans)]
        try:
            await self._post(chat, plain(spans), blocks)
        except Refused as refusal:
            place = Chat(chat.channel, chat.id) if isinstance(refusal, ThreadGone) else chat
            await self._post(place, plain(spans) + spelt_out(buttons), None)

    async def show_typing(self, chat: Chat) -> None:
        """Apps have no typing sign, so a reaction on the person's message stands in."""
        done = asyncio.Event()
        if message := self._latest_message.pop(_queue_of(chat), None):
            self._background.start(self._react_until(done, *message))
        try:
            await done.wait()
        finally:
            done.set()

    def drafting(self, chat: Chat, current: Callable[[], str]) -> AbstractAsyncContextManager[None]:
        message = draft.SlackDraft(
            self._api, chat, self._drafts_in_use, self._catch_up.again, self._translate
        )
        return self._drafts.showing(message, current)

    def health(self) -> Health:
        # The socket stays up when the bot token is revoked: only a send finds that out.
        return self._send_fault or self._reception.health

    async def close(self) -> None:
        await self._background.finish()
        await self._api.close()

    async def _stay_in_touch(self, receive: Receiver) -> None:
        await self._socket.run(self._router(receive).handle)

    def _router(self, receive: Receiver) -> Router:
        return Router(
            message=partial(self._on_message, receive),
            command=partial(self._on_command, receive),
            tap=partial(self._on_tap, receive),
        )

    async def _on_message(self, receive: Receiver, body: Json) -> None:
        event = body["event"]
        waits: list[Awaitable[object]] = [self._catch_up.head_start()]
        if parsed := read_message(
            event
        ):  # Side by side, so that they fit in Slack's three seconds.
            waits += [self._threads.look_up(event), self._people.find(parsed.user_id)]
        await asyncio.gather(*waits)
        await self._take_message(receive, event)

    async def _take_message(self, receive: Receiver, event: Json) -> None:
        if parsed := read_message(event):
            self._api.note_dm(parsed.user_id, event["channel"])
            parsed = replace(parsed, content=self._threads.with_parent(event, parsed.content))
        elif is_channel(event.get("channel", "")):
            parsed = await self._groups.read(event)
        if parsed:
            self._latest_message[_queue_of(_chat_of(parsed))] = event["channel"], event["ts"]
            if len(self._latest_message) > _MOST_AWAITING:  # Not every message gets a turn.
                del self._latest_message[next(iter(self._latest_message))]
            await self._store(receive, parsed)

    async def _on_command(self, receive: Receiver, body: Json) -> str | None:
        if parsed := read_command(body):
            await self._store(receive, parsed)
            return None
        return await self._translate(body.get("user_id", ""), _DM_ONLY)

    async def _on_tap(self, receive: Receiver, body: Json) -> None:
        parsed = read_tap(body)
        if parsed and (await self._store(receive, parsed)).buttons_spent:
            removal = self._remove_buttons(body["channel"]["id"], body["message"])
            self._background.start(best_effort(removal))

    async def _store(self, receive: Receiver, parsed: ParsedMessage) -> Stored:
        sender = await self._people.find(parsed.user_id)
        group = Group(await self._groups.title(parsed.group_id)) if parsed.group_id else None
        inbound = Inbound(parsed.key, _chat_of(parsed), sender, parsed.content, group)
        return await self._reception.store(receive, inbound)

    async def _post(self, chat: Chat, text: str, blocks: list[Block] | None) -> None:
        channel = None
        try:
            channel = await self._api.place_to_post(chat.id)
            await self._api.client.chat_postMessage(
                channel=channel,
                thread_ts=chat.thread,
                text=escape(text),
                blocks=blocks,
                mrkdwn=False,
                parse="none",
                # Unfurling makes Slack fetch the URL, which could carry private text away.
                unfurl_links=False,
                unfurl_media=False,
            )
        except Exception as error:
            fault = failure(error)
            if isinstance(fault, TokenFault):
                self._send_fault = Health(False, str(fault))
            if channel is None and isinstance(fault, MaybeSent):
                fault = SendError(str(fault))  # The message itself never left.
            raise fault from None
        self._send_fault = None

    async def _remove_buttons(self, channel: str, message: Json) -> None:
        await self._api.client.chat_update(
            channel=channel,
            ts=message["ts"],
            # Only the notification's text, which an update limits to 4,000 bytes.
            text=escape(unescape(message["text"])[:750]),
            blocks=[block for block in message["blocks"] if block["type"] != "actions"],
            parse="none",
        )

    async def _react_until(self, done: asyncio.Event, channel: str, ts: str) -> None:
        client = self._api.client
        await best_effort(client.reactions_add(channel=channel, timestamp=ts, name=_WORKING))
        await done.wait()
        await best_effort(client.reactions_remove(channel=channel, timestamp=ts, name=_WORKING))


def _chat_of(parsed: ParsedMessage) -> Chat:
    return Chat(SlackChannel.name, parsed.group_id or parsed.user_id, parsed.thread)


def _queue_of(chat: Chat) -> Chat:
    """One turn answers a whole DM, but only one thread of a channel."""
    return Chat(chat.channel, chat.id, chat.thread if is_channel(chat.id) else None)
