"""Storing a mail with its record: whose it is, whether it is news, and what it has answered."""

from dataclasses import replace
from functools import cached_property

from bot.delivery.open_alerts import close_about, dealt_with, learn_from_answer
from bot.memory import indexing
from bot.memory.ingest import Remembered
from bot.memory.item import Item
from bot.memory.scrubbing import without_forgotten
from bot.sources.digest import digest
from bot.sources.mail import identity
from bot.sources.mail.threads import Thread
from bot.sources.news import take_in
from bot.sources.own_addresses import learn
from bot.sources.readers.mail_facts import Invitation, MailFacts, MailItem
from bot.sources.readers.quotes import unseen_lines
from bot.text.addresses import address_of
from storage.database import Database
from storage.stores import events, evidence, mails, own_addresses, task_states
from storage.stores.mails import GONE, INBOX, SENT, Copy, Mail
from storage.stores.memory import items, tombstones
from storage.transaction import Transaction

FILLED_AT_ONCE = 25
QUOTE_KEPT = 2000
"""Of a backlog's mail, whose parents come after it, so many characters of the quote are kept."""

COMPARED_WITH = 20
UNSEEN = "From the quoted text, and in no earlier mail that is stored:"


class MailFiling:
    """For one write, which must end with `close_answered`."""

    def __init__(self, tx: Transaction, user_id: int, source_id: int | None = None) -> None:
        """`source_id` is that of the account which holds the copies, if one does."""
        self._tx, self._user_id, self._source_id = tx, user_id, source_id
        self._touched: set[str] = set()

    def take_in(self, item: Item, *, news: bool, settles: bool = False) -> Remembered:
        tx, user_id = self._tx, self._user_id
        if not isinstance(item, MailItem):  # From JSON or an extension, where an id has versions.
            stored = take_in(tx, user_id, item, news=news, settles=settles)
            self.add_record(stored.item_id)
            return stored

        mail = mails.with_fingerprint(tx, user_id, item.source_id, item.facts.fingerprint or "")
        if mail is None:
            self._learn_sender(item)
        item = replace(item, facts=replace(item.facts, sent=self._is_sent(item)))
        if mail:
            stored = Remembered(mail.item_id, "unchanged", "", "")
            mail.sent = mail.sent or item.facts.sent
        else:
            item, is_new = identity.under_own_id(tx, user_id, item)
            if news := news and is_new:
                item = self._with_unseen_quote(identity.with_parent(tx, user_id, item, self._own))
            stored = take_in(tx, user_id, item, news=news and self._is_news(item), settles=settles)
            mail = self._record(stored.item_id, item, item.facts, is_new=stored.status == "new")
            if news and mail.sent and not mail.bulk and task_states.reads_sent(tx, user_id):
                evidence.add_sent(tx, user_id, mail.item_id)
        if item.copy and self._source_id:
            (mailbox, uid), facts = item.copy, item.facts
            copy = Copy(
                source_id=self._source_id,
                mailbox=mailbox,
                uid=uid,
                item_id=mail.item_id,
                folder=facts.folder or INBOX,
                flags=facts.flags or "",
            )
            mails.put_copy(tx, copy)
            if stored.status != "new":
                self.refresh(mail)
        if news or item.facts.sent:
            self._touched.add(mail.thread)
        return stored

    def add_record(self, item_id: int) -> None:
        """Give a mail that has no record one, from what its stored item says."""
        stored = items.get(self._tx, self._user_id, item_id)
        if stored and not mails.get(self._tx, self._user_id, item_id):
            item, facts = indexing.as_item(stored, ""), MailFacts(digest(stored.ref))
            self._record(item_id, item, facts, is_new=True)

    def refresh(self, mail: Mail, *, without_copy: str | None = GONE) -> None:
        """After one of its copies has changed, come or gone."""
        copies = mails.copies_of(self._tx, mail.item_id)
        folders = [copy.folder for copy in copies if copy.folder != GONE]
        folder = INBOX if INBOX in folders else next(iter(folders), without_copy)
        mail.folder = folder and self._scrubbed(folder)
        if copies:
            mail.flags = " ".join(sorted({flag for one in copies for flag in one.flags.split()}))
        if "answered" in (mail.flags or ""):
            self._touched.add(mail.thread)

    def close_answered(self) -> None:
        """Whatever the user has answered gives no more alerts."""
        tx, user_id = self._tx, self._user_id

        def is_answered(item_id: int) -> bool:
            other = Thread.around(tx, user_id, item_id)
            return other is not None and item_id in other.answered

        for thread in mails.with_news(tx, user_id, self._touched) if self._touched else ():
            whole = Thread.load(tx, user_id, thread, self._own)
            if whole.answered:
                learn_from_answer(tx, user_id, whole.answered)
                dealt_with(tx, user_id, whole.answered, is_answered)
            if chased := whole.chased():
                close_about(tx, user_id, chased)

    @cached_property
    def _own(self) -> frozenset[str]:
        return own_addresses.of_user(self._tx, self._user_id)

    @cached_property
    def _forgotten(self) -> list[tombstones.Tombstone]:
        return list(tombstones.of_user(self._tx, self._user_id))

    def _scrubbed(self, text: str) -> str:
        return without_forgotten(text, self._forgotten)

    def _learn_sender(self, item: MailItem) -> None:
        """From Sent, where people also drag mail that they have received."""
        named = set(map(address_of, (item.author, *item.recipients)))
        if item.copy and item.facts.folder == SENT and not (item.is_relayed or named & self._own):
            learn(self._tx, self._user_id, [item.author], item.source_id)
            del self._own

    def _is_sent(self, item: MailItem) -> bool | None:
        """A note to oneself counts as received."""
        facts, addressees = item.facts, set(map(address_of, item.recipients))
        if not item.copy:
            return facts.sent
        if addressees and addressees <= self._own and not item.has_bcc:
            return False
        if facts.folder == SENT or address_of(item.author) not in self._own:
            return facts.folder == SENT
        # Anyone can put the user's address in From. Their own mail is filed as read, or else it is
        # the copy that a list sends back.
        twins = mails.with_message(self._tx, self._user_id, facts.message)
        return "seen" in (facts.flags or "") or any(twin.sent for twin, _ in twins)

    def _is_news(self, item: MailItem) -> bool:
        facts = item.facts
        if facts.sent or (facts.invitation and self._is_declined(facts.invitation)):
            return False
        if facts.folder == SENT:  # A note to oneself, whose copy in the inbox will be known.
            return address_of(item.author) in self._own
        # What has been read and filed elsewhere, the user has dealt with.
        return facts.folder == INBOX or "seen" not in (facts.flags or "")

    def _is_declined(self, invitation: str) -> bool:
        key, start, end = Invitation.parse(invitation)
        on = events.between(self._tx, self._user_id, start, end)
        return any(event.key == key and event.answer == events.DECLINED for event in on)

    def _with_unseen_quote(self, item: MailItem) -> MailItem:
        """A quote may hold answers between its lines, or be all we get of a thread's start."""
        tx, user_id, facts = self._tx, self._user_id, item.facts
        if not facts.quoted:
            return item
        thread = mails.thread_of(tx, user_id, facts.parent or "") or digest(item.thread or "")
        earlier = mails.in_thread(tx, user_id, thread)[-COMPARED_WITH:]
        known = [f"{items.text_of(tx, stored)} {mail.quoted}" for mail, stored in earlier]
        unseen = unseen_lines(facts.quoted, known)
        text = f"{item.text}\n\n{UNSEEN}\n{unseen}" if unseen else item.text
        return replace(item, text=text, facts=replace(facts, quoted=""))

    def _record(self, item_id: int, item: Item, facts: MailFacts, *, is_new: bool) -> Mail:
        tx, user_id = self._tx, self._user_id
        root = digest(item.thread) if item.thread else facts.message
        thread = identity.join_thread(tx, user_id, root, facts.message, facts.parent)
        dated = min(filter(None, [item.timestamp, facts.arrived_at, tx.now]))
        quoted = facts.quoted[:QUOTE_KEPT] + ("\n(cut short)" * (len(facts.quoted) > QUOTE_KEPT))
        folder = facts.folder and self._scrubbed(facts.folder)
        known = vars(replace(facts, quoted=self._scrubbed(quoted), folder=folder))
        mail = Mail(item_id=item_id, user_id=user_id, thread=thread, dated=dated, **known)
        if not is_new:
            return tx.merge(mail)
        tx.put(mail)
        return mail


async def fill_in_stored(db: Database) -> None:
    """Mail from before there were records gets one, and is found by its recipients too."""

    def fill_in(tx: Transaction, user_id: int, item_ids: list[int]) -> None:
        for stored in filter(None, (items.get(tx, user_id, item_id) for item_id in item_ids)):
            MailFiling(tx, user_id).add_record(stored.id)
            if stored.recipients:
                indexing.rewrite(tx, stored, indexing.as_item(stored, items.text_of(tx, stored)))

    last = 0
    with db.traffic.giving_way():
        while found := await db.read(mails.items_without_record, last, FILLED_AT_ONCE):
            last = found[-1][1]
            for user_id in {user_id for user_id, _ in found}:
                await db.write(user_id, fill_in, user_id, [i for u, i in found if u == user_id])
