"""From what someone asks for to a whole mail: its account, sender, recipients and thread."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path

from bot.actions import abilities
from bot.actions.context import ActionContext, writable
from bot.actions.mail import original
from bot.actions.mail.message import (
    Attachment,
    Letter,
    Person,
    as_body,
    mailable,
    new_message_id,
    people,
    references_after,
)
from bot.actions.mail.original import Original
from bot.actions.mail.sending import SendMail, read_file
from bot.actions.plan import Request
from bot.delivery.audience import speaking_to
from bot.sources import wording
from bot.sources.mail.threads import sent_to
from bot.sources.readers.base import MB, one_line
from bot.sources.readers.mail_facts import FORWARD, REPLY, bare_subject
from bot.sources.readers.mail_headers import Headers
from bot.sources.writing.connection import NotDone
from bot.sources.writing.mail_account import MailAccount
from bot.text.addresses import address_of
from bot.text.i18n import N_, _, ngettext
from bot.text.markdown import shorten
from storage.stores import mails, own_addresses
from storage.stores.mails import EMAIL
from storage.stores.memory import items
from storage.stores.sources import Source
from storage.stores.users import User
from storage.transaction import Transaction

MOST_RECIPIENTS = 50
LONGEST_SUBJECT = 250
LARGEST_ATTACHED = 18 * MB
"""In base64 that is 25 MB, which is the most that the large providers take."""


class WriteMail(Request):
    """A new mail or, with `item_id`, a reply or a forward."""

    body: str | None
    """None has a model write the reply."""

    to: list[str] = []
    cc: list[str] = []
    subject: str = ""
    files: list[str] = []
    to_all: bool = False
    forwards: bool = False
    account: str = ""

    async def prepare(self, context: ActionContext) -> SendMail:
        own = await context.db.read(own_addresses.of_user, context.user.id)
        earlier = await original.fetch(context, self.item_id) if self.item_id else None
        answered = earlier.headers if earlier and not self.forwards else None
        to, cc = self._recipients(answered, own)
        if earlier:
            account, address = earlier.account, _written_to(earlier, own)
        else:
            source, address = await context.db.read(_account_for, context.user, self.account, to[0])
            account = MailAccount(await context.connect(source.id))
        sender = await context.db.read(_sender, context.user.id, account, address)
        letter = Letter(
            message_id=new_message_id(sender),
            sender=sender,
            to=to,
            cc=cc,
            subject=self._subject(earlier),
            references=references_after(answered.references, answered.message_id)
            if answered
            else [],
            attachments=await self._attachments(context.folder, earlier),
            body=await self._body(context),
        )
        return SendMail(
            source_id=account.source.id,
            account=account.source.name,
            item_id=self.item_id,
            is_reply=answered is not None,
            letter=letter,
            forwarded=await context.db.read(_described, context.user, self.item_id or 0)
            if self.forwards
            else "",
            warnings=_warnings(answered, letter, own) if answered else [],
        )

    def _recipients(
        self, answered: Headers | None, own: frozenset[str]
    ) -> tuple[list[Person], list[Person]]:
        to, others = self.to, list[str]()
        if answered:
            is_own = address_of(answered.author) in own  # Then it is a nudge.
            to = to or (answered.to if is_own else answered.reply_to or [answered.author])
            others = mailable([*answered.to, *answered.cc]) if self.to_all else []
        direct = people(to)
        copied = [*self.cc, *(one for one in others if address_of(one) not in {*own, ""})]
        cc = people(copied, leaving_out=[person.address for person in direct])
        if not direct or len(direct) + len(cc) > MOST_RECIPIENTS:
            raise NotDone(N_("A mail needs from 1 to {most} recipients.", most=MOST_RECIPIENTS))
        return direct, cc

    def _subject(self, earlier: Original | None) -> str:
        subject = one_line(self.subject)
        if len(subject) > LONGEST_SUBJECT:
            raise NotDone(f"A subject may have {LONGEST_SUBJECT} characters.")
        if earlier is None:
            return subject
        old = earlier.headers.subject[:LONGEST_SUBJECT]
        # Gmail threads by the subject too, and a model may have seen only its start.
        if bare_subject(subject).rstrip("…") not in old:
            return subject
        mark, prefix = (FORWARD, "Fwd: ") if self.forwards else (REPLY, "Re: ")
        return old if mark.match(old) else prefix + old

    async def _body(self, context: ActionContext) -> str:
        body = await context.write_reply(self.item_id or 0) if self.body is None else self.body
        return as_body(body)

    async def _attachments(self, folder: Path, earlier: Original | None) -> list[Attachment]:
        found = []
        if earlier and self.forwards:
            name = (
                re.sub(r"[^\w -]", "", bare_subject(earlier.headers.subject))[:60].strip() or "Mail"
            )
            found.append(
                Attachment.of(f"{name}.eml", earlier.data, "", earlier.headers.attachments)
            )
        for path in dict.fromkeys(self.files):
            data = await asyncio.to_thread(read_file, folder, path, LARGEST_ATTACHED)
            found.append(Attachment.of(Path(path).name, data, path))
        is_cut = earlier and self.forwards and not earlier.is_whole
        if is_cut or sum(one.size for one in found) > LARGEST_ATTACHED:
            raise NotDone(
                N_(
                    "The attachments are too large: they may have {most} MB.",
                    most=LARGEST_ATTACHED // MB,
                )
            )
        return found


def _written_to(earlier: Original, own: frozenset[str]) -> str:
    """The user's address that it came to, or from. Of several, the account's own."""
    headers, login = earlier.headers, earlier.account.login.lower()
    for named in ([headers.author], headers.to, headers.cc, headers.delivered_to):
        if mine := [address for address in map(address_of, named) if address in own]:
            return login if login in mine else mine[0]
    return ""


def _described(tx: Transaction, user: User, item_id: int) -> str:
    if (item := items.get(tx, user.id, item_id)) is None:
        raise NotDone(original.GONE)
    with speaking_to(tx, user.id):
        head = f"{item.author}, {wording.moment(item.timestamp, user.zone)}, “{item.title}”"
    return f"{shorten(head, 400)}: {shorten(items.text_of(tx, item), 300)}"


def _account_for(tx: Transaction, user: User, name: str, first: Person) -> tuple[Source, str]:
    """The account and address from which the user last wrote to this person, or else the first."""
    found = [one for one in abilities.accounts(tx, user.id, EMAIL) if name in ("", one.name)]
    if not found:
        raise NotDone(N_("There is no such mail account."))
    usable = [one for one in found if one.may_write] or [writable(tx, user, found[0].id)]
    for message in sent_to(tx, user.id, first.address, own_addresses.of_user(tx, user.id)):
        for source in usable:
            if source.source_id == message.item.source_id and message.sender in message.own:
                return source, message.sender
    return usable[0], ""


def _sender(tx: Transaction, user_id: int, account: MailAccount, address: str) -> Person:
    own = own_addresses.of_user(tx, user_id)
    authors = mails.own_authors(tx, user_id, account.source.source_id)
    used = (one for one in map(address_of, authors) if one in own)
    address = address or address_of(account.login) or next(used, "")
    if not address:
        raise NotDone(N_("I do not know this account's address: send one mail from it first."))
    return signed_as(tx, user_id, account.source, address)


def signed_as(tx: Transaction, user_id: int, source: Source, address: str) -> Person:
    """With the name under which the user last wrote from that address."""
    authors = mails.own_authors(tx, user_id, source.source_id)
    used = map(Person.parse, mailable(one for one in authors if address_of(one) == address))
    return next((one for one in used if one.name), Person.parse(address))


def _warnings(answered: Headers, letter: Letter, own: frozenset[str]) -> list[str]:
    author, recipients = address_of(answered.author), {one.lower() for one in letter.recipients}
    found = []
    used = [one for one in answered.reply_to if address_of(one) in recipients]
    if elsewhere := _others(used, {author}):
        found.append(
            _(
                "Reply-To differs from the sender: {sender} asks for replies to {people}.",
                sender=author,
                people=elsewhere,
            )
        )
    elif author not in {*own, *recipients}:
        found.append(_("It does not go to {sender}, who wrote the mail.", sender=author))
    if left_out := _others([*answered.to, *answered.cc], {*own, *recipients}):
        found.append(_("This is not a reply to all, so it leaves out {people}.", people=left_out))
    return found


def _others(named: Sequence[str], known: set[str]) -> str:
    others = [address for address in map(address_of, named) if address not in {*known, ""}]
    shown = ", ".join(others[:5])
    if (left := len(others) - 5) > 0:
        return ngettext(
            "{people} and {count} more", "{people} and {count} more", left, people=shown
        )
    return shown
