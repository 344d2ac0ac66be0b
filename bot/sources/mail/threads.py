"""A thread as its owner sees it: whose each mail is, what is answered, and who owes a reply.

The user owes a reply to an unanswered mail from a person, unless it is an invitation, only copies
them or is deleted. Bulk mail counts only if it is to them, from a list or from someone they write
to. An automatic reply is no answer, but one from a stand-in is.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property
from itertools import islice
from typing import Literal

from bot.memory.terms import fold
from bot.sources.readers.mail_facts import FORWARD, Bulk
from bot.text.addresses import address_of
from storage.stores import mails, own_addresses
from storage.stores.mails import GONE, Mail
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

MOST_CANDIDATES = 200
MOST_SCANNED = 2000


@dataclass(frozen=True, eq=False)
class Message:
    mail: Mail
    item: StoredItem
    own: frozenset[str]
    """The user's addresses."""

    @property
    def id(self) -> int:
        return self.item.id

    @cached_property
    def sender(self) -> str:
        return address_of(self.item.author)

    @cached_property
    def addressees(self) -> frozenset[str]:
        return frozenset(map(address_of, self.item.recipients)) - {""}

    @property
    def to(self) -> list[str]:
        return self.item.recipients[: self.mail.to_count]

    @property
    def cc(self) -> list[str]:
        return self.item.recipients[len(self.to) :]

    @property
    def is_sent(self) -> bool:
        if self.mail.sent is not None:
            return self.mail.sent
        return self.sender in self.own and not self.addressees <= self.own

    @property
    def is_by_machine(self) -> bool:
        """It answers nothing, although it is in the thread."""
        return self.mail.bulk in (Bulk.AUTO_REPLY, Bulk.BOUNCE)

    @property
    def is_unread(self) -> bool:
        is_known = self.mail.flags is not None and self.mail.folder != GONE
        return is_known and not self.is_sent and not self.has("seen")

    @property
    def position(self) -> Literal["to", "cc", "absent"] | None:
        """Where the user stands among its recipients. None if that is not known."""
        if self.mail.to_count is None or not self.own:
            return None
        if not self.own.isdisjoint(map(address_of, self.to)):
            return "to"
        return "absent" if self.own.isdisjoint(self.addressees) else "cc"

    def may_want_reply(self, is_known: Callable[[str], bool]) -> bool:
        """`is_known` says whether the user has written to an address."""
        if self.is_sent or self.sender in self.own or self.mail.folder == GONE:
            return False
        if self.mail.bulk in (Bulk.LIST, Bulk.MAILING):
            # Firms' systems put these headers on mail that a person has written, too.
            is_personal = self.mail.bulk == Bulk.LIST or is_known(self.sender)
            return self.position == "to" and is_personal
        # One that does not name the user may be to an address of theirs that we do not know.
        return not self.mail.bulk and self.position != "cc"

    def has(self, flag: str) -> bool:
        return flag in (self.mail.flags or "").split()


class Thread:
    def __init__(self, messages: Sequence[Message]) -> None:
        self.messages = _replies_after_parents(messages)

    @classmethod
    def load(cls, tx: Transaction, user_id: int, key: str, own: frozenset[str]) -> "Thread":
        return cls([Message(mail, item, own) for mail, item in mails.in_thread(tx, user_id, key)])

    @classmethod
    def around(cls, tx: Transaction, user_id: int, item_id: int) -> "Thread | None":
        mail = mails.get(tx, user_id, item_id)
        if mail is None:
            return None
        return cls.load(tx, user_id, mail.thread, own_addresses.of_user(tx, user_id))

    @cached_property
    def answered(self) -> frozenset[int]:
        """The ids of the mails that the user has answered, here or in any mail app."""
        found = {one for one in self.messages if one.has("answered")}
        for place, reply in enumerate(self.messages):
            if reply.is_sent and not reply.is_by_machine:
                found.update(_answered_by(reply, self.messages[:place]))
        same = {one.mail.fingerprint for one in found} - {None}  # In another of their mailboxes.
        found.update(one for one in self.messages if one.mail.fingerprint in same)
        return frozenset(one.id for one in found if not one.is_sent)

    def unanswered(self, is_known: Callable[[str], bool]) -> list[Message]:
        """The mails to which the user owes a reply."""
        wanting = (one for one in self.messages if one.id not in self.answered)
        return [one for one in wanting if one.may_want_reply(is_known)]

    @cached_property
    def last_sent(self) -> Message | None:
        own = (one for one in reversed(self.messages) if one.is_sent and not one.mail.bulk)
        return next(own, None)

    @property
    def awaited(self) -> list[str]:
        """Those in the To of the user's last mail who have not written back."""
        if (asked := self.last_sent) is None:
            return []
        later = self.messages[self.messages.index(asked) + 1 :]
        answers = (one for one in later if not one.is_by_machine and one.position != "cc")
        writers = {one.sender for one in answers if not one.is_sent}
        if writers - asked.addressees:  # From another address, or a colleague has taken over.
            return []
        return [one for one in asked.to if address_of(one) not in {*writers, *asked.own}]

    def chased(self) -> list[int]:
        """The ids of the user's mails that need no nudge: it has been sent, or the answer came."""
        own = [one.id for one in self.messages if one.is_sent]
        return own[:-1] if self.awaited else own

    def message(self, item_id: int) -> Message | None:
        return next((one for one in self.messages if one.id == item_id), None)

    def before(self, message: Message) -> Message | None:
        """The mail that it answers, or else the one that came before it."""
        earlier = self.messages[: self.messages.index(message)][::-1]
        parents = (one for one in earlier if one.mail.message == message.mail.parent)
        others = (one for one in earlier if one.mail.message != message.mail.message)
        return next(parents, None) or next(others, None)

    def once_each(self) -> list[Message]:
        """Without the repeats of a mail that two sources have."""
        return list({one.mail.fingerprint or one.id: one for one in self.messages}.values())


def sent_to(tx: Transaction, user_id: int, address: str, own: frozenset[str]) -> list[Message]:
    """Some of what the user has written to this address, the latest first."""
    found = mails.sent_naming(tx, user_id, address, MOST_CANDIDATES)
    messages = (Message(mail, item, own) for mail, item in found)
    written = (m for m in messages if m.is_sent and not m.is_by_machine and address in m.addressees)
    return sorted(written, key=lambda message: message.mail.dated, reverse=True)


def has_written_to(tx: Transaction, user_id: int, own: frozenset[str]) -> Callable[[str], bool]:
    """A test for `Thread.unanswered`, which looks each address up once."""
    return cache(lambda address: bool(sent_to(tx, user_id, address, own)))


def knows_sender(tx: Transaction, user_id: int, name: str) -> bool:
    """Whether one of the latest mails is from or to someone with this in their name or address."""
    year = timedelta(days=365)
    latest = islice(mails.newest_first(tx, user_id, tx.now - year, tx.now + year), MOST_SCANNED)
    return any(fold(name) in fold(" ".join(people)) for _, people in list(latest))


def _answered_by(reply: Message, earlier: Sequence[Message]) -> Iterator[Message]:
    """Its parent, and what its recipients had written before that. A forward answers nothing."""
    if FORWARD.match(reply.item.title):
        return
    parents = [one for one in earlier if one.mail.message == reply.mail.parent]
    if parents:
        # Several mails may share the id. Then the reply's recipients say which is meant.
        meant = [one for one in parents if one.sender in reply.addressees] or parents[:1]
        yield meant[-1]
        earlier = earlier[: earlier.index(meant[-1]) + 1]
    for one in earlier:
        # A mail may be dated before the reply, and yet have arrived after it.
        was_there = (one.mail.arrived_at or one.mail.dated) <= (
            reply.mail.arrived_at or reply.mail.dated
        )
        if was_there and one.sender in reply.addressees:
            yield one


def _replies_after_parents(by_date: Sequence[Message]) -> list[Message]:
    """Dates alone would not do, since they come from other people's clocks."""
    first_with_id = {one.mail.message: one for one in reversed(by_date)}
    depths: dict[Message, int] = {}
    dates: dict[Message, datetime] = {}
    for message in by_date:
        chain: list[Message] = []
        link: Message | None = message
        while link and link not in depths and link not in chain:
            chain.append(link)
            link = first_with_id.get(link.mail.parent or "")
        for child in reversed(chain):
            parent = link if link in depths else None
            depths[child] = depths[parent] + 1 if parent else 0
            dates[child] = max(child.mail.dated, dates[parent]) if parent else child.mail.dated
            link = child
    return sorted(by_date, key=lambda one: (dates[one], depths[one]))
