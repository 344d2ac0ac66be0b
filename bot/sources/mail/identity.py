"""Which item and which thread a mail is. Senders reuse a Message-ID, and leave out References.

So different mails with one Message-ID are both kept. A mail with the same sender, To, subject, date
and content is stored once in a source, whatever its id or folder.
"""

from dataclasses import replace

from bot.memory.ingest import lookup
from bot.sources.digest import TWIN, digest
from bot.sources.mail.threads import sent_to
from bot.sources.readers.mail_facts import REPLY, MailItem, bare_subject
from bot.text.addresses import address_of
from bot.text.phrase import ERASED
from storage.stores import mails
from storage.stores.mails import EMAIL
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction


def under_own_id(tx: Transaction, user_id: int, item: MailItem) -> tuple[MailItem, bool]:
    """A mail never replaces another. False if it was stored before there were fingerprints."""
    holder = lookup(tx, user_id, EMAIL, item.source_id, item.id)
    if holder is None:
        return item, True
    record = mails.get(tx, user_id, holder.id)
    if not (record and record.fingerprint) and _is_same(tx, holder, item):
        return item, False
    return replace(item, id=item.id + TWIN + (item.facts.fingerprint or digest(item.text))), True


def with_parent(tx: Transaction, user_id: int, item: MailItem, own: frozenset[str]) -> MailItem:
    """A reply that names no parent answers the user's last mail to its sender on that subject."""
    if item.facts.parent or not REPLY.match(item.title):
        return item
    for message in sent_to(tx, user_id, address_of(item.author), own):
        if bare_subject(message.item.title) == bare_subject(item.title) != "":
            facts = replace(item.facts, parent=message.mail.message)
            return replace(item, thread=message.item.thread, facts=facts)
    return item


def join_thread(tx: Transaction, user_id: int, root: str, message: str, parent: str | None) -> str:
    """Some mailers name only the parent, so each mail may have started a thread of its own."""
    if root == message:
        return root
    known = (mails.thread_of(tx, user_id, one) for one in dict.fromkeys([parent or root, root]))
    thread = next(filter(None, known), root)
    for other in {root, message} - {thread}:
        mails.join_threads(tx, user_id, other, thread)
    return thread


def _is_same(tx: Transaction, stored: StoredItem, item: MailItem) -> bool:
    if stored.author != item.author and ERASED not in stored.author:
        return False
    arrived_at, is_alike = item.facts.arrived_at, items.text_of(tx, stored) == item.text
    if stored.timestamp != item.timestamp:  # Unless it has no date, and took its file's.
        return is_alike and arrived_at is None
    # An earlier release may have read it differently, but not before it had arrived.
    return is_alike or arrived_at is None or arrived_at <= stored.stored_at
