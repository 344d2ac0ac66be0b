"""Emptying the outbox: in order within a chat, and no chat waiting for another."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from bot.delivery import moved_groups
from bot.delivery.admission import Admission
from bot.delivery.audience import speaking_to
from bot.delivery.dispatcher import Dispatcher, back_off
from bot.delivery.pacing import Pacer
from bot.delivery.post import post
from bot.delivery.routing import Router
from bot.text.i18n import N_, _
from bot.text.markdown import excerpt
from channels.messages import Button, Chat
from channels.protocol import (
    LARGEST_FILE,
    Channel,
    ChatMoved,
    ChatUnreachable,
    MaybeSent,
    RateLimited,
    Refused,
    SendError,
)
from channels.registry import is_group
from storage.database import Database
from storage.stores import outbox, users
from storage.stores.outbox import OutboxRow
from storage.transaction import Transaction

log = logging.getLogger(__name__)

LONGEST_WAIT_SECONDS = 8
RENDERED_ON_THE_LOOP = 2000
"""Characters. A longer text that is dense with markup can take half a second."""

REFUSED = N_("The chat service refused a message that I wrote to you, or the rest of it.")


@dataclass(frozen=True)
class Line:
    """A channel that this process sends on."""

    channel: Channel[Any]
    pacer: Pacer
    only_chat: str | None = None


@dataclass(frozen=True)
class _Upload:
    name: str
    data: bytes


@dataclass(eq=False)
class OutboxSender:
    db: Database
    admission: Admission
    router: Router
    lines: Mapping[str, Line]

    def __post_init__(self) -> None:
        self.queue = Dispatcher(self.db, outbox.TOPIC, self._find, self._deliver)

    def _find(self, tx: Transaction) -> dict[Chat, OutboxRow]:
        found: dict[Chat, OutboxRow] = {}
        for row in outbox.ready(tx):
            chat = self._destination(tx, row)
            if (
                chat
                and (line := self.lines.get(chat.channel))
                and line.only_chat in (None, chat.id)
            ):
                found.setdefault(chat, row)
        return found

    def _destination(self, tx: Transaction, row: OutboxRow) -> Chat | None:
        if row.channel and row.chat_id:
            return Chat(row.channel, row.chat_id)
        return self.router.best_chat(tx, row.user_id) if row.user_id else None

    async def _deliver(self, chat: Chat, row: OutboxRow) -> None:
        if row.channel is None and row.user_id:
            await self.db.write(row.user_id, outbox.route, row.user_id, chat.channel, chat.id)
            return
        line = self.lines[chat.channel]
        try:
            parts = await _parts(self.db, line.channel, row)
        except Exception:
            log.exception("render.failed channel=%s", chat.channel)
            await self.db.write(
                row.user_id, _part_failed, row.id, chat, Refused("cannot be rendered"), False
            )
            return
        if row.parts_sent >= len(parts):
            await self.db.write(row.user_id, outbox.remove, row.id)
        for index in range(row.parts_sent, len(parts)):
            if not await self._send_part(line, chat, row, parts, index):
                return

    async def _send_part(
        self, line: Line, chat: Chat, row: OutboxRow, parts: Sequence[object], index: int
    ) -> bool:
        await line.pacer.wait(chat.id)
        resent = await self.db.write(row.user_id, _begin_part, self.admission, chat, row, index)
        if resent is None:
            return False
        last = index == len(parts) - 1
        buttons = [Button(*pair) for pair in row.buttons] if last else []
        place = Chat(chat.channel, chat.id, row.thread)
        try:
            if isinstance(part := parts[index], _Upload) and line.channel.files:
                await line.channel.files.send(place, part.name, part.data, resent=resent)
            else:
                await line.channel.send(place, part, buttons=buttons, resent=resent)
        except SendError as error:
            log.warning("send.failed channel=%s cause=%s", chat.channel, type(error).__name__)
            scope = None if isinstance(error, ChatMoved) else row.user_id
            await self.db.write(scope, _part_failed, row.id, chat, error, resent)
            return False
        finally:
            line.pacer.sent(chat.id, is_group=is_group(chat.channel, chat.id))
        await self.db.write(row.user_id, _part_sent, row.id, last)
        return True


async def _parts(db: Database, channel: Channel[Any], row: OutboxRow) -> Sequence[object]:
    if row.file is None or channel.files is None:
        if len(row.text) > RENDERED_ON_THE_LOOP:
            return await asyncio.to_thread(channel.split, row.text)
        return channel.split(row.text)
    path = Path(row.file)
    if data := await asyncio.to_thread(_content, path):
        return [_Upload(path.name, data)]
    with await db.read(speaking_to, row.user_id) if row.user_id else nullcontext():
        text = _("I could not send {name}: it has changed or gone.", name=excerpt(path.name))
    return channel.split(text)


def _content(path: Path) -> bytes | None:
    """The path was real when it was queued. A link put in its place could lead anywhere."""
    try:
        fits = path.resolve() == path and path.is_file() and path.stat().st_size <= LARGEST_FILE
        return path.read_bytes() if fits else None
    except (OSError, RuntimeError):
        return None


def _begin_part(
    tx: Transaction, admission: Admission, chat: Chat, found: OutboxRow, index: int
) -> bool | None:
    """Record the doubt before sending, so that a kill during the send leaves its trace.

    Says whether the part was in doubt already, or None if the row has moved on since it was found.
    """
    row = outbox.get(tx, found.id)
    if row is None or row.refusal or row.ready_at > tx.now:
        return None
    if (row.chat_id, row.text, row.parts_sent) != (found.chat_id, found.text, index):
        return None
    account = users.account(tx, chat.channel, chat.id) if row.user_id else None
    if account and not admission.admits(account):
        outbox.unroute(tx, chat.channel, chat.id)
        return None
    resent, row.in_doubt = row.in_doubt, True
    return resent


def _part_sent(tx: Transaction, row_id: int, finished: bool) -> None:
    if finished:
        outbox.remove(tx, row_id)
    elif row := outbox.get(tx, row_id):
        row.parts_sent += 1
        row.in_doubt, row.failures = False, 0


def _part_failed(tx: Transaction, row_id: int, chat: Chat, error: SendError, resent: bool) -> None:
    row = outbox.get(tx, row_id)
    if row is None:
        return
    row.in_doubt = resent or isinstance(error, MaybeSent)
    row.failures += 1
    match error:
        case RateLimited():
            row.ready_at = tx.now + timedelta(seconds=max(error.seconds, 1))
        case Refused():
            row.refusal = str(error) or "refused"
            if row.user_id:
                with speaking_to(tx, row.user_id, chat):
                    if row.text != _(REFUSED):
                        post(tx, row.user_id, _(REFUSED), chat)
        case ChatMoved():
            moved_groups.follow(tx, chat, error.new_id)
        case ChatUnreachable():
            if account := users.account(tx, chat.channel, chat.id):
                account.unreachable = True
            outbox.unroute(tx, chat.channel, chat.id)
        case _:
            row.ready_at = tx.now + back_off(row.failures, 1, LONGEST_WAIT_SECONDS)
