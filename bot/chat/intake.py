"""What happens to a message before it is acknowledged, all in one transaction."""

import asyncio
import logging
from collections import Counter
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from weakref import WeakValueDictionary

from bot.chat import access, codes, groups, people
from bot.chat.commands.invocation import CommandServices, Invocation
from bot.chat.commands.menu import COMMANDS, described, run_command, split_command
from bot.conversation.attachments import attached_to
from bot.conversation.members import plain_name
from bot.delivery import moved_groups
from bot.delivery.admission import Admission
from bot.delivery.audience import command_sign
from bot.delivery.post import post
from bot.heartbeat import time_zone
from bot.schedule.zones import find_zone
from bot.text.deferred import translated
from bot.text.i18n import ENGLISH, N_, _, primary, speaking, spoken
from bot.text.storable import storable
from channels.messages import Chat, Group, Inbound, Moved, Stored, Tap, Text, Unsupported
from storage.database import Database
from storage.errors import Conflict, DatabaseOutage
from storage.stores import inbox, users
from storage.stores.inbox import InboxRow
from storage.stores.users import Account, User
from storage.transaction import Scope, Transaction, WrongScope

log = logging.getLogger(__name__)

LONGEST_MESSAGE = 100_000
RATE_WINDOW = timedelta(minutes=1)
COMMANDS_PER_MESSAGE = 2
"""Buttons are commands too, and are quicker to press than a message is to write."""

TOO_MANY_COMMANDS = N_(
    "That is too many commands at once, so I did not run that one, and will skip those that "
    "follow it. Please send them again in a minute."
)


class Intake:
    def __init__(self, db: Database, admission: Admission, services: CommandServices) -> None:
        self._db = db
        self._admission = admission
        self._services = services
        self._refusing_since: dict[tuple[str, str], datetime] = {}
        self._senders = WeakValueDictionary[str, asyncio.Lock]()
        self._user_ids: dict[str, int] = {}
        self._menus: dict[tuple[str, str], str] = {}
        """The language of the command menu that each chat was last given."""

    async def receive(self, inbound: Inbound) -> Stored:
        """Raises only if the database fails: no message may block its channel."""
        if self._is_being_refused(inbound):
            return Stored()
        try:
            return await self._store(inbound)
        except DatabaseOutage:
            raise
        except Exception:
            log.exception("intake.failed channel=%s", inbound.chat.channel)
            await self._db.write_global(self._apologise, inbound)
            return Stored()

    async def _store(self, inbound: Inbound) -> Stored:
        """Lock the user that the sender last had, and try again if the write needs another lock."""
        sender = _account_of(inbound)
        # The lock keeps a sender's messages in order while one of them is tried again.
        async with self._senders.setdefault(sender, asyncio.Lock()):
            scope: Scope = self._user_ids.get(sender, sender)
            while scope is not None:
                try:
                    return await self._db.write(scope, self._take, inbound)
                except WrongScope as wrong:
                    if isinstance(scope := wrong.needed, int):
                        self._user_ids[sender] = scope
                except Conflict:  # Two newcomers have taken one name at the same moment.
                    break
            return await self._db.write_global(self._take, inbound)

    def _take(self, tx: Transaction, inbound: Inbound) -> Stored:
        if isinstance(inbound.content, Moved):
            moved_groups.follow(tx, inbound.chat, inbound.content.new_id)
            return Stored()
        if inbox.seen(tx, inbound.chat.channel, inbound.key):
            return Stored()
        if inbound.group:
            return self._take_in_group(tx, inbound, inbound.group)
        account = self._admitted(tx, inbound)
        user = users.get(tx, account.user_id) if account else None
        with self._speaking(user, inbound):
            if self._took_code(tx, inbound, account):
                return Stored()
            if account and user:
                return self._take_from(tx, inbound, account, user)
            access.refuse(tx, inbound.chat, inbound.sender)
            return Stored()

    def _take_in_group(self, tx: Transaction, inbound: Inbound, group: Group) -> Stored:
        """Both the group and the member must be let in. Anything else gets no word at all."""
        channel, sender = inbound.chat.channel, inbound.sender
        showed_code = groups.cancel_code(tx, inbound)
        account = users.group_account(tx, channel, inbound.chat.id)
        if not (group.is_addressed or (account and _is_known_command(inbound))):
            return Stored()
        is_let_in = self._admission.admits_sender(tx, channel, sender.id)
        if account is None and is_let_in:
            account = self._let_group_in(tx, inbound, group)
        if account is None:
            return Stored()
        tx.require(account.user_id)
        chat = replace(inbound.chat, id=account.sender_id, member=sender.id)
        inbound, user = replace(inbound, chat=chat), users.get(tx, account.user_id)
        if not (is_let_in and self._admission.admits(account)):
            _row(tx, inbound, user.id).kind = inbox.Kind.IGNORED
            return Stored()
        with self._speaking(user, inbound):
            if not showed_code:
                return self._take_from(tx, inbound, account, user)
            _row(tx, inbound, user.id)
            post(tx, user.id, _(groups.CODE_SHOWN), chat)
            return Stored()

    def _let_group_in(self, tx: Transaction, inbound: Inbound, group: Group) -> Account | None:
        if groups.may_bring_another(tx, inbound.chat.channel, inbound.sender.id):
            return groups.let_in(tx, self._services.documents, inbound, group)
        with self._speaking(None, inbound):
            post(tx, None, _(groups.TOO_MANY), inbound.chat)
        return None

    def _take_from(self, tx: Transaction, inbound: Inbound, account: Account, user: User) -> Stored:
        account.last_used_at, account.unreachable = tx.now, False
        language_before, user.language = user.language, self._language(user, inbound)
        told = None if user.timezone else inbound.sender.timezone
        if told and (zone := find_zone(told)):
            time_zone.change(tx, self._services.documents, user, zone)
        row, stored = _row(tx, inbound, user.id), Stored()
        match inbound.content:
            case Unsupported(what):
                refusal = _("I cannot read {what}. Please write it as text.", what=translated(what))
                post(tx, user.id, refusal, inbound.chat)
            case Text() as message if not _is_command(message):
                row.member_name = plain_name(inbound.sender.name) if row.member else None
                self._take_message(tx, inbound.chat, row, message)
            case Text(text) | Tap(text):
                stored = self._take_command(tx, user, inbound.chat, row, storable(text).strip())
        return replace(stored, menu=self._menu_due(inbound.chat, user.language, language_before))

    def _speaking(self, user: User | None, inbound: Inbound) -> AbstractContextManager[None]:
        return speaking(self._language(user, inbound), command_sign(inbound.chat.channel))

    def _menu_due(
        self, chat: Chat, language: str | None, before: str | None
    ) -> dict[str, str] | None:
        """English is the app's own menu. Any other is set once a run, so that it never gets old."""
        key = chat.channel, chat.id
        shown, self._menus[key] = self._menus.get(key, ENGLISH), language or ENGLISH
        if self._menus[key] == shown and before in (None, language):
            return None
        with speaking(language):
            return {} if spoken() == ENGLISH else described()

    def _language(self, user: User | None, inbound: Inbound) -> str:
        """A stranger has none stored, and nor has a user who has never written."""
        if user and user.language:
            return user.language
        return primary(storable(inbound.sender.language or "")) or self._services.settings.language

    def _apologise(self, tx: Transaction, inbound: Inbound) -> None:
        account = users.account(tx, inbound.chat.channel, inbound.chat.id)
        user = users.get(tx, account.user_id) if account else None
        if inbound.group and not (account and self._admission.admits(account)):
            return
        with self._speaking(user, inbound):
            apology = _("Something went wrong on my side with that message, so please try again.")
            post(tx, None, apology, inbound.chat)

    def _admitted(self, tx: Transaction, inbound: Inbound) -> Account | None:
        channel, sender = inbound.chat.channel, inbound.sender
        account = users.account(tx, channel, sender.id)
        admission = self._admission
        if not (admission.admits(account) if account else admission.allows(channel, sender.id)):
            return None
        tx.require(account.user_id if account else _account_of(inbound))
        documents = self._services.documents
        return account or people.ensure_account(tx, documents, channel, sender.id, sender.name)

    def _took_code(self, tx: Transaction, inbound: Inbound, account: Account | None) -> bool:
        code = codes.code_in(inbound.content.text) if isinstance(inbound.content, Text) else None
        if code is None:
            return False
        tx.require(None)  # The code may be any user's.
        chat = inbound.chat
        sender = _account_of(inbound)
        was_locked_out = codes.is_locked_out(tx, sender)
        if user := codes.check(tx, sender, code):
            _row(tx, inbound, user.id)
            if account and chat.channel == self._services.local_channel:
                post(tx, account.user_id, _(access.OTHER_WAY), chat)
            else:
                user.language = self._language(user, inbound)
                with self._speaking(user, inbound):
                    access.link(tx, self._services.documents, user, chat, account)
        elif account:
            return False  # From someone we know, it may be any order or serial number.
        elif not was_locked_out:
            post(tx, None, _(codes.WRONG), chat)
        return True

    def _take_message(self, tx: Transaction, chat: Chat, row: InboxRow, message: Text) -> None:
        text = storable(message.text).strip()
        enclosures = [attachment.dump() for attachment in attached_to(message)]
        if len(text) > LONGEST_MESSAGE:
            refusal = _(
                "That message is too long: it has {size:,} characters, and I take {most:,}.",
                size=len(text),
                most=LONGEST_MESSAGE,
            )
            post(tx, row.user_id, refusal, chat)
        elif text or enclosures:
            self._slow_down(tx, chat, row)
            row.enclosures = enclosures
            inbox.enqueue(tx, row, inbox.Kind.TEXT, text)

    def _take_command(
        self, tx: Transaction, user: User, chat: Chat, row: InboxRow, text: str
    ) -> Stored:
        if command := split_command(text):
            name, argument = command
            if name != "stop" and self._is_one_too_many(tx, chat, row):
                return Stored()
            call = Invocation(tx, self._services, self._admission, user, chat, row, argument)
            run_command(name, call)
            return Stored(buttons_spent=call.settled)
        return Stored()

    def _slow_down(self, tx: Transaction, chat: Chat, row: InboxRow) -> None:
        """Over the rate, a message waits and is then answered with the rest. None is dropped."""
        rate = self._rate(chat)
        if rate and _lately(tx, row)[inbox.Kind.TEXT] >= rate:
            if all(earlier.ready_at <= tx.now for earlier in inbox.waiting(tx, row.user_id)):
                notice = _(
                    "That is a lot of messages at once, so I will answer the rest in a minute."
                )
                post(tx, row.user_id, notice, chat)
            row.ready_at = tx.now + RATE_WINDOW

    def _is_one_too_many(self, tx: Transaction, chat: Chat, row: InboxRow) -> bool:
        """A command runs at once or not at all, since it may mean something else in a minute."""
        rate = self._rate(chat)
        if not (rate and is_over_command_rate(tx, row, rate)):
            return False
        self._refusing_since[chat.channel, chat.id] = tx.now
        post(tx, row.user_id, _(TOO_MANY_COMMANDS), chat)
        return True

    def _is_being_refused(self, inbound: Inbound) -> bool:
        """Known without the database, so that a flood of commands costs no writes."""
        since = self._refusing_since.get((inbound.chat.channel, inbound.chat.id))
        if since is None or not since <= self._db.clock() < since + RATE_WINDOW:
            return False
        content = inbound.content
        if isinstance(content, Text) and _is_command(content):
            return content.text.split()[0].lower() != "/stop"
        return isinstance(content, Tap) and content.command != "/stop"

    def _rate(self, chat: Chat) -> float:
        """Messages a minute, or zero for no limit."""
        services = self._services
        return 0 if chat.channel == services.local_channel else services.settings.user_rate


def is_over_command_rate(tx: Transaction, row: InboxRow, rate: float) -> bool:
    """With this row, which has been added. Chat and the dashboard share one allowance."""
    counts = _lately(tx, row)
    return counts.total() - counts[inbox.Kind.TEXT] > COMMANDS_PER_MESSAGE * rate


def _account_of(inbound: Inbound) -> str:
    return f"{inbound.chat.channel}:{inbound.chat.id if inbound.group else inbound.sender.id}"


def _lately(tx: Transaction, row: InboxRow) -> Counter[str]:
    return inbox.counts_since(tx, row.user_id, tx.now - RATE_WINDOW)


def _is_command(message: Text) -> bool:
    """A caption is not one, since running it would drop what it came with."""
    text = storable(message.text).strip()
    brings_more = message.files or any(quote.kind == "forward" for quote in message.quotes)
    return not brings_more and len(text) <= LONGEST_MESSAGE and split_command(text) is not None


def _is_known_command(inbound: Inbound) -> bool:
    message = inbound.content
    if not (isinstance(message, Text) and _is_command(message)):
        return False
    command = split_command(storable(message.text).strip())
    return command is not None and command[0] in COMMANDS


def _row(tx: Transaction, inbound: Inbound, user_id: int) -> InboxRow:
    """Even a message that needs no turn leaves a row, by which a redelivery is known."""
    row = InboxRow(
        user_id=user_id,
        channel=inbound.chat.channel,
        key=inbound.key,
        chat_id=inbound.chat.id,
        thread=inbound.chat.thread,
        member=inbound.chat.member,
        received_at=tx.now,
        ready_at=tx.now,
    )
    tx.add(row)
    return row
