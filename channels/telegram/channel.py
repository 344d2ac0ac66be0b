"""The Telegram channel."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress

from telegram import (
    BotCommandScopeChat,
    CallbackQuery,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    LinkPreviewOptions,
    MessageEntity,
    Update,
    User,
)
from telegram.constants import ChatAction
from telegram.error import BadRequest, Conflict, InvalidToken

from channels.background import BackgroundTasks, best_effort
from channels.drafts import Drafts
from channels.markup.spans import Spans, marked_resent, plain, visible
from channels.markup.split import split
from channels.messages import Button, Chat, Stored
from channels.protocol import Health, Receiver, Refused, SendLimits
from channels.reception import Backoff, Reception
from channels.telegram import draft
from channels.telegram.files import TelegramFiles
from channels.telegram.formatting import entities, fits
from channels.telegram.inbound import GROUPS, NAME, STOPPED, is_migration, read_update
from channels.telegram.wire import Throttled, TopicGone, Wire, diagnosis, send_error, topic_of
from channels.wording import N_

log = logging.getLogger(__name__)

WANTED = (Update.MESSAGE, Update.CALLBACK_QUERY, STOPPED)
WEBHOOK_PATH = "/webhooks/telegram"

_POLL_SECONDS = 25
_CONFLICT_POLL_SECONDS = 10
_TYPING_SECONDS = 4
_TYPING_GAP_SECONDS = 0.1
"""Among all chats, so that a crowd's typing signs do not hold up its replies."""


class TelegramChannel:
    name = NAME
    limits = SendLimits(per_second=30, per_chat_per_second=1, per_group_per_minute=20)

    def __init__(
        self,
        token: str,
        api_url: str | None = None,
        *,
        menu: Mapping[str, str] | None = None,
        public_url: str | None = None,
        timeout: float = 20,
    ) -> None:
        """`menu` has a description for each command that the app should offer."""
        # An empty token is a fault to show in `health`, but the library would raise at once.
        self._wire = Wire(token.strip() or "missing", timeout)
        self._bot = self._wire.bot(api_url)
        self._reception = Reception(self.name)
        self._background = BackgroundTasks()
        self._typing_queue, self._typed_at = asyncio.Lock(), 0.0
        self._drafts = Drafts(draft.LIMITS, fits, self._background)
        self._menu_due = menu
        self._me: User | None = None
        self._webhook_url = public_url + WEBHOOK_PATH if public_url else ""
        self._may_remove = bool(public_url)
        self.files = TelegramFiles(self._bot, self._wire)

    async def listen(self, receive: Receiver) -> None:
        """The library's own poller acknowledges an update before it is stored, so we poll."""
        try:
            offset = None
            while True:
                updates = await self._poll(offset)
                self._offer_menu()
                await self._take_all(updates, receive)
                # An offset is not kept once it has been sent: after an idle week ids start
                # afresh, and an old offset would acknowledge a new message unseen.
                offset = updates[-1].update_id + 1 if updates else None
        finally:
            self._reception.stopped()

    def split(self, markdown: str) -> list[Spans]:
        return split(markdown, fits)

    async def send(
        self, chat: Chat, part: Spans, *, buttons: Sequence[Button] = (), resent: bool = False
    ) -> None:
        spans = marked_resent(part) if resent else part
        try:
            await self._send(chat, visible(spans), entities(spans), buttons)
        except Refused as refusal:
            place = Chat(chat.channel, chat.id) if isinstance(refusal, TopicGone) else chat
            await self._send(place, plain(spans), [], buttons)

    async def show_typing(self, chat: Chat) -> None:
        while True:
            async with self._typing_queue:
                await asyncio.sleep(self._typed_at + _TYPING_GAP_SECONDS - time.monotonic())
                self._typed_at = time.monotonic()
            await best_effort(
                self._bot.send_chat_action(chat.id, ChatAction.TYPING, topic_of(chat))
            )
            await asyncio.sleep(_TYPING_SECONDS)

    def drafting(self, chat: Chat, current: Callable[[], str]) -> AbstractAsyncContextManager[None]:
        return self._drafts.showing(draft.TelegramDraft(self._bot, chat), current)

    def health(self) -> Health:
        return self._reception.health

    async def close(self) -> None:
        await self._background.finish()
        await self._wire.shutdown()

    async def _poll(self, offset: int | None) -> Sequence[Update]:
        backoff = Backoff()
        # Until a poll has worked, ask for an answer at once, so that health is soon known.
        seconds = _POLL_SECONDS if self.health().ok else 0
        while True:
            try:
                updates = await self._bot.get_updates(
                    offset, timeout=seconds, allowed_updates=WANTED
                )
            except Exception as error:
                self._reception.down(diagnosis(error))
                if isinstance(error, Conflict) and await self._removed_own_webhook():
                    continue
                # A quick poll slips in between a rival's polls, and so would prove nothing.
                seconds = _CONFLICT_POLL_SECONDS if isinstance(error, Conflict) else 0
                await backoff.wait(error.seconds if isinstance(error, Throttled) else 0)
            else:
                self._reception.up(N_("receiving messages"))
                return updates

    async def _removed_own_webhook(self) -> bool:
        """Only once: if it comes back, a Tidings that is still running wants it."""
        with suppress(Exception):  # The conflict stays in health, and the next poll tries again.
            if self._may_remove and (await self._bot.get_webhook_info()).url == self._webhook_url:
                await self._bot.delete_webhook(drop_pending_updates=False)
                self._may_remove = False
                log.warning("telegram: removed our webhook at %s, to poll", self._webhook_url)
                return True
        return False

    def _offer_menu(self) -> None:
        if menu := self._menu_due:
            self._menu_due = None
            self._background.start(self._register(menu))

    async def _register(self, menu: Mapping[str, str]) -> None:
        try:
            await self._bot.set_my_commands(list(menu.items()))
        except Exception as error:
            if not isinstance(error, BadRequest | InvalidToken):
                self._menu_due = menu  # After the next poll.

    async def _set_own_menu(self, chat: Chat, menu: Mapping[str, str]) -> None:
        """By chat, since a menu by language would follow the app's setting and not /language."""
        scope = BotCommandScopeChat(chat.id)
        if menu:
            await self._bot.set_my_commands(list(menu.items()), scope)
        else:
            await self._bot.delete_my_commands(scope)

    async def _take_all(self, updates: Sequence[Update], receive: Receiver) -> None:
        """Each chat's in order, and the chats side by side, so that they can share a commit."""
        by_chat: defaultdict[str | None, list[Update]] = defaultdict(list)
        has_migration = any(map(is_migration, updates))  # Then two ids are one chat.
        for update in updates:
            by_chat[None if has_migration else _chat_id(update)].append(update)

        async def take_each(in_order: list[Update]) -> None:
            for update in in_order:
                await self._take(update, receive)

        async with asyncio.TaskGroup() as group:
            for in_order in by_chat.values():
                group.create_task(take_each(in_order))

    async def _take(self, update: Update, receive: Receiver) -> None:
        in_group = update.message and update.message.chat.type in GROUPS
        message = read_update(update, await self._identity() if in_group else None)
        stored = await self._reception.store(receive, message) if message else Stored()
        if message and stored.menu is not None:
            self._background.start(best_effort(self._set_own_menu(message.chat, stored.menu)))
        if update.callback_query:
            self._background.start(_answer_tap(update.callback_query, stored))

    async def _identity(self) -> User:
        """Keeps trying, since a mention that went unrecognised would be acknowledged and lost."""
        backoff = Backoff()
        while self._me is None:
            try:
                self._me = await self._bot.get_me()
            except Exception as error:
                self._reception.down(diagnosis(error))
                await backoff.wait(error.seconds if isinstance(error, Throttled) else 0)
        return self._me

    async def _send(
        self, chat: Chat, text: str, styles: Sequence[MessageEntity], buttons: Sequence[Button]
    ) -> None:
        try:
            await self._bot.send_message(
                chat.id,
                text,
                entities=styles or None,
                reply_markup=_keyboard(buttons),
                message_thread_id=topic_of(chat),
                # A preview makes Telegram fetch the URL, which could carry private text away.
                link_preview_options=LinkPreviewOptions(is_disabled=True),
            )
        except Exception as error:
            raise send_error(error) from None


def _chat_id(update: Update) -> str | None:
    if chat := update.effective_chat:
        return str(chat.id)
    message = read_update(update)  # The library does not know a draft's Stop button.
    return message.chat.id if message else None


async def _answer_tap(query: CallbackQuery, stored: Stored) -> None:
    await best_effort(query.answer())
    if stored.buttons_spent:
        await best_effort(query.edit_message_reply_markup(None))


def _keyboard(buttons: Sequence[Button]) -> InlineKeyboardMarkup | None:
    keys = [InlineKeyboardButton(button.label, callback_data=button.command) for button in buttons]
    rows = [keys[start : start + 3] for start in range(0, len(keys), 3)]
    return InlineKeyboardMarkup(rows) if rows else None
