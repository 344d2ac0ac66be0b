"""The mail that an action is about, as its server has it now."""

import re
from dataclasses import dataclass

from bot.actions.context import ActionContext, writable_source_of
from bot.sources.digest import TWIN
from bot.sources.readers.mail_headers import Headers, read_headers
from bot.sources.threads import in_thread
from bot.sources.unreadable import Unreadable
from bot.sources.writing.connection import NotDone
from bot.sources.writing.mail_account import MailAccount
from bot.sources.writing.mailbox import Found, MailLocator, WritableMailbox
from bot.text.i18n import N_
from storage.stores import mails
from storage.stores.memory import items
from storage.transaction import Transaction

GONE = N_("I cannot find that mail on its server any more.")


@dataclass(frozen=True)
class Original:
    account: MailAccount
    headers: Headers
    data: bytes
    is_whole: bool


async def fetch(context: ActionContext, item_id: int) -> Original:
    source = await context.db.read(writable_source_of, context.user, item_id)
    account = MailAccount(await context.connect(source.id))
    async with account.mailbox() as mailbox:
        found = await locate(context, mailbox, item_id)
        downloaded = await in_thread(mailbox.messages, [found.envelope])
    if not downloaded:
        raise NotDone(GONE)
    [(envelope, data)] = downloaded
    try:
        headers = await account.poll.parser.run(read_headers, data, size=len(data))
    except Unreadable as error:
        raise NotDone(N_("That mail cannot be read, as {cause}.", cause=error)) from None
    return Original(account, headers, data, is_whole=2 * len(data) > envelope.size)


async def locate(context: ActionContext, mailbox: WritableMailbox, item_id: int) -> Found:
    locator = await context.db.read(_locator, context.user.id, item_id)
    if locator and (found := await in_thread(mailbox.find, locator)):
        return found
    raise NotDone(GONE)


def _locator(tx: Transaction, user_id: int, item_id: int) -> MailLocator | None:
    item, mail = items.get(tx, user_id, item_id), mails.get(tx, user_id, item_id)
    if item is None or mail is None:
        return None
    copies = tuple((copy.mailbox, copy.uid) for copy in mails.copies_of(tx, item_id))
    message_id = item.ref.partition(TWIN)[0]
    is_ours = re.fullmatch(r"[0-9a-f]{20}", message_id)  # A digest, for a mail without an id.
    return MailLocator("" if is_ours else message_id, mail.arrived_at, copies)
