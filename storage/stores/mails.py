"""What a mail is besides its words, which are in its item: its thread, its place and its state."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from sqlalchemy import BigInteger, Index, bindparam
from sqlmodel import Field, SQLModel, col, func, or_, select, update

from storage.columns import owner_id
from storage.stores.alerts import Citation
from storage.stores.deadlines import Deadline
from storage.stores.evidence import Evidence, PastNews
from storage.stores.memory.items import StoredItem
from storage.stores.memory.mentions import Mention
from storage.transaction import Transaction

EMAIL = "email"
INBOX, SENT, GONE = "Inbox", "Sent", ""
"""Folders, whatever the server calls them. A mail is gone when no folder that we read has it."""

LONGEST_THREAD = 500
"""Of a longer one, only the latest mails are looked at."""


class Mail(SQLModel, table=True):
    """None stands for what is not known, as for a mail from a file."""

    __tablename__ = "mails"
    __table_args__ = (
        Index("ix_mails_thread", "user_id", "thread", "dated"),
        *(Index(f"ix_mails_{one}", "user_id", one) for one in ("message", "fingerprint", "dated")),
    )

    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", primary_key=True)
    user_id: int = owner_id()
    thread: str
    message: str
    parent: str | None = None
    """These three are digests of Message-IDs: the thread's first, its own, and what it answers."""

    fingerprint: str | None = None
    """A digest of its content, by which it is known in another folder or under another id."""

    dated: datetime
    """Its own date, but no later than its arrival."""

    arrived_at: datetime | None = None
    to_count: int | None = None
    """So many of the item's recipients are in To. The rest are in Cc."""

    sent: bool | None = None
    bulk: str = ""
    """How it was made, if nobody wrote it to its recipients: one of `readers.mail_facts.Bulk`."""

    quoted: str = ""
    """For a mail of a backlog, the start of what it quotes."""

    invitation: str = ""
    """The event that it invites to, as `readers.mail_facts.Invitation` writes it."""

    offer: str = ""
    """One of `readers.mail_facts.Offer`."""

    folder: str | None = None
    flags: str | None = None
    """Those of "answered", "flagged" and "seen" that any copy has, separated by spaces."""


class Copy(SQLModel, table=True):
    """Where a server holds a mail."""

    __tablename__ = "mail_copies"

    source_id: int = Field(foreign_key="sources.id", ondelete="CASCADE", primary_key=True)
    mailbox: str = Field(primary_key=True)
    """The server's name for the folder."""

    uid: int = Field(primary_key=True, sa_type=BigInteger)
    item_id: int = Field(foreign_key="memory_items.id", ondelete="CASCADE", index=True)
    folder: str
    flags: str


Whole = tuple[Mail, StoredItem]

_WHOLE = select(Mail, StoredItem).join(StoredItem)
_MINE = col(Mail.user_id) == bindparam("user")
_ALIKE = (
    select(Mail.item_id, StoredItem.source_id)
    .join(StoredItem)
    .where(_MINE, Mail.fingerprint == bindparam("fingerprint"))
)
_ANY = select(Mail.item_id).where(_MINE).limit(1)
_THREAD_OF = select(Mail.thread).where(_MINE, Mail.message == bindparam("message")).limit(1)
_JOIN = (
    update(Mail)
    .where(_MINE, col(Mail.thread) == bindparam("old"))
    .values(thread=bindparam("joined"))
)
_IN_THREAD = (
    _WHOLE.where(_MINE, Mail.thread == bindparam("thread"))
    .order_by(col(Mail.dated).desc(), col(Mail.item_id).desc())
    .limit(LONGEST_THREAD)
)


def get(tx: Transaction, user_id: int, item_id: int) -> Mail | None:
    mail = tx.by_key(Mail, item_id)
    return mail if mail and mail.user_id == user_id else None


def has_any(tx: Transaction, user_id: int) -> bool:
    return tx.run(_ANY, user=user_id).first() is not None


def with_fingerprint(
    tx: Transaction, user_id: int, source_id: str, fingerprint: str
) -> Mail | None:
    found = tx.run(_ALIKE, user=user_id, fingerprint=fingerprint).all()
    return next(
        (tx.by_key(Mail, item_id) for item_id, source in found if source == source_id), None
    )


def with_message(tx: Transaction, user_id: int, message: str) -> Sequence[Whole]:
    return tx.exec(_WHOLE.where(Mail.user_id == user_id, Mail.message == message)).all()


def thread_of(tx: Transaction, user_id: int, message: str) -> str | None:
    thread: str | None = tx.run(_THREAD_OF, user=user_id, message=message).scalar()
    return thread


def join_threads(tx: Transaction, user_id: int, old: str, joined: str) -> None:
    tx.run(_JOIN, user=user_id, old=old, joined=joined)


def in_thread(tx: Transaction, user_id: int, thread: str) -> list[Whole]:
    """Oldest first."""
    return list(tx.exec(_IN_THREAD, params={"user": user_id, "thread": thread}))[::-1]


def with_news(tx: Transaction, user_id: int, threads: Collection[str]) -> Sequence[str]:
    """Those of the threads in which a mail has been news."""
    was_news = or_(
        select(Evidence).where(Evidence.item_id == Mail.item_id).exists(),
        select(Citation).where(Citation.item_id == Mail.item_id).exists(),
        select(Deadline).where(Deadline.item_id == Mail.item_id).exists(),
        select(PastNews)
        .where(PastNews.user_id == user_id, PastNews.item_id == Mail.item_id)
        .exists(),
    )
    mine = select(Mail.thread).where(Mail.user_id == user_id, col(Mail.thread).in_(threads))
    return tx.exec(mine.where(was_news).distinct()).all()


def newest_first(
    tx: Transaction, user_id: int, since: datetime, until: datetime
) -> Iterator[tuple[str, list[str]]]:
    """Each mail's thread and people, streamed."""
    rows = (
        select(Mail.thread, StoredItem.author, StoredItem.recipients)
        .join(StoredItem)
        .where(Mail.user_id == user_id, Mail.dated >= since, Mail.dated < until)
        .order_by(col(Mail.dated).desc())
    )
    for thread, author, recipients in tx.run(rows.execution_options(yield_per=500)):
        yield thread, [author, *recipients]


def in_recent_threads(
    tx: Transaction, user_id: int, since: datetime, without: Collection[str], limit: int
) -> list[list[Whole]]:
    """Each thread, oldest mail first, with a mail since then whose `bulk` is not in `without`."""
    recent = Mail.user_id == user_id, Mail.dated >= since, col(Mail.bulk).not_in(without)
    newest = select(Mail.thread).where(*recent).group_by(Mail.thread)
    keys = tx.exec(newest.order_by(func.max(Mail.dated).desc()).limit(limit)).all()
    threads: dict[str, list[Whole]] = {key: [] for key in keys}
    theirs = _WHOLE.where(Mail.user_id == user_id, col(Mail.thread).in_(keys))
    for mail, item in tx.exec(theirs.order_by(col(Mail.dated), col(Mail.item_id))):
        threads[mail.thread].append((mail, item))
    return [whole[-LONGEST_THREAD:] for whole in threads.values()]


def sent_since(tx: Transaction, user_id: int, since: datetime, limit: int) -> Sequence[Whole]:
    """The latest first."""
    sent = _WHOLE.where(Mail.user_id == user_id, col(Mail.sent).is_(True), Mail.dated >= since)
    return tx.exec(sent.order_by(col(Mail.dated).desc()).limit(limit)).all()


def with_bulk(tx: Transaction, user_id: int, bulk: str, since: datetime) -> Sequence[Whole]:
    return tx.exec(
        _WHOLE.where(Mail.user_id == user_id, Mail.bulk == bulk, Mail.dated >= since)
    ).all()


def invitations(tx: Transaction, user_id: int, since: datetime) -> Sequence[Mail]:
    inviting = Mail.user_id == user_id, Mail.dated >= since, Mail.invitation != ""
    return tx.exec(select(Mail).where(*inviting, Mail.offer == "invitation")).all()


def earliest(tx: Transaction, user_id: int) -> datetime | None:
    return tx.exec(select(func.min(Mail.dated)).where(Mail.user_id == user_id)).one()


def sent_naming(tx: Transaction, user_id: int, address: str, limit: int) -> Sequence[Whole]:
    """Mail that may be the user's, with the address in its headers or its text."""
    naming = select(Mention.item_id).where(
        Mention.user_id == user_id, Mention.entity_id == f"email:{address}"
    )
    found = _WHOLE.where(col(Mail.item_id).in_(naming), col(Mail.sent).is_not(False))
    return tx.exec(found.order_by(col(Mail.item_id).desc()).limit(limit)).all()


def own_authors(tx: Transaction, user_id: int, source_id: str) -> Sequence[str]:
    """The From of the latest mails that the user has sent from this account."""
    sent = (
        select(StoredItem.author)
        .join(Mail)
        .where(Mail.user_id == user_id, col(Mail.sent).is_(True))
    )
    latest = sent.where(StoredItem.source_id == source_id).order_by(col(Mail.dated).desc())
    return tx.exec(latest.limit(200)).all()


def items_without_record(tx: Transaction, after: int, limit: int) -> Sequence[tuple[int, int]]:
    """Everyone's, as the user's id and the item's."""
    has_record = select(Mail).where(Mail.item_id == StoredItem.id).exists()
    lacking = select(StoredItem.user_id, StoredItem.id).where(
        StoredItem.id > after, StoredItem.source_kind == EMAIL, ~has_record
    )
    return tx.exec(lacking.order_by(col(StoredItem.id)).limit(limit)).all()


_AT = select(Copy.item_id).where(
    Copy.source_id == bindparam("source"),
    Copy.mailbox == bindparam("mailbox"),
    Copy.uid == bindparam("uid"),
)


def put_copy(tx: Transaction, copy: Copy) -> None:
    if tx.run(_AT, source=copy.source_id, mailbox=copy.mailbox, uid=copy.uid).first():
        tx.merge(copy)
    else:
        tx.put(copy)


def copies_of(tx: Transaction, item_id: int) -> Sequence[Copy]:
    its = select(Copy).where(Copy.item_id == item_id)
    return tx.exec(its.order_by(col(Copy.mailbox), col(Copy.uid))).all()


def copies_between(
    tx: Transaction, source_id: int, mailbox: str, first: int, last: int
) -> Iterator[tuple[int, str, str]]:
    """The UID, folder and flags of each, streamed."""
    rows = select(Copy.uid, Copy.folder, Copy.flags).where(
        Copy.source_id == source_id, Copy.mailbox == mailbox, col(Copy.uid).between(first, last)
    )
    yield from tx.run(rows.execution_options(yield_per=500))


def copies_at(
    tx: Transaction, source_id: int, mailbox: str, uids: Collection[int]
) -> Sequence[Copy]:
    there = Copy.source_id == source_id, Copy.mailbox == mailbox, col(Copy.uid).in_(uids)
    return tx.exec(select(Copy).where(*there)).all()
